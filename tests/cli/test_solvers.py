"""Solvers' files and study files, from the command line to the fitted emulator."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import emulate
from emulate.study.tables.reading import parse_table

QUICK = "--kernel", "matern52", "-o", "m.emu"
A = np.linspace(0, 1, 12)
STUDY = """
[inputs]
a = { range = [0, 1], unit = "mm" }
[outputs]
y = { unit = "kPa", bounds = [0, inf], accuracy = 1 }
[simulator]
command = "echo {a:.3f}"
[study]
budget = 15
workers = 1
"""


def test_a_studys_units_and_bounds_reach_the_model_file_and_the_report(command):
    Path("study.toml").write_text(STUDY)
    assert command("study", "study.toml").status == 0
    emulator = emulate.load("study.runs/model.emu")
    assert (emulator.units, emulator.settings.bounds) == ({"a": "mm", "y": "kPa"}, {"y": (0, np.inf)})
    assert emulator.runs.x.a.tolist() == emulator.runs.y.y.tolist()
    assert "kPa" in Path("study.runs/report.html").read_text(encoding="utf-8")


def test_fit_takes_them_for_each_point_of_a_curve_unless_an_option_overrides(command):
    Path("study.toml").write_text(STUDY)
    pd.DataFrame({"a": A, "y_1": A, "y_2": A**2}).to_csv("runs.csv", index=False)
    assert command("fit", "runs.csv", "--space", "study.toml", "--bounds", "y_2=0:1", *QUICK).status == 0
    emulator = emulate.load("m.emu")
    assert emulator.units == {"a": "mm", "y_1": "kPa", "y_2": "kPa"}
    assert emulator.settings.bounds == {"y_1": (0, np.inf), "y_2": (0, 1)}
    assert emulator.predict(pd.DataFrame({"a": [-0.3]}), quiet=True).mean.min(axis=None) >= 0


def test_a_column_that_was_ignored_is_not_needed(command):
    runs = pd.DataFrame({"interface": "NO_ID", "depth": 3.5, "a": A, "y": np.sin(3 * A)})
    runs.to_csv("runs.csv", index=False)
    command("fit", "runs.csv", "--outputs", "y", *QUICK)
    checks = pd.DataFrame({"a": A[1:] - 0.04, "y": np.sin(3 * (A[1:] - 0.04))})
    checks.to_csv("points.csv", index=False)
    assert parse_table(command("predict", "m.emu", "points.csv").out).y_mean.tolist() == pytest.approx(
        checks.y, abs=0.01
    )
    assert command("validate", "m.emu", "points.csv").status == 0
    checks.assign(Depth=9).to_csv("points.csv", index=False)
    assert "Outside the range of the runs in 'depth'" in command("predict", "m.emu", "points.csv").err

    emulator, whole = emulate.load("m.emu"), checks.assign(interface="NO_ID", depth=3.5)
    assert emulator.mean(checks).equals(emulator.mean(whole))
    assert emulator.mean({"a": 0.5}).equals(emulator.mean({"a": 0.5, "depth": 3.5}))
    assert (
        emulate.validate(emulator, checks).diagnostics[0].rmse == emulate.validate(emulator, whole).diagnostics[0].rmse
    )
    with pytest.raises(emulate.InputError, match="no column 'a'"):
        emulator.mean(pd.DataFrame({"depth": [3.5]}))


def test_the_output_that_spoils_the_runs_is_named(command):
    pd.DataFrame({"a": A, "y": np.where(A > 0.9, -1, A), "z": -1}).to_csv("runs.csv", index=False)
    done = command("fit", "runs.csv", "--outputs", "y,z", "--inputs", "a", "--failure-values=-1", *QUICK)
    assert "'z' in 12 runs and 'y' in 2 runs" in " ".join(done.err.split())


@pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")
@pytest.mark.parametrize(
    ("y", "is_doubted"),
    [
        ([0, 0, 1, 1, 1, 1, 1, 1, 2, 3, 4, 5], False),
        ([0, 0, 0, 20, 21, 21, 22, 23, 30, 41, 55, 70], False),
        ([0, 0, 501, 502, 504, 505, 507, 508, 510, 511, 513, 514], True),
        ([-1, -1, 0, 0, 0, 0, 0, 0, 1, 2, 3, 4], True),
    ],
)
def test_zero_among_counts_is_no_failure_code(y, is_doubted):
    notes = emulate.fit(A, y, kernel="matern52").notes
    assert any("may mark a failure" in note for note in notes) == is_doubted


def test_plain_arrays_go_by_position(command):
    x = np.random.default_rng(0).random((20, 2))
    for name, array in {"X": x, "y": x[:, 0] - 2 * x[:, 1], "points": [[0.5, 0.3]]}.items():
        np.save(name, array)
    assert command("fit", "X.npy", "y.npy", "--outputs", "y", *QUICK).status == 0
    assert parse_table(command("predict", "m.emu", "points.npy").out).y_mean.item() == pytest.approx(-0.1, abs=0.01)
