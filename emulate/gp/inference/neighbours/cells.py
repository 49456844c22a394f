"""Which runs are near each other, as a kernel sees it, and cutting them into compact cells."""

import numpy as np

from emulate.gp.arrays import Array, Indices
from emulate.gp.kernels.base import Kernel
from emulate_support.compiling import njit

_ANCHORS = 32  # Gradients are averaged over this many runs.
_STEP = 0.02  # A difference spans this share of the distinct values that an input takes.


def kernel_scaling(kernel: Kernel, x: Array) -> Array:
    """A matrix S such that the function changes about equally fast in every direction of `x @ S`.

    S^2 is the prior covariance of the function's gradient, averaged over the runs. The gradient is taken by finite
    differences between values that the runs take, so it exists for rough kernels and for categories too.
    """
    rng, inputs = np.random.default_rng(0), x.shape[1]
    anchors = x[rng.integers(len(x), size=_ANCHORS)]
    moved = np.empty_like(anchors)
    for column in range(inputs):
        values = np.unique(x[:, column])
        ranks = np.searchsorted(values, anchors[:, column])
        steps = rng.choice([-1, 1], _ANCHORS) * max(1, int(_STEP * len(values)))
        steps[(ranks + steps < 0) | (ranks + steps >= len(values))] *= -1
        moved[:, column] = values[np.clip(ranks + steps, 0, len(values) - 1)]
    curvature, least = np.zeros((inputs, inputs)), 1e-6 * np.ptp(x, axis=0)
    for anchor, step in zip(anchors, moved - anchors, strict=True):
        matrix = kernel(np.vstack([anchor, anchor + np.diag(step)]))
        inverse = np.divide(1.0, step, out=np.zeros(inputs), where=np.abs(step) > least)  # Tiny steps are ignored.
        curvature += (matrix[1:, 1:] - matrix[1:, :1] - matrix[:1, 1:] + matrix[0, 0]) * np.outer(inverse, inverse)
    variances, axes = np.linalg.eigh(curvature / _ANCHORS)
    return axes * np.sqrt(np.maximum(variances, 1e-12 * variances[-1] + 1e-200)) @ axes.T


class Cells:
    """A k-d tree that cuts all of space into cells. `rows` lists each one's points: at most `size`, bar repeats."""

    def __init__(self, points: Array, size: int) -> None:
        self.rows: list[Indices] = []
        cuts: list[tuple[int, float, int, int]] = []

        def divide(rows: Indices) -> int:
            """The number of the cut that divides these rows, or the complement of the number of their cell."""
            own = points[rows]
            if len(rows) > size and (spreads := (own - own[0]).var(axis=0)).any():
                column, parts = int(spreads.argmax()), -(-len(rows) // size)
                level = _level(np.sort(own[:, column]), len(rows) * (parts // 2) // parts)
                below = own[:, column] <= level
                cuts.append((column, level, divide(rows[below]), divide(rows[~below])))
                return len(cuts) - 1
            self.rows.append(rows)
            return ~(len(self.rows) - 1)

        self.root = divide(np.arange(len(points)))
        self.cuts = np.reshape(cuts, (-1, 4)).astype(float)

    def find(self, points: Array) -> Indices:
        """The cell that each point lies in."""
        return _descend(points, self.cuts, self.root)


def nearest(columns: Array, cell: Array, count: int) -> Indices:
    """The `count` points nearest to the points `cell`. `columns` holds the candidates, with a row per input."""
    if count >= columns.shape[1]:
        return np.arange(columns.shape[1])
    return np.argpartition(_distances(columns, cell.min(axis=0), cell.max(axis=0)), count)[:count]


def _level(values: Array, position: int) -> float:
    """Midway across the gap in the sorted `values` that is nearest to `position`, so that no run lies on a border."""
    gaps = np.diff(values)
    wide = np.flatnonzero(gaps >= 1e-6 * gaps.max())
    at = wide[np.abs(wide + 1 - position).argmin()]
    return float(min(values[at] + gaps[at] / 2, np.nextafter(values[at + 1], -np.inf)))


@njit(nogil=True)
def _descend(points: Array, cuts: Array, root: int) -> Indices:
    cells = np.empty(len(points), np.intp)
    for row in range(len(points)):
        node = root
        while node >= 0:
            column, level, below, above = cuts[node]
            node = int(below if points[row, int(column)] <= level else above)
        cells[row] = ~node
    return cells


@njit(nogil=True)
def _distances(columns: Array, low: Array, high: Array) -> Array:
    """Squared distances to a box, with a little of those to its centre."""
    distances = np.zeros(columns.shape[1])
    for column in range(len(columns)):
        centre, half = (high[column] + low[column]) / 2, (high[column] - low[column]) / 2
        for row in range(len(distances)):
            gap = abs(columns[column, row] - centre)
            distances[row] += max(gap - half, 0.0) ** 2 + 0.05 * gap * gap
    return distances
