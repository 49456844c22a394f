"""Runs that lack some of their outputs."""

import warnings

import numpy as np
import pandas as pd
import pytest

import designs
import emulate
from emulate import InputError

pytestmark = pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")

SPACE = designs.Space({"a": (0, 1), "b": (0, 1)})
X, NEW = designs.sobol(SPACE, 32), SPACE.sample(200, seed=1)
TIMES = np.linspace(0, 1, 24)


def simulate(x):
    return pd.DataFrame({"stress": np.sin(4 * x["a"]) + x["b"] ** 2, "energy": np.exp(x["a"] * x["b"])})


def with_gaps(x):
    y = simulate(x)
    return y.assign(energy=y["energy"].mask(x["a"] > 0.6))


def curves(x, ends=None):
    values = np.exp(-np.outer(1 + 2 * x["a"], TIMES)) * np.cos(np.outer(2 + 4 * x["b"], TIMES))
    if ends is not None:
        values = np.where(np.arange(len(TIMES)) < np.asarray(ends)[:, None], values, np.nan)
    return pd.DataFrame(values, x.index, [f"u_{at}" for at in range(len(TIMES))])


def rmse(em, truth):
    return np.sqrt(((em.mean(NEW, quiet=True) - truth) ** 2).mean())


def coverage(em, truth):
    low, high = em.predict(NEW, quiet=True).interval()
    return ((low - 1e-9 <= truth) & (truth <= high + 1e-9)).mean()


@pytest.fixture(scope="module")
def gappy():
    return emulate.fit(X, with_gaps(X), kernel="matern52", space=SPACE)


@pytest.fixture(scope="module")
def staircase():
    ends = np.where(np.arange(32) % 3 == 0, 24, np.random.default_rng(0).integers(4, 24, 32))
    return emulate.fit(X, curves(X, ends), kernel="matern52", layout="field"), curves(X, ends)


@pytest.mark.parametrize("options", [{}, {"transform": "boxcox"}, {"noise": 0.01}, {"noise": "estimate"}])
def test_each_output_is_what_it_would_be_alone(options):
    y = with_gaps(X)
    together = emulate.fit(X, y, kernel="matern52", **options).predict(NEW, quiet=True)
    alone = emulate.fit(X, y["stress"], kernel="matern52", **options).predict(NEW, quiet=True)
    np.testing.assert_allclose([together.mean["stress"], together.sd["stress"]], [alone.mean, alone.sd], atol=1e-9)
    assert np.isfinite(together.sd["energy"]).all()


def test_an_output_with_gaps_is_the_kriging_of_its_own_runs(gappy):
    has = (X["a"] <= 0.6).to_numpy()
    lengths, y = gappy.details("energy").lengths.to_numpy(), simulate(X)["energy"].to_numpy()[has]

    def matern(first, second):
        r = np.sqrt(5) * np.linalg.norm((first[:, None] - second) / lengths, axis=2)
        return (1 + r + r**2 / 3) * np.exp(-r)

    known, jitter = X.to_numpy()[has], gappy.details("energy").jitter
    ones, weights = np.linalg.solve(matern(known, known) + jitter * np.eye(len(y)), np.c_[np.ones(len(y)), y]).T
    level = weights.sum() / ones.sum()
    expected = level + matern(NEW.to_numpy(), known) @ (weights - level * ones)
    np.testing.assert_allclose(gappy.mean(NEW, quiet=True)["energy"], expected, atol=1e-5)


def test_the_notes_name_the_gaps_and_no_run_has_failed(gappy):
    count = int((X["a"] > 0.6).sum())
    assert gappy.runs.used.all() and not gappy.runs.failed.any() and gappy.runs.partial.sum() == count
    assert any(f"'energy' in {count} runs" in note for note in gappy.notes)


@pytest.mark.parametrize(
    ("value", "options"), [(-999, {"failure_values": -999}), (np.inf, {}), (np.nan, {"partial": False})]
)
def test_a_sign_of_failure_sets_the_whole_run_aside(value, options):
    y = simulate(X)
    y.iloc[3] = [1e6, value]
    em = emulate.fit(X, y, kernel="matern52", **options)
    assert np.flatnonzero(em.runs.failed).tolist() == [3]
    assert rmse(em, simulate(NEW))["stress"] < 0.05


def test_repeats_fill_each_others_gaps_and_must_agree_where_they_overlap():
    y = simulate(X)
    x, halves = pd.concat([X, X], ignore_index=True), pd.concat([y[["stress"]], y[["energy"]]], ignore_index=True)
    em, whole = (emulate.fit(*each, kernel="matern52") for each in ((x, halves), (X, y)))
    np.testing.assert_allclose(em.mean(NEW, quiet=True), whole.mean(NEW, quiet=True))
    x, halves = pd.concat([x, X[:1]], ignore_index=True), pd.concat([halves, y[:1][["energy"]] + 1], ignore_index=True)
    with pytest.raises(InputError, match="rows 32 and 64 are the same, but 'energy'"):
        emulate.fit(x, halves, kernel="matern52")


@pytest.mark.parametrize("count", [0, 3])
def test_an_output_that_too_few_runs_have_is_named(count):
    y = simulate(X)
    y.iloc[count:, 1] = np.nan
    with pytest.raises(InputError, match=f"Too few runs have 'energy': {count} of 32"):
        emulate.fit(X, y)


def test_where_each_output_fails_is_learned_separately(gappy):
    points = pd.DataFrame({"a": [0.1, 0.9], "b": [0.5, 0.5]})
    assert not gappy.failure_probability(points, "stress").any()
    assert gappy.failure_probability(points, "energy").round().tolist() == [0, 1]
    assert gappy.failure_probability(points).equals(gappy.failure_probability(points, ["stress", "energy"]))
    with pytest.warns(emulate.EmulatorWarning, match="fail to give 'energy' at 1 of 2"):
        gappy.predict(points)
    with warnings.catch_warnings(action="error"):
        gappy.gradient(points, "stress")
    with pytest.raises(InputError, match="Did you mean 'energy'"):
        gappy.failure_probability(points, "enrgy")


def test_no_run_needs_to_be_whole(tmp_path):
    y = simulate(X).mask(np.c_[X["a"] > 0.5, X["a"] <= 0.5])
    emulate.fit(X, y, kernel="matern52").save(tmp_path / "model.emu")
    em = emulate.load(tmp_path / "model.emu")
    assert (em.failure_probability(NEW) == 1).all()
    assert ((em.failure_probability(NEW, "stress") > 0.5) == (NEW["a"] > 0.5)).mean() > 0.9
    assert np.isfinite(em.sample(NEW[:3], 5)).all() and len(emulate.next_runs(em, 2)) == 2


@pytest.fixture(scope="module")
def related():
    def pair(x):
        peak = np.sin(7 * x["a"]) * np.cos(5 * x["b"])
        return pd.DataFrame({"peak": peak, "mean": 0.7 * peak + x["a"] + 0.3 * x["b"] ** 2})

    y = pair(X)
    y.iloc[12:, 1] = np.nan
    y.iloc[0, 0] = np.nan
    return emulate.fit(X, y), y, pair(NEW)


def test_a_related_output_fills_the_gaps_at_no_cost_to_itself(related):
    em, y, truth = related
    assert rmse(em, truth)["mean"] < 0.5 * rmse(emulate.fit(X, y["mean"]), truth["mean"])
    assert coverage(em, truth)["mean"] > 0.85
    np.testing.assert_allclose(em.mean(X, quiet=True).where(y.notna()), y, atol=1e-6)
    alone = emulate.fit(X, y["peak"]).predict(NEW, quiet=True)
    both = em.predict(NEW, quiet=True)
    np.testing.assert_allclose([both.mean["peak"], both.sd["peak"]], [alone.mean, alone.sd], atol=1e-6)


def test_draws_of_related_outputs_have_the_stated_covariance(related):
    em, points = related[0], NEW[:3]
    sds, between = em.predict(points, quiet=True).sd.to_numpy(), np.diag(em.covariance(points, "peak", "mean"))
    for draws in (em.sample(points, 4000), em.paths(4000)(points)):
        np.testing.assert_allclose(draws.std(axis=0), sds, rtol=0.1)
        found = [np.corrcoef(draws[:, at].T)[0, 1] for at in range(3)]
        np.testing.assert_allclose(found, between / sds.prod(axis=1), atol=0.08)


def test_updates_without_a_refit_take_in_partial_runs(related, staircase):
    for em, truth in ((related[0], related[2]), (staircase[0], curves(NEW))):
        more = truth[:2].copy()
        more.iloc[0, -1:], more.iloc[1, :1] = np.nan, np.nan
        updated = em.update(NEW[:2], more, refit=False)
        np.testing.assert_allclose(updated.mean(NEW[:2], quiet=True).where(more.notna()), more, atol=1e-6)
        restored = updated.without([32, 33], refit=False)
        np.testing.assert_allclose(restored.mean(NEW, quiet=True), em.mean(NEW, quiet=True), atol=1e-9)


def test_a_curve_counts_as_far_as_it_goes(staircase, tmp_path):
    em, y = staircase
    dropped, truth = emulate.fit(X, y, kernel="matern52", layout="field", partial=False), curves(NEW)
    np.testing.assert_allclose(em.mean(X, quiet=True).where(y.notna()), y, atol=1e-6)
    ratios = (rmse(em, truth) / rmse(dropped, truth))[1:]
    assert ratios[:8].max() < 0.5 and ratios.max() < 1.2
    assert coverage(em, truth).min() > 0.8
    em.save(tmp_path / "model.emu")
    np.testing.assert_allclose(emulate.load(tmp_path / "model.emu").predict(NEW).sd, em.predict(NEW).sd, atol=1e-9)


def test_past_its_end_a_run_is_not_taken_as_known(staircase):
    em, y = staircase
    sds, ended = em.predict(X, quiet=True).sd["u_23"], y["u_23"].isna()
    assert sds[ended].min() > 100 * sds[~ended].max()
    errors = (em.mean(X, quiet=True) - curves(X))["u_23"]
    assert (errors[ended].abs() < 2.5 * sds[ended]).mean() > 0.85


def test_draws_of_a_curve_have_no_jump_between_stages(staircase):
    em = staircase[0]
    draws = em.sample(NEW[:2], 1000)[:, 0, 2:]
    np.testing.assert_allclose(draws.std(axis=0), em.predict(NEW[:2], quiet=True).sd.iloc[0, 2:], rtol=0.2)
    assert len(em.blocks[0].structure.stages) > 2
    assert np.median(np.diag(np.corrcoef(draws.T), 1)) > 0.9 and np.diag(np.corrcoef(draws.T), 1).min() > 0.3


def test_the_end_of_a_curve_that_too_few_runs_reach_is_left_out():
    y = curves(X, np.where(np.arange(32) < 3, 24, 22))
    em = emulate.fit(X, y, kernel="matern52")
    assert em.outputs == list(y)[:22] and len(em.output_index) == 22
    assert any("fewer than 4 runs got there: 'u_22' and 'u_23'" in note for note in em.notes)
    with pytest.raises(InputError, match="Too few runs have 'y23' and 'y24'"):
        emulate.fit(X, y.to_numpy(), kernel="matern52")


@pytest.mark.parametrize("seed", range(3))
def test_a_field_with_gaps_anywhere_gives_back_every_value_that_it_was_given(seed):
    rng = np.random.default_rng(seed)
    y = curves(X).mask(rng.random((32, 24)) < [0.01, 0.05, 0.3][seed])
    em = emulate.fit(X, y, kernel="matern52", layout="field")
    np.testing.assert_allclose(em.mean(X, quiet=True).where(y.notna()), y, atol=1e-6)
    assert coverage(em, curves(NEW)).mean() > 0.85


def test_leaving_a_run_out_agrees_with_conditioning_without_it():
    y = curves(X, np.where(np.arange(32) % 2, 24, 12))
    em = emulate.fit(X, y, kernel="matern52", layout="field")
    block = em.blocks[0]
    errors = block.leave_one_out()[0] * block.transform.spread
    for row in (4, 5):
        expected = y.iloc[row] - em.without([row], refit=False).mean(X.iloc[[row]], quiet=True).iloc[0]
        np.testing.assert_allclose(errors[row], expected, atol=1e-6)
