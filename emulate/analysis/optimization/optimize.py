"""`emulate.optimize`: the inputs at which an output is least, greatest or on target."""

from collections.abc import Hashable, Mapping
from typing import Any

from designs.space import Seed, Space, generator
from emulate.analysis.inputs.unknowns import Unknowns, searched_space
from emulate.analysis.intervals import checked_level
from emulate.analysis.optimization.goals import Goal
from emulate.analysis.optimization.improvement import improve
from emulate.analysis.optimization.result import MOST_BATCH, Optimization
from emulate.analysis.simulating import SimulatorFunction
from emulate.emulator.emulator import Emulator
from emulate.notices import warn
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError, whole_number

MOST_STARTS = 200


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
        confidence: The probability with which each limit must hold. 0.5 takes the emulator at its word.
        failure_risk: How much likelier a failed run may be at the answer than in the safest part of the space.
        space: Where to search. By default the emulator's space, or else the region that its runs span.
        starts: How many of the most promising points to descend from.
        simulator: A table of inputs in, the outputs out. It is run where the expected improvement is greatest.
        runs: How many new runs it may make. By default ten for each input.
        batch: How many runs it is given at a time.
        level: The probability that each interval holds.
        seed: For the starting points.

    Returns:
        The best point found, the prediction there, and any new runs.

    Examples:
        >>> import emulate, numpy as np, pandas as pd
        >>> x = pd.DataFrame({"a": np.linspace(0, 1, 12)})
        >>> em = emulate.fit(x, (x["a"] ** 2).rename("y"), kernel="matern52")
        >>> best = emulate.optimize(em, target=0.25)
        >>> print(f"{best.x['a']:.2f}")
        0.50
    """
    unknowns, rng = Unknowns(emulator, searched_space(emulator, space, fixed)), generator(seed)
    checked_level(level)
    goal = Goal.read(emulator, output, maximize, target, utility, risk, limits, confidence, failure_risk)
    if whole_number(starts, "starts") > MOST_STARTS or whole_number(batch, "batch") > MOST_BATCH:
        raise InputError(f"The limits are {MOST_STARTS} starts, and {MOST_BATCH} runs in a batch.")
    if simulator is None and (runs is not None or batch != 1):
        raise InputError("New runs need a simulator. Without one, `result.design(n)` says which to make.")
    with blas_threads_for(len(emulator.runs.x)):
        if simulator is not None:
            budget = 10 * len(unknowns) if runs is None else whole_number(runs, "runs")
            unknowns = improve(unknowns, goal, simulator, budget, batch, rng)
        result = Optimization(unknowns, goal, *goal.answer(unknowns, starts, rng), emulator, level)
    for note in result.notes:
        warn(note)
    return result
