"""Every kind of member, and the blind spots, must describe one process, whichever method is asked."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from emulate import gp
from emulate.emulator.model.blind_spots import BlindSpotProcess, BlindSpots
from emulate.emulator.model.ensemble.members import predictor
from emulate.emulator.model.regimes import Regimes
from emulate.emulator.model.structure import Member
from emulate.emulator.model.transforms import BoxCox, OutputTransform

X, NEW = (stats.qmc.LatinHypercube(2, rng=seed).random(runs) for seed, runs in [(0, 25), (1, 12)])
LABELS = (X.sum(axis=1) > 1).astype(float)
Y = (np.exp(np.sin(4 * X[:, 0]) + X[:, 1]) + 20 * LABELS)[:, None]
MODEL, ONE = gp.Model(gp.Matern52([0.6, 0.9])), np.ones(1)
LOG = OutputTransform(np.zeros(1), np.ones(1), BoxCox(0.0, 1.0, 0.0, 1e-9, 1e9))
REGIMES = Regimes(X, LABELS, gp.Parameter(3.0), gp.Model(300 * gp.Matern52(2.0), likelihood=gp.Probit()))
MEMBERS = {"plain": Member(MODEL), "log": Member(MODEL, transform=LOG), "regimes": Member(MODEL, regimes=REGIMES)}


def differences(function, points, step=1e-4):
    return np.transpose([function(points + h) - function(points - h) for h in step * np.eye(points.shape[1])]) / (
        2 * step
    )


@pytest.fixture(params=MEMBERS)
def member(request):
    return predictor(MEMBERS[request.param], gp.Exact(), X, Y)


def test_a_member_passes_through_the_runs(member):
    mean, variance = member.predict(X)
    assert_allclose(mean, Y, rtol=1e-12)
    assert not variance.any()


def test_the_covariance_is_one_and_has_the_variances_on_its_diagonal(member):
    covariance = member.covariance(NEW, NEW, ONE)
    assert_allclose(covariance.diagonal(), member.predict(NEW)[1][:, 0], rtol=1e-5)
    assert_allclose(covariance[:4], member.covariance(NEW[:4], NEW.copy(), ONE), rtol=1e-5, atol=1e-9)
    assert np.linalg.eigvalsh(covariance).min() > -1e-9


def test_gradients_match_finite_differences(member):
    assert_allclose(member.mean_gradient(NEW, ONE), differences(lambda x: member.mean(x)[:, 0], NEW), 1e-3, 1e-3)
    by_differences = differences(lambda x: member.predict(x)[1][:, 0], NEW)
    assert_allclose(member.variance_gradient(NEW, ONE), by_differences, 1e-3, 1e-3)


def test_a_log_member_gives_the_median_and_the_spread_of_a_lognormal():
    mean, variance = predictor(MEMBERS["plain"], gp.Exact(), X, np.log(Y)).predict(NEW)
    law = stats.lognorm(np.sqrt(variance), scale=np.exp(mean))
    median, spread = predictor(MEMBERS["log"], gp.Exact(), X, Y).predict(NEW)
    assert_allclose(median, law.median())
    assert_allclose(4 * np.sqrt(spread), law.ppf(stats.norm.cdf(2)) - law.ppf(stats.norm.cdf(-2)))


def test_a_log_members_left_out_errors_are_those_of_leaving_each_run_out():
    others = (predictor(MEMBERS["log"], gp.Exact(), np.delete(X, i, 0), np.delete(Y, i, 0)) for i in range(len(X)))
    expected = [y - rest.mean(x[None])[0] for x, y, rest in zip(X, Y, others, strict=True)]
    assert_allclose(predictor(MEMBERS["log"], gp.Exact(), X, Y).leave_one_out()[0], expected, rtol=1e-5)


def test_a_new_run_joins_the_regime_that_its_output_shows():
    points = np.vstack([X, [[0.5, 0.49], [0.49, 0.5]]])
    values = np.vstack([Y, [[24.0], [4.1]]])
    assert REGIMES.labels_of(MODEL, points, values).tolist() == [*LABELS, 1, 0]


def test_blind_spots_vanish_at_the_runs_and_have_their_stated_sizes():
    star = np.array([[0, 0.5], [0.5, 0.5], [1, 0.5], [0.5, 0], [0.5, 1]])
    spots = BlindSpotProcess(BlindSpots((0.8, 0.0), (2.0, 8.0)), star)
    assert not spots.variance(star).any()
    sds = np.sqrt(spots.variance(np.array([[0.25, 0.5], [1, 1], [0.5, 1.35]])))
    assert_allclose(sds, [0.8 * 0.5**3, 4 * 0.5 * 0.5, 0.3**2])
    points = 1.6 * NEW - 0.3
    assert_allclose(spots.covariance(points, points).diagonal(), spots.variance(points))
    assert_allclose(spots.variance_gradient(points), differences(spots.variance, points), atol=1e-6)
