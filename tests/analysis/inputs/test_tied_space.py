"""Analyses keep to the ties among the runs, unless they are given a space."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import designs
import emulate

pytestmark = pytest.mark.filterwarnings("ignore:In the runs")
SHARES = dict.fromkeys("abc", (0.0, 100.0))


def strength(x):
    """Among blends it is greatest at (25, 0, 75), where it is 3.25."""
    return (0.01 * x.a + 0.02 * x.b + 0.03 * x.c + 4e-4 * x.a * x.c).rename("y")


def blends(count, seed):
    return pd.DataFrame(100 * np.random.default_rng(seed).dirichlet([1, 1, 1], count), columns=list("abc"))


@pytest.fixture(scope="module")
def blend():
    x = pd.concat([blends(27, 0), pd.DataFrame(100 * np.eye(3), columns=list("abc"))], ignore_index=True)
    return emulate.fit(x, strength(x), kernel="gaussian")


@pytest.fixture(scope="module")
def rod():
    x = designs.maxpro({"diameter": (1.0, 3.0), "load": (1.0, 2.0)}, 24)
    x = x.assign(area=np.pi / 4 * x.diameter**2)[["area", "diameter", "load"]]
    return emulate.fit(x, (x.load + x.area / 4).rename("y"), kernel="gaussian")


def test_the_best_blend_adds_up(blend):
    best = emulate.optimize(blend, maximize=True)
    np.testing.assert_allclose(best.x, [25, 0, 75], atol=0.5)
    assert best.x.sum() == pytest.approx(100) and "add up to 100" in str(best) and not best.notes
    np.testing.assert_allclose(best.design(2).sum(axis=1), 100)


@pytest.mark.parametrize("held", "abc")
def test_any_share_can_be_held(blend, held):
    best = emulate.optimize(blend, maximize=True, fixed={held: 30})
    others, line = [name for name in "abc" if name != held], np.linspace(0, 70, 701)
    truth = strength(pd.DataFrame({held: 30, others[0]: line, others[1]: 70 - line})).max()
    assert best.x.sum() == pytest.approx(100) and best.mean == pytest.approx(truth, abs=0.01)


def test_a_share_held_too_high_is_refused(blend):
    with pytest.raises(emulate.InputError, match=r"add up to 100\. Almost no point"):
        emulate.optimize(blend, fixed={"a": 120})


def test_an_optimum_with_many_shares_at_their_ends_is_reached():
    x = pd.DataFrame(np.vstack([np.eye(7), np.random.default_rng(0).dirichlet(np.ones(7), 40)]), columns=[*"abcdefg"])
    for sign in (1, -1):
        y = (sign * x @ np.arange(7.0) + 20 * x.c * x.d).rename("y")
        best = emulate.optimize(emulate.fit(x, y, kernel="gaussian", trend="quadratic"), maximize=True)
        assert best.mean == pytest.approx(2.5 * sign + 5.0125, abs=1e-3)


def test_a_space_given_to_the_analysis_lifts_a_tie_and_one_given_to_the_fit_does_not(blend):
    with pytest.warns(emulate.EmulatorWarning, match="away from the runs, in which 'a', 'b' and 'c' add up"):
        assert abs(emulate.optimize(blend, maximize=True, space=SHARES).x.sum() - 100) > 5
    declared = emulate.fit(blend.runs.x, blend.runs.y, kernel="gaussian", space=SHARES)
    assert emulate.optimize(declared, maximize=True).x.sum() == pytest.approx(100)


def test_whole_shares_stay_whole():
    x = blends(30, 0).round().astype(int)
    x["c"] = 100 - x.a - x.b
    chosen = emulate.next_runs(emulate.fit(x, strength(x), kernel="gaussian"), 5)
    assert (chosen.dtypes == np.int64).all() and (chosen.sum(axis=1) == 100).all() and (chosen >= 0).all(axis=None)


def test_uncertainty_is_over_all_blends_alike(blend):
    """For a flat Dirichlet distribution each share averages 1/3, and each product of two 1/12."""
    assert emulate.uncertainty(blend).mean["estimate"] == pytest.approx(2 + 4 / 12, abs=0.003)
    given = emulate.uncertainty(blend, {"a": 10.0, "c": stats.norm(40, 3)})
    assert given.mean["estimate"] == pytest.approx(0.1 + 1.0 + 1.2 + 0.16, abs=0.003)


def test_shares_get_the_shapley_effects_of_a_sample_of_blends(blend):
    found, sampled = emulate.sensitivity(blend), emulate.sensitivity(blend, sample=blends(30_000, 1))
    np.testing.assert_allclose(found.shapley["estimate"], sampled.shapley["estimate"], atol=0.03)


def test_one_quantity_under_two_names_has_one_sobol_index(rod):
    shares = emulate.sensitivity(rod, groups={"section": ["area"]})
    x = designs.Space.spanning(rod.runs.x).sample(100_000)
    by_area = (np.pi / 16 * x.diameter**2).var()
    truth = by_area / (by_area + x.load.var())
    np.testing.assert_allclose(shares.total["estimate"], [truth, truth, 1 - truth], atol=0.01)
    assert shares.group_total["estimate"].item() == pytest.approx(truth, abs=0.01)
    assert shares.ranking() == ["diameter", "load"]


def test_the_distribution_given_for_either_name_decides(rod):
    for space, mean in [({"area": (2, 4)}, 3.0), ({"diameter": stats.norm(2, 0.1)}, np.pi / 4 * 4.01)]:
        assert emulate.uncertainty(rod, space | {"load": 1.5}).mean["estimate"] == pytest.approx(1.5 + mean / 4, 1e-3)


def test_matching_and_calibration_find_only_blends(blend):
    match = emulate.history_match(blend, {"y": 2.9}, observation_sd=0.02, samples=200)
    posterior = emulate.calibrate(blend, {"y": 2.9}, observation_sd=0.02, discrepancy_sd=0.01, chains=2, draws=400)
    for x in (match.points, match.design(4), posterior.draws):
        np.testing.assert_allclose(x.sum(axis=1), 100)
        assert (x >= 0).all(axis=None) and (strength(x) - 2.9).abs().max() < 0.12


def test_an_input_that_follows_from_a_setting_is_no_unknown(rod):
    measured = pd.DataFrame({"diameter": [1.5, 2.5]}).eval("y = 1.4 + 3.14159 / 16 * diameter**2")
    posterior = emulate.calibrate(rod, measured, observation_sd=0.01, chains=2, draws=400)
    assert list(posterior.draws) == ["load"] and posterior.draws["load"].mean() == pytest.approx(1.4, abs=0.01)


def test_many_correlated_inputs_are_kept_to_their_bands():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.random((60, 1)) + 0.04 * rng.standard_normal((60, 12))).add_prefix("t")
    em = emulate.fit(x, (x.t0 - x.t11).rename("y"), kernel="gaussian", trend="linear")
    assert emulate.uncertainty(em).sd["estimate"] < 2 * (x.t0 - x.t11).std()  # independent inputs give eight times
    best = emulate.optimize(em, maximize=True)
    assert best.mean < 0.4 and not em.predict(pd.concat([best.point, emulate.next_runs(em, 3)])).outside.any()
