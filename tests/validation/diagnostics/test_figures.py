"""The diagnostics against published values, closed forms and SciPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import emulate
from emulate.validation.diagnostics.mahalanobis import Mahalanobis


@pytest.mark.parametrize(
    ("folder", "inputs", "training", "check", "distance", "verdict"),
    [
        ("mucm_ebm_1d", ["x"], ["train"], "test", 26.6, "suspect"),
        ("mucm_ebm_1d", ["x"], ["train", "test"], "test2", 6.17, "valid"),
        ("mucm_ebm_2d", ["solar_constant", "albedo"], ["train"], "test", 8.60, "valid"),
    ],
)
def test_the_mucm_examples(shared_data, folder, inputs, training, check, distance, verdict):
    runs = pd.concat([pd.read_csv(shared_data / folder / f"{name}.csv") for name in training], ignore_index=True)
    new = pd.read_csv(shared_data / folder / f"{check}.csv")
    em = emulate.fit(runs[inputs], runs["temperature"], kernel="gaussian", trend="linear", prior="flat")
    v = emulate.validate(em, new[inputs], new["temperature"])
    assert isinstance(v.mahalanobis.distance, float)
    assert v.mahalanobis.distance == pytest.approx(distance, abs=0.75)  # the data are printed to two decimals
    assert v.mahalanobis.expected == len(new)
    assert v.verdict == verdict


def test_the_published_reference_distributions():
    assert Mahalanobis.of(np.ones(10), 27).sd == pytest.approx(5.5168, abs=1e-4)
    assert Mahalanobis.of(np.full(3, np.sqrt(26.6 / 3)), 4).p_value / 2 == pytest.approx(0.009, abs=5e-4)
    assert Mahalanobis.of(np.ones(8), np.inf).high == pytest.approx(stats.chi2(8).ppf(0.975))


@given(count=st.integers(1, 25), seed=st.integers(1, 1000))
def test_against_the_definitions(em, simulator, points, count, seed):
    x = 0.1 + 0.8 * points(count, seed)
    y, p = simulator(x), em.predict(x)
    v, errors, (low, high) = emulate.validate(em, x, y), y - p.mean, p.interval()
    assert v.mahalanobis.distance == pytest.approx(errors @ np.linalg.solve(em.covariance(x), errors))
    assert (v.pivoted_errors**2).sum() == pytest.approx(v.mahalanobis.distance)
    assert v.pivoted_errors.index[0] == p.sd.idxmax()
    np.testing.assert_allclose(v.standardized_errors, errors / p.sd)
    assert v.rmse == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert v.coverage == y.between(low, high).mean()
    assert count == 1 or v.q2 == pytest.approx(1 - v.rmse**2 / y.var(ddof=0))


def test_scores_are_in_the_users_units_under_a_transform(simulator, points):
    x, new = points(20, 0), pd.DataFrame({"a": [0.5], "b": [0.4]})
    em = emulate.fit(x, np.exp(simulator(x)), kernel="matern32", transform="log")
    joint, y = em.joint(new), 1.05 * np.exp(simulator(new)).item()
    t = stats.t(joint.dof, joint.mean[0], np.sqrt(joint.covariance[0, 0] * (1 - 2 / joint.dof)))

    def below(value):
        return t.cdf(joint.transform.forward(np.array(value)))

    crps = integrate.quad(lambda s: below(s) ** 2, 0, y)[0] + integrate.quad(lambda s: (1 - below(s)) ** 2, y, 9 * y)[0]
    v = emulate.validate(em, new, [y])
    assert v.crps == pytest.approx(crps, rel=5e-3)
    assert v.log_score == pytest.approx(-np.log((below(y + 1e-6) - below(y - 1e-6)) / 2e-6), abs=1e-5)


def test_p_values_are_uniform_when_the_model_is_true():
    rng = np.random.default_rng(0)
    x = np.column_stack([np.linspace(0, 1, 18), rng.random(18)])[rng.permutation(18)]
    r = np.sqrt(3) * np.linalg.norm(x[:, None] - x, axis=2) / 0.5
    truths = 3 + 2 * np.linalg.cholesky((1 + r) * np.exp(-r)) @ rng.standard_normal((18, 300))
    em = emulate.fit(x[:10], truths[:10], kernel="matern32", lengths=0.5, layout="separate")
    v = emulate.validate(em, x[10:], truths[10:])
    assert stats.kstest(v.mahalanobis.p_value, "uniform").pvalue > 0.05
    assert v.mahalanobis.p_value.min() < 0.05
    assert {v.verdict, *v.verdicts.values()} == {"valid"}  # they allow for their number
    assert len(str(v).splitlines()) < 45


def test_the_expected_coverage_is_that_of_the_emulators_own_draws(em, own_runs):
    x, y = own_runs(150)
    low, high = (end.to_numpy() for end in em.predict(x).interval())
    draws = em.sample(x, 4000)
    least = np.quantile(((low <= draws) & (draws <= high)).mean(axis=1), 0.025)
    assert emulate.validate(em, x, y).diagnostics[0].coverage_range[0] == pytest.approx(least, abs=0.03)
    assert least < stats.binom(150, 0.95).ppf(0.025) / 150 - 0.05
