"""Where a curve's features lie. A landmark must vary smoothly with the curve, or no model could predict it."""

from dataclasses import dataclass

import numpy as np

from emulate.gp.arrays import Array, Indices
from emulate.gp.hyperparameters.parameters import Node

_DERIVATIVES = {"peak": 0, "dip": 0, "front": 1, "bend": 2, "step": 1}
_SMOOTHING = 1.5  # in steps. With less, a landmark would be drawn towards the nearest point of the grid.
_LEAST_PROMINENCE = 0.05  # of a curve's greatest, for a feature to be counted
_MOST_FEATURES = 3
_LEAST_STEP = 0.4  # of a curve's range. An undamped step response has half.
_ROUNDING = 1e-8  # of a signal's size. A smaller maximum is rounding error.


@dataclass(frozen=True, eq=False)
class Landmarks(Node):
    """A way to locate a curve's features, from a signal that is high at each of them.

    Attributes:
        feature: "peak" or "dip", for which the signal is the curve or its negative; or "front" or "bend", for which
            it is the square of the first or second derivative; or "step", for which it is the slope itself. The
            centroid of that is a step response's delay (Elmore 1948), which ringing does not disturb.
        count: How many landmarks a curve has.
        are_moments: Whether they are the signal's centroid and, if there are two, its standard deviation. Otherwise
            they are its most prominent maxima, from left to right.
    """

    feature: str
    count: int
    are_moments: bool

    def of(self, curves: Array) -> Array:
        """A row of landmarks, in steps, for each row of evenly spaced values. It is NaN if the curve lacks them."""
        signals, start = _signals(curves, self.feature), _DERIVATIVES[self.feature] / 2
        if not self.are_moments:
            return start + np.array([_maxima(signal, self.count, is_square=start > 0) for signal in signals])
        places, totals = start + np.arange(signals.shape[1]), signals.sum(axis=1, keepdims=True)
        # A curve that comes back to near where it began has made no step.
        least = _LEAST_STEP * np.ptp(curves, axis=1, keepdims=True) if self.feature == "step" else 0.0
        weights = signals / np.where(np.abs(totals) > least, totals, np.nan)
        centres = weights @ places
        widths = np.sqrt(np.abs((weights * (places - centres[:, None]) ** 2).sum(axis=1)))
        return np.c_[centres, widths][:, : self.count]


def landmarks_for(curves: Array) -> list[Landmarks]:
    """The kinds of landmark that are worth trying on these evenly spaced curves, the simplest first."""
    kinds = [Landmarks(feature, count, True) for count in (1, 2) for feature in ("front", "bend")]
    kinds.append(Landmarks("step", 1, True))
    for feature in ("peak", "dip", "front", "bend"):
        prominences = [_prominent(signal)[1] for signal in _signals(curves, feature)]
        shared = min(int((each >= _LEAST_PROMINENCE * each.max(initial=0.0)).sum()) for each in prominences)
        kinds += [Landmarks(feature, min(shared, _MOST_FEATURES), False)] * bool(shared)
    return sorted(kinds, key=lambda kind: kind.count)


def _signals(curves: Array, feature: str) -> Array:
    from scipy.ndimage import gaussian_filter1d

    smooth = gaussian_filter1d(np.diff(curves, _DERIVATIVES[feature]), _SMOOTHING, mode="nearest", truncate=6)
    return smooth**2 if feature in ("front", "bend") else -smooth if feature == "dip" else smooth


def _prominent(signal: Array) -> tuple[Indices, Array]:
    """The places of a signal's maxima, and their prominences."""
    from scipy.signal import find_peaks  # This import takes a quarter of a second, which few emulators need to spend.

    places, found = find_peaks(signal, prominence=_ROUNDING * np.abs(signal).max())
    return places, found["prominences"]


def _maxima(signal: Array, count: int, is_square: bool) -> Array:
    """The most prominent maxima, each at the top of the parabola through its three points.

    The square of a smoothed derivative is much like a Gaussian, so its parabola is that of its logarithm.
    """
    places, prominences = _prominent(signal)
    if len(places) < count:
        return np.full(count, np.nan)
    places = np.sort(places[np.argsort(-prominences, kind="stable")[:count]])
    heights = np.log(signal + 1e-300) if is_square else signal
    before, top, after = (heights[places + side] for side in (-1, 0, 1))
    return places + (after - before) / (2 * np.maximum(2 * top - before - after, 1e-300))
