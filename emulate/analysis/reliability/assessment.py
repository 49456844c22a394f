"""`emulate.reliability`: the chance that any limit on the outputs is broken."""

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from designs.space import Seed, generator
from emulate.analysis.inputs.assumptions import doubts_about, stated_inputs
from emulate.analysis.intervals import checked_level
from emulate.analysis.limits import read_limits
from emulate.analysis.reliability.chances import Chances
from emulate.analysis.reliability.learning import History, learn
from emulate.analysis.reliability.limit_state import LimitState, sides_of
from emulate.analysis.reliability.result import Reliability
from emulate.analysis.reliability.sampling import FULL
from emulate.analysis.required import require_usable
from emulate.analysis.simulating import SimulatorFunction, checked_budget
from emulate.emulator.emulator import Emulator
from emulate.notices import warn
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError
from emulate_support.progress import working

_RUNS_PER_INPUT, _FEWEST_RUNS = 10, 50  # allowed by default


@working("Finding the chances")
def reliability(
    emulator: Emulator,
    space: Any = None,
    limits: Mapping[Hashable, tuple[float | None, float | None]] | None = None,
    *,
    correlation: Any = None,
    sample: Any = None,
    simulator: SimulatorFunction | None = None,
    runs: int | None = None,
    batch: int = 1,
    precision: float = 0.05,
    noise: bool = True,
    level: float = 0.95,
    seed: Seed = 0,
) -> Reliability:
    """Find the chance that any limit is broken when the inputs vary: one minus the yield, or a rare failure's chance.

    This is reliability analysis of a series system. With p the inputs' density,

        P = integral of [any f_j(x) < low_j or f_j(x) > high_j] p(x) dx

    Subset simulation (Au and Beck 2001) finds the failure regions of the emulator, and importance sampling weighs them.
    The interval comes from working P out for many sample paths. With a simulator this is active learning, as in AK-MCS
    (Echard, Gayton and Lemaire 2011), but each run is chosen by how far it narrows the whole answer.

    Args:
        emulator: From `emulate.fit` or `emulate.load`.
        space: The inputs' distributions. This, `correlation` and `sample` are as in `emulate.sensitivity`.
        limits: (low, high) by output. Either end may be None.
        simulator: A table of inputs in, the outputs out. It is run until the chance is known well enough.
        runs: The most new runs that it may make. By default ten for each input, and at least 50.
        batch: How many runs it is given at a time.
        precision: Runs stop once the emulator's error in the chance is within this share of it.
        noise: With a noisy simulator, whether the limits are on a new run's result or on its noise-free mean.
        level: The probability that an interval holds the simulator's own figure.
        seed: The same seed gives the same result.

    Returns:
        The chance with its interval, each limit's part in it, the likeliest failures, and the inputs that drive them.

    Examples:
        >>> import emulate, numpy as np, pandas as pd
        >>> from scipy import stats
        >>> x = pd.DataFrame({"load": np.linspace(4, 16, 9)})
        >>> em = emulate.fit(x, (x["load"] ** 2).rename("stress"), kernel="gaussian")
        >>> risk = emulate.reliability(em, {"load": stats.norm(10, 1)}, limits={"stress": (None, 196)})
        >>> print(f"{risk.probability['estimate']:.0e} at a load of {risk.likeliest['load'].iloc[0]:.1f}")
        3e-05 at a load of 14.0
    """
    require_usable(emulator)
    checked_level(level)
    if not (sides := sides_of(read_limits(limits, emulator.outputs))):
        raise InputError("Give at least one limit, such as limits={'stress': (None, 250)}.")
    if not isinstance(precision, Real) or not 0 < float(precision) < np.inf:
        raise InputError(f"The precision must be a positive share, such as 0.05 for 5%, not {precision!r}.")
    budget = checked_budget(emulator, simulator, runs, batch, max(_RUNS_PER_INPUT * len(emulator.inputs), _FEWEST_RUNS))
    rng = generator(seed)
    inputs, assumed = stated_inputs(emulator, space, correlation, sample, rng)
    state, history = LimitState(emulator, inputs, sides, noise), History()
    with blas_threads_for(len(emulator.runs.x)):
        if simulator is not None:
            state, history = learn(state, simulator, budget, batch, precision, level, rng)
        chances = Chances.of(state, FULL, rng)
        assumed += doubts_about(state.emulator, inputs, rng, state.outputs)[0]
        result = Reliability(chances, level, precision, assumed, history)
        for note in result.cautions:
            warn(note)
    return result
