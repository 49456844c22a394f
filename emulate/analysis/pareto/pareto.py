"""`emulate.pareto`: the designs at which no goal can be bettered without giving up some of another."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from designs.space import Seed, Space, generator
from emulate.analysis.inputs.unknowns import Unknowns, searched_space
from emulate.analysis.intervals import checked_level
from emulate.analysis.optimization.steering import RUNS_PER_INPUT, refitted, steer
from emulate.analysis.pareto.evolution import find_front
from emulate.analysis.pareto.goals import Goals
from emulate.analysis.pareto.improvement import propose
from emulate.analysis.pareto.result import ParetoFront
from emulate.analysis.simulating import SimulatorFunction, checked_budget
from emulate.emulator.emulator import Emulator
from emulate.notices import warn
from emulate.threads import blas_threads_for
from emulate_support.progress import working


@working("Finding the front")
def pareto(
    emulator: Emulator,
    minimize: Sequence[Hashable] | Hashable = (),
    maximize: Sequence[Hashable] | Hashable = (),
    *,
    limits: Mapping[Hashable, tuple[float | None, float | None]] | None = None,
    fixed: Mapping[str, Any] | None = None,
    confidence: float = 0.95,
    failure_risk: float = 0.1,
    space: Space | None = None,
    simulator: SimulatorFunction | None = None,
    runs: int | None = None,
    batch: int = 1,
    level: float = 0.95,
    seed: Seed = 0,
) -> ParetoFront:
    """Find the Pareto front of two to four goals: the designs that no other design beats in all of them.

    With a simulator, each new run maximises the expected improvement of the hypervolume that the runs dominate
    (Emmerich, Giannakoglou & Naujoks 2006), times the chance of keeping to the limits.

    Args:
        emulator: From `emulate.fit` or `emulate.load`.
        minimize: The outputs that should be small.
        maximize: The outputs that should be large.
        limits: (low, high) by output. Either end may be None. A limit on a goal cuts the front short there.
        fixed: Values at which to hold some inputs.
        confidence: The probability with which each limit must hold. 0.5 takes the emulator at its word.
        failure_risk: How much likelier a failed run may be on the front than in the safest part of the space.
        space: Where to search. By default the emulator's space, or else the region that its runs span.
        simulator: A table of inputs in, the outputs out. It is run where the front is expected to gain most.
        runs: How many new runs it may make. By default ten for each input.
        batch: How many runs it is given at a time.
        level: The probability that each interval holds.
        seed: For the search.

    Returns:
        The front with its knee and its uncertainty, and any new runs.

    Examples:
        >>> import emulate, numpy as np, pandas as pd
        >>> x = pd.DataFrame({"size": np.linspace(0, 1, 12)})
        >>> em = emulate.fit(x, pd.DataFrame({"cost": x["size"] ** 2, "output": x["size"]}), kernel="matern52")
        >>> found = emulate.pareto(em, minimize=["cost"], maximize=["output"])
        >>> print(f"{found.knee['size']:.1f}")
        0.5
    """
    unknowns, rng = Unknowns(emulator, searched_space(emulator, space, fixed)), generator(seed)
    checked_level(level)
    goals = Goals.read(emulator, minimize, maximize, limits, confidence, failure_risk)
    budget = checked_budget(emulator, simulator, runs, batch, RUNS_PER_INPUT * len(unknowns))
    with blas_threads_for(len(emulator.runs.x)):
        if simulator is not None:
            last = steer(unknowns, goals, lambda now, n, _: propose(now, goals, n, rng), simulator, budget, batch)
            unknowns = Unknowns(refitted(emulator, last.emulator), unknowns.whole)
        found = find_front(unknowns, goals, rng)
        result = ParetoFront(unknowns, goals, *found, emulator, level, int(rng.integers(2**62)))
    for note in result.notes:
        warn(note)
    return result
