"""Choosing runs one after another, each to remove the most variance that the ones before it leave."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from emulate.gp.arrays import Array, Indices
from emulate_support.progress import track

_ROUNDING = 1e-9  # variances below this share of the largest are lost in rounding


@dataclass(eq=False)
class Doubt:
    """One output's covariance among some points, a new run's noise at each, and how much the variance at each counts.

    A run's result does not affect the variance that it removes, so runs can be allowed for before they are made.
    """

    covariance: Array
    noise: Array
    weights: Array

    def __post_init__(self) -> None:
        self.covariance = np.ascontiguousarray(self.covariance)
        self.noise = self.noise + _ROUNDING * self.covariance.diagonal().max() + 1e-300

    def gains(self) -> Array:
        """How far a run at each point would lower the weighted sum of the variances."""
        removed = np.einsum("ij,ij,j->i", self.covariance, self.covariance, self.weights)
        return removed / (np.abs(self.covariance.diagonal()) + self.noise)

    def observe(self, point: int) -> None:
        column = self.covariance[point] / np.sqrt(abs(self.covariance[point, point]) + self.noise[point])
        blas.dger(-1.0, column, column, a=self.covariance.T, overwrite_a=True)


def choose_batch(outputs: Sequence[Doubt], worth: Array, crowding: Array, taken: Indices, n: int) -> list[int]:
    """Up to `n` points, the most useful first, given that runs at `taken` are on their way.

    Point j keeps the share `worth[j]` of its gain, and at most `crowding[i, j]` once point i is chosen or taken.
    """
    allowed, kept, chosen = worth > 0, worth, list[int]()
    unobserved = taken.tolist()
    for _ in track(range(min(n, int(allowed.sum()))), "Choosing runs"):
        for point in unobserved:
            kept = np.minimum(kept, crowding[point])
            for output in outputs:
                output.observe(point)
        best = int(np.argmax(np.where(allowed, kept * sum(output.gains() for output in outputs), -1.0)))
        chosen.append(best)
        allowed[best], unobserved = False, [best]
    return chosen
