import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from emulate import InputError, gp
from emulate.gp.hyperparameters.parameters import Flat, named_parameters

PRIORS = [
    (gp.Normal([0.5, 1.0, 2.0], 0.7), stats.norm([0.5, 1.0, 2.0], 0.7)),
    (gp.LogNormal(2.0, [0.5, 1.0, 2.0]), stats.lognorm([0.5, 1.0, 2.0], scale=2.0)),
    (gp.InverseGamma(1.5, 0.4), stats.invgamma(1.5, scale=0.4)),
    (gp.Gamma([1.5, 2.0, 0.3], 0.4), stats.gamma([1.5, 2.0, 0.3], scale=0.4)),
    (gp.Gamma.centred([1.0, 2.0, 3.0], 5), stats.chi2(5, scale=[0.2, 0.4, 0.6])),
    (gp.InverseGamma.centred(3.0, 5), stats.invgamma(2.5, scale=7.5)),
]


@pytest.mark.parametrize(("prior", "peer"), PRIORS)
def test_priors_match_scipy(prior, peer):
    value = np.array([0.2, 1.1, 4.0])
    density, slope = prior.log_density(value)
    assert density == pytest.approx(peer.logpdf(value).sum())
    assert_allclose(slope, (peer.logpdf(value + 1e-6) - peer.logpdf(value - 1e-6)) / 2e-6, rtol=1e-6)


def test_impossible_priors_are_refused():
    with pytest.raises(InputError, match="log_sd of a LogNormal"):
        gp.LogNormal(1.0, [1.0, 0.0])


def test_a_prior_is_a_density_on_the_searched_coordinate():
    flat = Flat(gp.Gaussian(gp.Parameter(1.0, prior=gp.LogNormal(2.0, 0.5))))
    value, gradient = flat.log_posterior(np.array([0.3]), lambda _: (0.0, {}))
    assert value == pytest.approx(stats.norm(np.log(2), 0.5).logpdf(0.3))
    assert gradient == pytest.approx((np.log(2) - 0.3) / 0.25)


def test_fixed_shared_and_bounded_entries():
    lengths = gp.Parameter([1.0, 2.0, 30.0], low=0.5, high=10.0, fixed=[False, True, False])
    kernel = gp.Warped(gp.Gaussian(lengths) + gp.Matern52(lengths), [-1.0, 0.0, 1.0]) * gp.Parameter(3.0, fixed=True)
    flat = Flat(kernel)
    assert_allclose(flat.start, [0, np.log(10), -1, 0, 1])
    assert_allclose(flat.low[:3], [np.log(0.5), np.log(0.5), -10])
    moved = dict(named_parameters(flat.tree(np.arange(5.0))))
    assert moved["kernel.kernel.first.lengths"] is moved["kernel.kernel.second.lengths"]
    assert_allclose(moved["kernel.kernel.first.lengths"].value, [1, 2, np.e])
    assert_allclose(moved["kernel.rates"].value, [2, 3, 4])
    assert moved["variance"].value == 3
    assert_allclose(lengths.value, [1, 2, 30])


@pytest.mark.parametrize("value", [0.0, -1.0, np.nan, [1.0, np.inf]])
def test_impossible_values_are_refused(value):
    with pytest.raises(InputError, match="finite and positive"):
        gp.Gaussian(value)
