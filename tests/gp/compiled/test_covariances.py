"""The compiled machine against each kernel's own `evaluate`, which shares no loop with it."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from emulate import InputError, gp
from emulate.gp.compiled.covariances import Compiled, covariances
from emulate.gp.inference.interpolant import means_together
from emulate.gp.kernels.profiles import GAUSSIAN, with_derivatives

RADIAL = gp.Gaussian, gp.Matern12, gp.Matern32, gp.Matern52
LEVELS = gp.Levels(3, [[0.1, 0.5], [-1.0, 0.2], [0.4, 0.9]], [0.2, 0.5, 1.0], 0.7)


def random_kernel(rng, inputs, depth):
    def inner(count=inputs):
        return random_kernel(rng, count, depth - 1)

    radial = RADIAL[rng.integers(4)](rng.uniform(0.3, 2, rng.choice([1, inputs])))
    makers = [
        lambda: radial,
        lambda: gp.Anova(radial, rng.uniform(0.1, 1, inputs)),
        lambda: gp.Linear(rng.uniform(0.1, 1, inputs), rng.random()),
        lambda: gp.Constant(0.3),
        lambda: inner() + inner(),
        lambda: inner() * inner(),
        lambda: 1.7 * inner(),
        lambda: gp.Warped(inner(), rng.normal(0, 1, (3, inputs))),
        lambda: gp.Projected(inner(inputs + 2), rng.normal(0, 0.5, (inputs, 2))),
        lambda: gp.Subset(inner(2), tuple(rng.permutation(inputs)[:2].tolist())),
    ]
    return makers[rng.integers(4, 10) if depth else rng.integers(4)]()


@given(st.integers(0, 10**6), st.sampled_from([1, 7, 40, 1100]), st.sampled_from([0, 1, 45]), st.integers(1, 2))
def test_any_combination_of_the_common_kernels_is_compiled(seed, runs, points, outputs):
    rng = np.random.default_rng(seed)
    kernel = gp.Subset(random_kernel(rng, 3, rng.integers(4)), (0, 1, 2)) * LEVELS
    z, x = (np.c_[rng.uniform(-0.4, 1.4, (count, 3)), rng.integers(3, size=count)] for count in (runs, points))
    weights = rng.normal(size=(runs, outputs))
    compiled, expected = pickle.loads(pickle.dumps(covariances(kernel, z, weights))), kernel(x, z)
    assert isinstance(compiled, Compiled)
    matrix, diagonal, sums = compiled.parts(x)
    close = {"rtol": 1e-9, "atol": 1e-11 * np.abs(expected).max(initial=0)}
    assert_allclose(matrix, expected, **close)
    assert_allclose(diagonal, kernel.diagonal(x), rtol=1e-9)
    assert_allclose(sums, expected @ weights, **close)
    assert np.array_equal(compiled(x), matrix)
    assert np.array_equal(compiled.sums(x), sums)


def test_a_subclass_keeps_its_own_formula():
    class Doubled(gp.Matern52):
        def profile(self, squared):
            return tuple(2 * part for part in super().profile(squared))

    x = np.random.default_rng(0).random((5, 2))
    assert_allclose(covariances(gp.Gaussian() + Doubled(), x)(x), gp.Gaussian()(x) + 2 * gp.Matern52()(x))


@pytest.mark.parametrize("length", [0.02, 0.001])
def test_points_far_beyond_short_lengths_do_not_overflow(length):
    kernel, z, x = gp.Anova(gp.Matern52(length), [0.5]), np.array([[0.0], [1.0]]), np.array([[-50.0], [1.0], [1e6]])
    assert_allclose(covariances(kernel, z)(x), [[0.5, 0.5], [0.5, 1.0], [0.5, 0.5]])


def test_points_that_the_table_has_no_place_for_are_refused():
    compiled = covariances(LEVELS, np.zeros((2, 4)))
    with pytest.raises(IndexError, match="level"):
        compiled(np.full((1, 4), 3.0))
    with pytest.raises(InputError, match="3 inputs"):
        compiled(np.zeros((1, 3)))


def test_the_exponential_is_right_to_the_rounding_of_its_argument():
    x = np.r_[0.0, np.geomspace(1e-18, 199, 20_000)]
    assert (np.abs(with_derivatives(2 * x, GAUSSIAN)[0] / np.exp(-x) - 1) <= 4e-16 * (1 + x)).all()


def test_means_are_joined_only_if_they_have_the_same_runs_and_terms():
    rng = np.random.default_rng(0)
    x, new, line = rng.random((20, 2)), rng.random((6, 2)), gp.Polynomial.of_degree(1, [0, 1])
    y = np.sin(3 * x) @ [[1.0], [2.0]]
    first, second = (gp.Exact().posterior(gp.Model(kind(0.5), line), x, y**n) for n, kind in enumerate(RADIAL[2:], 1))
    new = np.vstack([new, x[:2]])
    assert_allclose(means_together([first, second])(new), np.hstack([first.mean(new), second.mean(new)]), rtol=1e-13)
    assert means_together([first, gp.Exact().posterior(gp.Model(gp.Matern52()), x, y)]) is None
    assert means_together([first, gp.Exact().posterior(first.model, x[::-1], y)]) is None
