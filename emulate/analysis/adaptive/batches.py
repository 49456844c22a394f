"""Choosing a batch greedily: each run removes the most of the variance that the runs before it leave."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from emulate.gp.arrays import Array, Indices
from emulate_support.progress import track

_ROUNDING = 1e-9  # variances below this share of the largest are lost in rounding


@dataclass(eq=False)
class CandidateCovariance:
    """One output's posterior covariance among the candidate points, which is updated as runs are chosen.

    The variance that a run removes does not depend on its result, so a run can be conditioned on before it is made.

    Attributes:
        noise: The variance of a new run's noise at each point.
        weights: How much the variance at each point counts.
    """

    covariance: Array
    noise: Array
    weights: Array

    def __post_init__(self) -> None:
        self.covariance = np.ascontiguousarray(self.covariance)
        self.noise = self.noise + _ROUNDING * self.covariance.diagonal().max() + 1e-300

    def variance_reductions(self) -> Array:
        """How far a run at each point would lower the weighted sum of the variances."""
        removed = np.einsum("ij,ij,j->i", self.covariance, self.covariance, self.weights)
        return removed / (np.abs(self.covariance.diagonal()) + self.noise)

    def condition_on(self, point: int) -> None:
        column = self.covariance[point] / np.sqrt(abs(self.covariance[point, point]) + self.noise[point])
        blas.dger(-1.0, column, column, a=self.covariance.T, overwrite_a=True)


def choose_batch(
    outputs: Sequence[CandidateCovariance], discounts: Array, crowding: Array, taken: Indices, n: int
) -> dict[int, float]:
    """Up to `n` points, the most useful first, each with its use, given that runs at the points `taken` are pending.

    The variance reduction of point j is multiplied by `discounts[j]`. Once point i is chosen or taken, that factor is
    at most `crowding[i, j]`.
    """
    allowed, kept, chosen = discounts > 0, discounts, dict[int, float]()
    unobserved = taken.tolist()
    for _ in track(range(min(n, int(allowed.sum()))), "Choosing runs"):
        for point in unobserved:
            kept = np.minimum(kept, crowding[point])
            for output in outputs:
                output.condition_on(point)
        reductions = sum(output.variance_reductions() for output in outputs)
        best = int(np.argmax(np.where(allowed, kept * reductions, -1.0)))
        chosen[best] = float((kept * reductions)[best])
        allowed[best], unobserved = False, [best]
    return chosen
