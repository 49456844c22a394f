import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from emulate.gp.linalg.sites import Sites


@given(st.integers(1, 60), st.integers(1, 4), st.floats(-8, 8))
def test_finds_the_first_equal_row(count, inputs, log_scale):
    sites, x = np.random.default_rng(count).integers(4, size=(2, count, inputs)) * 10**log_scale
    equal = (x[:, None] == sites).all(axis=2)
    assert_array_equal(Sites(sites).find(x), np.where(equal.any(axis=1), equal.argmax(axis=1), -1))


def test_allows_for_printing_but_no_more():
    x = np.random.default_rng(0).random((50, 3)) * [1e-6, 1.0, 1e6]
    assert_array_equal(Sites(x).find(np.char.mod("%.15g", x).astype(float)), np.arange(50))
    assert (Sites(x).find(x + np.array([1e-15, 0, 0])) == -1).all()


def test_no_sites():
    assert_array_equal(Sites(np.empty((0, 2))).find(np.ones((2, 2))), [-1, -1])
