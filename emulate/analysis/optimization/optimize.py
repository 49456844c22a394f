"""`emulate.optimize`: the inputs at which an output is least, greatest or on target."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

from designs.space import Seed, Space, generator
from emulate.analysis.inputs.unknowns import Unknowns, searched_space
from emulate.analysis.intervals import checked_level
from emulate.analysis.optimization.goals import Goal
from emulate.analysis.optimization.improvement import improve
from emulate.analysis.optimization.result import Optimization
from emulate.analysis.optimization.robust.designing import read_robust_goal, robust_design
from emulate.analysis.optimization.steering import RUNS_PER_INPUT
from emulate.analysis.simulating import SimulatorFunction, checked_budget
from emulate.emulator.emulator import Emulator
from emulate.notices import warn
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError, whole_number
from emulate_support.progress import working

MOST_STARTS = 200


@working("Optimising")
def optimize(
    emulator: Emulator,
    output: Hashable | None = None,
    *,
    maximize: bool = False,
    target: float | None = None,
    utility: str | int | None = None,
    risk: float | None = None,
    fixed: Mapping[str, Any] | None = None,
    limits: Mapping[Hashable, tuple[float | None, float | None]] | None = None,
    scatter: Mapping[str, Any] | None = None,
    uncontrolled: Collection[str] | None = None,
    reliability: float | None = None,
    confidence: float = 0.95,
    failure_risk: float = 0.1,
    space: Space | None = None,
    starts: int = 10,
    simulator: SimulatorFunction | None = None,
    runs: int | None = None,
    batch: int = 1,
    level: float = 0.95,
    seed: Seed = 0,
) -> Optimization:
    """Find the inputs that minimise an output, maximise it, or bring it to a target.

    With a simulator this is Bayesian optimisation. When minimising, each new run maximises the expected improvement
    on the best run so far (Jones, Schonlau & Welch 1998), times the chance of keeping to the limits:

        EI = s (z Phi(z) + phi(z)),    z = (best - y) / s

    Here y and s are the predicted mean and sd, and Phi and phi are the normal distribution function and density.
    If there are limits, the answer is then the best run that kept to them.

    With `scatter`, `uncontrolled` or `reliability` this is robust design (reliability-based design optimisation). With
    X the real inputs of a part that is made to the design x, it finds

        the least E f(X), such that P(X keeps to every limit) >= reliability

    Args:
        emulator: From `emulate.fit` or `emulate.load`.
        output: Which one, if there are several.
        maximize: Seek the greatest value, and not the least.
        target: Seek this value.
        utility: How the predicted mean y and sd s are weighed, with b = `risk`, when minimising: "sd" (or 1) is
            y + b s, "variance" (2) is y + b s^2 / 2, "target" (3) is (y - target)^2 + b s^2, and "log" (4) is
            log y + b s^2 / (2 y^2). When maximising, the term in s is subtracted.
        risk: Positive to shun uncertain answers, negative to seek them. 1 if a utility or target is given, or else 0.
        fixed: Values at which to hold some inputs.
        limits: (low, high) by output. Either end may be None.
        scatter: By input, how the real value differs from the chosen one: the sd of a normal distribution, that sd as
            a share of the value such as "2%", or a `scipy.stats` distribution of the difference.
        uncontrolled: The inputs that cannot be chosen, and vary as the space says. In a robust design, by default,
            those that have a distribution there and no scatter.
        reliability: The least chance, under the scatter, that all the limits hold at once. By default 0.99.
        confidence: The probability with which each limit must hold, given the emulator's error. 0.5 takes the
            emulator at its word.
        failure_risk: How much likelier a failed run may be at the answer than in the safest part of the space.
        space: Where to search. By default the emulator's space, or else the region that its runs span.
        starts: How many of the most promising points to descend from.
        simulator: A table of inputs in, the outputs out. It is run where the expected improvement is greatest.
        runs: How many new runs it may make. By default ten for each input.
        batch: How many runs it is given at a time.
        level: The probability that each interval holds.
        seed: For the starting points.

    Returns:
        The best point found, the prediction there, and any new runs. For a robust design it is a `RobustDesign`.

    Examples:
        >>> import emulate, numpy as np, pandas as pd
        >>> x = pd.DataFrame({"a": np.linspace(0, 1, 12)})
        >>> em = emulate.fit(x, (x["a"] ** 2).rename("y"), kernel="matern52")
        >>> best = emulate.optimize(em, target=0.25)
        >>> print(f"{best.x['a']:.2f}")
        0.50
        >>> safe = emulate.optimize(em, limits={"y": (0.25, None)}, scatter={"a": 0.1}, reliability=0.977)
        >>> print(f"{safe.x['a']:.2f}")
        0.70
    """
    unknowns, rng = Unknowns(emulator, searched_space(emulator, space, fixed)), generator(seed)
    checked_level(level)
    goal = Goal.read(emulator, output, maximize, target, utility, risk, limits, confidence, failure_risk)
    if whole_number(starts, "starts") > MOST_STARTS:
        raise InputError(f"The limit is {MOST_STARTS} starts.")
    budget = checked_budget(emulator, simulator, runs, batch, RUNS_PER_INPUT * len(unknowns))
    result: Optimization
    with blas_threads_for(len(emulator.runs.x)):
        if any(each is not None for each in (scatter, uncontrolled, reliability)):
            asked = read_robust_goal(unknowns, goal, scatter, uncontrolled, reliability)
            result = robust_design(unknowns, asked, starts, simulator, budget, batch, level, rng)
        elif simulator is None:
            result = Optimization(unknowns, goal, *goal.answer(unknowns, starts, rng), emulator, level)
        else:
            unknowns = improve(unknowns, goal, simulator, budget, batch, rng)
            result = Optimization(unknowns, goal, *goal.shown_answer(unknowns, starts, rng), emulator, level, True)
    for note in result.notes:
        warn(note)
    return result
