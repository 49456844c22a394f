"""Ties among the inputs of the runs: which are found, and which points are off them."""

import numpy as np
import pandas as pd
import pytest

import designs
import emulate
from emulate.emulator.data.ties.search import find_ties


def clauses(x):
    return [tie.describe(x.columns) for tie in find_ties(x.to_numpy(dtype=float), {})]


def free_inputs(runs, seed):
    return pd.DataFrame(np.random.default_rng(seed).uniform(1, 5, (runs, 4)), columns=list("pqrs"))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("relation", "sources"),
    [
        (lambda x: 1.8 * x.q + 32, "'q'"),
        (lambda x: (x.q / 2.54).round(2), "'q'"),
        (lambda x: 20 * np.log10(x.q), "'q'"),
        (lambda x: np.pi / 4 * x.q**2, "'q'"),
        (lambda x: np.sin(x.q), "'q'"),
        (lambda x: 2 * x.p - x.s, "'p' and 's'"),
        (lambda x: x.p * x.q / x.r, "'p', 'q' and 'r'"),
    ],
)
def test_an_input_that_follows_from_others_is_found_and_new_points_are_judged_by_it(relation, sources, seed):
    x, new = (each.assign(z=relation(each)) for each in (free_inputs(30, seed), free_inputs(300, 99)))
    (tie,) = find_ties(x.to_numpy(), {})
    assert tie.describe(x.columns) in (f"'z' follows from {sources}", f"{sources} follows from 'z'")
    new = new[(new.ge(x.min()) & new.le(x.max())).all(axis=1)]
    assert not tie.broken(new.to_numpy()).any()
    assert tie.broken(new.assign(z=new.z + 0.1 * np.ptp(x.z)).to_numpy()).mean() > 0.9


@pytest.mark.parametrize("decimals", [12, 1, 0])
def test_shares_are_named_with_their_total(decimals):
    shares = (100 * np.random.default_rng(1).dirichlet([1, 1, 1], 30)).round(decimals)
    x = free_inputs(30, 0).assign(**dict(zip("abc", shares.T, strict=True)))
    assert clauses(x) == ["'a', 'b' and 'c' add up to 100"]


def test_rounded_shares_stay_tied_when_runs_are_added_that_are_not_rounded():
    shares = 100 * np.random.default_rng(1).dirichlet([1, 1, 1], 100)
    x = pd.DataFrame(np.vstack([shares[:20].round(1), shares[20:]]), columns=list("abc"))
    assert clauses(x) == ["'a', 'b' and 'c' add up to 100"]


def test_a_small_simplex_design_is_a_mixture():
    x = pd.DataFrame([*np.eye(3), *(1 - np.eye(3)) / 2, [0.333] * 3], columns=list("abc"))
    assert clauses(x) == ["'a', 'b' and 'c' add up to 1"]


def test_a_minor_share_stays_free_to_vary():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"flour": rng.uniform(40, 70, 30), "water": 0.0, "salt": rng.uniform(0, 1, 30)})
    assert clauses(x.assign(water=100 - x.flour - x.salt)) == ["'flour', 'water' and 'salt' add up to 100"]


def test_the_input_that_was_spread_evenly_is_taken_as_the_cause():
    diameter = np.linspace(1, 5, 20)
    assert clauses(pd.DataFrame({"area": diameter**2, "diameter": diameter})) == ["'area' follows from 'diameter'"]


@pytest.mark.parametrize("inner", [np.linspace(100, 300, 30).round(), np.repeat([100.0, 200.0, 300.0], 10)])
def test_a_thin_wall_is_not_taken_for_rounding(inner):
    outer = inner + np.random.default_rng(0).integers(2, 9, 30)
    assert clauses(pd.DataFrame({"inner": inner, "outer": outer})) == ["'inner' and 'outer' move together"]


def test_three_significant_digits_are_taken_for_rounding():
    pascals = np.geomspace(1e3, 1e7, 25)
    psi = [float(f"{value / 6894.76:.3g}") for value in pascals]
    assert clauses(pd.DataFrame({"psi": psi, "pascals": pascals})) == ["'psi' follows from 'pascals'"]


@pytest.mark.parametrize("repeat", [lambda x: 25.4 * x.q + 3, lambda x: (x.q / 2.54).round(2)])
def test_an_input_that_repeats_another_costs_the_default_fit_nothing(repeat, tmp_path):
    x, new = free_inputs(16, 0)[["p", "q"]], free_inputs(50, 1)[["p", "q"]]
    y, both = (np.sin(x.p) * x.q).rename("y"), x.assign(z=repeat)
    with pytest.warns(emulate.EmulatorWarning, match="follows from 'q'|only repeating another input: 'z'"):
        emulate.fit(both, y).save(tmp_path / "m.emu")
    em = emulate.load(tmp_path / "m.emu")
    found, plain = em.predict(new.assign(z=repeat), quiet=True), emulate.fit(x, y).predict(new, quiet=True)
    pd.testing.assert_frame_equal(found.to_frame(), plain.to_frame())
    assert em.predict(both.assign(z=both.z * 1.2), quiet=True).outside.all()
    with pytest.raises(emulate.InputError, match="no longer holds"):
        em.update(both[:1] * [1.1, 1, 1.5], y[:1], refit=False)
    # A distribution that is given for the repeat reaches the model through the input that it repeats.
    low, high = repeat(pd.DataFrame({"q": [2.0, 3.0]}))
    spread = emulate.uncertainty(em, {"p": 2.0, "z": (low, high)})
    assert spread.mean["estimate"] == pytest.approx(2.5 * np.sin(2.0), abs=0.05)
    assert emulate.sensitivity(em, {"p": 2.0, "z": (low, high)}).total["estimate"]["z"] == pytest.approx(1, abs=0.01)


def test_strong_correlation_is_a_band_that_holds_new_points_from_the_same_source():
    x, new = np.split(np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.97], [0.97, 1]], 1050), [50])
    (tie,) = find_ties(x, {})
    assert not tie.is_exact and tie.broken(new).mean() < 0.01 and tie.broken(np.array([[1.0, -1.0]])).all()


@pytest.mark.parametrize(("runs", "inputs"), [(4, 2), (6, 5), (10, 10), (12, 30), (20, 20), (50, 10), (200, 3)])
def test_independent_inputs_have_no_ties(runs, inputs):
    for seed in range(4):
        rng, shape = np.random.default_rng(seed), (runs, inputs)
        drawn = rng.random(shape), rng.lognormal(0, 2, shape), rng.integers(1, 3, shape).astype(float)
        for x in (*drawn, designs.latin_hypercube(inputs, runs, seed=seed), designs.sobol(inputs, runs, seed=seed)):
            assert not find_ties(x, {})


def test_classical_designs_have_no_ties():
    sweeps = [np.where(np.arange(3) == i, value, 0.5) for i in range(3) for value in np.linspace(0, 1, 9)]
    for x in (designs.plackett_burman(11), designs.box_behnken(3), designs.central_composite(2), np.array(sweeps)):
        assert not find_ties(x, {})


def test_the_emulator_says_so_and_marks_points_off_a_tie_after_loading_too(tmp_path):
    x = free_inputs(24, 0).assign(metal=["steel", "brass", "aluminium"] * 8)
    x["modulus"] = x["metal"].map({"steel": 200.0, "brass": 100.0, "aluminium": 70.0})
    with pytest.warns(emulate.EmulatorWarning, match="'modulus' follows from 'metal'"):
        emulate.fit(x, (x.p / x.modulus).rename("y"), kernel="matern52").save(tmp_path / "m.emu")
    with pytest.warns(emulate.EmulatorWarning, match="Away from the runs, in which 'modulus' .* 2 of 3 points"):
        prediction = emulate.load(tmp_path / "m.emu").predict(x[:3].assign(modulus=200.0))
    assert prediction.outside.tolist() == [False, True, True]
