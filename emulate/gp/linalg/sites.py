"""Finding the points that coincide, and points that lie far apart."""

import numpy as np

from emulate.gp.arrays import Array, Indices
from emulate_support.compiling import njit

TOLERANCE = 1e-11
"""Points this close in every input, as a share of its range, are one point: it allows for printing to 15 digits."""


class Sites:
    """A lookup of coincident points. The points are sorted by their projection onto one direction."""

    def __init__(self, points: Array) -> None:
        self._points = np.ascontiguousarray(points)
        ranges = np.ptp(points, axis=0) if len(points) else np.zeros(points.shape[1])
        self._tolerance = TOLERANCE * ranges
        # The direction's entries have irrational ratios, so that the points of a grid project to different places.
        self._direction = np.sqrt(np.pi + np.arange(len(ranges))) / np.where(ranges > 0, ranges, 1.0)
        positions = _positions(self._points, self._direction)
        self._order = np.argsort(positions, kind="stable")
        self._positions = positions[self._order]

    def find(self, x: Array) -> Indices:
        """For each row of `x`, the first site that coincides with it, or -1."""
        x = np.ascontiguousarray(x)
        return _find(x, self._points, self._direction, self._tolerance, self._order, self._positions)


class Groups:
    """Runs grouped by site: run j was made at `points[site[j]]`."""

    def __init__(self, x: Array) -> None:
        first, self.site, self.counts = np.unique(Sites(x).find(x), return_inverse=True, return_counts=True)
        self.points = x[first]

    def sum(self, values: Array) -> Array:
        """Add up the rows of each site."""
        totals = np.zeros((len(self.points), *values.shape[1:]))
        np.add.at(totals, self.site, values)
        return totals


def spread_out(x: Array, count: int) -> Array:
    """Up to `count` distinct rows of `x`: the most central, then each time the farthest from those taken."""
    ranges = np.ptp(x, axis=0)
    unit = (x - x.mean(axis=0)) / np.where(ranges > 0, ranges, 1.0)
    rows, distances = [int((unit**2).sum(axis=1).argmin())], np.full(len(x), np.inf)
    while len(rows) < count:
        distances = np.minimum(distances, ((unit - unit[rows[-1]]) ** 2).sum(axis=1))
        if not distances.any():
            break
        rows.append(int(distances.argmax()))
    return x[rows]


@njit(nogil=True)
def _positions(x: Array, direction: Array) -> Array:
    positions = np.zeros(len(x))
    for row in range(len(x)):
        for column in range(len(direction)):
            positions[row] += x[row, column] * direction[column]
    return positions


@njit(nogil=True)
def _find(x: Array, sites: Array, direction: Array, tolerance: Array, order: Indices, positions: Array) -> Indices:
    found = np.full(len(x), -1)
    reach = 0.0
    for column in range(len(direction)):
        reach += tolerance[column] * direction[column]
    for row, position in enumerate(_positions(x, direction)):
        at, left = 0, len(positions)
        while left > 1:  # `searchsorted`, without the branches that random points would mispredict
            at += (positions[at + left // 2 - 1] < position - reach) * (left // 2)
            left -= left // 2
        while at < len(positions) and positions[at] <= position + reach:
            site, same = order[at], True
            for column in range(len(direction)):
                same &= abs(x[row, column] - sites[site, column]) <= tolerance[column]
            if same and not 0 <= found[row] < site:
                found[row] = site
            at += 1
    return found
