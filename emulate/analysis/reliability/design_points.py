"""Design points: the likeliest points of a failure region, which are those nearest the origin in normal scores."""

from collections.abc import Callable

import numpy as np

from emulate.gp.arrays import Array, Mask

_DIFFERENCE = 1e-3
_LONGEST_STEP = 1.5  # in standard deviations, since a margin is seldom linear further than that
_CONVERGED = 0.01
_OUTSIDE = 1e30  # the margin where the space's constraint is not met, to which no step is taken
FURTHEST = 8.0
"""In any one score. Beyond it, a probability cannot be told from 1 in floating point."""


def design_points(margin: Callable[[Array], Array], starts: Array, free: Mask, steps: int) -> tuple[Array, Mask]:
    """Descend from all the starts at once, in the `free` scores. Returns the ends, and which lie on the boundary.

    This is the improved HL-RF method (Zhang and Der Kiureghian 1995). Each step aims at the point of the linearised
    boundary that is nearest the origin, and is shortened until it lowers |z|^2 / 2 + c |margin|.
    """
    offsets = _DIFFERENCE * np.vstack([np.zeros(len(free)), np.eye(len(free))[free]])

    def linearised(points: Array) -> tuple[Array, Array]:
        found = margin((points[:, None] + offsets).reshape(-1, len(free))).reshape(len(points), len(offsets))
        is_known, gradients = np.isfinite(found).all(axis=1), np.zeros(points.shape)
        gradients[np.ix_(is_known, free)] = (found[is_known, 1:] - found[is_known, :1]) / _DIFFERENCE
        return np.where(is_known, found[:, 0], _OUTSIDE), gradients

    points, lengths = starts.copy(), np.ones(len(starts))
    margins, gradients = linearised(points)
    for _ in range(steps):
        slopes = np.linalg.norm(gradients, axis=1) + 1e-12
        normals = gradients / slopes[:, None]
        moves = ((normals * points).sum(axis=1) - margins / slopes)[:, None] * normals - points * free
        sizes = np.linalg.norm(moves, axis=1) + 1e-300
        taken = lengths * np.minimum(sizes, _LONGEST_STEP)
        if not len(rows := np.flatnonzero(taken > _CONVERGED / 4)):
            break
        tried = np.clip(points[rows] + moves[rows] * (taken / sizes)[rows, None], -FURTHEST, FURTHEST)
        new_margins, new_gradients = linearised(tried)
        penalty = (2 * np.linalg.norm(points[rows], axis=1) + 2) / slopes[rows]
        gain = ((points[rows] ** 2 - tried**2).sum(axis=1)) / 2 + penalty * (abs(margins[rows]) - abs(new_margins))
        kept = gain > 0.1 * taken[rows] ** 2
        points[rows[kept]], margins[rows[kept]], gradients[rows[kept]] = (
            each[kept] for each in (tried, new_margins, new_gradients)
        )
        lengths[rows] = np.where(kept, np.minimum(1.5 * lengths[rows], 1.0), lengths[rows] / 2)
    return points, np.abs(margins) < 2 * _CONVERGED * np.linalg.norm(gradients, axis=1)
