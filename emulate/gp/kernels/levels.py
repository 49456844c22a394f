"""A kernel for a categorical input."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from emulate.gp.arrays import Array
from emulate.gp.derivatives.tangents import Tangents
from emulate.gp.kernels.base import Gradient, Kernel, Pullback, flat_derivatives
from emulate.gp.linalg.pairs import Pairs


@dataclass(frozen=True, eq=False)
class Levels(Kernel):
    """A kernel for a categorical input, which learns the correlations between its levels 0, 1, 2, ...

        k(a, b) = exp(-apart (|p_a - p_b|^2 + s_a + s_b)) for different levels, and k(a, a) = 1

    Levels that behave alike get nearby positions p in a latent space, as in Zhang, Tao, Chen & Apley (2020).

    Args:
        column: The input that holds the level's number.
        positions: The latent positions p, with a row per level.
        quirks: The level-specific terms s, one per level: how much of its behaviour it shares with no other level.
        apart: The overall rate at which the levels decorrelate.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.array([[0.0], [1.0]])
        >>> gp.Levels(0, positions=[[0.0], [1.0]], quirks=[0.5, 0.5], apart=0.5)(x)[0].round(3)
        array([1.   , 0.368])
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

        def pullback(by_value: Array) -> Gradient:
            by_exponent = -table * np.bincount(cells, by_value, count**2).reshape(count, count)
            by_distance = apart * (by_exponent + by_exponent.T)
            parameters = {
                self.positions: 2 * np.einsum("ab,abk->ak", by_distance, gaps),
                self.quirks: (by_distance * different).sum(axis=1),
                self.apart: (by_exponent * distances).sum(),
            }
            return Gradient(parameters, np.zeros_like(pairs.points))

        return table.ravel()[cells], pullback

    def derivatives(self, left: Tangents, right: Tangents) -> tuple[Array, Pullback]:
        return flat_derivatives(self, left, right)
