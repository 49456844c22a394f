import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from emulate import InputError, gp

LINKS = {
    "probit": (gp.Probit(), [1, 0, 0], lambda y, f: stats.norm.logcdf((2 * y - 1) * f)),
    "logit": (gp.Logit(), [1, -1, -1], lambda y, f: stats.logistic.logcdf(y * f)),
    "poisson": (gp.Poisson(), [0, 3, 400], lambda y, f: stats.poisson.logpmf(y, np.exp(f))),
    "exponential": (gp.Exponential(), [0.01, 1, 30], lambda y, f: stats.expon.logpdf(y, scale=np.exp(f))),
    "gamma": (gp.Exponential(2.5), [0.01, 1, 30], lambda y, f: stats.gamma.logpdf(y, 2.5, scale=np.exp(f) / 2.5)),
}
every_link = pytest.mark.parametrize(("link", "y", "peer"), LINKS.values(), ids=LINKS)


def column(values):
    return np.array(values, dtype=float)[:, None]


def slope(function, at):
    return (function(at + 1e-5) - function(at - 1e-5)) / 2e-5


@every_link
@given(st.floats(-8, 8))
def test_density_and_its_derivatives(link, y, peer, f):
    y, f = column(y), np.full((3, 1), f)
    assert_allclose(link.log_density(y, f)[0], peer(y, f), rtol=1e-10, atol=1e-12)
    chain = [
        lambda f: link.log_density(y, f)[0],
        lambda f: link.log_density(y, f)[1],
        lambda f: -link.curvature(y, f)[0],
        lambda f: -link.curvature(y, f)[1],
    ]
    for order in range(3):
        assert_allclose(chain[order + 1](f), slope(chain[order], f), rtol=1e-5, atol=1e-6)


@every_link
@pytest.mark.parametrize(("mean", "variance"), [(0.3, 0.01), (-2.0, 1.5), (4.0, 100.0)])
def test_predictive_density_matches_quadrature(link, y, peer, mean, variance):
    y, f = column(y), np.linspace(-9, 9, 20001) * max(variance, 1) ** 0.5 + mean
    logs = peer(y, f) + stats.norm.logpdf(f, mean, variance**0.5)
    weights = special.softmax(logs, axis=1)
    centre = weights @ f
    value, first, second = (a[:, 0] for a in link.predictive(y, np.full((3, 1), mean), np.full((3, 1), variance)))
    assert_allclose(value, special.logsumexp(logs, axis=1) + np.log(f[1] - f[0]), atol=1e-6)
    assert_allclose(mean + variance * first, centre, atol=1e-5)
    assert_allclose(variance - variance**2 * second, weights @ f**2 - centre**2, rtol=1e-5)


@pytest.mark.parametrize(
    ("link", "inverse"), [(gp.Probit(), special.ndtr), (gp.Logit(), special.expit), (gp.Poisson(), np.exp)]
)
def test_response(link, inverse):
    expected = integrate.quad(lambda f: inverse(f) * stats.norm.pdf(f, -0.7, 2), -30, 30)[0]
    assert link.response(column([-0.7]), column([4.0])) == pytest.approx(expected)


def test_several_classes_match_simulation():
    mean, variance, y = np.array([[0.5, -0.3, 1.0]]), np.array([0.8]), column([2])
    f = mean + variance**0.5 * np.random.default_rng(0).standard_normal((200_000, 3))
    logs, wins = special.log_softmax(f, axis=1), np.bincount(f.argmax(axis=1)) / len(f)
    assert_allclose(gp.Softmax(3).response(mean, variance[:, None])[0], np.exp(logs).mean(axis=0), atol=5e-3)
    assert gp.Softmax(3).expectation(y, y, mean, variance).value == pytest.approx(logs[:, 2].mean(), abs=1e-2)
    robust = gp.RobustMax(3, 0.1)
    assert_allclose(robust.response(mean, variance[:, None])[0], 0.9 * wins + 0.05 * (1 - wins), atol=3e-3)
    expected = wins[2] * np.log(0.9) + (1 - wins[2]) * np.log(0.05)
    assert robust.expectation(y, y, mean, variance).value == pytest.approx(expected, abs=1e-2)


@pytest.mark.parametrize(
    ("link", "y"),
    [
        (gp.Probit(), [0, 1, 2]),
        (gp.Logit(), [-1, 1, 0]),
        (gp.Poisson(), [0, 1, 1.5]),
        (gp.Exponential(), [1, 2, 0]),
        (gp.Softmax(3), [1, 2, 3]),
    ],
)
def test_impossible_observations_are_refused(link, y):
    with pytest.raises(InputError, match="Row 2 is"):
        gp.fit(gp.Model(gp.Gaussian(), likelihood=link), [0, 1, 2], y)
