"""One output's joint prediction at a set of points."""

from dataclasses import dataclass
from math import factorial, sqrt

import numpy as np
from scipy.linalg import lapack
from scipy.special import eval_hermitenorm

from emulate.emulator.model.transforms import NORMAL_SCORES, SCORE_WEIGHTS, OutputTransform
from emulate.gp.arrays import Array, Indices


@dataclass(frozen=True, eq=False)
class Joint:
    """`transform.forward` of the output is multivariate Student t, with this mean, covariance and `dof`.

    The covariance is singular where points repeat each other or a run. Infinite `dof` means Gaussian.
    """

    mean: Array
    covariance: Array
    dof: float
    transform: OutputTransform

    def pivoted_factor(self) -> tuple[Array, Indices]:
        """L and `order` with covariance[order][:, order] = L L', largest conditional variance first.

        L has a row per point, and a column for each point that the earlier ones do not determine.
        """
        if not len(self.mean):
            return np.empty((0, 0)), np.empty(0, dtype=int)
        factor, order, rank, _ = lapack.dpstrf(self.covariance, lower=True)
        return np.tril(factor[:, :rank]), order - 1

    def output_covariance(self, other: "Joint | None" = None, between: Array | None = None) -> Array:
        """The covariance in the user's units: with itself, or with an `other` output, given that `between` the two.

        With a Box-Cox transform or bounds it is Mehler's series in the correlations. The variances are exact. The
        rest treats the dependence as Gaussian, which is close for all but very few degrees of freedom.
        """
        other, between = other or self, self.covariance if between is None else between
        if self.transform.is_linear and other.transform.is_linear:
            return self.transform.spread * other.transform.spread * between
        scale = np.outer(self._sd, other._sd)
        correlation = np.divide(between, scale, out=np.zeros_like(between), where=scale > 0)
        covariance = np.zeros_like(correlation)
        for left, right in zip(self._hermite_terms[::-1], other._hermite_terms[::-1], strict=True):
            covariance = (covariance + np.outer(left, right)) * correlation
        return covariance

    @property
    def _sd(self) -> Array:
        return np.sqrt(np.maximum(self.covariance.diagonal(), 0.0))

    @property
    def _hermite_terms(self) -> list[Array]:
        """The output's coefficients on the orthonormal Hermite polynomials. The last takes all that is left."""
        mean, output_sd = self.transform.moments(self.mean, self._sd, self.dof)
        weighted = SCORE_WEIGHTS[:, None] * (self.transform.at_scores(self.mean, self._sd, self.dof) - mean)
        terms = [eval_hermitenorm(order, NORMAL_SCORES) @ weighted / sqrt(factorial(order)) for order in range(1, 7)]
        return [*terms, np.sqrt(np.maximum(output_sd**2 - np.square(terms).sum(axis=0), 0.0))]

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Draws in the user's units, shape (count, points)."""
        factor, order = self.pivoted_factor()
        offsets = np.empty((count, len(order)))
        offsets[:, order] = rng.standard_normal((count, factor.shape[1])) @ factor.T
        return self.transform.inverse(self.mean + offsets * student_scales(self.dof, count, rng)[:, None])


def student_scales(dof: float, count: int, rng: np.random.Generator) -> Array:
    """The factors that turn Gaussian draws into Student t draws with the same covariance."""
    return np.sqrt((dof - 2) / rng.chisquare(dof, count)) if np.isfinite(dof) else np.ones(count)
