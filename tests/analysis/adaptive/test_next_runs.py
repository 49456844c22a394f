import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist, pdist

import designs
import emulate
from emulate.analysis.adaptive.batches import CandidateCovariance, choose_batch

SQUARE = designs.Space({"a": (0, 1), "b": (0, 1)})


def bump(x, at=(0.25, 0.7)):
    return np.exp(-40 * ((x["a"] - at[0]) ** 2 + (x["b"] - at[1]) ** 2))


def fitted(function, space=SQUARE, n=30, **settings):
    x = designs.maxpro(space, n)
    return emulate.fit(x, function(x), space=space, **{"kernel": "matern52"} | settings)


@pytest.fixture(scope="module")
def emulator():
    return fitted(lambda x: np.sin(5 * x["a"]) * np.cos(4 * x["b"]))


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.sampled_from([0.0, 0.3]))
def test_each_choice_is_the_best_by_direct_conditioning(seed, noise):
    rng = np.random.default_rng(seed)
    points, weights = rng.random((12, 2)), rng.random(12)
    prior = np.exp(-3 * cdist(points, points))

    def left_over(runs):
        explained = prior[:, runs] @ np.linalg.solve(prior[np.ix_(runs, runs)] + noise * np.eye(len(runs)), prior[runs])
        return weights @ (prior - explained).diagonal()

    expected = [0]
    for _ in range(4):
        expected.append(min(set(range(12)) - set(expected), key=lambda point: left_over([*expected, point])))
    outputs = [CandidateCovariance(prior.copy(), np.full(12, noise), weights)]
    assert list(choose_batch(outputs, 1.0 * (np.arange(12) > 0), np.ones((12, 12)), np.array([0]), 4)) == expected[1:]


def test_a_batch_removes_more_variance_than_filling_gaps(emulator):
    def variance_after(x):
        return (emulator.update(x, emulator.mean(x, quiet=True), refit=False).predict(test, quiet=True).sd ** 2).mean()

    test = SQUARE.sample(2000)
    chosen = emulate.next_runs(emulator, 6, adapt=False)
    assert all(variance_after(chosen) < variance_after(designs.extend(SQUARE, emulator.runs.x, 6, s)) for s in range(3))


def test_a_batch_is_spread_and_repeatable_and_keeps_clear_of_pending_runs(emulator):
    first = emulate.next_runs(emulator, 8)
    assert first.equals(emulate.next_runs(emulator, 8))
    assert pdist(first).min() > 0.05
    assert cdist(first, emulate.next_runs(emulator, 8, seed=1)).min() < 0.04
    assert cdist(first, emulate.next_runs(emulator, 8, seed=1, pending=first)).min() > 0.04


def test_runs_go_to_a_local_feature():
    def near(x):
        return (np.hypot(x["a"] - 0.25, x["b"] - 0.7) < 0.3).sum()

    emulator = fitted(bump)
    assert near(emulate.next_runs(emulator, 10)) >= 7 > near(emulate.next_runs(emulator, 10, adapt=False))


def test_runs_follow_a_contour():
    chosen = emulate.next_runs(fitted(lambda x: np.hypot(x["a"], x["b"]) + 0.1 * np.sin(7 * x["a"])), 8, threshold=0.6)
    assert (np.hypot(chosen["a"], chosen["b"]) + 0.1 * np.sin(7 * chosen["a"]) - 0.6).abs().max() < 0.08


def test_outputs_share_a_batch_whatever_their_units_unless_told_otherwise():
    emulator = fitted(lambda x: pd.DataFrame({"left": bump(x), "right": 1e6 * bump(x, (0.75, 0.3))}))

    def on_left(**options):
        chosen = emulate.next_runs(emulator, 10, **options)
        return (chosen["a"] < chosen["b"]).sum()

    assert 2 <= on_left() <= 8
    assert on_left(outputs="left") >= 8
    assert on_left(tolerance={"left": 1.0, "right": 1.0}) <= 2


def test_a_field_of_outputs():
    emulator = fitted(lambda x: pd.DataFrame({f"y_{t}": np.sin(x["a"] * t / 9 + x["b"]) for t in range(30)}))
    assert pdist(emulate.next_runs(emulator, 4)).min() > 0.05


@pytest.mark.filterwarnings("ignore:The same in every run")
def test_every_kind_of_input_and_a_constraint():
    inputs = {"a": (0, 1), "b": stats.norm(0.5, 0.2), "k": designs.Integer(1, 4), "c": ["p", "q", "r"], "g": 9.8}
    space = designs.Space(inputs, lambda x: x["a"] < x["b"])
    emulator = fitted(lambda x: np.sin(4 * x["a"] * x["b"]) * x["k"] + (x["c"] == "q"), space)
    chosen = emulate.next_runs(emulator, 15, pending=space.sample(2))
    assert list(chosen) == space.names and space.feasible(chosen).all() and (chosen["g"] == 9.8).all()
    assert set(chosen["c"]) == {"p", "q", "r"} and set(chosen["k"]) <= {1, 2, 3, 4}


def test_runs_keep_away_from_failed_ones():
    with pytest.warns(emulate.EmulatorWarning, match="failed"):
        emulator = fitted(lambda x: np.sin(6 * x["a"] * x["b"]).where(x["a"] < 0.6), n=40)
    assert emulate.next_runs(emulator, 10)["a"].max() < 0.7


def test_a_lone_failure_is_not_tried_again_next_door():
    def simulate(x):
        return bump(x).where(bump(x) < bump(x).max())

    with pytest.warns(emulate.EmulatorWarning, match="failed"):
        emulator = fitted(simulate)
    assert cdist(emulator.runs.x[emulator.runs.failed], emulate.next_runs(emulator, 8)).min() > 0.04


def test_no_point_of_a_small_space_is_run_twice():
    space = designs.Space({"a": designs.Integer(1, 4), "b": designs.Integer(1, 3)})
    x = designs.factorial(space, levels=4).drop_duplicates()
    emulator = emulate.fit(x.iloc[1:-2], np.sin(x["a"] * x["b"]).iloc[1:-2], space=space)
    with pytest.warns(emulate.EmulatorWarning, match="Only 2 runs"):
        chosen = emulate.next_runs(emulator, 5, pending=x.iloc[:1])
    assert sorted(chosen.to_numpy().tolist()) == sorted(x.iloc[-2:].to_numpy().tolist())


def test_arrays_in_arrays_out_within_the_runs_range():
    x = 10 + designs.maximin(1, 8)
    chosen = emulate.next_runs(emulate.fit(x, np.sin(9 * x[:, 0])), 3)
    assert (
        chosen.shape == (3, 1) and isinstance(chosen, np.ndarray) and x.min() <= chosen.min() < chosen.max() <= x.max()
    )


def test_gaps_are_filled_where_the_emulator_is_blind():
    with pytest.warns(emulate.EmulatorWarning, match="same in every run"):
        assert len(emulate.next_runs(fitted(lambda x: np.zeros(len(x))), 3)) == 3
    emulator = fitted(lambda x: x["a"].to_numpy() ** 3, designs.Space({"a": (0, 1), "c": ["p", "q"]}))
    with pytest.warns(emulate.EmulatorWarning, match="no runs with c = r"):
        assert set(emulate.next_runs(emulator, 3, space={"a": (0, 1), "c": ["p", "q", "r"]})["c"]) == {"r"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "number of runs"),
        ({"n": 501}, "at most 500"),
        ({"outputs": "z"}, "'z', which is no output"),
        ({"threshold": "high"}, "must be a number"),
        ({"tolerance": 0}, "positive number"),
        ({"space": {"a": (0, 1)}}, "the emulator has a and b"),
        ({"pending": {"a": [0.5]}}, "column 'b'"),
    ],
)
def test_bad_input_is_named(emulator, options, message):
    with pytest.raises(emulate.InputError, match=message):
        emulate.next_runs(emulator, **{"n": 2} | options)


def test_a_threshold_in_the_wrong_units_is_pointed_out(emulator):
    with pytest.warns(emulate.EmulatorWarning, match="Check its units"):
        emulate.next_runs(emulator, 2, threshold=500)
