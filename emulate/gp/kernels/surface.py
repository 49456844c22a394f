"""Smooth functions of the inputs, for lengths and noise that vary from place to place."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from emulate.gp.arrays import Array, row_blocks
from emulate.gp.hyperparameters.parameters import Node, Parameter
from emulate.gp.hyperparameters.priors import Normal
from emulate.gp.kernels.base import Gradient, Kernel, Pullback
from emulate.gp.kernels.radial import Gaussian
from emulate.gp.linalg.pairs import TILE, Pairs
from emulate.gp.linalg.sites import spread_out


@dataclass(frozen=True, eq=False)
class Surface(Node):
    """A radial basis function expansion, for length scales and noise that vary from place to place.

        s(x) = sum(w_j k(x, c_j))

    Args:
        kernel: The basis function k.
        centres: The centres c, with a row each.
        weights: The hyperparameters w, with a row per centre and a column per function.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.array([[0.0], [1.0]])
        >>> gp.Surface(gp.Gaussian(1.0), x[:1], [[2.0]]).evaluate(x)[0].ravel().round(3)
        array([2.   , 1.213])
    """

    kernel: Kernel
    centres: Array
    weights: Any

    def __post_init__(self) -> None:
        self._hold("weights", prior=Normal(), positive=False)

    @classmethod
    def over(cls, x: Array, count: int, functions: int = 1, sd: float = 1.0) -> Surface:
        """A surface of Gaussian basis functions with fixed widths, spread over some points.

        Args:
            x: The points from which the centres are picked, shape (points, inputs).
            count: The number of centres.
            functions: The number of functions.
            sd: The standard deviation of the normal prior on each weight.

        Returns:
            A surface whose weights start at zero.
        """
        centres, ranges = spread_out(x, count), np.ptp(x, axis=0)
        widths = np.where(ranges > 0, ranges, 1.0) * len(centres) ** (-1 / x.shape[1])
        weights = Parameter(np.zeros((len(centres), functions)), prior=Normal(0.0, sd), positive=False)
        return cls(Gaussian(Parameter(widths, fixed=True)), centres, weights)

    def evaluate(self, x: Array) -> tuple[Array, Pullback]:
        """The surface's values, and a function that gives their gradients.

        Args:
            x: Points, shape (points, inputs).

        Returns:
            The values, shape (points, functions), and their pullback: see `Kernel.evaluate`.
        """
        weights = self.weights.value
        blocks = row_blocks(len(x), len(self.centres), TILE)

        def pullback(by_value: Array) -> Gradient:
            total, points = Gradient({}, np.empty(0)), np.empty(x.shape)
            for rows in blocks:
                bumps, pull_bumps = self.kernel.evaluate(Pairs.between(x[rows], self.centres))
                part = pull_bumps((by_value[rows] @ weights.T).ravel())
                points[rows] = part.points[: -len(weights)]
                by_weight = bumps.reshape(-1, len(weights)).T @ by_value[rows]
                total = total.including(part.parameters).including({self.weights: by_weight})
            return Gradient(total.parameters, points)

        return np.concatenate([self.kernel(x[rows], self.centres) @ weights for rows in blocks]), pullback
