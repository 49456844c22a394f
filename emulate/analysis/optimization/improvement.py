"""Choosing runs by expected improvement."""

import numpy as np
import pandas as pd

from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.optimization.goals import Goal, candidates
from emulate.analysis.optimization.steering import believed_batch, first_new, steer
from emulate.analysis.simulating import SimulatorFunction
from emulate_support.errors import InputError

STARTS, STEPS = 4, 20


def improve(
    unknowns: Unknowns, goal: Goal, simulator: SimulatorFunction, budget: int, batch: int, rng: np.random.Generator
) -> Unknowns:
    """Spend the runs. The last batches include the emulator's own optimum, so that the answer is put to the test.

    Under limits there are two such tests, as the first may break a limit and show by how much.
    """
    tests = min(2 if goal.limits else 1, budget // 2)

    def proposed(unknowns: Unknowns, count: int, later: int) -> pd.DataFrame:
        return propose(unknowns, goal, count, rng, later < tests)

    return steer(unknowns, goal, proposed, simulator, budget, batch)


def propose(
    unknowns: Unknowns, goal: Goal, count: int, rng: np.random.Generator, test_answer: bool = False
) -> pd.DataFrame:
    """The runs with the greatest expected improvement. To `test_answer`, the first is the emulator's own optimum."""
    if goal.target is not None and goal.sign < 0:
        raise InputError("Runs cannot be chosen to get away from a target. Minimise the output, and maximise it.")

    def choose(unknowns: Unknowns, turn: int) -> pd.DataFrame | None:
        table, ranked = goal.ranked_runs(unknowns)
        search = goal.improvement_search(unknowns, table[goal.output].iloc[0] if len(table) else None)
        tried = candidates(unknowns, ranked, rng)
        ends = search.best(tried, STARTS, STEPS, rng)[0]
        if test_answer and turn == 0:
            ends = np.vstack([goal.answer(unknowns, STARTS, rng)[0][:1], ends])
        return first_new(unknowns, np.vstack([ends, tried[:200]]))

    return believed_batch(unknowns, count, choose)
