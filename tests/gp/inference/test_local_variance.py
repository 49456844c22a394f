import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from emulate import gp


def both(seed, inference, likelihood=None, runs=60):
    rng = np.random.default_rng(seed)
    x, model = rng.random((runs, 2)), gp.Model(gp.Matern52([0.3, 0.6]), likelihood=likelihood or gp.NoNoise())
    y = np.c_[np.sin(5 * x[:, 0]) + x[:, 1], x.prod(axis=1)]
    return inference.posterior(model, x, y), gp.Exact().posterior(model, x, y), rng.uniform(-0.2, 1.2, (40, 2))


@given(st.integers(0, 1000), st.sampled_from([None, gp.ConstantNoise(0.01)]))
def test_the_mean_is_exact_and_the_variance_is_not_much_smaller(seed, likelihood):
    local, exact, new = both(seed, gp.LocalVariance(10, 12), likelihood)
    (mean, variance), (exact_mean, exact_variance) = local.predict(new), exact.predict(new)
    assert_allclose(mean, exact_mean, atol=1e-10)
    assert (variance > 0.95 * exact_variance).all()
    assert (variance > 1.01 * exact_variance).any()
    assert_allclose(local.covariance(new, new).diagonal(), variance, rtol=1e-6)
    assert_allclose(local.leave_one_out()[0], exact.leave_one_out()[0], atol=1e-10)
    assert_allclose(local.variance, exact.variance)


def test_it_is_exact_when_one_cell_holds_all_the_runs():
    local, exact, new = both(0, gp.LocalVariance())
    assert_allclose(local.covariance(new, new), exact.covariance(new, new), atol=1e-10)
    assert_allclose(local.variance_gradient(new), exact.variance_gradient(new), atol=1e-8)
    assert_allclose(local.leave_one_out()[1], exact.leave_one_out()[1], rtol=1e-6)


def test_it_passes_through_the_runs():
    local = both(0, gp.LocalVariance(10, 12))[0]
    mean, variance = local.predict(local.x)
    assert np.array_equal(mean, local.y)
    assert not variance.any()
