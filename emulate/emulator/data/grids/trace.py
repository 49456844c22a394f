"""One run's curve at its own places, and its values between them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:  # reading a table should not wait for Numba
    from emulate.gp.arrays import Array, Mask

ROUNDING = 1e-7  # of a curve's span. An end that misses a place by less has only been rounded, and reaches it.
_LEAST_RATIO = 10  # between the ends of an axis that may be logarithmic
_LEAST_FOR_CUBIC = 8  # points, since half of them must be enough to test a cubic spline on the others
_HALVING_GAIN = 4  # Halving the steps cuts an interpolation's error by this at least, if the curve has no kink.


@dataclass(frozen=True, eq=False)
class Trace:
    """The `values` at rising `places`. NaN marks a gap, and two places that differ only in the last bit a jump."""

    places: Array
    values: Array

    @classmethod
    def of(cls, places: Any, values: Any) -> Trace | None:
        """From points in any order, or None if no value is a finite number."""
        order = np.argsort(places := np.asarray(places, dtype=float))
        values = np.asarray(values, dtype=float)[order]
        if not len(known := np.flatnonzero(np.isfinite(values))):
            return None
        kept = slice(known[0], known[-1] + 1)
        return cls(places[order][kept], np.where(np.isfinite(values), values, np.nan)[kept])

    @cached_property
    def is_logarithmic(self) -> bool:
        """Whether the places span a decade or more, in steps that are more even on a logarithmic axis."""
        if not 0 < _LEAST_RATIO * self.places[0] <= self.places[-1]:
            return False
        on_log, on_line = (np.diff(axis).max() / np.ptp(axis) for axis in (np.log(self.places), self.places))
        return bool(on_log < on_line)

    @cached_property
    def at_jump(self) -> Mask:
        """Marks the points just before a jump."""
        axis = self._axis(self.places)
        return np.r_[np.diff(axis) <= 2 * np.spacing(np.abs(axis[1:])), False]

    def at(self, places: Array) -> tuple[Array, float]:
        """The values at other places, NaN in a gap or past an end, and an estimate of their largest error."""
        own, wanted = self._axis(self.places), self._axis(places)
        values, error, slack = np.full(len(places), np.nan), 0.0, ROUNDING * np.ptp(own)
        is_gap = np.isnan(self.values)
        for piece in np.split(np.arange(len(own)), np.flatnonzero(self.at_jump | is_gap) + 1):
            if len(piece := piece[~is_gap[piece]]):
                low, high = own[piece[[0, -1]]]
                within = (wanted >= low - slack) & (wanted <= high + slack)
                values[within], worst = _interpolated(own[piece], self.values[piece], wanted[within].clip(low, high))
                error = max(error, worst)
        return values, error

    def _axis(self, places: Array) -> Array:
        return np.log(np.maximum(places, 1e-300)) if self.is_logarithmic else places


def _interpolated(places: Array, values: Array, wanted: Array) -> tuple[Array, float]:
    """By a cubic spline or a shape-preserving cubic (Fritsch and Carlson 1980), whichever predicts better.

    The spline is the more accurate on a smooth curve, but rings at a kink. Each is tested by predicting every second
    point from the others, which also gives the estimate of the error.
    """
    from scipy.interpolate import CubicSpline, PchipInterpolator

    if np.isin(wanted, places).all():
        return values[np.searchsorted(places, wanted)], 0.0
    kept = np.union1d(np.arange(0, len(places), 2), len(places) - 1)

    def tested(method: Any) -> tuple[Array, float]:
        misses = method(places[kept], values[kept])(places) - values
        return method(places, values)(wanted), float(np.abs(misses).max())

    safe, safe_miss = tested(PchipInterpolator)
    if len(places) >= _LEAST_FOR_CUBIC:
        smooth, smooth_miss = tested(CubicSpline)
        if smooth_miss < safe_miss and np.abs(smooth - safe).max() < safe_miss:
            return smooth, smooth_miss / _HALVING_GAIN
    return safe, safe_miss / _HALVING_GAIN
