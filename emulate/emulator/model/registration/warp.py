"""Landmark registration (Kneip and Gasser 1992): moving each curve along its axis so that the features coincide."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy  # which loads its parts on first use, and most emulators use none of these

from emulate.emulator.model.registration.landmarks import Landmarks
from emulate.gp.arrays import Array, Indices
from emulate.gp.hyperparameters.parameters import Node

_MOST_STEPS = 3  # times the number of outputs, in an even grid over the axis and in the aligned grid
_MARGIN = 2  # A cubic B-spline has coefficients beyond both ends of the stretch that it describes.


@dataclass(frozen=True, eq=False)
class Warp(Node):
    """The map from each output's place to a place on an even, aligned grid, whose points are 0, 1, ..., `size` - 1.

    A curve's landmarks give its knots, as `knot_offsets` + landmarks @ `knot_weights`, and each knot is then raised to
    at least `least_gap` beyond the one before. The map is piecewise linear through the points (knots, `targets`), and
    its first and last pieces go on beyond them.

    Attributes:
        places: Each output's place on the axis, which may be logarithmic, in steps of an even grid from 0.
        usual: The runs' median landmarks. They stand in for those that a later run lacks.
    """

    landmarks: Landmarks
    places: Array
    usual: Array
    knot_offsets: Array
    knot_weights: Array
    least_gap: float
    targets: Array
    size: int

    @classmethod
    def of(cls, landmarks: Landmarks, places: Array, found: Array, origin: float | None = None) -> Warp:
        """The warp that moves the landmarks that were `found` in the runs to their medians.

        Given an `origin`, it stretches the axis from there, as a faster or slower system does to its transient.
        """
        if origin is not None:
            offsets, weights = np.r_[origin, np.zeros(landmarks.count)], np.eye(landmarks.count + 1)[1:]
        elif (
            landmarks.are_moments and landmarks.count == 2
        ):  # The centre less the width, and the centre plus the width.
            offsets, weights = np.zeros(2), np.array([[1.0, 1.0], [-1.0, 1.0]])
        else:  # Two knots about each feature move it without bending it.
            reach = np.diff(found).min(initial=places.max()) / 3
            offsets, weights = np.tile([-reach, reach], landmarks.count), np.eye(landmarks.count).repeat(2, axis=1)
        usual, least_gap = np.median(found, axis=0), float(np.diff(offsets + found @ weights).min()) / 2
        unscaled = cls(landmarks, places, usual, offsets, weights, least_gap, offsets + usual @ weights, 0)
        ends = _through(np.array([0.0, places.max()]), unscaled.knots(found), unscaled.targets)
        step = max(1.0, float(np.ptp(ends)) / (_MOST_STEPS * len(places)))
        targets, size = (unscaled.targets - ends.min()) / step + _MARGIN, int(np.ptp(ends) / step) + 2 * _MARGIN + 2
        return replace(unscaled, targets=targets, size=size)

    def knots(self, landmarks: Array) -> Array:
        gaps = self.least_gap * np.arange(len(self.targets))
        return np.maximum.accumulate(self.knot_offsets + landmarks @ self.knot_weights - gaps, axis=1) + gaps

    def landmarks_of(self, curves: Array) -> Array:
        found = self.landmarks.of(evenly(curves, self.places))
        return np.where(np.isfinite(found), found, self.usual)

    def aligned(self, curves: Array, landmarks: Array) -> Array:
        """For each curve, the coefficients of its cubic B-spline on the aligned grid."""
        sources = _through(np.arange(float(self.size)), self.targets, self.knots(landmarks))
        values = np.array([_spline(curve, self.places)(at) for curve, at in zip(curves, sources, strict=True)])
        return scipy.ndimage.spline_filter1d(_continued(values), mode="nearest")

    def stencil(self, landmarks: Array) -> tuple[Indices, list[Array]]:
        """For each row and output, the first of the four coefficients that it is made from, and their weights."""
        at = np.clip(_through(self.places, self.knots(landmarks), self.targets), 1, self.size - 3)
        cell = at.astype(int)
        return cell - 1, spline_weights(at - cell)

    def restored(self, coefficients: Array, landmarks: Array) -> Array:
        """The inverse of `aligned`, but for the error of interpolation."""
        start, weights = self.stencil(landmarks)
        start += self.size * np.arange(len(start))[:, None]
        return np.sum([weight * coefficients.take(start + at) for at, weight in enumerate(weights)], axis=0)


def spline_weights(past: Array) -> list[Array]:
    """The weights of a cubic B-spline's four coefficients, at this share of a step past the second."""
    short = 1 - past
    first, last = short * short * short / 6, past * past * past / 6
    return [first, 2 / 3 - past * past + 3 * last, 2 / 3 - short * short + 3 * first, last]


def even_places(index: Array) -> Array:
    """Places on the axis, or on its logarithm if they are more even there, in units of about their finest step."""
    axes = [index, *([np.log(index)] if index.min() > 0 else [])]
    axis = max(axes, key=lambda each: np.diff(np.sort(each)).min() / np.ptp(each))
    steps = min(round(np.ptp(axis) / np.quantile(np.diff(np.sort(axis)), 0.1)), _MOST_STEPS * len(index))
    return (axis - axis.min()) / np.ptp(axis) * steps


def evenly(curves: Array, places: Array) -> Array:
    """The curves at every whole step."""
    return _spline(curves.T, places)(np.arange(round(places.max()) + 1)).T


def _spline(curve: Array, places: Array) -> scipy.interpolate.CubicSpline:
    """It is NaN beyond the curve's ends."""
    order = np.argsort(places)
    return scipy.interpolate.CubicSpline(places[order], curve[order], extrapolate=False)


def _through(at: Array, knots: Array, images: Array) -> Array:
    """Piecewise linear maps of the same places. Either `knots` or `images` has a row for each map."""
    knots, images = np.atleast_2d(knots, images)
    slopes = np.diff(images) / np.diff(knots)
    mapped = images[:, :1] + slopes[:, :1] * (at - knots[:, :1])
    for piece in range(1, slopes.shape[1]):
        mapped += (slopes[:, [piece]] - slopes[:, [piece - 1]]) * np.maximum(at - knots[:, [piece]], 0.0)
    return mapped


def _continued(values: Array) -> Array:
    """Fill in the ends that each curve was moved away from, so that it goes on parallel to the mean of the others.

    A prediction reads almost only those parts of the aligned grid that the runs near it had, so this guess matters
    little. But it has to be smooth, as it goes into the principal components.
    """
    steps = np.diff(values)
    mean = np.r_[0.0, (np.nansum(steps, axis=0) / np.maximum(np.isfinite(steps).sum(axis=0), 1)).cumsum()]
    grid, filled = np.arange(values.shape[1]), np.empty_like(values)
    for row, own in zip(filled, values - mean, strict=True):
        seen = np.isfinite(own)
        row[:] = mean + (np.interp(grid, grid[seen], own[seen]) if seen.any() else 0.0)
    return filled
