"""Finding the most probable parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic

import numpy as np
from scipy.optimize import Bounds, minimize

from emulate.gp.arrays import Array
from emulate.gp.parameters import Flat, Slopes, Tree


@dataclass(frozen=True)
class Optimum(Generic[Tree]):
    """The best parameters seen, their log posterior, and the log posterior at every evaluation."""

    best: Tree
    value: float
    trace: tuple[float, ...]
    converged: bool


class _Settled(Exception):
    """Ends a search from inside the objective."""


def maximize(
    start: Tree, evidence: Callable[[Tree], tuple[float, Slopes]], *, tolerance: float = 1e-6, evaluations: int = 1000
) -> Optimum[Tree]:
    """Climb from `start` to a maximum of log evidence plus log prior, by L-BFGS-B.

    The search has converged when its last few evaluations together gained under `tolerance` nats. Unlike a test of
    the gradient, that works where rounding makes the evidence of a nearly singular covariance ragged.
    """
    flat, patience = Flat(start), 6
    trace: list[float] = []
    records: list[tuple[float, Array]] = []

    def loss(vector: Array) -> tuple[float, Array]:
        value, gradient = flat.log_posterior(vector, evidence)
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            raise FloatingPointError(f"The log posterior or its gradient is not finite at {flat.tree(vector)}.")
        trace.append(value)
        records.append((value, vector.copy()) if not records or value > records[-1][0] else records[-1])
        if len(trace) >= evaluations or not len(vector):
            raise _Settled
        if len(trace) > 2 * patience and records[-1][0] - records[-1 - patience][0] < tolerance:
            raise _Settled
        return -value, -gradient

    try:
        value, gradient = loss(flat.start)
        # With bounds, L-BFGS-B's first step is the whole gradient, which would leap into a corner.
        unit = max(1.0, float(np.linalg.norm(gradient)))
        known = [(value, gradient)]

        def scaled_loss(vector: Array) -> tuple[float, Array]:
            value, gradient = known.pop() if known else loss(vector)
            return value / unit, gradient / unit

        options = {"ftol": 0.0, "gtol": tolerance / unit, "maxcor": 30}
        minimize(
            scaled_loss, flat.start, jac=True, method="L-BFGS-B", bounds=Bounds(flat.low, flat.high), options=options
        )
    except _Settled:
        pass
    value, vector = records[-1]
    return Optimum(flat.tree(vector), value, tuple(trace), len(trace) < evaluations)
