"""Kernels that act on a selection or on combinations of the inputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from emulate.gp.arrays import Array
from emulate.gp.kernels.base import Gradient, Kernel, Pullback
from emulate.gp.pairs import Pairs


@dataclass(frozen=True, eq=False)
class Subset(Kernel):
    """A kernel that sees only some input columns."""

    kernel: Kernel
    columns: tuple[int, ...]

    def evaluate(self, pairs: Pairs) -> tuple[Array, Pullback]:
        columns = list(self.columns)
        values, pull_inner = self.kernel.evaluate(pairs.moved(pairs.points[:, columns]))

        def pullback(slopes: Array) -> Gradient:
            inner, points = pull_inner(slopes), np.zeros_like(pairs.points)
            points[:, columns] = inner.points
            return Gradient(inner.parameters, points)

        return values, pullback


@dataclass(frozen=True, eq=False)
class Projected(Kernel):
    """A kernel on the inputs followed by linear combinations of them, one for each column of `directions`."""

    kernel: Kernel
    directions: Any

    def __post_init__(self) -> None:
        self._hold("directions", positive=False)

    def evaluate(self, pairs: Pairs) -> tuple[Array, Pullback]:
        points, directions = pairs.points, self.directions.value
        values, pull_inner = self.kernel.evaluate(pairs.moved(np.concatenate([points.T, (points @ directions).T]).T))

        def pullback(slopes: Array) -> Gradient:
            inner = pull_inner(slopes)
            direct, along = inner.points[:, : len(directions)], inner.points[:, len(directions) :]
            gradient = Gradient(inner.parameters, direct + along @ directions.T)
            return gradient.including({self.directions: points.T @ along})

        return values, pullback
