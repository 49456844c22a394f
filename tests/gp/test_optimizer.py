import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der

from emulate import gp


def valley(kernel):
    return -rosen(kernel.lengths.value), {kernel.lengths: -rosen_der(kernel.lengths.value)}


def test_finds_the_peak():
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
