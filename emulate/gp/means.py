"""Regression means: the terms h(x) whose coefficients inference integrates out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import Node


@dataclass(frozen=True, eq=False)
class Mean(Node):
    def __call__(self, x: Array) -> Array:
        """The terms at each point, shape (points, terms)."""
        raise NotImplementedError

    def input_gradient(self, x: Array, weights: Array) -> Array:
        """For each row i of `x`, the gradient of sum_j weights[i, j] h_j(x_i), by central differences."""
        step = 1e-5
        slopes = [((self(x + shift) - self(x - shift)) * weights).sum(axis=1) for shift in step * np.eye(x.shape[1])]
        return np.reshape(slopes, x.shape[::-1]).T / (2 * step)


@dataclass(frozen=True, eq=False)
class Polynomial(Mean):
    """Products of inputs: () is the constant, (0,) the first input, (0, 0) its square. No terms make a zero mean."""

    terms: tuple[tuple[int, ...], ...] = ((),)

    @classmethod
    def of_degree(cls, degree: int, columns: Sequence[int]) -> Polynomial:
        return cls(tuple(term for size in range(degree + 1) for term in combinations_with_replacement(columns, size)))

    def __call__(self, x: Array) -> Array:
        values = np.ones((len(self.terms), len(x)))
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
