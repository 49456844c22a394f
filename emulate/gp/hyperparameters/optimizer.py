"""Optimising hyperparameters by BFGS with bounds and a trust region (Nocedal & Wright 2006, chapters 6 and 18).

SciPy's methods take bounds or a starting Hessian, but not both. Carrying the Hessian from one model to the next saves a
search among related models more than half of its evaluations.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Generic

import numpy as np
from scipy.linalg import lapack

from emulate.gp.arrays import Array, Mask
from emulate.gp.hyperparameters.parameters import Entry, Flat, Objective, Tree
from emulate_support.compiling import njit

_STEP_BITS = 8  # Finer steps are changed by rounding errors more often, and coarser ones slow the search.
_LARGEST_RADIUS = 3.0  # The trust radius limits a step's largest change in any one searched coordinate.
_BOUND_TOLERANCE = 1e-9  # An entry this near a bound counts as on it, since a step to it would gain less than rounding.
_PATIENCE = 6  # Convergence is judged by the gain over this many evaluations.


@dataclass(frozen=True, eq=False)
class Curvature:
    """The BFGS estimate of minus the log posterior's Hessian. `maximize` returns one, and can start from one.

    Attributes:
        entries: For each row, the hyperparameter's dotted path and the index within it.
        matrix: The estimate, in the coordinates that are searched.
    """

    entries: list[Entry]
    matrix: Array

    def times(self, factor: float) -> Curvature:
        """Scale the estimate, as for a model with more runs.

        Args:
            factor: The multiplier.

        Returns:
            A scaled copy.
        """
        return Curvature(self.entries, factor * self.matrix)

    def written_into(self, guess: Curvature) -> Curvature:
        """Carry this estimate over to a model that shares some of its hyperparameters.

        Args:
            guess: A first guess for that model. It is changed in place.

        Returns:
            The `guess`, with this estimate's values for the entries that both have.
        """
        places = {entry: place for place, entry in enumerate(self.entries)}
        shared = [place for place, entry in enumerate(guess.entries) if entry in places]
        own = [places[guess.entries[place]] for place in shared]
        guess.matrix[np.ix_(shared, shared)] = self.matrix[np.ix_(own, own)]
        return guess


@dataclass(frozen=True)
class Optimum(Generic[Tree]):
    """What `maximize` found.

    Attributes:
        best: The tree with the best hyperparameters seen.
        value: Their log posterior.
        trace: The log posterior at every evaluation.
        converged: Whether the optimisation stopped before it ran out of evaluations.
        curvature: The last estimate of the Hessian, with which a similar optimisation can start.
    """

    best: Tree
    value: float
    trace: tuple[float, ...]
    converged: bool
    curvature: Curvature


def maximize(
    start: Tree,
    evidence: Objective[Tree],
    *,
    tolerance: float = 1e-6,
    evaluations: int = 1000,
    curvature: Curvature | None = None,
) -> Optimum[Tree]:
    """Maximise the log marginal likelihood plus the log prior, by BFGS (Nocedal & Wright 2006, chapter 6).

    Convergence is judged by the gain in value. A test of the gradient would fail where the covariance is nearly
    singular, because rounding then makes the objective noisy.

    Args:
        start: A model, or any other tree of `Parameter`s, at the starting values.
        evidence: Takes such a tree, and gives its log marginal likelihood and gradients: see `Inference.objective`.
        tolerance: Stop when the last few evaluations together gain less than this many nats.
        evaluations: The most evaluations to make.
        curvature: The Hessian from a similar optimisation, which saves evaluations.

    Returns:
        A local optimum.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.linspace(0, 1, 12)[:, None]
        >>> y = np.sin(6 * x)
        >>> optimum = gp.maximize(gp.Model(gp.Matern32(0.1)), gp.Exact().objective(x, y))
        >>> bool(optimum.value > optimum.trace[0])
        True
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
    radius, best_values, predicted_gains = 1.0, [value], []
    while len(trace) < evaluations:
        at_low, at_high = here <= flat.low + _BOUND_TOLERANCE, here >= flat.high - _BOUND_TOLERANCE
        step = _newton_step(curvature.matrix, gradient, at_low, at_high)
        predicted_gains.append(0.5 * gradient.dot(step))
        if predicted_gains[-1] <= 0 or _has_converged(best_values, predicted_gains, tolerance):
            break
        step = _shortened_and_rounded(step, radius)
        there = _within_bounds(here, step, flat.low, flat.high, gradient, curvature.matrix)
        new_value, new_gradient = evaluate(there)
        radius = _update_bfgs(curvature.matrix, there - here, new_value - value, gradient, new_gradient, radius)
        if new_value > value:
            here, value, gradient = there, new_value, new_gradient
        best_values.append(value)
    return Optimum(flat.tree(here), value, tuple(trace), len(trace) < evaluations, curvature)


def _has_converged(best_values: list[float], predicted_gains: list[float], tolerance: float) -> bool:
    """Whether the recent gain is under the tolerance. Fewer evaluations count if the last two predicted little gain."""
    if len(best_values) > _PATIENCE // 2 and max(predicted_gains[-2:]) < tolerance:
        return best_values[-1] - best_values[-1 - _PATIENCE // 2] < tolerance
    return len(best_values) > 2 * _PATIENCE and best_values[-1] - best_values[-1 - _PATIENCE] < tolerance


def _shortened_and_rounded(step: Array, radius: float) -> Array:
    """The step within the trust radius, in whole multiples of a small share of its length.

    Otherwise each step would magnify the rounding errors of the last, until another processor found another optimum.
    """
    length = np.abs(step).max()
    unit = 2.0 ** (math.frexp(min(length, radius) / math.sqrt(2))[1] - _STEP_BITS)
    return np.rint(step * (min(1.0, radius / length) / unit)) * unit


def _within_bounds(here: Array, step: Array, low: Array, high: Array, gradient: Array, matrix: Array) -> Array:
    """The end of the step, clipped. If clipping would turn it downhill, it stops at the first bound that it meets."""
    there = np.minimum(np.maximum(here + step, low), high)
    move = there - here
    if move.dot(gradient - 0.5 * matrix.dot(move)) > 0:
        return there
    bounds = np.where(step > 0, high, low)
    room = np.divide(bounds - here, step, out=np.full(len(step), np.inf), where=step != 0)
    share = min(room.min(), 1.0)
    return np.where(room <= share, bounds, np.clip(here + share * step, low, high))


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
def _update_bfgs(matrix: Array, step: Array, gain: float, before: Array, after: Array, radius: float) -> float:
    """Update the Hessian `matrix` from the gradients `before` and `after` a step, and give the next trust radius."""
    count = len(step)
    expected_change, change = np.zeros(count), np.empty(count)
    expected = found = predicted = length = 0.0  # The first two are curvatures along the step.
    for i in range(count):
        for j in range(count):
            expected_change[i] += matrix[i, j] * step[j]
        change[i] = before[i] - after[i]
        expected, found = expected + step[i] * expected_change[i], found + step[i] * change[i]
        predicted, length = predicted + step[i] * (before[i] - 0.5 * expected_change[i]), max(length, abs(step[i]))
    if gain < -max(5 * abs(predicted), 2.0) or not expected > 0:  # The step was too long to learn from.
        return length / 4
    # BFGS is slow to correct an estimate that is too large, so in that case the whole matrix is scaled down.
    scale = np.sqrt(max(found / expected, 0.5)) if 0 < found < expected else 1.0
    if found < 0.2 * scale * expected:  # Powell's damping keeps the matrix positive definite.
        share = 0.8 * scale * expected / (scale * expected - found)
        for i in range(count):
            change[i] = share * change[i] + (1 - share) * scale * expected_change[i]
        found = 0.2 * scale * expected
    for i in range(count):
        for j in range(count):
            matrix[i, j] = scale * (matrix[i, j] - expected_change[i] * expected_change[j] / expected)
            matrix[i, j] += change[i] * change[j] / found
    if gain < 0:
        return length / 2
    return min(max(radius, 2 * length), _LARGEST_RADIUS) if gain > 0.5 * predicted else radius
