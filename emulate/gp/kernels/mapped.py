"""Kernels that act on a selection or on combinations of the inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from emulate.gp.arrays import Array
from emulate.gp.derivatives.tangents import Tangents
from emulate.gp.hyperparameters.differences import STEP
from emulate.gp.kernels.base import Gradient, Kernel, Pullback
from emulate.gp.linalg.pairs import Pairs

PullMap: TypeAlias = Callable[[Gradient], Gradient]
"""Turns a gradient for mapped points into one for the points themselves and the map's parameters."""


@dataclass(frozen=True, eq=False)
class Mapped(Kernel):
    """A `kernel` on points that are first moved. A subclass supplies `mapped`, which runs once for a whole matrix."""

    kernel: Kernel

    def mapped(self, points: Array) -> tuple[Array, PullMap]:
        raise NotImplementedError

    def evaluate(self, pairs: Pairs) -> tuple[Array, Pullback]:
        points, pull_map = self.mapped(pairs.points)
        values, pull_inner = self.kernel.evaluate(pairs.moved(points))
        return values, lambda by_value: pull_map(pull_inner(by_value))

    def triangle(self, x: Array) -> tuple[Array, Pullback]:
        points, pull_map = self.mapped(x)
        values, pull_inner = self.kernel.triangle(points)
        return values, lambda by_value: pull_map(pull_inner(by_value))

    def pushed(self, tangents: Tangents) -> tuple[Array, PullMap]:
        """Like `mapped`, for the rows of `tangents`: directions are multiplied by the map's Jacobian.

        Unless a subclass gives it, that product is taken by central differences.
        """
        stencil, differences = tangents.stencil(STEP)
        points, pull_map = self.mapped(stencil)

        def pullback(inner: Gradient) -> Gradient:
            gradient = pull_map(Gradient(inner.parameters, differences.T @ inner.points))
            return Gradient(gradient.parameters, tangents.stencil_pullback(STEP, gradient.points))

        return differences @ points, pullback

    def derivatives(self, left: Tangents, right: Tangents) -> tuple[Array, Pullback]:
        rows, pull_map = self.pushed(left)
        moved = left.moved(rows)
        matrix, pull_inner = self.kernel.derivatives(
            moved, moved if right is left else right.moved(self.pushed(right)[0])
        )
        return matrix, lambda by_matrix: pull_map(pull_inner(by_matrix))


@dataclass(frozen=True, eq=False)
class Subset(Mapped):
    """A kernel that sees only some of the inputs.

    Args:
        kernel: The kernel on those inputs.
        columns: Their positions.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> gp.Subset(gp.Gaussian(1.0), (0,))(np.array([[0.0, 0.0], [0.0, 5.0]]))[0]
        array([1., 1.])
    """

    columns: tuple[int, ...]

    def mapped(self, points: Array) -> tuple[Array, PullMap]:
        columns = list(self.columns)

        def pullback(inner: Gradient) -> Gradient:
            by_point = np.zeros(points.shape)
            by_point[:, columns] = inner.points
            return Gradient(inner.parameters, by_point)

        return points[:, columns], pullback

    def pushed(self, tangents: Tangents) -> tuple[Array, PullMap]:
        return self.mapped(tangents.rows)  # A linear map is its own Jacobian.


@dataclass(frozen=True, eq=False)
class Projected(Mapped):
    """A kernel on the inputs followed by learned linear combinations of them: x becomes (x, x D).

    Args:
        kernel: The kernel, which sees one more input for each combination.
        directions: The matrix D, with a row per input and a column per combination.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> kernel = gp.Projected(gp.Gaussian([1e3, 1e3, 1.0]), [[1.0], [1.0]])
        >>> kernel(np.array([[0.0, 0.0], [1.0, -1.0], [0.5, 0.5]]))[0].round(3)
        array([1.   , 1.   , 0.607])
    """

    directions: Any

    def __post_init__(self) -> None:
        self._hold("directions", positive=False)

    def mapped(self, points: Array) -> tuple[Array, PullMap]:
        directions = self.directions.value

        def pullback(inner: Gradient) -> Gradient:
            direct, along = inner.points[:, : len(directions)], inner.points[:, len(directions) :]
            gradient = Gradient(inner.parameters, direct + along @ directions.T)
            return gradient.including({self.directions: points.T @ along})

        return np.concatenate([points.T, (points @ directions).T]).T, pullback

    def pushed(self, tangents: Tangents) -> tuple[Array, PullMap]:
        return self.mapped(tangents.rows)  # A linear map is its own Jacobian.
