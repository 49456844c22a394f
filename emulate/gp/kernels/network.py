"""The kernel of an infinitely wide neural network (Williams 1998)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from emulate.gp.arrays import Array
from emulate.gp.kernels.base import Gradient, Kernel, Pullback
from emulate.gp.kernels.linear import Linear
from emulate.gp.linalg.pairs import Pairs

_DOT_PRODUCT = Linear()


@dataclass(frozen=True, eq=False)
class NeuralNetwork(Kernel):
    """asin((1 + x.z) / sqrt((l^2 + 1 + x.x)(l^2 + 1 + z.z))): steps near the origin, and plateaus far from it."""

    length: Any = 1.0

    def __post_init__(self) -> None:
        self._hold("length", low=1e-4, high=1e6)

    def evaluate(self, pairs: Pairs) -> tuple[Array, Pullback]:
        length = self.length.value
        extended = np.column_stack([np.ones(len(pairs.points)), pairs.points])
        norms = np.sqrt(length**2 + (extended**2).sum(axis=1, keepdims=True))
        shrunk = extended / norms
        sines, pull_sines = _DOT_PRODUCT.evaluate(pairs.moved(shrunk))
        sines = np.clip(sines, -1 + 1e-16, 1 - 1e-16)

        def pullback(slopes: Array) -> Gradient:
            by_extended = pull_sines(slopes / np.sqrt(1 - sines**2)).points / norms
            by_norm = -(by_extended * shrunk).sum(axis=1, keepdims=True)
            return Gradient({self.length: length * (by_norm / norms).sum()}, (by_extended + by_norm * shrunk)[:, 1:])

        return np.arcsin(sines), pullback
