"""Errors that no run could have shown: beyond the runs, between an input's levels, and in interactions never varied.

A structure that was chosen by the runs may fit them exactly and still be wrong in these ways. Each is a random function
that is zero at every run, so adding it to the emulator leaves the mean alone and widens the error bars only where the
runs are silent.
"""

from dataclasses import dataclass

import numpy as np

from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import Node

TRUSTED_MARGIN = 0.05
"""A design stops a little short of its region's edges, so this share of an input's range is no extrapolation."""
GAP_POWER = 3
"""The error of a quadratic through neighbouring levels grows as the cube of the gap between them."""


@dataclass(frozen=True, eq=False)
class BlindSpots(Node):
    """The sizes of the errors, with an entry for each numeric input, on the modelled scale.

    Attributes:
        curvatures: Between two neighbouring values of input j that lie g apart, the error is a parabola whose height
            has the standard deviation curvatures[j] g^3.
        interactions: If no run moves inputs j and k together, by dx_j and dx_k from their usual values, the error has
            the standard deviation sqrt(interactions[j] interactions[k]) dx_j dx_k.

    In every input, a point that lies e beyond the runs also has an error with the standard deviation e^2.
    """

    curvatures: tuple[float, ...]
    interactions: tuple[float, ...]


class BlindSpotProcess:
    """The sum of those errors, given the runs' `points`. It is a linear model with independent normal coefficients."""

    def __init__(self, sizes: BlindSpots, points: Array) -> None:
        inputs = points[:, : len(sizes.curvatures)]
        self.box = inputs.min(axis=0) - TRUSTED_MARGIN, inputs.max(axis=0) + TRUSTED_MARGIN
        self.curved = [(j, sizes.curvatures[j], np.unique(inputs[:, j])) for j in np.flatnonzero(sizes.curvatures)]
        self.usual, never_together = unvaried_pairs(inputs)
        self.pairs = np.triu(never_together) * np.outer(sizes.interactions, sizes.interactions)
        self._interacting = np.flatnonzero(self.pairs.any(axis=1))

    def variance(self, points: Array) -> Array:
        variance = np.square(self._single_terms(points)[0]).sum(axis=1)
        if len(self._interacting):
            squares = self._moves(points) ** 2
            variance += (squares @ self.pairs * squares).sum(axis=1)
        return variance

    def covariance(self, points: Array, others: Array) -> Array:
        covariance = self._single_terms(points)[0] @ self._single_terms(others)[0].T
        here, there = self._moves(points), self._moves(others)
        for j in self._interacting:
            covariance += (here * here[:, [j]] * self.pairs[j]) @ (there * there[:, [j]]).T
        return covariance

    def variance_gradient(self, points: Array) -> Array:
        terms, derivatives = self._single_terms(points)
        moves, gradient = self._moves(points), np.zeros(points.shape)
        by_pairs = moves * (moves**2 @ (self.pairs + self.pairs.T))
        gradient[:, : moves.shape[1]] = 2 * (terms * derivatives + by_pairs)
        return gradient

    def _moves(self, points: Array) -> Array:
        return points[:, : len(self.usual)] - self.usual

    def _single_terms(self, points: Array) -> tuple[Array, Array]:
        """Each input's own term, for extrapolation outside the runs and curvature inside, and its derivative."""
        inputs = points[:, : len(self.usual)]
        excess = inputs - np.minimum(np.maximum(inputs, self.box[0]), self.box[1])
        terms, derivatives = excess**2, 2 * excess
        for j, size, levels in self.curved:
            if len(levels) > 1:
                x = np.clip(inputs[:, j], levels[0], levels[-1])
                above = np.maximum(np.searchsorted(levels, x), 1)
                low, high = levels[above - 1], levels[above]
                # The sign alternates, as it does for the error of any smooth interpolant.
                height = 4 * size * (-1.0) ** above * (high - low) ** (GAP_POWER - 2)
                terms[:, j] += height * (x - low) * (high - x)
                derivatives[:, j] += height * (low + high - 2 * x) * (x == inputs[:, j])
        return terms, derivatives


def unvaried_pairs(inputs: Array) -> tuple[Array, Array]:
    """Each input's commonest value, and for each two inputs whether no run moves both away from those values."""
    counted = (np.unique(column, return_counts=True) for column in inputs.T)
    usual = np.array([values[counts.argmax()] for values, counts in counted])
    moved = (inputs != usual).astype(float)
    return usual, (moved.T @ moved == 0) & ~np.eye(len(usual), dtype=bool)
