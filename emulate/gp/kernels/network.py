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
    """The kernel of an infinitely wide neural network. Its functions step near the origin and level off far from it.

        k = asin((1 + x.z) / sqrt((l^2 + 1 + x.x) (l^2 + 1 + z.z)))

    See Williams (1998), or Rasmussen & Williams 2006, section 4.2.3.

    Args:
        length: The length scale l. The shorter it is, the sharper the steps.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> gp.NeuralNetwork(1.0)(np.zeros((1, 1))).round(3)
        array([[0.524]])
    """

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

        def pullback(by_value: Array) -> Gradient:
            by_extended = pull_sines(by_value / np.sqrt(1 - sines**2)).points / norms
            by_norm = -(by_extended * shrunk).sum(axis=1, keepdims=True)
            return Gradient({self.length: length * (by_norm / norms).sum()}, (by_extended + by_norm * shrunk)[:, 1:])

        return np.arcsin(sines), pullback
