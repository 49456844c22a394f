"""Several goals as one cost, which a descent can take onto the front."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from emulate.analysis.optimization.descent import Term
from emulate.gp.arrays import Array

LEAST_RATE = 0.01  # the front ends where a goal gains less than this for each unit that another loses
_SOFTNESS = 0.02  # of the front's extent; a smaller value keeps a design's place along the front, but descends slowly


@dataclass(frozen=True)
class Achievement:
    """For each row of `anchors`, a smooth maximum of the costs' rises from it, as shares of their `extent`.

    This is Wierzbicki's achievement function, whose minimum is on the front whether or not that is convex. A little
    of the rises' sum is added, so that no goal is left worse than it need be. The points are one for each anchor, or
    several such sets one after the other.
    """

    terms: Sequence[Term]
    anchors: Array
    extent: Array

    def values(self, points: Array) -> Array:
        return self._cost([term.values(points) for term in self.terms])[0]

    def with_gradient(self, points: Array) -> tuple[Array, Array]:
        costs, gradients = zip(*(term.with_gradient(points) for term in self.terms), strict=True)
        value, weights = self._cost(costs)
        return value, np.einsum("pg,gpi->pi", weights, gradients)

    def _cost(self, costs: Sequence[Array]) -> tuple[Array, Array]:
        table = np.column_stack(costs)
        rises = (table - np.resize(self.anchors, table.shape)) / self.extent
        value = _SOFTNESS * logsumexp(rises / _SOFTNESS, axis=1) + LEAST_RATE * rises.sum(axis=1)
        return value, (softmax(rises / _SOFTNESS, axis=1) + LEAST_RATE) / self.extent
