"""Several fidelities from the command line, and in a study."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import emulate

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
