"""Modelling a long curve through a few of its own points, in place of fitting every point by itself.

Where different inputs rule different stretches, as along a Bode curve, each principal component mixes them all and is
hard to emulate, while each point is easy. A few points then stand for the others: they are chosen by pivoted QR, which
makes an interpolative decomposition (Cheng, Gimbutas, Martinsson and Rokhlin 2005).
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.linalg import qr

from emulate.emulator.fitting.outputs.related import component_problem, left_out_errors, plain_model, shared_problem
from emulate.emulator.fitting.problem import Problem
from emulate.emulator.model.structure import Basis, Ensemble, Member
from emulate.gp.arrays import Array, Indices

_LEAST_POINTS = 60  # A shorter curve is fitted point by point in not much more time.
_MOST_ANCHORS = 12
_SAMPLED = 12  # outputs, which are fitted by themselves for comparison
_AS_GOOD = 1.15  # times their errors. Another seed moves those by as much.
# These are shares of the anchors' own errors in quick fits, which the full search cuts several times over.
_NEGLIGIBLE, _TOLERATED = 0.02, 0.05


def anchored(
    whole: Problem, units: Array, fit: Callable[[Indices], Sequence[Ensemble]]
) -> tuple[Ensemble, Basis] | None:
    """The model of the rest and the basis, for the fewest anchors that leave a negligible error. None if none do.

    `fit` fits the outputs at some positions, each by itself. `units` holds the size of each output's scaled unit.
    """
    values = whole.values - whole.values.mean(axis=0)
    if whole.settings.index is None or values.shape[1] < _LEAST_POINTS:
        return None
    spreads = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.inf)
    # Three runs for each anchor keep the regression from fitting the runs by chance.
    order = qr(values / spreads, mode="r", pivoting=True)[1][: min(_MOST_ANCHORS, len(values) // 3)]
    sample = np.flatnonzero(np.isfinite(spreads))
    sample = sample[np.linspace(0, len(sample) - 1, _SAMPLED).astype(int)]
    own, separate = (np.hstack([_own_errors(whole, values[:, [at]]) for at in each]) for each in (order, sample))
    weights = (
        units[sample],
        1 / spreads[sample],
    )  # The errors are compared as they are, and with quiet stretches in full.
    for count in range(1, len(order) + 1):
        components = np.linalg.lstsq(values[:, order[:count]], values, rcond=None)[0]
        rest = values - values[:, order[:count]] @ components
        shared = shared_problem(whole, rest, least_size=0.25, most=5)
        errors = own[:, :count] @ components, left_out_errors(shared, rest)
        of_anchors, of_rest = (np.mean(each.std(axis=0) / spreads) for each in errors)
        ratios = [
            np.mean(np.add(*errors)[:, sample].std(axis=0) * w) / np.mean(separate.std(axis=0) * w) for w in weights
        ]
        if of_rest < (_NEGLIGIBLE if count < len(order) else _TOLERATED) * of_anchors and max(ratios) < _AS_GOOD:
            basis = Basis(components, tuple(fit(order[:count])), order[:count].astype(np.intp))
            return Ensemble((Member(plain_model(shared)),)), basis
    return None


def _own_errors(whole: Problem, column: Array) -> Array:
    return left_out_errors(component_problem(whole, column), column)
