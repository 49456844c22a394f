"""Finding the most probable parameters, by BFGS within bounds (Nocedal & Wright 2006, chapters 6 and 18).

SciPy's methods take bounds or a starting curvature, but not both. Carrying the curvature from one model to the next
spares a search among related models more than half of its evaluations.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic

import numpy as np
from scipy.linalg import lapack

from emulate.gp.arrays import Array, Mask
from emulate.gp.hyperparameters.parameters import Entry, Flat, ParameterGradients, Tree
from emulate_support.compiling import njit

_LONGEST_STEP = 3.0  # in any one searched coordinate
_TOUCH = 1e-9  # so near a bound counts as on it, since a step to it would gain less than rounding
_PATIENCE = 6  # evaluations


@dataclass(frozen=True, eq=False)
class Curvature:
    """An estimate of minus the log posterior's second derivatives, between the named `entries` of parameters."""

    entries: list[Entry]
    matrix: Array

    def times(self, factor: float) -> Curvature:
        return Curvature(self.entries, factor * self.matrix)

    def written_into(self, guess: Curvature) -> Curvature:
        """The `guess`, overwritten with what is known here about the entries that both have."""
        places = {entry: place for place, entry in enumerate(self.entries)}
        shared = [place for place, entry in enumerate(guess.entries) if entry in places]
        own = [places[guess.entries[place]] for place in shared]
        guess.matrix[np.ix_(shared, shared)] = self.matrix[np.ix_(own, own)]
        return guess


@dataclass(frozen=True)
class Optimum(Generic[Tree]):
    """The best parameters seen, their log posterior, and the log posterior at every evaluation."""

    best: Tree
    value: float
    trace: tuple[float, ...]
    converged: bool
    curvature: Curvature


def maximize(
    start: Tree,
    evidence: Callable[[Tree], tuple[float, ParameterGradients]],
    *,
    tolerance: float = 1e-6,
    evaluations: int = 1000,
    curvature: Curvature | None = None,
) -> Optimum[Tree]:
    """Climb from `start` to a maximum of log evidence plus log prior. `curvature` is that of a similar climb.

    The search has converged when its last few evaluations together gained under `tolerance` nats. Unlike a test of
    the gradient, that works where rounding makes the evidence of a nearly singular covariance ragged.
    """
    flat = Flat(start)
    trace: list[float] = []

    def evaluate(vector: Array) -> tuple[float, Array]:
        value, gradient = flat.log_posterior(vector, evidence)
        if not np.isfinite(value + gradient.sum()):
            raise FloatingPointError(f"The log posterior or its gradient is not finite at {flat.tree(vector)}.")
        trace.append(value)
        return value, gradient

    here, (value, gradient) = flat.start, evaluate(flat.start)
    guess = Curvature(flat.entries(), np.diag(np.maximum(np.abs(gradient), 1.0)))
    curvature = curvature.written_into(guess) if curvature else guess
    reach, records, promises = 1.0, [value], []
    while len(trace) < evaluations:
        step = _newton_step(curvature.matrix, gradient, here <= flat.low + _TOUCH, here >= flat.high - _TOUCH)
        promises.append(0.5 * gradient.dot(step))
        if promises[-1] <= 0 or _has_settled(records, promises, tolerance):
            break
        step = step * min(1.0, reach / np.abs(step).max())
        there = _within_bounds(here, step, flat.low, flat.high, gradient, curvature.matrix)
        new_value, new_gradient = evaluate(there)
        reach = _learn(curvature.matrix, there - here, new_value - value, gradient, new_gradient, reach)
        if new_value > value:
            here, value, gradient = there, new_value, new_gradient
        records.append(value)
    return Optimum(flat.tree(here), value, tuple(trace), len(trace) < evaluations, curvature)


def _has_settled(records: list[float], promises: list[float], tolerance: float) -> bool:
    """Less patience is needed if the last two steps also promised little."""
    if len(records) > _PATIENCE // 2 and max(promises[-2:]) < tolerance:
        return records[-1] - records[-1 - _PATIENCE // 2] < tolerance
    return len(records) > 2 * _PATIENCE and records[-1] - records[-1 - _PATIENCE] < tolerance


def _within_bounds(here: Array, step: Array, low: Array, high: Array, gradient: Array, matrix: Array) -> Array:
    """The end of the step, clipped. If clipping would turn it downhill, it stops at the first bound that it meets."""
    there = np.minimum(np.maximum(here + step, low), high)
    move = there - here
    if move.dot(gradient - 0.5 * matrix.dot(move)) > 0:
        return there
    walls = np.where(step > 0, high, low)
    room = np.divide(walls - here, step, out=np.full(len(step), np.inf), where=step != 0)
    share = min(room.min(), 1.0)
    return np.where(room <= share, walls, np.clip(here + share * step, low, high))


def _newton_step(matrix: Array, gradient: Array, at_low: Mask, at_high: Mask) -> Array:
    """The step to the maximum of the quadratic model. Entries that are at a bound and would cross it do not move."""
    step, active = gradient, (at_low & (gradient < 0)) | (at_high & (gradient > 0))
    while len(gradient):
        system = np.where(active | active[:, None], np.eye(len(active)), matrix)
        _, step, has_failed = lapack.dposv(system.T, np.where(active, 0.0, gradient), overwrite_a=True)
        if has_failed:  # Rounding has made the estimate indefinite, so it starts again from its diagonal.
            matrix[:] = np.diag(np.abs(matrix.diagonal()) + 1e-3)
        elif np.count_nonzero(crossing := (at_low & (step < 0)) | (at_high & (step > 0))):
            active |= crossing
        else:
            break
    return step


# Without compiling, the default fit to 30 runs takes over twice as long.
@njit(error_model="numpy")
def _learn(matrix: Array, step: Array, gain: float, before: Array, after: Array, reach: float) -> float:
    """Update the curvature `matrix` from the gradients `before` and `after` a step, and give the next step's reach."""
    count = len(step)
    expected_fall, fall = np.zeros(count), np.empty(count)
    expected = found = promised = length = 0.0  # the first two are curvatures along the step
    for i in range(count):
        for j in range(count):
            expected_fall[i] += matrix[i, j] * step[j]
        fall[i] = before[i] - after[i]
        expected, found = expected + step[i] * expected_fall[i], found + step[i] * fall[i]
        promised, length = promised + step[i] * (before[i] - 0.5 * expected_fall[i]), max(length, abs(step[i]))
    if gain < -max(5 * abs(promised), 2.0) or not expected > 0:  # it went too far to say anything of this place
        return length / 4
    # BFGS is slow to unlearn too much curvature, so all of it is lowered a little.
    scale = np.sqrt(max(found / expected, 0.5)) if 0 < found < expected else 1.0
    if found < 0.2 * scale * expected:  # Powell's damping keeps the matrix positive definite
        share = 0.8 * scale * expected / (scale * expected - found)
        for i in range(count):
            fall[i] = share * fall[i] + (1 - share) * scale * expected_fall[i]
        found = 0.2 * scale * expected
    for i in range(count):
        for j in range(count):
            matrix[i, j] = scale * (matrix[i, j] - expected_fall[i] * expected_fall[j] / expected)
            matrix[i, j] += fall[i] * fall[j] / found
    if gain < 0:
        return length / 2
    return min(max(reach, 2 * length), _LONGEST_STEP) if gain > 0.5 * promised else reach
