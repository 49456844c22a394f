"""Choosing runs by the expected improvement of the hypervolume."""

import moocore
import numpy as np
import pandas as pd

from designs import cube
from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.optimization.improvement import STARTS, STEPS
from emulate.analysis.optimization.steering import believed_batch, first_new
from emulate.analysis.pareto.evolution import FRONT_SIZE, offspring
from emulate.analysis.pareto.goals import Goals
from emulate.analysis.pareto.hypervolume import HypervolumeImprovement, most_contributing
from emulate.gp.arrays import Array

_CANDIDATES = 512  # this many all over the space, and as many near the front
_WORTH_A_RUN = 0.02  # runs are spent where a goal gains at least this much for each unit that another loses


def propose(unknowns: Unknowns, goals: Goals, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """The runs that are expected to add most to the runs' hypervolume, times the chance of keeping to the limits."""

    def choose(unknowns: Unknowns, turn: int) -> pd.DataFrame | None:
        emulator, (table, best) = unknowns.emulator, goals.undominated_runs(unknowns)
        spread = cube.feasible_sobol(unknowns.space, _CANDIDATES, rng)
        promising, predicted = _predicted_front(unknowns, goals, spread)
        tried = np.vstack([spread, offspring(unknowns.space, np.vstack([best, promising]), _CANDIDATES, rng)])
        front = goals.costs(table)
        known = np.vstack([front, predicted])
        reference = goals.reference_for_runs(emulator, known[goals.undominated(emulator, known, _WORTH_A_RUN)])
        front = front[most_contributing(front, reference, FRONT_SIZE)]
        gain = HypervolumeImprovement(goals.terms(emulator), goals.signs, front, reference)
        terms = [gain] * bool(len(front) or not goals.limits)  # first of all, some run must keep to the limits
        search = goals.run_search(unknowns, terms)
        return first_new(unknowns, np.vstack([search.best(tried, STARTS, STEPS, rng)[0], spread]))

    return believed_batch(unknowns, count, choose)


def _predicted_front(unknowns: Unknowns, goals: Goals, unit: Array) -> tuple[Array, Array]:
    """Of these points, those that come closest to the limits and are not dominated, with their costs."""
    violations = goals.search(unknowns, []).evaluate(unit)[1]
    unit = unit[violations == violations.min()]
    costs = goals.predicted(unknowns, unit)
    kept = moocore.is_nondominated(costs)
    return unit[kept], costs[kept]
