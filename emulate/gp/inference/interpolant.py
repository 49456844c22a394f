"""The mean of a posterior, however the weights of its runs were found."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from emulate.gp.arrays import LARGE_BLOCK, Array, Indices, by_rows
from emulate.gp.compiled.covariances import Compiled, Covariances, covariances
from emulate.gp.linalg.pairs import Pairs
from emulate.gp.linalg.sites import Sites
from emulate.gp.means import Polynomial
from emulate.gp.model import Model
from emulate_support.compiling import njit


class Interpolant:
    """A posterior's mean: the regression plus `model.kernel(x, self.x) @ weights`.

    It also holds the steps towards a variance that do not depend on how the runs' covariance is solved.
    """

    def __init__(self, model: Model, x: Array, y: Array, noise: Array, weights: Array, coefficients: Array) -> None:
        self.model, self.x, self.y, self.weights, self.coefficients = model, x, y, weights, coefficients
        self._observed = np.array(y, order="C")
        self._sites, self.noise_free = Sites(x), not noise.any()

    def mean(self, x: Array) -> Array:
        def block(rows: slice) -> Array:
            points = x[rows]
            return self._mean(self._with_runs.sums(points), self.model.mean(points), self._run_at(points))

        return by_rows(block, (len(x), self.y.shape[1]), len(self.x), LARGE_BLOCK)

    def mean_gradient(self, x: Array, mix: Array) -> Array:
        def block(rows: slice) -> Array:
            own = mix[rows] if mix.ndim == 2 else mix
            residual = self.model.kernel.input_gradient(x[rows], self.x, own @ self.weights.T)
            return residual + self.model.mean.input_gradient(x[rows], own @ self.coefficients.T)

        return by_rows(block, (len(x), x.shape[1]), len(self.x))

    @cached_property
    def _with_runs(self) -> Covariances:
        return covariances(self.model.kernel, self.x, self.weights)

    def _run_at(self, x: Array) -> Indices:
        """The noise-free run at each point, or -1. Algebra would give its value only to within rounding."""
        return self._sites.find(x) if self.noise_free else np.full(len(x), -1)

    def _mean(self, residual: Array, terms: Array, run: Indices) -> Array:
        return _added_unless_run(residual, terms.dot(self.coefficients), run, self._observed)

    def _at_coincidences(self, covariance: Array, x: Array, z: Array, white: float) -> Array:
        """Add the nugget `white` to a smooth covariance, and clear it at noise-free runs."""
        sites = Sites(z)
        covariance[sites.find(x)[:, None] == sites.find(z)] += white
        covariance[self._run_at(x) >= 0] = covariance[:, self._run_at(z) >= 0] = 0.0
        return covariance

    def _error_gradient(self, x: Array, on_runs: Array, on_terms: Array) -> Array:
        """The variance's gradient, from each point's kriging weights and the multipliers of their constraints."""
        kernel = self.model.kernel
        prior = kernel.evaluate(Pairs.diagonal(x))[1](np.ones(len(x))).points
        return prior + 2 * (self.model.mean.input_gradient(x, on_terms) - kernel.input_gradient(x, self.x, on_runs))

    def _left_out(self, precision: Array) -> tuple[Array, Array]:
        precision = np.maximum(precision, 1e-30)  # zero where one run alone determines a coefficient
        return self.weights / precision[:, None], 1 / precision


def means_together(posteriors: Sequence[Any]) -> Callable[[Array], Array] | None:
    """One compiled function for the means of several posteriors of one output, with a column for each.

    There is none unless they differ only in their kernels and values.
    """
    first = posteriors[0]

    def fits(each: Any) -> bool:
        if type(each).mean is not Interpolant.mean or type(each.model.mean) is not Polynomial:
            return False
        has_same_runs = np.array_equal(each.x, first.x) and each.noise_free == first.noise_free
        return has_same_runs and each.model.mean.terms == first.model.mean.terms and each.y.shape[1] == 1

    if not all(map(fits, posteriors)):
        return None
    y, weights, coefficients = (
        np.hstack(part) for part in zip(*((p.y, p.weights, p.coefficients) for p in posteriors), strict=True)
    )
    if not (compiled := Compiled.of([each.model.kernel for each in posteriors], first.x, weights)):
        return None
    together = Interpolant(first.model, first.x, y, np.array(not first.noise_free), weights, coefficients)
    together._with_runs = compiled
    return together.mean


# With NumPy calls in place of this loop, a one-point prediction with a named kernel takes 1.3 times as long.
@njit(nogil=True)
def _added_unless_run(residual: Array, regression: Array, run: Indices, y: Array) -> Array:
    for row, at in enumerate(run):
        for column in range(y.shape[1]):
            residual[row, column] = residual[row, column] + regression[row, column] if at < 0 else y[at, column]
    return residual
