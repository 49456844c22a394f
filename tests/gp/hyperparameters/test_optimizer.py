import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear, rosen, rosen_der

from emulate import gp


def valley(kernel):
    return -rosen(kernel.lengths.value), {kernel.lengths: -rosen_der(kernel.lengths.value)}


def test_finds_the_optimum():
    optimum = gp.maximize(gp.Gaussian([3.0, 0.2]), valley, tolerance=1e-10)
    assert optimum.converged
    assert optimum.value == max(optimum.trace)
    assert_allclose(optimum.best.lengths.value, 1, atol=1e-4)


def test_keeps_to_bounds_and_fixed_entries():
    lengths = gp.Parameter([2.0, 1.0], high=3.0, fixed=[True, False])
    assert_allclose(gp.maximize(gp.Gaussian(lengths), valley).best.lengths.value, [2, 3])


def test_nothing_to_search():
    optimum = gp.maximize(gp.Gaussian(gp.Parameter([2.0, 1.0], fixed=True)), valley)
    assert optimum.converged
    assert optimum.trace == (-901,)


def test_says_when_it_ran_out_of_evaluations():
    optimum = gp.maximize(gp.Gaussian([3.0, 0.2]), valley, evaluations=4)
    assert not optimum.converged
    assert len(optimum.trace) == 4


def test_a_value_that_is_not_finite_is_raised():
    with pytest.raises(FloatingPointError):
        gp.maximize(gp.Gaussian(), lambda _: (np.nan, {}))


def bowl(matrix, target):
    def evidence(kernel):
        misses = matrix @ kernel.lengths.value - target
        return -0.5 * misses @ misses, {kernel.lengths: -matrix.T @ misses}

    return evidence


@given(st.integers(1, 12), st.integers(0, 10**6))
def test_bounded_least_squares_agree_with_scipy(size, seed):
    rng = np.random.default_rng(seed)
    matrix, target = rng.standard_normal((2 * size, size)) * 10 ** rng.uniform(-1, 1, size), rng.normal(0, 3, 2 * size)
    start = gp.Gaussian(gp.Parameter(rng.uniform(-1, 1, size), -1.0, 1.0, positive=False))
    optimum = gp.maximize(start, bowl(matrix, target), tolerance=1e-9)
    assert optimum.value == pytest.approx(-lsq_linear(matrix, target, (-1, 1), method="bvls").cost, abs=1e-6)


def test_the_curvature_of_a_similar_optimisation_spares_evaluations():
    rng = np.random.default_rng(0)
    matrix = rng.standard_normal((40, 12)) @ np.diag(np.geomspace(1, 100, 12)) @ rng.standard_normal((12, 12))
    start = gp.Gaussian(gp.Parameter(np.zeros(12), positive=False))
    first, other = gp.maximize(start, bowl(matrix, rng.standard_normal(40))), bowl(matrix, rng.standard_normal(40))
    cold, warm = gp.maximize(start, other), gp.maximize(start, other, curvature=first.curvature)
    assert warm.value == pytest.approx(cold.value, abs=1e-4)
    assert len(warm.trace) < 0.5 * len(cold.trace)


@pytest.mark.parametrize("seed", [1344, 1717])
def test_does_not_stall_beside_a_bound(seed):
    """In these narrow valleys, a step that is clipped at a bound leads downhill."""
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 9)
    matrix = rng.standard_normal((size, size)) * np.exp(rng.uniform(0, 3, size))[:, None]
    target = matrix @ (2 * rng.standard_normal(size))
    start = gp.Gaussian(gp.Parameter(rng.uniform(-1, 1, size), -1.0, 1.0, positive=False))
    optimum = gp.maximize(start, bowl(matrix, target))
    assert optimum.value == pytest.approx(-lsq_linear(matrix, target, (-1, 1), method="bvls").cost, abs=1e-4)
