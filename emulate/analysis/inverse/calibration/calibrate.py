"""`emulate.calibrate`: a posterior distribution for the inputs, given measurements."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from designs import cube
from designs.space import Seed, Space, generator
from emulate.analysis.inputs.unknowns import Unknowns, searched_space
from emulate.analysis.intervals import checked_level
from emulate.analysis.inverse.calibration.likelihood import MeasurementLikelihood
from emulate.analysis.inverse.calibration.result import Calibration
from emulate.analysis.inverse.measurements import Measurements
from emulate.analysis.smc.particles import Particles
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array
from emulate.notices import warn
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError, whole_number
from emulate_support.progress import track, working

MOST_MEASUREMENTS, MOST_DRAWS = 2000, 100_000
_DRAWS_PER_PARTICLE = 4
_THINNINGS = (1, 2, 4, 8, 16)  # the moves between a particle's draws, tried in turn until the chains converge
_MANY_RUNS, _SURVEYED = 1000, 2048
_NEGLIGIBLE = 0.05  # the measurements' relative changes of variance over the space, added up


@working("Calibrating")
def calibrate(
    emulator: Emulator,
    observed: Any,
    *,
    observation_sd: Any = None,
    observation_variance: Any = None,
    discrepancy_sd: Any = None,
    discrepancy_variance: Any = None,
    space: Space | None = None,
    fixed: Mapping[str, Any] | None = None,
    noise: bool = True,
    chains: int = 4,
    draws: int = 1000,
    level: float = 0.95,
    seed: Seed = 0,
) -> Calibration:
    """Find which values of the unknown inputs explain the measurements, allowing for the emulator's own error.

    This is Bayesian calibration (Kennedy and O'Hagan 2001). With unknown inputs t, a measurement at the settings x is

        measured = mean(x, t) + emulator error(x, t) + discrepancy(x) + observation error

    The three errors are Gaussian and independent of each other. The emulator is not changed by the measurements.

    Args:
        emulator: From `emulate.fit` or `emulate.load`.
        observed: A value for each measured output, by name. A table may have several rows, columns of the inputs
            at which they were measured, and columns NAME_sd or NAME_variance for the observation errors.
        observation_sd, observation_variance: The measurements' error, as one or the other: a number, a share of the
            measured value such as "2%", or a dict of those by output.
        discrepancy_sd, discrepancy_variance: Likewise, how far the simulator at its best may be from reality. It is
            a smooth function of the settings. With several settings, `discrepancy_sd="estimate"` finds its size too.
        space: The prior. By default the emulator's space, or else the region that its runs span.
        fixed: Values of the inputs that are known.
        noise: For a random simulator: compare the measurements with one run, or else with the mean of many.
        chains: How many independent populations of particles to compare.
        draws: From each chain. Sampling goes on, up to a limit, until these have converged.
        level: The probability that each interval holds.
        seed: For the sampler.

    Returns:
        Draws from the posterior of the unknown inputs, with convergence checks and predictions.

    Examples:
        >>> import emulate, numpy as np, pandas as pd
        >>> x = pd.DataFrame({"a": np.linspace(0, 1, 12)})
        >>> em = emulate.fit(x, (x["a"] ** 2).rename("y"), kernel="matern52")
        >>> posterior = emulate.calibrate(em, {"y": 0.25}, observation_sd=0.02, chains=2)
        >>> print(f"{posterior.draws['a'].mean():.1f}")
        0.5
    """
    whole, rng = searched_space(emulator, space, fixed), generator(seed)
    checked_level(level)
    estimate = isinstance(discrepancy_sd, str) and discrepancy_sd == "estimate"
    errors = (observation_sd, observation_variance), (None if estimate else discrepancy_sd, discrepancy_variance)
    measured = Measurements.read(emulator, observed, *errors, fixed)
    if len(measured) > MOST_MEASUREMENTS:
        raise InputError(
            f"There are {len(measured):,} measurements, and the limit is {MOST_MEASUREMENTS:,}. Average or thin them."
        )
    if estimate and (len(measured) < 3 or discrepancy_variance is not None):
        raise InputError("To estimate the discrepancy, give measurements at three or more settings and no size for it.")
    if whole_number(chains, "chains") < 2 or not 400 <= whole_number(draws, "draws") <= MOST_DRAWS / chains:
        raise InputError(f"Ask for 2 or more chains of 400 or more draws, and at most {MOST_DRAWS:,} draws in all.")
    for note in measured.far_outside():
        raise InputError(f"{note} No inputs could explain that.")
    unknowns = Unknowns(emulator, whole, measured.settings)
    with blas_threads_for(len(emulator.runs.x)):
        likelihood = MeasurementLikelihood(unknowns, measured, estimate, cube.feasible_sobol(unknowns.space, 8, rng))
        result = _sample(likelihood, noise, chains, draws, level, rng)
    for note in result.notes:
        warn(note)
    return result


def _emulation(
    unknowns: Unknowns, measured: Measurements, noise: bool, rng: np.random.Generator
) -> Callable[[Array], Array]:
    """`measured.emulated`, with a constant sd if there are many runs and the sd's changes could not matter.

    With many runs, the sd is most of the work.
    """
    exact = partial(measured.emulated, noise=noise)
    if unknowns.emulator.runs.used.sum() < _MANY_RUNS:
        return exact
    variances = exact(unknowns.points(cube.feasible_sobol(unknowns.space, _SURVEYED, rng)))[1] ** 2
    least = variances.min(axis=0) + measured.observation_sd**2 + 1e-300
    # A nonlinear transform makes the mean depend on the sd, so there the whole sd must be negligible.
    is_linear = all(block.transform.is_linear for block in unknowns.emulator.blocks)
    if np.sum((np.ptp(variances, axis=0) if is_linear else variances.max(axis=0)) / least) > _NEGLIGIBLE:
        return exact
    held = np.sqrt(variances.mean(axis=0))
    return lambda points: np.stack(np.broadcast_arrays(exact(points, with_sd=False)[0], held))


def _sample(
    likelihood: MeasurementLikelihood, noise: bool, chains: int, draws: int, level: float, rng: np.random.Generator
) -> Calibration:
    """Each chain is a population of particles, tempered from the prior to the posterior.

    The particles' paths are then laid end to end. So R-hat compares independent populations, and a particle that
    sticks shows as autocorrelation.
    """
    unknowns, measured = likelihood.unknowns, likelihood.measured
    count, size = len(unknowns), -(-draws // _DRAWS_PER_PARTICLE)
    space = unknowns.space.with_inputs({f"discrepancy [{at}]": (0, 1) for at in range(likelihood.count)})
    emulated = _emulation(unknowns, measured, noise, rng)

    def score(unit: Array) -> Array:
        mean, sd = emulated(unknowns.points(unit[:, :count]))
        return likelihood.negative_log(mean, sd, unit[:, count:])

    populations = [Particles(space, score, cube.feasible_sobol(space, 4 * size, rng), rng) for _ in range(chains)]
    for population in track(populations, "Finding the posterior"):
        population.temper(size)
    # Each try starts its draws afresh, because the draws of a try that failed may weigh the modes wrongly.
    for thinning in _THINNINGS:
        histories: list[list[Array]] = [[] for _ in populations]
        for chain, _ in track(list(np.ndindex(chains, thinning * _DRAWS_PER_PARTICLE)), "Sampling"):
            populations[chain].move(np.negative)
            histories[chain].append(populations[chain].unit)
        paths = np.array([np.stack(history[thinning - 1 :: thinning], axis=1) for history in histories])
        unit = paths.reshape(chains, -1, len(space))[:, :draws].reshape(-1, len(space))
        result = Calibration(unknowns, unit[:, :count], level, unit[:, count:], chains, measured, likelihood, noise)
        if result.converged:
            break
        for chain, population in enumerate(populations):
            population.fit_proposal(np.delete(histories, chain, axis=0).reshape(-1, len(space)))
    return result
