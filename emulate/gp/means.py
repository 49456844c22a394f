"""Regression means: the terms h(x) whose coefficients inference integrates out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.differences import STEP
from emulate.gp.hyperparameters.parameters import Node


@dataclass(frozen=True, eq=False)
class Mean(Node):
    """The base of regression means h(x)' beta, which kriging calls the trend. A subclass's `__call__` gives h."""

    def __call__(self, x: Array) -> Array:
        """The terms at each point, shape (points, terms)."""
        raise NotImplementedError

    def input_gradient(self, x: Array, weights: Array) -> Array:
        """The gradient of a weighted sum of the terms with respect to the inputs, by central differences.

        Args:
            x: Points, shape (points, inputs).
            weights: A weight for each point and term.

        Returns:
            An array like `x`, whose row i is the gradient of `weights[i] @ h(x[i])`.
        """
        changes = [((self(x + shift) - self(x - shift)) * weights).sum(axis=1) for shift in STEP * np.eye(x.shape[1])]
        return np.reshape(changes, x.shape[::-1]).T / (2 * STEP)


@dataclass(frozen=True, eq=False)
class Polynomial(Mean):
    """A regression mean whose terms are products of inputs.

    A constant gives ordinary kriging, more terms give universal kriging, and no terms give a zero mean (simple
    kriging).

    Args:
        terms: The columns that each term multiplies: () is the constant, (0,) the first input and (0, 0) its square.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> gp.Polynomial(((), (0,), (0, 1)))(np.array([[2.0, 3.0]]))
        array([[1., 2., 6.]])
    """

    terms: tuple[tuple[int, ...], ...] = ((),)

    @classmethod
    def of_degree(cls, degree: int, columns: Sequence[int]) -> Polynomial:
        """The full polynomial of a degree.

        Args:
            degree: The highest total power.
            columns: The inputs to use.

        Returns:
            A mean with every product of up to `degree` of those inputs.
        """
        return cls(tuple(term for size in range(degree + 1) for term in combinations_with_replacement(columns, size)))

    def __call__(self, x: Array) -> Array:
        values = np.empty((len(self.terms), len(x)))
        values.fill(1.0)
        for position, term in enumerate(self.terms):
            for column in term:
                values[position] *= x[:, column]
        return values.T

    def input_gradient(self, x: Array, weights: Array) -> Array:
        gradient = np.zeros(x.shape)
        for position, term in enumerate(self.terms):
            for place, column in enumerate(term):
                others = [*term[:place], *term[place + 1 :]]
                gradient[:, column] += weights[..., position] * x[:, others].prod(axis=1)
        return gradient
