"""Distances between all points with many inputs, where matrix products are several times faster than a loop."""

from __future__ import annotations

import numpy as np
from scipy.linalg import blas, lapack

from emulate.gp.arrays import Array
from emulate.gp.linalg.pairs import Pairs
from emulate_support.compiling import njit

WIDE_FROM = 32  # With this many inputs or more, distances come from matrix products.


class WideTriangle(Pairs):
    """Each point with itself and every earlier one, in a single tile. It gives whole distances only."""

    @classmethod
    def among(cls, x: Array) -> WideTriangle:
        pairs = Pairs.of(x, np.arange(len(x)), 0, np.arange(len(x)) + 1)
        return cls(pairs.points, pairs.strips, pairs.size)

    def moved(self, points: Array) -> WideTriangle:
        return WideTriangle(points, self.strips, self.size)

    def squared_distances(self, per_input: bool = False) -> Array:
        products = blas.dsyrk(1.0, self.points - self.points.mean(axis=0))
        return _from_products(products.T, np.ascontiguousarray(self.points))[None]

    def distance_pullback(self, by_distance: Array) -> Array:
        centred, matrix = self.points - self.points.mean(axis=0), lapack.dtpttr(len(self.points), by_distance[0])[0]
        np.fill_diagonal(matrix, 0.0)
        return 2 * (blas.dsymv(1.0, matrix, np.ones(len(matrix)))[:, None] * centred - blas.dsymm(1.0, matrix, centred))


@njit(nogil=True)
def _from_products(products: Array, points: Array) -> Array:
    """|a|^2 + |b|^2 - 2 a.b, except for close points, where that would cancel."""
    norms = np.diag(products).copy()
    distances, at = np.empty(len(norms) * (len(norms) + 1) // 2), 0
    for row in range(len(norms)):
        for other in range(row + 1):
            distance = norms[row] + norms[other] - 2 * products[row, other]
            if distance < 1e-2 * norms[row]:
                distance = 0.0
                for column in range(points.shape[1]):
                    distance += (points[row, column] - points[other, column]) ** 2
            distances[at + other] = distance
        at += row + 1
    return distances
