"""Gradient-enhanced inference, against dense algebra on covariances that are written out by hand."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from emulate import InputError, gp
from emulate.gp.derivatives.directions import directions_for

LENGTHS, RATES = np.array([0.5, 0.8, 1.1]), np.array([1.0, 2.0, 3.0])
ERROR = gp.GradientError([0.01, 0.03], 0.05, 1.1)


def runs(count=7):
    x = np.random.default_rng(0).random((count, 3))
    gradients = np.cos(x @ RATES)[:, None] * RATES + x**2
    gradients[1] = gradients[2, 1] = np.nan
    return x, (np.sin(x @ RATES) + (x**3).sum(axis=1) / 3)[:, None], gradients


def gaussian_covariance(first, second):
    """Each is a point and an input, or None for the value there."""
    (a, i), (b, j) = first, second
    k, slope = np.exp(-0.5 * (((a - b) / LENGTHS) ** 2).sum()), (a - b) / LENGTHS**2
    if i is None or j is None:
        return k * (1.0 if i is None else -slope[i]) * (1.0 if j is None else slope[j])
    return k * ((i == j) / LENGTHS[i] ** 2 - slope[i] * slope[j])


def test_the_likelihood_and_the_posterior_are_those_of_the_joint_normal():
    (x, y, gradients), new = runs(), np.random.default_rng(1).random((4, 3))
    known = np.isfinite(gradients)
    rows = [(point, None) for point in x] + [(x[run], column) for run, column in np.argwhere(known)]
    matrix = np.array([[gaussian_covariance(a, b) for b in rows] for a in rows])
    squares = (gradients / 1.1) ** 2
    matrix[7:, 7:] = 1.05 * matrix[7:, 7:] + np.diag((0.01 * np.nanmean(squares, 0) + 0.03)[np.nonzero(known)[1]])
    factors, observed = np.repeat([1.0, 1.1], [7, known.sum()]), np.r_[y[:, 0], gradients[known]]
    matrix *= np.outer(factors, factors)
    t = factors * np.array([[gaussian_covariance((point, None), b) for b in rows] for point in new])
    model = gp.Model(gp.Gaussian(LENGTHS), gp.Polynomial(()), jitter=0, integrate_variance=False, gradient_error=ERROR)
    inference = gp.GradientEnhanced(gradients)
    assert_allclose(inference.evidence(model, x, y).value, multivariate_normal(cov=matrix).logpdf(observed))
    posterior = inference.posterior(model, x, y)
    assert_allclose(posterior.mean(new)[:, 0], t @ np.linalg.solve(matrix, observed))
    assert_allclose(posterior.predict(new)[0], posterior.mean(new))
    assert_allclose(posterior.covariance(new, new), model.kernel(new) - t @ np.linalg.solve(matrix, t.T), atol=1e-10)
    assert np.array_equal(posterior.mean(x), y)


def flexible(error=ERROR):
    kernel = gp.Warped(gp.Anova(gp.Matern52(LENGTHS), [0.3, 0.5, 0.9]) + gp.Linear(0.2), [0.5, -1.0, 0.2])
    mean = gp.Polynomial(((), (0,), (0, 1)))
    return gp.Model(kernel, mean, roughness=gp.Parameter(1e-3), jitter=1e-5, gradient_error=error)


@pytest.mark.parametrize("most", [100, 13])
@pytest.mark.parametrize("factor", [1.1, [0.9, 1.0, 1.2]])
def test_the_likelihood_has_the_right_gradient(most, factor):
    x, y, gradients = runs()
    model = replace(flexible(replace(ERROR, factor=factor)), likelihood=gp.ConstantNoise(0.01))
    gp.check_gradient(model, gp.GradientEnhanced(gradients, most).objective(x, y))


def test_a_run_that_is_left_out_takes_its_gradient_with_it():
    (x, y, gradients), model = runs(), flexible(gp.GradientError([1e-13, 0.03]))
    errors, variances = gp.GradientEnhanced(gradients).posterior(model, x, y).leave_one_out()
    for run in range(len(x)):
        rest = np.arange(len(x)) != run
        mean, variance = gp.GradientEnhanced(gradients[rest]).posterior(model, x[rest], y[rest]).predict(x[[run]])
        assert_allclose([errors[run, 0], variances[run]], [y[run, 0] - mean.item(), variance.item()], rtol=1e-3)


def test_the_posterior_has_the_right_gradients():
    (x, y, gradients), new = runs(), np.random.default_rng(1).random((4, 3))
    posterior = gp.GradientEnhanced(gradients).posterior(flexible(), x, y)
    changes = [[posterior.predict(new + way * step) for way in (1, -1)] for step in 1e-6 * np.eye(3)]
    mean, variance = (np.column_stack([(a[at] - b[at]) / 2e-6 for a, b in changes]) for at in (0, 1))
    assert_allclose(posterior.mean_gradient(new, np.array([2.0])), 2 * mean, atol=1e-6)
    assert_allclose(posterior.variance_gradient(new), variance, atol=1e-7)


def test_a_model_without_a_gradient_error_ignores_the_gradients():
    (x, y, gradients), model = runs(), flexible(None)
    assert gp.GradientEnhanced(gradients).evidence(model, x, y).value == gp.Exact().evidence(model, x, y).value


def test_a_kernel_without_derivatives_is_refused():
    x, y, gradients = runs()
    with pytest.raises(InputError, match="no derivatives"):
        gp.GradientEnhanced(gradients).posterior(gp.Model(gp.Matern12(), gradient_error=ERROR), x, y)


@given(st.integers(0, 1000), st.integers(1, 60))
def test_directions_are_few_orthonormal_and_known(seed, most):
    rng = np.random.default_rng(seed)
    gradients = np.where(rng.random((8, 6)) < 0.3, np.nan, rng.standard_normal((8, 6)))
    sites, directions = directions_for(gradients, most)
    assert min(most, np.isfinite(gradients).sum()) - 8 < len(sites) <= most
    assert not directions[np.isnan(gradients)[sites]].any()
    same = sites[:, None] == sites
    assert_allclose((directions @ directions.T)[same], np.eye(len(sites))[same], atol=1e-12)


@pytest.mark.parametrize("kernel", [gp.RationalQuadratic(3.0), 2.0 * gp.Periodic(1.0, 8.0), gp.NeuralNetwork(3.0)])
def test_the_mean_alone_is_that_of_predict_where_derivatives_are_differences(kernel):
    (x, y, gradients), new = runs(), np.random.default_rng(1).random((4, 3))
    model = gp.Model(kernel, gradient_error=gp.GradientError([1e-8, 1e-8], 1e-8))
    posterior = gp.GradientEnhanced(gradients).posterior(model, x, y)
    assert_allclose(posterior.mean(new), posterior.predict(new)[0], atol=1e-6)
