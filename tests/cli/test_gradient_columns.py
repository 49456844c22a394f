"""Gradients from the command line and in a study."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import emulate
from emulate.study import loop

PATTERN = "d_{output}_d_{input}"
FIT = "fit", "runs.csv", "-o", "wing.emu", "--kernel", "matern52"
STUDY = """
[inputs]
angle = [0, 1]
span = 3.0
camber = [0, 1]
[outputs]
lift = { accuracy = 0.5, gradients = "%s" }
[simulator]
function = "wing.py:solve"
[study]
budget = 15
"""
SOLVER = """
from math import cos, sin
def solve(angle, span, camber):
    slopes = [3 * cos(3 * angle) + camber, angle]
    named = {"dl_dangle": slopes[0], "dl_dcamber": slopes[1]}
    return {"lift": sin(3 * angle) + angle * camber, "slopes": slopes, "long": [*slopes, 0], **named}
"""


def table(seed=0):
    angle, camber = np.random.default_rng(seed).random((2, 10))
    columns = {"run": np.arange(10) + 10 * seed + 1, "angle": angle, "camber": camber}
    columns |= {"lift": np.sin(3 * angle) + angle * camber, "drag": angle**2 + camber}
    columns |= {"d_lift_d_camber": angle, "D_Lift_d_angle": 3 * np.cos(3 * angle) + camber}
    return pd.DataFrame(columns).assign(d_lift_d_camber=lambda runs: runs.d_lift_d_camber.mask(runs.index == 2))


def test_fit_and_validate_take_gradients_by_a_pattern(command):
    table().to_csv("runs.csv", index=False)
    table(1).to_csv("check.csv", index=False)
    result = command(*FIT, "--outputs", "lift,drag", "--gradients", PATTERN)
    assert result.status == 0 and "Gradients of: lift" in result.err and "gradients at 10 runs" in result.out
    emulator, columns = emulate.load("wing.emu"), ["D_Lift_d_angle", "d_lift_d_camber"]
    assert emulator.inputs == ["angle", "camber"] and list(emulator.runs.gradients) == ["lift"]
    assert_allclose(emulator.runs.gradients["lift"], table()[columns])
    assert command("validate", "wing.emu", "check.csv", "--gradients", PATTERN, "--save", "more.emu").status == 0
    assert_allclose(emulate.load("more.emu").runs.gradients["lift"][10:], table(1)[columns])


@pytest.mark.parametrize(
    ("pattern", "renamed", "message"),
    [
        ("g_{output}_{input}", {}, "No column is named like"),
        ("d_lift_d_{input}", {}, "needs {output} and {input}"),
        (PATTERN, {"D_Lift_d_angle": "d_lift_d_angel"}, "d_lift_d_angel"),
    ],
)
def test_a_wrong_pattern_is_named(command, pattern, renamed, message):
    table().rename(columns=renamed).to_csv("runs.csv", index=False)
    result = command(*FIT, "--outputs", "lift,drag", "--gradients", pattern)
    assert result.status == 2 and message in " ".join(result.err.split())


def study(gradients):
    Path("wing.py").write_text(SOLVER)
    Path("study.toml").write_text(STUDY % gradients)
    return emulate.read_study("study.toml")


@pytest.mark.filterwarnings("ignore:The same in every run")
@pytest.mark.parametrize("gradients", ["dl_d{input}", "slopes"])
def test_a_study_reads_gradients_as_outputs(command, monkeypatch, gradients):
    monkeypatch.setattr(loop, "write_report", lambda *_, **__: None)
    monkeypatch.setattr(loop, "fit", lambda *runs, **options: emulate.fit(*runs, **options, kernel="matern52"))
    with ThreadPoolExecutor(1) as executor:
        outcome = emulate.run_study(study(gradients), executor=executor)
    assert command("fit", outcome.table, *FIT[2:], "--space", "study.toml").status == 0
    for emulator in outcome.emulator, emulate.load("wing.emu"):
        x, found = emulator.runs.x, emulator.runs.gradients["lift"]
        assert emulator.outputs == ["lift"] and len(x) == 15
        assert_allclose(found, np.column_stack([3 * np.cos(3 * x.angle) + x.camber, x.span * np.nan, x.angle]))


def test_gradients_that_do_not_suit_a_study_are_named(command):
    with pytest.raises(emulate.InputError, match="the name 'angle', which has another use"):
        study("{input}")
    runs = pd.DataFrame(0.0, [1], ["lift", "long_0", "long_1", "long_2"])
    with pytest.raises(emulate.InputError, match=r"have 3 entries.*angle and camber"):
        study("long").gradients_in(runs, ["lift"])
