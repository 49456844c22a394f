"""The prior covariance of the runs, which every way of inference starts from."""

import numpy as np
from scipy.linalg import lapack

from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import ParameterGradients, ParameterPullback, add_gradients
from emulate.gp.linalg.triangular import factorize
from emulate.gp.model import Model


def run_covariance(model: Model, x: Array) -> tuple[Array, float, ParameterPullback]:
    """The upper triangle of the function's covariance K at `x`, the nugget that it includes, and its pullback.

    The pullback reads the upper triangle of the symmetric matrix 2 dL/dK.
    """
    values, pull_kernel = model.kernel.triangle(x)
    diagonal = np.arange(1, len(x) + 1).cumsum() - 1
    white = model.white(values[diagonal])
    matrix = lapack.dtpttr(len(x), values)[0]
    diagonal_of(matrix)[:] += white

    def pullback(by_matrix: Array) -> ParameterGradients:
        by_value = lapack.dtrttp(by_matrix)[0]
        by_diagonal = 0.5 * by_value[diagonal]  # entries off the diagonal stand for two
        by_white = by_diagonal.sum()
        by_value[diagonal] = by_diagonal + model.jitter / len(x) * by_white
        return add_gradients(pull_kernel(by_value).parameters, {model.roughness: by_white} if model.roughness else {})

    return matrix, white, pullback


def factored_covariance(model: Model, x: Array, noise: Array) -> tuple[Array, float, ParameterPullback]:
    """`run_covariance`, with the factor U of K + `noise` = U'U in place of K."""
    matrix, white, pullback = run_covariance(model, x)
    diagonal_of(matrix)[:] += noise
    return factorize(matrix), white, pullback


def diagonal_of(matrix: Array) -> Array:
    """A view that can be written to, of a contiguous square matrix."""
    return matrix.ravel("K")[:: len(matrix) + 1]


def normal_draws(covariance: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Draws of shape (*shape, points), from the upper triangle of a covariance that may be singular."""
    upper, order, rank, _ = lapack.dpstrf(covariance)
    return rng.standard_normal((*shape, rank)) @ np.triu(upper[:rank])[:, np.argsort(order)]
