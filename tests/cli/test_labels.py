"""Ids and categories come through every command as they were spelt."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import emulate

FIT = ("--outputs", "y", "--kernel", "matern52", "-o", "model.emu")
IDS = {
    "padded": [f"{i:03}" for i in range(5, 17)],
    "past floats": [str(2**60 + i) for i in range(12)],
    "past integers": [str(10**22 + i) for i in range(12)],
    "with a letter": [*map(str, range(11)), "7b"],
}


def runs(ids, name="run"):
    a = np.random.default_rng(0).random(len(ids))
    return pd.DataFrame({name: ids, "a": a, "y": np.sin(3 * a)})


def cells(text):
    return pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)


@pytest.mark.parametrize("ids", IDS.values(), ids=IDS)
def test_ids_keep_their_spelling(command, ids):
    runs(ids).to_csv("runs.csv", index=False)
    assert f"run {ids[2]}." in command("fit", "runs.csv", *FIT, "--exclude", ids[2]).err
    assert cells(command("predict", "model.emu", "runs.csv").out)["run"].tolist() == ids
    assert [str(row["run"]) for row in json.loads(command("predict", "model.emu", "runs.csv", "--json").out)] == ids
    assert not set(cells(command("next", "model.emu", "-n", 2).out)["run"]) & set(ids)


def test_a_declared_id_keeps_any_spelling(command):
    ids = [f"1.{i}" for i in range(1, 13)]  # 1.1 and 1.10 are one number
    runs(ids, "revision").to_csv("runs.csv", index=False)
    command("fit", "runs.csv", *FIT, "--id", "revision")
    assert cells(command("predict", "model.emu", "runs.csv", "--id", "revision").out)["revision"].tolist() == ids


def test_ids_that_lost_their_zeros_elsewhere_still_join(command):
    table = runs(IDS["padded"])
    table[["run", "a"]].to_csv("design.csv", index=False)
    table[["run", "y"]].astype({"run": int})[::-1].to_csv("results.csv", index=False)
    command("fit", "design.csv", "results.csv", *FIT)
    assert emulate.load("model.emu").runs.y["y"].to_dict() == dict(zip(table["run"], table["y"], strict=True))


@pytest.mark.parametrize("levels", [["01", "1", "1.0"], ["NA", "EU", "none"]])
def test_categories_keep_their_spelling(command, levels):
    table = runs(range(12)).assign(kind=levels * 4)
    table.drop(columns="y").to_csv("design.csv", index=False)
    table.to_csv("results.csv", index=False)  # which repeats the inputs
    command("fit", "design.csv", "results.csv", *FIT, "--categories", "kind")
    assert set(emulate.load("model.emu").encoding.levels["kind"]) == set(levels)
    assert cells(command("predict", "model.emu", "design.csv").out)["kind"].tolist() == levels * 4


def test_words_and_numbers_can_share_a_category(command):
    runs(range(12)).assign(grade=["304", "steel", "brass"] * 4).to_csv("runs.csv", index=False)
    assert command("fit", "runs.csv", *FIT).status == 0
    assert emulate.load("model.emu").encoding.levels["grade"] == ("304", "brass", "steel")


def test_the_simulator_gets_text_as_it_was_written(command):
    Path("study.toml").write_text(
        """inputs = {a = [0, 1], mesh = ["01", "02"], version = "1.10"}\noutputs.y = {}\n"""
        """simulator.command = ["sh", "-c", "test $1 = 01 -a $2 = 1.10 && echo $0", "{a}", "{mesh}", "{version}"]"""
    )
    Path("design.csv").write_text("run,a,mesh,version\n007,0.5,01,1.10\n010,0.25,02,1.10\n")
    result = command("run", "study.toml", "design.csv", "--workers", 1, "--folder", "kept")
    assert result.out.splitlines()[1:] == ["007,0.5,01,1.10,0.5,", "010,0.25,02,1.10,,exit status 1"]
    assert f"The logs of run 010 are in {Path('kept/2').resolve()}." in result.err


def test_a_fixed_input_keeps_its_spelling_in_predictions(command):
    Path("study.toml").write_text('inputs = {a = [0, 1], version = "1.10"}\noutputs.y = {}')
    runs(range(12)).assign(version="1.10").to_csv("runs.csv", index=False)
    command("fit", "runs.csv", *FIT, "--space", "study.toml")
    assert set(cells(command("predict", "model.emu", "runs.csv").out)["version"]) == {"1.10"}


def test_a_named_input_is_no_id_whatever_it_is_called(command):
    table = runs(range(12)).assign(ID=[50, 75, 100] * 4).eval("y = y * ID")
    table.to_csv("runs.csv", index=False)
    command("fit", "runs.csv", *FIT, "--inputs", "a,ID")
    assert emulate.load("model.emu").inputs == ["a", "ID"]
