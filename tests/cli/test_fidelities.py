"""Several fidelities from the command line, and in a study."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import emulate
from emulate.study.journal import Batch, Journal
from emulate.study.spending import for_scarce_levels

STUDY = """
[inputs]
a = [0, 1]
mesh = { fidelity = ["draft", "final"], costs = [1, 20] }
[outputs]
y = { accuracy = 0.01 }
[simulator]
function = "model.py:simulate"
[study]
budget = 24
workers = 1
"""
MODEL = """
import numpy as np
def simulate(a, mesh):
    y = np.sin(25 * a) * np.exp(a)
    return {"y": np.where(mesh == "final", y, 0.8 * y + a) + 0.0}
"""


@pytest.fixture
def simulate(command):
    Path("study.toml").write_text(STUDY)
    Path("model.py").write_text(MODEL)
    exec(MODEL, names := {})
    return lambda x: x.assign(y=names["simulate"](x["a"], x["mesh"])["y"])


def test_from_a_nested_design_to_the_next_runs(command, simulate):
    assert command("design", "study.toml", "--nested", "30,6", "-o", "design.csv").status == 0
    runs = simulate(pd.read_csv("design.csv"))
    runs.to_csv("runs.csv", index=False)
    fit = "fit", "runs.csv", "--outputs", "y", "--kernel", "matern52", "-o", "model.emu"
    assert "--fidelity mesh=draft,final" in command(*fit, "--fidelity", "mesh").err.replace("\n", " ")
    assert "also holds final" in command(*fit, "--fidelity", "mesh=draft,fine").err
    assert "30 runs at mesh = draft" in command(*fit, "--fidelity", "mesh=draft,final").out

    command("predict", "model.emu", "design.csv", "-o", "both.csv")
    np.testing.assert_allclose(pd.read_csv("both.csv")["y_mean"], runs["y"], atol=1e-6)
    command("next", "model.emu", "-n", "3", "--costs", "1,1000", "-o", "next.csv")
    assert pd.read_csv("next.csv")["mesh"].tolist() == ["draft"] * 3

    checks = simulate(pd.DataFrame({"a": np.linspace(0.03, 0.97, 14), "mesh": ["final"] * 12 + ["draft"] * 2}))
    checks.to_csv("checks.csv", index=False)
    said = command("validate", "model.emu", "checks.csv", "--report", "report.html").out
    assert "12 runs that the emulator had not seen" in said
    assert "also learns from 30 runs" in Path("report.html").read_text(encoding="utf-8")


def test_a_study_spends_its_budget_by_cost(command, simulate):
    outcome = json.loads(command("study", "study.toml", "--json").out)
    counts = pd.read_csv("study.runs/runs.csv")["mesh"].value_counts()
    assert outcome["reached"] and outcome["cost"] == np.ceil(counts["final"] + counts["draft"] / 20) <= 24
    assert counts["draft"] > 16 and emulate.load("study.runs/model.emu").fidelity.costs == (1, 20)
    runner = emulate.read_study("study.toml").runner()
    assert runner(pd.DataFrame({"a": [0.0]}))["y"].tolist() == [0.0]


def test_run_ids_may_start_again_at_each_level(command):
    x = pd.DataFrame({"run": [*range(8), *range(4)], "mesh": ["coarse"] * 8 + ["fine"] * 4})
    x["a"] = x["run"] / np.where(x["mesh"] == "fine", 3, 7)
    long = x.merge(pd.DataFrame({"time": [0, 1, 2]}), how="cross")
    long.assign(v=np.exp(-long["a"] * (1 + long["time"])) + (long["mesh"] == "fine")).to_csv("long.csv", index=False)
    fit = "--outputs", "v_2", "--inputs", "a", "--fidelity", "mesh", "--kernel", "matern52", "-o", "model.emu"
    assert command("fit", "long.csv", "--along", "time", *fit).status == 0
    runs = emulate.load("model.emu").runs
    assert runs.y["v_2"][["coarse/0", "fine/0"]].tolist() == [1, 2]

    for level, own in x.assign(v_2=x["a"]).groupby("mesh"):
        own.to_csv(f"{level}.csv", index=False)
    assert "Put the rows of both in one table" in command("fit", "coarse.csv", "fine.csv", *fit).err


@pytest.mark.parametrize(("level", "other", "count"), [("draft", "final", 8), ("final", "draft", 16)])
def test_a_study_of_one_level_can_be_given_another(simulate, level, other, count):
    def interrupt(_):
        raise KeyboardInterrupt

    runner, made = emulate.read_study("study.toml").runner(), pd.DataFrame({"a": np.linspace(0, 1, 8), "mesh": level})
    journal = Journal(runner.store)
    journal.add(Batch("design", made.to_dict("records"), f"mesh fixed at {level}"), 0)
    with pytest.raises(KeyboardInterrupt), ThreadPoolExecutor(1) as executor:
        emulate.run_study("study.toml", tell=interrupt, executor=executor)
    assert [row["mesh"] for row in journal.batches()[1].rows] == [other] * count


def test_what_stops_a_study_of_several_fidelities_is_named(command, simulate):
    Path("model.py").write_text(MODEL.replace("    y =", '    assert mesh == "final", "no such mesh"\n    y ='))
    said = " ".join(command("study", "study.toml").err.split())
    assert "Too few runs at mesh = draft gave a result" in said and "no such mesh" in said

    Path("slopes.toml").write_text(STUDY.replace("accuracy = 0.01", 'gradients = "dy_d{input}"'))
    assert "gradients cannot go" in command("study", "slopes.toml").err and not Path("slopes.runs").exists()

    Path("model.py").write_text(MODEL.replace("a, mesh", 'a, mesh="final"'))
    Path("later.toml").write_text(re.sub("mesh = .*", "", STUDY))
    emulate.read_study("later.toml").runner()(pd.DataFrame({"a": [0.5]}))
    Path("later.toml").write_text(STUDY)
    assert "before 'mesh' was an input" in " ".join(command("study", "later.toml").err.split())


def test_a_level_that_lost_most_of_its_runs_gets_more_within_the_budget(simulate):
    space, usable = emulate.read_study("study.toml").space, pd.Series([True] * 18 + [False] * 6)
    runs = pd.DataFrame({"a": np.linspace(0, 1, 24), "mesh": ["draft"] * 16 + ["final"] * 8})
    assert for_scarce_levels(space, runs, usable, 5, 0)["mesh"].tolist() == ["final"] * 5
    assert for_scarce_levels(space, runs, usable, 1, 0).empty
    assert for_scarce_levels(space, runs, usable | True, 5, 0).empty
