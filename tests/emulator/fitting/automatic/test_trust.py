"""The default emulator on runs that leave much open: its error bars must say so."""

import itertools

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import emulate
from emulate import gp

pytestmark = pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")

NEW = np.random.default_rng(0).random((400, 3))
STAR = np.unique([np.where(np.arange(3) == i, v, 0.5) for i in range(3) for v in np.linspace(0, 1, 6)], axis=0)


def grid(*levels):
    return np.array(list(itertools.product(*(np.linspace(0, 1, count) for count in levels))))


def pipe(x):
    """The pressure drop, by flow, length and diameter."""
    return (1 + x[:, 0]) ** 1.8 * (1 + 2 * x[:, 1]) / (1 + 0.5 * x[:, 2]) ** 5


def tipping(x):
    return np.where(x[:, 0] - x[:, 1] > 0.1, 6 + x[:, 2] ** 2, np.sin(2 * x[:, 0]))


def coverage(emulator, function, points=NEW):
    low, high = emulator.predict(points, quiet=True).interval(0.95)
    return np.mean((low <= function(points)) & (function(points) <= high))


def error(emulator, function, points=NEW):
    return np.sqrt(np.mean((emulator.mean(points, quiet=True) - function(points)) ** 2)) / function(points).std()


@pytest.mark.parametrize(
    "x", [grid(2, 2, 2), grid(3, 3, 3), grid(8, 2, 3), STAR], ids=["two levels", "three", "sweeps", "one at a time"]
)
def test_error_bars_hold_between_levels_and_vanish_at_the_runs(x):
    emulator = emulate.fit(x, pipe(x))
    assert coverage(emulator, pipe) > 0.85
    assert not emulator.predict(x).sd.any()


def test_runs_made_one_at_a_time_leave_interactions_open_but_invent_none():
    def additive(x):
        return np.exp(x[:, 0]) + (1 + x[:, 1]) ** 3 + np.log1p(2 * x[:, 2])

    emulator = emulate.fit(STAR, additive(STAR))
    on_an_axis, in_a_corner = emulator.predict([[0.9, 0.5, 0.5], [0.9, 0.9, 0.5]]).sd
    assert in_a_corner > 20 * on_an_axis
    assert error(emulator, additive) < 0.1


def test_a_jump_widens_the_error_bars_at_its_edge_alone(design, tmp_path):
    x = design(60, 3)
    emulate.fit(x, tipping(x)).save(tmp_path / "jump.emu")
    emulator = emulate.load(tmp_path / "jump.emu")
    sd, distance = emulator.predict(NEW).sd, np.abs(NEW[:, 0] - NEW[:, 1] - 0.1)
    assert np.median(sd[distance < 0.03]) > 5 * np.median(sd[distance > 0.3])
    assert coverage(emulator, tipping) > 0.9
    assert "two regimes" in emulator.details().description
    updated = emulator.update(NEW[:20], tipping(NEW[:20]), refit=False)
    assert_allclose(updated.mean(np.vstack([x, NEW[:20]])), tipping(np.vstack([x, NEW[:20]])), atol=1e-10)


def test_a_heavy_tail_is_predicted_better_than_by_a_constant(design):
    def resonance(x):
        return 1 / np.hypot(x[:, 0] - 0.3 - 0.3 * x[:, 1], 0.05 + 0.1 * x[:, 2])

    assert max(error(emulate.fit(x, resonance(x)), resonance) for x in (design(30, 3, seed) for seed in range(3))) < 1


def test_many_inputs_and_few_runs(design):
    def ridge(x):
        return np.sin(x @ np.linspace(0.1, 0.3, 30)) + 0.1 * x[:, 0] * x[:, 1]

    x = design(60, 30)
    assert coverage(emulate.fit(x, ridge(x)), ridge, design(400, 30, 1)) > 0.85


def test_a_sample_of_the_runs_does_not_rule_out_a_model_with_many_hyperparameters(design):
    def additive(x):
        return np.sin(3 * x + np.arange(80)) @ 0.75 ** np.arange(80)

    x = design(400, 80)
    assert error(emulate.fit(x, additive(x)), additive, design(300, 80, 1)) < 0.005


@settings(max_examples=3, phases=[Phase.generate])
@given(st.permutations(range(20)))
def test_the_order_of_the_rows_changes_nothing(design, order):
    x = design(20, 3)
    first, second = (emulate.fit(x[rows], pipe(x[rows])).predict(NEW, quiet=True) for rows in (slice(None), order))
    assert_allclose(second.sd, first.sd, rtol=1e-3)
    assert_allclose(second.mean, first.mean, atol=1e-3 * first.sd.min())


def test_runs_that_are_all_but_repeated_cost_little(design):
    x = design(25, 3)
    doubled = np.vstack([x, x + 1e-6 * (design(25, 3, 1) - 0.5)])
    assert error(emulate.fit(doubled, pipe(doubled)), pipe) < 1.5 * error(emulate.fit(x, pipe(x)), pipe)


def test_a_prior_on_the_lengths_is_used(design):
    x = design(25, 3)
    lengths = emulate.fit(x, pipe(x), prior=gp.LogNormal(0.3, 0.001)).details().lengths
    assert_allclose(lengths / np.ptp(x, axis=0), 0.3, rtol=0.02)


def test_a_members_transform_is_described_in_the_users_units(design):
    x = design(30, 3)
    small, large = (emulate.fit(x, unit * np.exp(4 * x.sum(axis=1)) + 50 * unit).details() for unit in (1, 1000))
    assert "(y - 50)" in small.description and "(y - 5e+04)" in large.description
