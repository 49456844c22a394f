"""A kernel for a categorical input."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from emulate.gp.arrays import Array
from emulate.gp.kernels.base import Gradient, Kernel, Pullback
from emulate.gp.linalg.pairs import Pairs


@dataclass(frozen=True, eq=False)
class Levels(Kernel):
    """Learned correlations between the levels 0, 1, ... of one input column.

    Different levels a and b have correlation exp(-apart (|p_a - p_b|^2 + s_a + s_b)). The `positions` p, a row per
    level, let levels that behave alike lie together, and `quirks` s is how much each shares with no other.
    """

    column: int
    positions: Any
    quirks: Any
    apart: Any = 0.1

    def __post_init__(self) -> None:
        self._hold("positions", positive=False)
        self._hold("quirks", low=1e-6, high=1e3)
        self._hold("apart", low=1e-8, high=1e2)

    def evaluate(self, pairs: Pairs) -> tuple[Array, Pullback]:
        positions, quirks, apart = self.positions.value, self.quirks.value, self.apart.value
        count = len(quirks)
        gaps, different = positions[:, None] - positions, 1 - np.eye(count)
        distances = (gaps**2).sum(axis=2) + different * (quirks[:, None] + quirks)
        table = np.exp(-apart * distances)
        codes = np.rint(pairs.points[:, self.column]).astype(np.intp)
        left, right = pairs.indices()
        cells = codes[left] * count + codes[right]

        def pullback(slopes: Array) -> Gradient:
            by_exponent = -table * np.bincount(cells, slopes, count**2).reshape(count, count)
            by_distance = apart * (by_exponent + by_exponent.T)
            parameters = {
                self.positions: 2 * np.einsum("ab,abk->ak", by_distance, gaps),
                self.quirks: (by_distance * different).sum(axis=1),
                self.apart: (by_exponent * distances).sum(),
            }
            return Gradient(parameters, np.zeros_like(pairs.points))

        return table.ravel()[cells], pullback
