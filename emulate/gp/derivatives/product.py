"""Leibniz's rule, for the derivatives of a product of kernels."""

import numpy as np

from emulate.gp.arrays import Array
from emulate.gp.derivatives.tangents import Tangents


def product(first: Array, second: Array, left: Tangents, right: Tangents) -> Array:
    """The `Kernel.derivatives` of a product, from those of its factors: each derivative falls on either factor."""
    down, across = left.owners, right.owners
    one, other = first[:, across], second[:, across]
    terms = first * other[down] + one[down] * second + one * second[down] + first[down] * other
    return terms * _shares(left)[:, None] * _shares(right)


def product_pullback(by_product: Array, other: Array, tangents: Tangents) -> Array:
    """The gradient for one factor's symmetric matrix, given the `other` factor's."""
    count, owners, shares = tangents.count, tangents.owners, _shares(tangents)
    by_term = by_product * shares[:, None] * shares

    def gathered(matrix: Array) -> Array:
        return matrix[:count] + tangents.summed(matrix[count:])

    across = other[:, owners]
    by_factor, by_edge = by_term * across[owners], gathered(by_term * across)
    by_factor[:count] += by_edge
    by_factor[:, :count] += by_edge.T
    by_factor[:count, :count] += gathered(gathered(by_term * other).T)
    return by_factor


def _shares(tangents: Tangents) -> Array:
    """A value's row has no derivative to place, so the rule's two choices would count it twice."""
    return np.repeat([0.5, 1.0], [tangents.count, len(tangents.sites)])
