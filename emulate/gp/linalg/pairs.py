"""Which pairs of points a kernel is asked about, and the distances between them.

A kernel sees one flat list of pairs, so the same code gives a cross-covariance, half of a symmetric matrix,
a diagonal, or a batch of small matrices.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from emulate.gp.arrays import Array, Indices
from emulate_support.compiling import njit

# glibc returns freed arrays to the system until it has seen a larger one freed, so every tile would fault its pages in
# again. Freeing one large, untouched array prevents that, and saves a quarter to a third of a fit to 300-600 runs.
np.empty(30 * 2**20, dtype=np.uint8)

TILE = 2**16
"""How many pairs to evaluate at once."""


@dataclass(frozen=True, eq=False)
class Pairs:
    """Point `row` paired with the `count` points from `first` on, for each (row, first, count) in `strips`."""

    points: Array
    strips: Indices
    size: int

    @classmethod
    def of(cls, points: Array, rows: Indices, first: Indices | int, count: Indices | int) -> Pairs:
        strips = np.empty((len(rows), 3), dtype=np.uintp)  # unsigned, so compiled loops need no wrap-around test
        strips[:, 0], strips[:, 1], strips[:, 2] = rows, first, count
        return cls(np.asfortranarray(points, dtype=float), strips, int(strips[:, 2].sum()))

    @classmethod
    def between(cls, x: Array, z: Array) -> Pairs:
        """Each row of `x` with each row of `z`. The points are `x` followed by `z`."""
        points = np.empty((len(x) + len(z), x.shape[1]), order="F")
        return cls.of(np.concatenate([x, z], out=points), np.arange(len(x)), len(x), len(z))

    @classmethod
    def diagonal(cls, x: Array) -> Pairs:
        """Each point with itself."""
        return cls.of(x, np.arange(len(x)), np.arange(len(x)), 1)

    @classmethod
    def triangle(cls, x: Array) -> list[Pairs]:
        """Each point with itself and every earlier one, cut into tiles that stay in the processor's cache."""
        points = np.asfortranarray(x, dtype=float)
        return [tile.moved(points) for tile in _triangle_tiles(len(x), TILE)]

    def moved(self, points: Array) -> Pairs:
        """The same pairs, among the same points mapped to new places."""
        return Pairs(points, self.strips, self.size)

    def indices(self) -> tuple[Indices, Indices]:
        """The two points of every pair, for kernels written in plain NumPy."""
        row, first, count = self.strips.astype(np.intp).T
        return np.repeat(row, count), np.arange(self.size) + np.repeat(first + count - np.cumsum(count), count)

    def squared_distances(self, per_input: bool = False) -> Array:
        """Shape (1, pairs), or (inputs, pairs) if each input's part is wanted by itself."""
        distances = np.zeros((self.points.shape[1] if per_input else 1, self.size))
        add_squared_distances(np.ascontiguousarray(self.points.T), self.strips, distances)
        return distances

    def distance_pullback(self, by_distance: Array) -> Array:
        """Turn derivatives with respect to `squared_distances` into derivatives with respect to the points."""
        return _distance_pullback(np.ascontiguousarray(self.points.T), self.strips, by_distance).T


@lru_cache(maxsize=16)
def _triangle_tiles(n: int, size: int) -> list[Pairs]:
    rows = np.arange(n)
    tile_of_row = rows * (rows + 1) // 2 // size
    tiles = np.split(rows, np.flatnonzero(np.diff(tile_of_row)) + 1)
    return [Pairs.of(np.empty((0, 0)), tile, 0, tile + 1) for tile in tiles]


@njit(nogil=True, fastmath={"contract"})
def add_squared_distances(columns: Array, strips: Indices, distances: Array) -> None:
    at = np.uintp(0)
    for strip in range(len(strips)):
        row, first, count = strips[strip, 0], strips[strip, 1], strips[strip, 2]
        grouped = len(columns) // 3 * 3 if len(distances) == 1 else 0  # three inputs a pass spare loads and stores
        for column in range(0, grouped, 3):
            a, b, c = columns[column, row], columns[column + 1, row], columns[column + 2, row]
            for step in range(count):
                other = first + step
                distances[0, at + step] += (
                    (a - columns[column, other]) ** 2
                    + (b - columns[column + 1, other]) ** 2
                    + (c - columns[column + 2, other]) ** 2
                )
        for column in range(grouped, len(columns)):
            part, here = min(column, len(distances) - 1), columns[column, row]
            for step in range(count):
                gap = here - columns[column, first + step]
                distances[part, at + step] += gap * gap
        at += count


@njit(nogil=True, fastmath={"contract", "reassoc"})
def _distance_pullback(columns: Array, strips: Indices, by_distance: Array) -> Array:
    pulled = np.zeros(columns.shape)
    at = np.uintp(0)
    for strip in range(len(strips)):
        row, first, count = strips[strip, 0], strips[strip, 1], strips[strip, 2]
        for column in range(len(columns)):
            part, here, total = min(column, len(by_distance) - 1), columns[column, row], 0.0
            for step in range(count):
                pull = 2.0 * by_distance[part, at + step] * (here - columns[column, first + step])
                pulled[column, first + step] -= pull
                total += pull
            pulled[column, row] += total
        at += count
    return pulled
