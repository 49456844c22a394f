"""The values and directional derivatives of a function that a kernel is asked about."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from emulate.gp.arrays import Array, Indices


@dataclass(frozen=True, eq=False)
class Tangents:
    """A function's value at each of some points, followed by its derivatives there along some directions.

    Attributes:
        rows: The points, and then the directions, with a column per input.
        sites: For each direction, the point at which it is taken. They are in ascending order.
    """

    rows: Array
    sites: Indices

    @classmethod
    def of(cls, points: Array, sites: Indices, directions: Array) -> Tangents:
        return cls(np.concatenate([points, directions]), sites)

    @classmethod
    def values_at(cls, points: Array) -> Tangents:
        return cls(points, np.empty(0, dtype=np.intp))

    @classmethod
    def gradients_at(cls, points: Array) -> Tangents:
        """With the derivative along every input at every point."""
        count, inputs = points.shape
        return cls.of(points, np.repeat(np.arange(count), inputs), np.tile(np.eye(inputs), (count, 1)))

    @property
    def count(self) -> int:
        """The number of points."""
        return len(self.rows) - len(self.sites)

    @property
    def points(self) -> Array:
        return self.rows[: self.count]

    @property
    def directions(self) -> Array:
        return self.rows[self.count :]

    @property
    def owners(self) -> Indices:
        """The point that each row belongs to."""
        return np.concatenate([np.arange(self.count), self.sites])

    @cached_property
    def starts(self) -> Indices:
        """The directions at point i are those from `starts[i]` to `starts[i + 1]`."""
        return np.searchsorted(self.sites, np.arange(self.count + 1))

    def moved(self, rows: Array) -> Tangents:
        """The same observations, after a map of the points and directions."""
        return Tangents(rows, self.sites)

    def summed(self, by_direction: Array) -> Array:
        """Add up the rows that belong to each point's directions."""
        size = len(self.sites)
        return csr_array((np.ones(size), np.arange(size), self.starts), shape=(self.count, size)) @ by_direction

    def stencil(self, step: float) -> tuple[Array, csr_array]:
        """Points, and the matrix that turns a function's values there into these rows by central differences."""
        count, size = self.count, len(self.sites)
        at, shifts = self.points[self.sites], step * self.directions
        weights = np.concatenate([np.ones(count), np.repeat([0.5 / step, -0.5 / step], size)])
        rows = np.concatenate([np.arange(count + size), count + np.arange(size)])
        matrix = csr_array((weights, (rows, np.arange(len(rows)))), shape=(count + size, len(rows)))
        return np.concatenate([self.points, at + shifts, at - shifts]), matrix

    def stencil_pullback(self, step: float, by_point: Array) -> Array:
        """Turn a gradient for the points of the `stencil` into one for the rows."""
        own, (ahead, behind) = by_point[: self.count], np.split(by_point[self.count :], 2)
        return np.concatenate([own + self.summed(ahead + behind), step * (ahead - behind)])
