"""`emulate.history_match`: ruling out the inputs at which the simulator cannot agree with measurements."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import betaincinv, ndtri

from designs import cube
from designs.space import Seed, Space, generator
from emulate.analysis.inputs.unknowns import Unknowns, searched_space
from emulate.analysis.inverse.matching.result import HistoryMatch
from emulate.analysis.inverse.matching.waves import Wave, score
from emulate.analysis.inverse.measurements import Measurements
from emulate.analysis.simulating import SimulatorFunction, simulate
from emulate.analysis.smc.particles import Particles
from emulate.emulator.emulator import Emulator
from emulate.notices import counted, listing, warn
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError, whole_number
from emulate_support.progress import track, working

MOST_SAMPLES = 200_000
_RISK = 0.027  # the chance of ruling out the true inputs that a cutoff of 3 has, with ten independent measurements
_EARLY_CUTOFF_FACTOR = 1.5  # cuts are final and early emulators can be wrong, so only the last wave cuts closely


@working("Matching")
def history_match(
    emulator: Emulator,
    observed: Any,
    *,
    observation_sd: Any = None,
    observation_variance: Any = None,
    discrepancy_sd: Any = None,
    discrepancy_variance: Any = None,
    space: Space | None = None,
    fixed: Mapping[str, Any] | None = None,
    cutoff: float | None = None,
    nth: int = 1,
    previous: HistoryMatch | None = None,
    simulator: SimulatorFunction | None = None,
    waves: int | None = None,
    runs: int | None = None,
    noise: bool = True,
    samples: int = 1000,
    seed: Seed = 0,
) -> HistoryMatch:
    """Find the part of the space that the measurements do not rule out.

    A measurement's implausibility is its distance from the emulator's mean, in standard deviations of all the errors
    together (Vernon, Goldstein & Bower 2010):

        I(x) = |measured - mean(x)| / sqrt(emulator variance(x) + observation variance + discrepancy variance)

    The points at which it is at most the cutoff are "not ruled out yet" (NROY).

    Args:
        emulator: From `emulate.fit` or `emulate.load`.
        observed: A value for each measured output, by name. A table may have several rows, columns of the inputs
            at which they were measured, and columns NAME_sd or NAME_variance for the observation errors.
        observation_sd, observation_variance: The measurements' error, as one or the other: a number, a share of the
            measured value such as "2%", or a dict of those by output.
        discrepancy_sd, discrepancy_variance: Likewise, how far the simulator at its best may be from reality.
        space: By default that of `previous`, or the emulator's, or the region that its runs span.
        fixed: Values of the inputs that are known.
        cutoff: The implausibility above which a point is ruled out: 3, or more if there are over ten measurements.
            The waves before the last then take 1.5 times that, whether they are made here or given as `previous`.
        nth: 1 judges a point by its largest implausibility, and 2 by its second largest.
        previous: The wave before this one, whose cuts are kept.
        simulator: Makes the runs for further waves: a table of inputs in, the outputs out.
        waves: How many waves to make with the simulator, this one included. By default 3.
        runs: For each further wave. By default ten for each input.
        noise: For a random simulator: compare the measurements with one run, or else with the mean of many.
        samples: How many points stand for what is left.
        seed: For those points.

    Returns:
        What is left of the space, with a sample of it and a way to choose the next wave's runs.

    Examples:
        >>> import emulate, numpy as np, pandas as pd
        >>> x = pd.DataFrame({"a": np.linspace(0, 1, 12)})
        >>> em = emulate.fit(x, (x["a"] ** 2).rename("y"), kernel="matern52")
        >>> match = emulate.history_match(em, {"y": 0.25}, observation_sd=0.02)
        >>> match.plausible({"a": [0.5, 0.9]}).tolist()
        [True, False]
    """
    if previous is not None and (not isinstance(previous, HistoryMatch) or space is not None or fixed):
        raise InputError("`previous` must be a result of history_match. It brings its own space and fixed inputs.")
    if simulator is None and (waves not in (None, 1) or runs is not None):
        raise InputError("Further waves need a simulator. Without one, run `result.design(n)` and pass `previous`.")
    whole = searched_space(emulator, space if previous is None else previous.waves[0].unknowns.whole, fixed)
    errors = (observation_sd, observation_variance), (discrepancy_sd, discrepancy_variance)
    measured, rng = Measurements.read(emulator, observed, *errors, fixed), generator(seed)
    if whole_number(nth, "nth") > len(measured):
        raise InputError(f"With {counted(len(measured), 'measurement')}, nth cannot be {nth}. Lower it.")
    early_factor = _EARLY_CUTOFF_FACTOR if cutoff is None else 1.0
    if cutoff is None:
        cutoff = max(3.0, round(-ndtri(betaincinv(nth, len(measured) - nth + 1, _RISK) / 2), 2))
    if not 0 < cutoff < np.inf:
        raise InputError(f"The cutoff must be a positive number, such as 3, not {cutoff}.")
    if not 100 <= whole_number(samples, "samples") <= MOST_SAMPLES:
        raise InputError(f"The number of samples must lie between 100 and {MOST_SAMPLES:,}, not {samples:,}.")
    wave = Wave(
        Unknowns(emulator, whole, measured.settings), measured, float(cutoff), nth, noise, float(cutoff * early_factor)
    )
    if previous is not None and previous.space.names != wave.unknowns.space.names:
        raise InputError(f"The earlier waves left {listing(previous.space)} to be found, and so must this one.")
    further = 0 if simulator is None else whole_number(3 if waves is None else waves, "waves") - 1
    cutoffs = [wave.early_cutoff] * further + [wave.cutoff]
    if previous is not None and (last := previous.waves[-1]).cutoff < last.early_cutoff:
        previous = _cut(previous.earlier, replace(last, cutoff=last.early_cutoff), samples, rng)
    match = _cut(previous, replace(wave, cutoff=cutoffs[0]), samples, rng)
    if simulator is not None:
        match = _further_waves(match, simulator, cutoffs[1:], 10 * len(whole) if runs is None else runs, samples, rng)
    for note in match.notes:
        warn(note)
    return match


def _further_waves(
    match: HistoryMatch,
    simulator: SimulatorFunction,
    cutoffs: list[float],
    runs: int,
    samples: int,
    rng: np.random.Generator,
) -> HistoryMatch:
    """A wave for each cutoff, each with new runs in what is left. They stop early if there is nowhere to put runs."""
    for cutoff in track(cutoffs, "Waves"):
        if not match.share or not len(design := match.design(runs, rng)):
            break
        emulator = match.emulator.update(*simulate(match.emulator, simulator, design))
        match = _cut(match, match.waves[-1].followed_by(emulator, cutoff), samples, rng)
    return match


def _cut(previous: HistoryMatch | None, wave: Wave, samples: int, rng: np.random.Generator) -> HistoryMatch:
    space, earlier = wave.unknowns.space, previous
    if previous is None:
        unit = rng.permutation(cube.feasible_sobol(space, 4 * samples, rng))
        previous = HistoryMatch((), (), unit, np.empty((0, len(space))))
    elif not previous.share:
        raise InputError(f"The earlier waves cannot be continued. {previous.sections()[0]}")
    waves = (*previous.waves, wave)
    with blas_threads_for(len(wave.unknowns.emulator.runs.x)):
        particles = Particles(space, partial(score, waves), previous.unit, rng)
        found = particles.narrow(1.0, samples)
    share = float(particles.share * (previous.shares or (1.0,))[-1])
    trail = np.vstack([previous.trail, *particles.trail])
    error = float(np.hypot(share * np.sqrt(particles.share_variance), particles.share * previous.share_error))
    return HistoryMatch(waves, (*previous.shares, share), particles.unit if found else trail[:0], trail, error, earlier)
