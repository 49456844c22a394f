"""A robust design from start to end."""

from numbers import Real
from typing import Any

import numpy as np

from designs.space import Space
from emulate.analysis.inputs.region import box_of
from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.optimization.goals import Goal
from emulate.analysis.optimization.result import Optimization
from emulate.analysis.optimization.robust.result import RobustDesign
from emulate.analysis.optimization.robust.runs import improve
from emulate.analysis.optimization.robust.scatter import Scatter
from emulate.analysis.optimization.robust.search import RobustGoal, RobustSearch
from emulate.analysis.optimization.steering import refitted
from emulate.analysis.simulating import SimulatorFunction
from emulate_support.errors import InputError

_USUAL_RELIABILITY = 0.99
_RAREST = 1e-9


def read_robust_goal(unknowns: Unknowns, goal: Goal, scatter: Any, uncontrolled: Any, reliability: Any) -> RobustGoal:
    if reliability is None:
        reliability = _USUAL_RELIABILITY
    elif not goal.limits:
        raise InputError("A reliability is the chance that the limits hold, so give some limits.")
    if not isinstance(reliability, Real) or not 0.5 <= float(reliability) <= 1 - _RAREST:
        raise InputError(
            f"The reliability must be a chance from 0.5 to 1 - {_RAREST:g}, such as 0.999, not {reliability!r}."
        )
    return RobustGoal(goal, Scatter.read(unknowns.emulator, unknowns.whole, scatter, uncontrolled), float(reliability))


def robust_design(
    unknowns: Unknowns,
    asked: RobustGoal,
    starts: int,
    simulator: SimulatorFunction | None,
    budget: int,
    batch: int,
    level: float,
    rng: np.random.Generator,
) -> RobustDesign:
    """In `unknowns`, the uncontrolled inputs still have their distributions."""
    given, goal, whole = unknowns.emulator, asked.goal, unknowns.whole
    # An input that is fixed but scatters is run within the emulator's own range for it.
    held = [name for name in asked.scatter.deviations if whole[name].kind == "fixed"]
    ranges = Space({name: (box_of(given) if name in held else whole)[name] for name in whole}, whole.constraint)
    unknowns = Unknowns(given, asked.scatter.chosen(whole))
    if simulator is not None:
        guide = improve(unknowns, asked, ranges, simulator, budget, batch, rng).emulator
        unknowns = Unknowns(refitted(given, guide), unknowns.whole)
    nominal = Optimization(unknowns, goal, *goal.answer(unknowns, starts, rng), unknowns.emulator, level)
    search = RobustSearch(unknowns, asked, nominal.ends[:1], rng)
    breach = np.array([0.0 if search.solve() else 1.0])
    cost, seed = search.cost.values(unknowns.points(search.unit)), int(rng.integers(2**62))
    return RobustDesign(
        unknowns, goal, search.unit, cost, breach, given, level, asked=asked, nominal=nominal, ranges=ranges, seed=seed
    )
