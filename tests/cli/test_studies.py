import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import designs

STUDY = """
inputs = {a = [0, 1], b = [0, 1], casing = ["steel", "pvc"], g = 9.8}
outputs.y = {accuracy = 0.5}
simulator.command = "sh model.sh {a} {b} {casing} {study}"
study = {budget = 30, workers = 1, constraint = "a < b + 0.5"}
"""
MODEL = 'echo "$1" >> "$4/starts"; awk "BEGIN {printf \\"%.15g\\", sin(3 * $1) + $2 * $2}"\n'


@pytest.fixture(autouse=True)
def study(command):
    Path("study.toml").write_text(STUDY)
    Path("model.sh").write_text(MODEL)


def table(result):
    assert result.status == 0, result.err
    return pd.read_csv(io.StringIO(result.out), index_col="run")


def starts():
    return len(Path("starts").read_text().split())


def test_init_writes_a_file_to_design_from_and_replaces_none(command):
    assert command("init", "new.toml").status == 0
    assert len(table(command("design", "new.toml"))) == 30
    assert command("init").status == 2 and Path("study.toml").read_text() == STUDY


def test_design_names_every_method_and_the_default(command):
    words = "".join(command("design", "--help").out.split())
    assert all(name in words for name in designs.METHODS) and f"{designs.DEFAULT_METHOD}(thedefault)" in words


def test_further_designs_go_on_from_the_ids(command):
    command("design", "study.toml", "-n", 12, "-o", "design.csv")
    command("design", "study.toml", "-n", 5, "--extend", "design.csv", "-o", "more.csv")
    check = table(command("design", "study.toml", "--validation", "design.csv", "--validation", "more.csv"))
    assert check.index.tolist() == list(range(18, 38)) and (check["a"] < check["b"] + 0.5).all()
    assert command("design", "study.toml", "--extend", "design.csv", "-o", "design.csv").status == 2
    assert command("design", "study.toml", "--extend", "design.csv", "--method", "sobol").status == 2


def test_design_run_fit_and_next(command):
    command("design", "study.toml", "-n", 16, "-o", "design.csv")
    assert command("run", "study.toml", "design.csv", "-o", "runs.csv").status == 0
    runs = table(command("run", "study.toml", "design.csv"))
    assert starts() == 16 and np.allclose(runs["y"], np.sin(3 * runs["a"]) + runs["b"] ** 2)
    assert command("fit", "runs.csv", "--space", "study.toml", "--kernel", "matern52", "-o", "m.emu").status == 0
    assert "--space study.toml" in command("next", "m.emu").err
    assert command("next", "m.emu", "--space", "study.toml", "-n", 3, "-o", "next.csv").status == 0
    more = table(command("next", "m.emu", "--space", "study.toml", "-n", 2, "--pending", "next.csv", "--threshold", 1))
    assert more.index.tolist() == [20, 21]
    assert table(command("run", "study.toml", "next.csv")).index.tolist() == [17, 18, 19]

    command("fit", "runs.csv", "--outputs", "y", "--kernel", "matern52", "-o", "plain.emu")
    assert list(json.loads(command("next", "plain.emu", "--json").out)[0]) == ["run", "a", "b", "casing", "g"]


def test_a_job_array(command):
    command("design", "study.toml", "-n", 5, "-o", "design.csv")
    assert command("run", "study.toml", "design.csv", "--prepare").out == "1-5\n"
    assert command("run", "study.toml", "--one", 2).status == 0
    assert command("run", "study.toml", "design.csv", "--prepare").out == "1,3-5\n"
    collected = command("run", "study.toml", "design.csv", "--collect")
    assert table(collected).index.tolist() == [2] and "4 runs still pending" in collected.err
    assert command("run", "study.toml", "--one", 6).status == 2


def test_a_changed_simulator_and_unfinished_or_failed_runs(command):
    command("design", "study.toml", "-n", 2, "-o", "design.csv")
    Path("model.sh").write_text("kill -9 $$")
    assert command("run", "study.toml", "design.csv").status == 3
    Path("model.sh").write_text("echo no licence >&2; exit 1")
    failed = command("run", "study.toml", "design.csv")
    assert failed.status == 2 and "no licence (runs 1 and 2)" in failed.err
    Path("model.sh").write_text(MODEL)
    assert command("run", "study.toml", "design.csv").status == 0
    Path("model.sh").write_text(f"# tidied\n{MODEL}")
    assert "--keep-runs" in command("run", "study.toml", "design.csv").err
    assert len(table(command("run", "study.toml", "design.csv", "--keep-runs"))) == starts() == 2


def test_a_study_ends_in_a_model_and_a_report(command):
    result = command("study", "study.toml", "--json", "--report", "report.html")
    outcome = json.loads(result.out)
    assert outcome["reached"] and outcome["runs"] == starts() <= 30
    assert "How the study went" in Path("report.html").read_text()
    assert len(table(command("predict", outcome["model"], outcome["table"]))) == starts()


@pytest.mark.parametrize("step", ["--prepare", "--tasks"])
def test_the_printed_command_of_a_job_array_retries_failed_runs(command, monkeypatch, step):
    Path("model.sh").write_text('echo "${ANSWER:?no licence}"')
    command("design", "study.toml", "-n", 1, "-o", "design.csv")
    assert command("run", "study.toml", "design.csv").status == 2
    monkeypatch.setenv("ANSWER", "7")
    prepared = command("run", "study.toml", "design.csv", step, "--retry-failed")
    _, *words, _ = prepared.err.partition("each with: ")[2].split()
    assert "--retry-failed" in words
    words.remove("--retry-failed")  # as in a job script that was written earlier
    assert command(*words, prepared.out.strip()).status == 0
    assert table(command("run", "study.toml", "--collect"))["y"].tolist() == [7]


def test_the_indexes_of_tasks_stay_within_slurm_s_limit(command):
    pd.DataFrame({"a": 0.0, "b": np.linspace(0, 1, 1002), "casing": "pvc"}).to_csv("design.csv", index=False)
    assert command("run", "study.toml", "design.csv", "--tasks").out == "1-1000\n"
    assert command("run", "study.toml", "design.csv", "--task", 2).status == 0
    assert table(command("run", "study.toml", "--collect")).index.tolist() == [2, 1002]
    assert command("run", "study.toml", "design.csv", "--tasks").out == "1,3-1000\n"
    assert "--tasks" in command("run", "study.toml", "design.csv", "--prepare").err


def test_no_analysis_takes_an_emulator_of_another_fixed_value(command):
    command("design", "study.toml", "-n", 10, "-o", "design.csv")
    command("run", "study.toml", "design.csv", "-o", "runs.csv")
    assert command("fit", "runs.csv", "--space", "study.toml", "--kernel", "matern52", "-o", "m.emu").status == 0
    Path("study.toml").write_text(STUDY.replace("9.8", "1.6"))
    for name, option in [("uncertainty", "--space"), ("next", "--space"), ("optimize", "--study")]:
        assert "g = 9.8, but g is fixed at 1.6" in command(name, "m.emu", option, "study.toml").err
