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
from emulate.analysis.inverse.matching_result import HistoryMatch
from emulate.analysis.inverse.measurements import Measurements
from emulate.analysis.inverse.waves import Wave, score
from emulate.analysis.simulating import Simulator, simulate
from emulate.analysis.smc.particles import Walkers
from emulate.emulator.emulator import Emulator
from emulate.notices import counted, listing, warn
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError, whole_number
from emulate_support.progress import track

MOST_SAMPLES = 200_000
_RISK = 0.027  # of ruling out the true inputs, which is what a cutoff of 3 runs with ten independent measurements
_LENIENCE = 1.5  # an early emulator has blind spots, and its cuts are final; the last wave removes what they spare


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
    simulator: Simulator | None = None,
    waves: int | None = None,
    runs: int | None = None,
    noise: bool = True,
    samples: int = 1000,
    seed: Seed = 0,
) -> HistoryMatch:
    """Find the part of the space that the measurements do not rule out.

    A measurement's implausibility is its distance from the emulator's mean, in standard deviations of the emulator's
    error, the observation error and the discrepancy together.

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
            With a simulator, the waves before the last then take 1.5 times that.
        nth: 1 judges a point by its largest implausibility, and 2 by its second largest.
        previous: The wave before this one, whose cuts are kept.
        simulator: Makes the runs for further waves: a table of inputs in, the outputs out.
        waves: How many waves to make with the simulator, this one included. By default 3.
        runs: For each further wave. By default ten for each input.
        noise: For a random simulator: compare the measurements with one run, or else with the mean of many.
        samples: How many points stand for what is left.
        seed: For those points.
    """
    if previous is not None and (not isinstance(previous, HistoryMatch) or space is not None or fixed):
        raise InputError("`previous` must be a result of history_match. It brings its own space and fixed inputs.")
    if simulator is None and (waves not in (None, 1) or runs is not None):
        raise InputError("Further waves need a simulator. Without one, run `result.design(n)` and pass `previous`.")
    whole = searched_space(emulator, space if previous is None else previous.waves[0].unknowns.whole, fixed)
    errors = (observation_sd, observation_variance), (discrepancy_sd, discrepancy_variance)
    measured, rng = Measurements.read(emulator, observed, *errors), generator(seed)
    measured.refuse_fixed(fixed)
    if whole_number(nth, "nth") > len(measured):
        raise InputError(f"With {counted(len(measured), 'measurement')}, nth cannot be {nth}. Lower it.")
    is_given = cutoff is not None
    if cutoff is None:
        cutoff = max(3.0, round(-ndtri(betaincinv(nth, len(measured) - nth + 1, _RISK) / 2), 2))
    if not 0 < cutoff < np.inf:
        raise InputError(f"The cutoff must be a positive number, such as 3, not {cutoff}.")
    if not 100 <= whole_number(samples, "samples") <= MOST_SAMPLES:
        raise InputError(f"The number of samples must lie between 100 and {MOST_SAMPLES:,}, not {samples:,}.")
    wave = Wave(Unknowns(emulator, whole, measured.settings), measured, float(cutoff), nth, noise)
    if previous is not None and previous.space.names != wave.unknowns.space.names:
        raise InputError(f"The earlier waves left {listing(previous.space)} to be found, and so must this one.")
    further = 0 if simulator is None else whole_number(3 if waves is None else waves, "waves") - 1
    cutoffs = [wave.cutoff * (1.0 if is_given else _LENIENCE)] * further + [wave.cutoff]
    match = _cut(previous, replace(wave, cutoff=cutoffs[0]), samples, rng)
    for each in track(cutoffs[1:], "Waves"):
        assert simulator is not None
        if not match.share or not len(design := match.design(10 * len(whole) if runs is None else runs, rng)):
            break
        emulator = emulator.update(*simulate(emulator, simulator, design))
        later = replace(wave, unknowns=Unknowns(emulator, whole, measured.settings), cutoff=each)
        match = _cut(match, later, samples, rng)
    for note in match.notes:
        warn(note)
    return match


def _cut(previous: HistoryMatch | None, wave: Wave, samples: int, rng: np.random.Generator) -> HistoryMatch:
    space = wave.unknowns.space
    if previous is None:
        unit = rng.permutation(cube.feasible_sobol(space, 4 * samples, rng))
        previous = HistoryMatch((), (), unit, np.empty((0, len(space))))
    elif not previous.share:
        raise InputError(f"The earlier waves cannot be continued. {previous.sections()[0]}")
    waves = (*previous.waves, wave)
    with blas_threads_for(len(wave.unknowns.emulator.runs.x)):
        walkers = Walkers(space, partial(score, waves), previous.unit, rng)
        found = walkers.narrow(1.0, samples)
    share = float(walkers.share * (previous.shares or (1.0,))[-1])
    trail = np.vstack([previous.trail, *walkers.trail])
    return HistoryMatch(waves, (*previous.shares, share), walkers.unit if found else trail[:0], trail)
