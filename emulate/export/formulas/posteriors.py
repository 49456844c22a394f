"""One Gaussian process, conditioned on runs: its mean and variance, its noise, and the chance of a class."""

from collections.abc import Callable
from typing import Any

import numpy as np

from emulate import gp
from emulate.export.formulas.catalogue import Formulas
from emulate.export.formulas.kernels import covariance, surface, terms
from emulate.export.graph.derivatives import derivative
from emulate.export.graph.expression import Constant, Value, as_expression, take
from emulate.export.graph.functions import first_true, nearest, normal_cdf
from emulate.gp.arrays import Array
from emulate.gp.derivatives.tangents import Tangents
from emulate.gp.inference.gradient_enhanced import differenced_parts
from emulate.gp.inference.latent.approximation import LatentPosterior
from emulate.gp.inference.neighbours.local import LocalPosterior
from emulate.gp.inference.neighbours.local_variance import LocalVariancePosterior
from emulate.gp.inference.replicated import ReplicatedPosterior
from emulate.gp.linalg.sites import TOLERANCE, Groups
from emulate_support.errors import InputError

kriging = Formulas("posterior")
"""As `Posterior.predict`: each output's mean, and the variance before it is multiplied by the output's own."""
noise_variance = Formulas("noise")
"""As `Likelihood.evaluate`."""


@kriging.of(gp.ExactPosterior, ReplicatedPosterior, LatentPosterior)
def _exact(posterior: gp.ExactPosterior, x: Value) -> tuple[Value, Value]:
    t = covariance(posterior.model.kernel, x, posterior.x)
    return _from_covariances(posterior, x, t, t @ posterior.weights)


@kriging.of(gp.GradientPosterior)
def _gradient_enhanced(posterior: gp.GradientPosterior, x: Value) -> tuple[Value, Value]:
    """The covariance with a run's derivative is the kernel's derivative there. The mean needs one direction a run."""
    for part in differenced_parts(posterior.model.kernel):
        raise InputError(
            f"The kernel {type(part).__name__!r} cannot be exported from a fit to gradients, as its derivatives there "
            "are finite differences. Fit again with the default kernel, or a Gaussian or a Matern one."
        )

    def along(tangents: Tangents) -> Value:
        z = as_expression(tangents.points[tangents.sites])
        return derivative(covariance(posterior.model.kernel, x, z), z, tangents.directions)

    t = covariance(posterior.model.kernel, x, posterior.x)
    residual = t @ posterior.weights[: len(posterior.x)] + along(posterior.summed).sum(axis=0)
    return _from_covariances(posterior, x, np.concatenate([t, along(posterior.tangents)]), residual)


def _from_covariances(posterior: gp.ExactPosterior, x: Value, t: Value, residual: Value) -> tuple[Value, Value]:
    """`t` holds the point's covariances with all that was observed, and `residual` is their part of the mean."""
    h = terms(posterior.model.mean, x)
    mean = residual + h @ posterior.coefficients
    explained = t @ _upper_triangle(posterior.upper_inverse)
    variance = _variance(posterior, x, explained, h @ posterior.r_inverse - explained @ posterior.q)
    rows = np.arange(len(posterior.x))
    return _unless_at_a_run(posterior, rows, x, mean, variance) if posterior.noise_free else (mean, variance)


@kriging.of(LocalPosterior)
def _local(posterior: LocalPosterior, x: Value) -> tuple[Value, Value]:
    """The exact formula on the runs that the point's cell sees. Cells that see fewer are filled up with zeros."""
    cell, count = _cell_of(posterior, x), len(posterior.cells.rows)
    seen = min(max(map(len, posterior.cells.rows)) + posterior.border, len(posterior.x))

    def of_cell(name: str, shape: tuple[int, ...], part: Callable[[int], Value]) -> Value:
        def padded(number: int) -> Array:
            own = part(number)
            return np.pad(own, [(0, size - used) for size, used in zip(shape, own.shape, strict=True)])

        table = Constant((count, *shape), lambda: np.array([padded(at) for at in range(count)]), (id(posterior), name))
        return take(table, cell)

    rows = of_cell("rows", (seen,), lambda at: posterior.rows_and_weights(at)[0])
    weights = of_cell("weights", (seen, posterior.y.shape[1]), lambda at: posterior.rows_and_weights(at)[1])
    packed = of_cell(
        "inverse", (seen * (seen + 1) // 2 + 1,), lambda at: _packed(posterior.posterior_of(at).upper_inverse)
    )
    inverse = take(packed, Constant((seen, seen), lambda: _places_in_packed(seen), ("places", seen)))
    q = of_cell("q", (seen, len(posterior.coefficients)), lambda at: posterior.posterior_of(at).q)
    t, h = covariance(posterior.model.kernel, x, take(posterior.x, rows)), terms(posterior.model.mean, x)
    mean, explained = t @ weights + h @ posterior.coefficients, t @ inverse
    variance = _variance(posterior, x, explained, h @ np.linalg.inv(posterior.fit.r) - explained @ q)
    return (mean, variance) if posterior.noise.any() else _unless_at_a_run(posterior, rows, x, mean, variance)


@kriging.of(LocalVariancePosterior)
def _local_variance(posterior: LocalVariancePosterior, x: Value) -> tuple[Value, Value]:
    t, h = covariance(posterior.model.kernel, x, posterior.x), terms(posterior.model.mean, x)
    mean = t @ posterior.weights + h @ posterior.coefficients
    if posterior.noise_free:
        mean = _unless_at_a_run(posterior.local, np.arange(len(posterior.x)), x, mean, 0.0)[0]
    return mean, _local(posterior.local, x)[1]


def _cell_of(posterior: LocalPosterior, x: Value) -> Value:
    """A descent of the tree of cuts, for as many steps as it is deep. A cell is numbered by its complement."""
    cuts, root, scaled = posterior.cells.cuts, posterior.cells.root, x @ posterior.scaling

    def depth(node: float) -> int:
        return 0 if node < 0 else 1 + max(map(depth, cuts[int(node), 2:]))

    node: Value = np.float64(root)
    for _ in range(depth(root)):
        column, level, below, above = (take(each, node) for each in cuts.T)
        node = np.where(node < 0, node, np.where(take(scaled, column) <= level, below, above))
    return -1 - node


def _packed(upper: Array) -> Array:
    """A zero, and then the upper triangle, column after column."""
    return np.r_[0.0, upper.T[np.tril_indices(len(upper))]]


def _places_in_packed(size: int) -> Array:
    row, column = np.indices((size, size), float)
    return np.triu(1 + column * (column + 1) / 2 + row)


def _upper_triangle(matrix: Array) -> Constant:
    return Constant(matrix.shape, lambda: np.triu(matrix), id(matrix), is_triangular=True)


def _variance(posterior: gp.ExactPosterior | LocalPosterior, x: Value, explained: Value, added: Value) -> Value:
    prior = covariance(posterior.model.kernel, x, x)
    return np.maximum(prior - explained @ explained + added @ added, 0.0) + posterior.white


def _unless_at_a_run(
    posterior: gp.ExactPosterior | LocalPosterior, rows: Value, x: Value, mean: Value, variance: Value
) -> tuple[Value, Value]:
    """The nugget belongs to the function, so at one of the noise-free runs in `rows` the answer is that run's."""
    run = coinciding(x, posterior.x, rows)
    is_run = run < len(rows)
    return np.where(is_run, take(posterior.y, take(rows, run)), mean), np.where(is_run, 0.0, variance)


def coinciding(x: Value, points: Array, rows: Value = None) -> Value:
    """As `Sites.find`, among these `rows` of the points or all. If none coincides with x, it is their number."""
    gaps = np.abs(x - (points if rows is None else take(points, rows))) - TOLERANCE * np.ptp(points, axis=0)
    return first_true(gaps.max(axis=-1) <= 0)


def probit_chance(posterior: LatentPosterior, x: Value) -> Value:
    """As `LatentPosterior.response`, under the probit link that all of an emulator's classifiers have."""
    mean, variance = kriging(posterior, x)
    return normal_cdf(mean[0] / np.sqrt(1 + variance))


@noise_variance.of(gp.NoNoise)
def _no_noise(*_: Any) -> Value:
    return 0.0


@noise_variance.of(gp.ConstantNoise)
def _constant_noise(noise: gp.ConstantNoise, _: Value) -> Value:
    return noise.variance.value


@noise_variance.of(gp.VaryingNoise)
def _varying_noise(noise: gp.VaryingNoise, x: Value) -> Value:
    return noise.variance.value * np.exp(surface(noise.surface, x)[0])


@noise_variance.of(gp.KnownNoise)
def _known_noise(noise: gp.KnownNoise, x: Value) -> Value:
    sites = Groups(noise.points)
    return take(sites.sum(noise.variances) / sites.counts, nearest(x, sites.points)[0])
