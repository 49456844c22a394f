"""The short way to write a kernel."""

from dataclasses import dataclass, fields

import numpy as np

from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.differences import STEP, parameter_gradients
from emulate.gp.hyperparameters.parameters import Node
from emulate.gp.kernels.base import Gradient, Kernel, Pullback
from emulate.gp.linalg.pairs import Pairs


@dataclass(frozen=True, eq=False)
class Formula(Kernel):
    """The base of kernels that are given by their values alone. Gradients are taken by central differences.

    A subclass is a frozen dataclass that supplies `covariance`. Fields given as plain numbers become positive
    hyperparameters.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> from dataclasses import dataclass
        >>> @dataclass(frozen=True, eq=False)
        ... class Cauchy(gp.Formula):
        ...     length: gp.Parameter
        ...
        ...     def covariance(self, a, b):
        ...         return (1 / (1 + ((a - b) / self.length.value) ** 2)).prod(axis=1)
        >>> x = np.array([[0.0], [1.0]])
        >>> Cauchy(1.0)(x)[0]
        array([1. , 0.5])
    """

    def __post_init__(self) -> None:
        for field in fields(self):
            if not isinstance(getattr(self, field.name), Node):
                self._hold(field.name, low=1e-6, high=1e6)

    def covariance(self, a: Array, b: Array) -> Array:
        """The kernel's formula.

        Args:
            a: The first point of each pair, shape (pairs, inputs).
            b: The second point of each pair.

        Returns:
            The covariance of each row of `a` with the same row of `b`.
        """
        raise NotImplementedError

    def evaluate(self, pairs: Pairs) -> tuple[Array, Pullback]:
        left, right = pairs.indices()
        a, b = pairs.points[left], pairs.points[right]

        def pullback(by_value: Array) -> Gradient:
            ranges = pairs.points.max(axis=0, initial=-np.inf) - pairs.points.min(axis=0, initial=np.inf)
            sizes = np.maximum(ranges, 1e-3 * np.abs(pairs.points).max(axis=0, initial=0.0))
            steps = 0.1 * STEP * np.where(sizes > 0, sizes, 1.0)
            points = np.zeros(pairs.points.shape)
            for column, shift in enumerate(np.diag(steps)):
                for rows, moving, other in ((left, a, b), (right, b, a)):
                    change = self._values(moving + shift, other) - self._values(moving - shift, other)
                    points[:, column] += np.bincount(rows, by_value * change, len(points))
            parameters = parameter_gradients(self, lambda kernel: kernel._values(a, b), by_value)
            return Gradient(parameters, points / (2 * steps))

        return self._values(a, b), pullback

    def _values(self, a: Array, b: Array) -> Array:
        """A formula may well give truths or whole numbers, as `a == b` does."""
        return np.asarray(self.covariance(a, b), dtype=float)
