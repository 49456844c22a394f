import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

from emulate.gp.linalg import triangular


def positive(size):
    root = np.random.default_rng(size).standard_normal((size, 20))
    return np.asfortranarray(root @ root.T + np.eye(size))


@pytest.mark.parametrize("size", [1, 7, 1025])
def test_matches_scipy(size):
    matrix = positive(size)
    upper = triangular.factorize(np.asfortranarray(np.triu(matrix)))
    assert_allclose(upper, linalg.cholesky(matrix), atol=1e-10)
    assert_allclose(triangular.invert_factor(upper.copy("F")), linalg.inv(upper), atol=1e-10)
    for count in 0, 1, 3:
        for transposed in False, True:
            product = triangular.multiply_in_place(matrix[:count].copy("C"), upper, transposed)
            assert_allclose(product, matrix[:count] @ (upper.T if transposed else upper), atol=1e-9)
    assert_allclose(triangular.invert_from_factor(upper), np.triu(linalg.inv(matrix)), atol=1e-10)


@pytest.mark.parametrize("fault", [-1.0, np.nan])
def test_a_failed_factorisation_is_raised(fault):
    matrix = positive(1000)
    matrix[700, 700] = fault
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        triangular.factorize(matrix)


def test_refuses_a_layout_that_blas_would_misread():
    with pytest.raises(ValueError, match="Fortran"):
        triangular.solve_in_place(positive(3), np.ones((3, 2)))
