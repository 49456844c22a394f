import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

from emulate import InputError, gp

RNG = np.random.default_rng(0)
X, NEW = RNG.random((15, 2))[RNG.integers(15, size=40)], RNG.random((5, 2))
Y = np.sin(4 * X) + 0.1 * RNG.standard_normal(X.shape)
KNOWN = RNG.uniform(0.01, 0.1, 40)
KERNEL = 1.3 * gp.Matern52([0.4, 0.7])
MODELS = {
    "constant": gp.Model(KERNEL, gp.Polynomial.of_degree(1, range(2)), gp.ConstantNoise(0.03)),
    "varying": gp.Model(KERNEL, likelihood=gp.VaryingNoise(0.03, gp.Surface(gp.Gaussian(0.5), NEW, NEW[:, :1]))),
    "known": gp.Model(KERNEL, gp.Polynomial(()), gp.KnownNoise(X, KNOWN), integrate_variance=False),
}


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_gives_what_all_the_runs_give(model):
    pooled, whole = gp.Replicated().evidence(model, X, Y), gp.Exact().evidence(model, X, Y)
    assert pooled.value == pytest.approx(whole.value)
    assert_allclose(pooled.observations, whole.observations, atol=1e-5)
    gp.check_gradient(model, gp.Replicated().objective(X, Y))
    pooled, whole = gp.Replicated().posterior(model, X, Y), gp.Exact().posterior(model, X, Y)
    assert len(pooled.x) == len(np.unique(X, axis=0))
    assert pooled.dof == whole.dof
    for answer in (lambda p: p.predict(NEW), lambda p: p.leave_one_out(), lambda p: [p.variance]):
        for found, expected in zip(answer(pooled), answer(whole), strict=True):
            assert_allclose(found, expected, atol=1e-7)


def test_known_noise_matches_scikit_learn():
    peer = GaussianProcessRegressor(1.3 * sk.Matern([0.4, 0.7], nu=2.5), alpha=KNOWN, optimizer=None).fit(X, Y)
    assert gp.Replicated().evidence(MODELS["known"], X, Y).value == pytest.approx(peer.log_marginal_likelihood_value_)


def test_known_noise_of_other_runs_is_the_nearest_sites():
    noise = gp.KnownNoise([[0.0], [1.0], [0.0]], [1.0, 5.0, 3.0])
    assert_allclose(noise.evaluate(np.array([[0.9], [0.0], [-4.0]]))[0], [5, 2, 2])


def test_a_run_without_noise_among_noisy_replicates():
    x, y = np.concatenate([NEW[:1], X]), np.concatenate([[[0.3, 0.4]], Y])
    model = gp.Model(KERNEL, likelihood=gp.KnownNoise(x, [0.0, *KNOWN]), integrate_variance=False)
    assert gp.Replicated().evidence(model, x, y).value == pytest.approx(gp.Exact().evidence(model, x, y).value)
    assert_allclose(gp.Replicated().posterior(model, x, y).mean(x[:1]), y[:1], atol=1e-6)


def test_contradictions_are_refused():
    with pytest.raises(InputError, match="replicated but has no noise"):
        gp.Replicated().evidence(gp.Model(KERNEL), X, Y)
    with pytest.raises(InputError, match="integrate_variance=False"):
        gp.Model(KERNEL, likelihood=gp.KnownNoise(X, KNOWN))
    with pytest.raises(InputError, match="row 1 is -1"):
        gp.KnownNoise(X[:2], [1.0, -1.0])
