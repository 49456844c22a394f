from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

from emulate import gp

RNG = np.random.default_rng(0)
X, NEW = RNG.random((25, 2)), RNG.random((6, 2))
Y = np.column_stack([np.sin(5 * X[:, 0]) + X[:, 1], np.exp(X.prod(axis=1))]) + 0.01 * RNG.standard_normal((25, 2))
ZERO, PLANE = gp.Polynomial(()), gp.Polynomial.of_degree(1, range(2))
KERNEL = gp.Matern52([0.4, 0.7])
MODELS = {
    "textbook": gp.Model(KERNEL, PLANE),
    "noisy": gp.Model(KERNEL, likelihood=gp.ConstantNoise(0.02)),
    "rough": gp.Model(KERNEL + gp.Linear([0.3, 2.0]), roughness=gp.Parameter(1e-3), jitter=1e-4),
    "varying": gp.Model(
        KERNEL, likelihood=gp.VaryingNoise(0.02, gp.Surface(gp.Gaussian(0.5), NEW[:3], [[1.0], [-0.5], [0.3]]))
    ),
    "known variance": gp.Model(1.7 * KERNEL, ZERO, gp.ConstantNoise(0.02), integrate_variance=False),
}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def differences(function, x):
    return np.transpose([function(x + shift) - function(x - shift) for shift in 1e-5 * np.eye(x.shape[1])]) / 2e-5


def test_matches_scikit_learn():
    model = MODELS["known variance"]
    peer = GaussianProcessRegressor(1.7 * sk.Matern([0.4, 0.7], nu=2.5), alpha=0.02, optimizer=None).fit(X, Y)
    posterior, (mean, covariance) = gp.Exact().posterior(model, X, Y), peer.predict(NEW, return_cov=True)
    assert gp.Exact().evidence(model, X, Y).value == pytest.approx(peer.log_marginal_likelihood_value_)
    assert_allclose(posterior.mean(NEW), mean, rtol=1e-6)
    assert_allclose(posterior.covariance(NEW, NEW), covariance[..., 0], atol=1e-8)


def test_matches_the_textbook_formulas():
    posterior, y = gp.Exact().posterior(MODELS["textbook"], X, Y), Y[:, 1]
    inverse, t, h = np.linalg.inv(KERNEL(X)), KERNEL(X, NEW), PLANE(X)
    spread = np.linalg.inv(h.T @ inverse @ h)
    beta = spread @ h.T @ inverse @ y
    u = PLANE(NEW).T - h.T @ inverse @ t
    assert posterior.dof == 22
    assert_allclose(posterior.coefficients[:, 1], beta, rtol=1e-5)
    assert_allclose(posterior.coefficient_covariance, spread, rtol=1e-5)
    assert_allclose(posterior.variance[1], (y - h @ beta) @ inverse @ (y - h @ beta) / 20, rtol=1e-5)
    assert_allclose(posterior.mean(NEW)[:, 1], PLANE(NEW) @ beta + t.T @ inverse @ (y - h @ beta), rtol=1e-6)
    assert_allclose(posterior.covariance(NEW, NEW), KERNEL(NEW) - t.T @ inverse @ t + u.T @ spread @ u, atol=1e-8)


def test_evidence_is_the_integral_over_the_constant_and_the_variance():
    x, y = X[:6], Y[:6, 0]
    constants, logs = np.linspace(-40, 40, 1601), np.linspace(-6, 10, 81)
    densities = [stats.multivariate_normal(y, np.exp(s) * KERNEL(x)).pdf(constants[:, None] * np.ones(6)) for s in logs]
    expected = np.log(integrate.trapezoid(integrate.trapezoid(densities, constants), logs))
    assert gp.Exact().evidence(gp.Model(KERNEL), x, y[:, None]).value == pytest.approx(expected, abs=1e-4)


@every_model
def test_evidence_gradients(model):
    gp.check_gradient(model, lambda model: gp.Exact().evidence(model, X, Y)[:2])
    shift = 1e-7 * np.random.default_rng(1).standard_normal(Y.shape)
    above, here, below = (gp.Exact().evidence(model, X, Y + side * shift) for side in (1, 0, -1))
    assert above.value - below.value == pytest.approx(2 * (here.observations * shift).sum(), rel=1e-5)


@every_model
def test_predictions_agree_and_have_the_right_gradients(model):
    posterior = gp.Exact().posterior(model, X, Y)
    points = np.concatenate([NEW, X[:2], NEW[:1]])
    mean, variance = posterior.predict(points)
    assert_allclose(mean, posterior.mean(points))
    assert_allclose(variance, posterior.covariance(points, points).diagonal(), atol=1e-12)
    assert_allclose(posterior.covariance(points[:3], points), posterior.covariance(points, points)[:3], atol=1e-12)
    assert_allclose(
        posterior.mean_gradient(NEW, np.array([0.0, 1.0])),
        differences(lambda x: posterior.mean(x)[:, 1], NEW),
        atol=1e-6,
    )
    mix = np.random.default_rng(0).standard_normal((len(NEW), 2))
    by_differences = differences(lambda x: (posterior.mean(x) * mix).sum(axis=1), NEW)
    assert_allclose(posterior.mean_gradient(NEW, mix), by_differences, atol=1e-6)
    assert_allclose(posterior.variance_gradient(NEW), differences(lambda x: posterior.predict(x)[1], NEW), atol=1e-6)


@every_model
def test_leave_one_out_is_conditioning_on_the_rest(model):
    model = replace(model, jitter=0.0)
    errors, variances = gp.Exact().posterior(model, X, Y).leave_one_out()
    for run in (0, 11, 24):
        mean, variance = gp.Exact().posterior(model, np.delete(X, run, 0), np.delete(Y, run, 0)).predict(X[[run]])
        assert_allclose(errors[run], Y[run] - mean[0], rtol=1e-6)
        assert_allclose(variances[run], variance + model.likelihood.evaluate(X[[run]])[0], rtol=1e-6)


@given(st.integers(5, 40), st.integers(1, 4), st.floats(-1.5, 1.5))
def test_runs_come_back_exactly_and_variances_are_not_negative(runs, inputs, log_length):
    rng = np.random.default_rng(runs)
    x, y = rng.random((runs, inputs)), rng.standard_normal((runs, 1))
    posterior = gp.Exact().posterior(gp.Model(gp.Gaussian(10**log_length)), x, y)
    mean, variance = posterior.predict(x)
    assert_array_equal(mean, y)
    assert not variance.any()
    assert (posterior.predict(x + 1e-7)[1] > 0).all()


def test_prediction_in_blocks_and_of_nothing():
    posterior, many = gp.Exact().posterior(MODELS["textbook"], X, Y), np.tile(NEW, (2000, 1))
    for answer in (posterior.mean, posterior.variance_gradient, lambda x: posterior.predict(x)[1]):
        assert_allclose(answer(many)[-6:], answer(NEW), atol=1e-12)
        assert len(answer(NEW[:0])) == 0


def test_failures_are_raised():
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        gp.Exact().evidence(gp.Model(gp.Gaussian(50.0), jitter=0.0), X, Y)
    with pytest.raises(ValueError, match="degrees of freedom"):
        gp.Exact().posterior(MODELS["textbook"], X[:5], Y[:5])


def test_gpabc_regression(shared_data):
    data = np.load(shared_data / "gpabc" / "regression.npz")
    x, y, new = data["x_train"], data["y_train"][:, None], data["x_test"]
    start = gp.Model(1.0 * gp.Gaussian(), ZERO, gp.ConstantNoise(1.0), jitter=0.0, integrate_variance=False)
    assert gp.Exact().evidence(start, x, y).value == pytest.approx(-10654.922530290489)
    optimum = gp.maximize(start, lambda model: gp.Exact().evidence(model, x, y)[:2], tolerance=1e-9)
    kernel, noise = optimum.best.kernel, optimum.best.likelihood.variance.value
    assert optimum.value == pytest.approx(-183.80873007668373, abs=1e-7)
    found = [kernel.variance.value**0.5, kernel.kernel.lengths.value, noise**0.5]
    assert_allclose(found, [58.7668, 2.94946, 5.84869], rtol=1e-5)
    posterior = gp.Exact().posterior(optimum.best, x, y)
    assert_allclose(posterior.mean(new)[:, 0], data["mean"], atol=1e-3)
    assert_allclose(posterior.predict(new)[1] + noise, data["var"], rtol=1e-4)
    assert_allclose(posterior.covariance(new, new) + noise * np.eye(100), data["cov"], atol=1e-2)
