"""The hypervolume that a front dominates, and the expected improvement on it. Every goal is a cost to minimise."""

from collections.abc import Sequence

import moocore
import numpy as np
from scipy.special import logsumexp

from emulate.analysis.optimization.acquisition import improvement_cost
from emulate.analysis.optimization.descent import Term
from emulate.gp.arrays import Array, Indices, row_blocks

_MARGIN = 0.1  # of the front's extent, by which the reference point lies beyond it, so that its ends count too


def reference_point(front: Array, least_extent: Array) -> Array:
    """The corner from which hypervolumes are measured. `least_extent` stands in where the front has almost none."""
    return front.max(axis=0) + _MARGIN * np.maximum(np.ptp(front, axis=0), least_extent)


def most_contributing(front: Array, reference: Array, count: int) -> Indices:
    """Up to `count` rows. Each later one joins the first so many in turn, and the one that adds least then leaves.

    So the hypervolume is at least that of the first rows, unless a row stays for being the best in one goal.
    """
    rows = np.arange(min(count, len(front)))
    for newcomer in range(count, len(front)):
        rows = np.append(rows, newcomer)
        contributions = moocore.hv_contributions(front[rows], reference)
        contributions[front[rows].argmin(axis=0)] = np.inf
        rows = np.delete(rows, contributions.argmin())
    return rows


def undominated_boxes(front: Array, reference: Array) -> tuple[Array, Array]:
    """The low and high corners of disjoint boxes that make up all that lies below `reference` and is not dominated.

    Each point cuts the boxes that it reaches into: one part lies below it in the first goal, one is no lower in that
    but lies below it in the second, and so on. In order of the first goal, few boxes are cut twice.
    """
    low, high = np.full((1, len(reference)), -np.inf), reference[None]
    for point in front[np.argsort(front[:, 0])]:
        is_cut = (point < high).all(axis=1)
        parts, rest = [(low[~is_cut], high[~is_cut])], low[is_cut]
        for goal in np.eye(len(reference), dtype=bool):
            below = rest[:, goal][:, 0] < point[goal]
            parts.append((rest[below], np.where(goal, point, high[is_cut][below])))
            rest = np.where(goal, np.maximum(rest, point), rest)
        low, high = (np.vstack(corners) for corners in zip(*parts, strict=True))
    return low, high


class HypervolumeImprovement:
    """Minus the log of the expected hypervolume improvement (Emmerich, Giannakoglou & Naujoks 2006).

    Each goal Y is taken as normal and independent of the others. With psi(t) = E max(t - Y, 0), which is the expected
    improvement on t, and boxes from l to u that make up the undominated region,

        EHVI = sum over boxes of the product over goals of psi(u) - psi(l)

    The `goals` give each output's moments in its own units, and `signs` turn those into costs.
    """

    def __init__(self, goals: Sequence[Term], signs: Array, front: Array, reference: Array) -> None:
        self._goals, self._signs = goals, signs
        corners = np.array(undominated_boxes(front, reference))
        self._boxes = corners.shape[1]
        # The boxes share few distinct edges, so psi is worked out once for each.
        self._edges = [np.unique(edges, return_inverse=True) for edges in np.moveaxis(corners, 2, 0)]

    def values(self, points: Array) -> Array:
        moments = np.array([goal.moments(points) for goal in self._goals])
        blocks = row_blocks(len(points), self._boxes * len(self._goals))
        return np.concatenate([self.cost(moments[:, 0, rows], moments[:, 1, rows])[0] for rows in blocks])

    def with_gradient(self, points: Array) -> tuple[Array, Array]:
        means, sds, mean_gradients, sd_gradients = map(
            np.array, zip(*(goal.tangent(points) for goal in self._goals), strict=True)
        )
        value, by_means, by_sds = self.cost(means, sds)
        return value, (by_means[..., None] * mean_gradients + by_sds[..., None] * sd_gradients).sum(axis=0)

    def cost(self, means: Array, sds: Array) -> tuple[Array, Array, Array]:
        """The cost at each point, and its derivatives by the means and sds. Those have a row for each goal."""
        widths = []
        for (edges, places), sign, mean, sd in zip(self._edges, self._signs, means, sds, strict=True):
            log_psi = -np.array(improvement_cost(sign * edges, sign)(mean[:, None], sd[:, None]))
            low, high = log_psi[..., places[0]], log_psi[..., places[1]]
            log_ratio = np.minimum(low[0] - high[0], -1e-12)
            left = -np.expm1(log_ratio)
            widths.append([high[0] + np.log(left), *((high[1:] - np.exp(log_ratio) * low[1:]) / left)])
        logs, by_means, by_sds = np.swapaxes(widths, 0, 1)
        total = logsumexp(volumes := logs.sum(axis=0), axis=1)
        shares = np.exp(volumes - total[:, None])
        return -total, -(shares * by_means).sum(axis=2), -(shares * by_sds).sum(axis=2)
