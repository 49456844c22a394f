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
    """sum(w_j k(x, c_j)) over the `centres` c. The `weights` w have a row per centre and a column per function."""

    kernel: Kernel
    centres: Array
    weights: Any

    def __post_init__(self) -> None:
        self._hold("weights", prior=Normal(), positive=False)

    @classmethod
    def over(cls, x: Array, count: int, functions: int = 1, sd: float = 1.0) -> Surface:
        """`count` Gaussian bumps of fixed width, spread over the points `x`. Heights start at 0, with prior sd `sd`."""
        centres, ranges = spread_out(x, count), np.ptp(x, axis=0)
        widths = np.where(ranges > 0, ranges, 1.0) * len(centres) ** (-1 / x.shape[1])
        weights = Parameter(np.zeros((len(centres), functions)), prior=Normal(0.0, sd), positive=False)
        return cls(Gaussian(Parameter(widths, fixed=True)), centres, weights)

    def evaluate(self, x: Array) -> tuple[Array, Pullback]:
        """The values, shape (points, functions), and their pullback."""
        weights = self.weights.value
        blocks = row_blocks(len(x), len(self.centres), TILE)

        def pullback(slopes: Array) -> Gradient:
            total, points = Gradient({}, np.empty(0)), np.empty(x.shape)
            for rows in blocks:
                bumps, pull_bumps = self.kernel.evaluate(Pairs.between(x[rows], self.centres))
                part = pull_bumps((slopes[rows] @ weights.T).ravel())
                points[rows] = part.points[: -len(weights)]
                by_weight = bumps.reshape(-1, len(weights)).T @ slopes[rows]
                total = total.including(part.parameters).including({self.weights: by_weight})
            return Gradient(total.parameters, points)

        return np.concatenate([self.kernel(x[rows], self.centres) @ weights for rows in blocks]), pullback
