import json

import moocore
import numpy as np
import pandas as pd
import pytest

import designs
import emulate
from emulate.analysis.pareto.goals import Goals

SPACE = designs.Space({"size": (0.1, 1), "gap": (0, 1), "metal": ["steel", "brass", "alloy"]})
ASKED = {"minimize": ["power"], "maximize": ["speed"], "limits": {"heat": (None, 1.2)}}


def simulator(x):
    gain = x.metal.map({"steel": 1.0, "brass": 1.2, "alloy": 2.0}).astype(float)
    extra = x.metal.map({"steel": 0.2, "brass": 1.1, "alloy": 0.8}).astype(float)
    power, speed = x["size"] ** 2 + extra + (x.gap - 0.3) ** 2, gain * x["size"] ** 0.5 * (1 + 0.3 * np.sin(3 * x.gap))
    return pd.DataFrame({"power": power, "speed": speed, "heat": x["size"] + x.gap})


def true_volume(x):
    y = simulator(x).query("heat <= 1.2")
    return moocore.hypervolume(y[["power", "speed"]] * [1, -1], [2.0, 0.0])


def fitted(runs):
    x = designs.sobol(SPACE, runs)
    return emulate.fit(x, simulator(x), space=SPACE, kernel="matern52")


def on_a_line(**outputs):
    x = pd.DataFrame({"a": np.linspace(0, 1, 15)})
    return emulate.fit(x, x.assign(**outputs).drop(columns="a"), kernel="gaussian")


BEST = true_volume(SPACE.sample(100_000))


@pytest.fixture(scope="module")
def emulator():
    return fitted(64)


def test_the_front_with_categories_and_a_limit_against_brute_force(emulator):
    found = emulate.pareto(emulator, **ASKED)
    front = found.front
    assert true_volume(front) > 0.99 * BEST
    assert set(front.metal) == {"steel", "alloy"} and (simulator(front).heat <= 1.2).mean() > 0.95
    assert moocore.is_nondominated(front[["power", "speed"]] * [1, -1]).all()
    assert front.power.is_monotonic_increasing
    np.testing.assert_allclose(front[emulator.outputs], emulator.mean(front[SPACE.names], quiet=True))
    assert found.shortfall["high"] < 0.02 and not found.notes
    assert "at most 1.2" in str(found) and found.plot().axes
    assert json.loads(json.dumps(found.to_dict()))["knee"] == found.knee.to_dict()


def test_few_runs_give_a_doubtful_front_which_batches_improve():
    first, sizes = fitted(8), []
    with pytest.warns(emulate.EmulatorWarning, match="too unsure"):
        before = emulate.pareto(first, **ASKED)

    def counted(design):
        sizes.append(len(design.drop_duplicates()))
        return simulator(design)

    after = emulate.pareto(first, **ASKED, simulator=counted, runs=14, batch=4)
    assert sizes == [4, 4, 4, 2] and after.new_runs == 14
    assert true_volume(before.front) < 0.97 * BEST < true_volume(after.front)
    assert true_volume(after.best_runs) > 0.9 * BEST and (after.best_runs.heat <= 1.2).all()
    assert after.shortfall["high"] < before.shortfall["high"] / 3


def test_three_goals_on_a_concave_front():
    """The front is the unit sphere's eighth, where the last input is 0.4."""

    def sphere(x):
        (up, around), radius = np.pi / 2 * x[["x1", "x2"]].to_numpy().T, 1 + (x.x3 - 0.4) ** 2
        parts = {"p": np.cos(up) * np.cos(around), "q": np.cos(up) * np.sin(around), "r": np.sin(up)}
        return pd.DataFrame(parts).mul(radius, axis=0)

    space = designs.Space(dict.fromkeys(["x1", "x2", "x3"], (0.05, 0.95)))
    x = designs.sobol(space, 64)
    found = emulate.pareto(emulate.fit(x, sphere(x), space=space, kernel="gaussian"), ["p", "q", "r"])
    assert np.quantile(np.linalg.norm(sphere(found.front), axis=1), 0.9) < 1.005
    assert found.knee[["p", "q", "r"]].tolist() == pytest.approx([3**-0.5] * 3, abs=0.1)
    assert "no knee" in str(found) and found.plot().axes


def test_the_knee_does_not_depend_on_units():
    for scale in (1, 1e6):
        emulator = on_a_line(cost=lambda x, scale=scale: scale * x.a**3, gain=lambda x: x.a)
        assert emulate.pareto(emulator, "cost", "gain").knee["a"] == pytest.approx(3**-0.5, abs=0.02)


def test_goals_that_agree_give_one_design():
    found = emulate.pareto(on_a_line(cost=lambda x: (x.a - 0.3) ** 2, gain=lambda x: np.cos(x.a - 0.3)), "cost", "gain")
    assert found.front.a.tolist() == pytest.approx([0.3], abs=0.01)
    assert "No trade-off" in str(found) and found.plot().axes


def test_limits_that_cannot_be_met_give_no_front():
    emulator = on_a_line(cost=lambda x: x.a**2, gain=lambda x: x.a)
    with pytest.warns(emulate.EmulatorWarning, match="No design was found"):
        found = emulate.pareto(emulator, "cost", "gain", limits={"gain": (2, None)})
    assert not found.feasible and found.front.empty and found.knee is None
    assert "NOT met" in str(found) and found.plot().axes and found.to_dict()["front"] == []
    assert len(found.design(2)) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"minimize": "power"}, "use `optimize`"),
        ({"minimize": ["power", "sped"]}, "Did you mean 'speed'"),
        ({"minimize": ["power", "size"]}, "is an input"),
        ({"minimize": "power", "maximize": "power"}, "named twice"),
        ({**ASKED, "runs": 5}, "need a simulator"),
        ({**ASKED, "confidence": 95}, "between 0 and 1"),
    ],
)
def test_bad_questions_are_named(emulator, options, message):
    with pytest.raises(emulate.InputError, match=message):
        emulate.pareto(emulator, **options)


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({}, [0.42, -0.18]),
        ({"cost": (0.1, None), "output": (None, 0.9)}, [0.42, -0.18]),
        ({"cost": (None, 0.8), "output": (0.19, None)}, [0.8, -0.19]),
        ({"cost": (None, 1e9), "output": (-1e9, None)}, [1.0, 0.0]),
    ],
)
def test_runs_take_a_limit_on_a_goal_as_its_reference_up_to_the_worst_run(limits, expected):
    emulator = on_a_line(cost=lambda x: x.a**2, output=lambda x: x.a)
    goals = Goals.read(emulator, "cost", "output", limits, 0.95, 0.1)
    assert goals.reference_for_runs(emulator, np.array([[0.2, -0.2], [0.4, -0.4]])) == pytest.approx(expected)


def test_the_plot_shows_an_input_over_its_whole_range():
    emulator = on_a_line(near=lambda x: (x.a - 0.4) ** 2, far=lambda x: (x.a - 0.6) ** 2)
    low, high = emulate.pareto(emulator, ["near", "far"]).plot().axes[1].get_ylim()
    assert low <= 0 and high >= 1
