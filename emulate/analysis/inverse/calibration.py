"""`emulate.calibrate`: a posterior distribution for the inputs, given measurements."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from designs import cube
from designs.space import Seed, Space, generator
from emulate.analysis.inputs.unknowns import Unknowns, searched_space
from emulate.analysis.intervals import checked_level, percent
from emulate.analysis.inverse.discrepancy import LENGTHS, Errors
from emulate.analysis.inverse.measurements import Measurements, abridged
from emulate.analysis.inverse.posterior import InputPosterior, thinned
from emulate.analysis.selection import moments
from emulate.analysis.smc.particles import Walkers
from emulate.display import Section
from emulate.emulator.data.columns import select
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array, Indices, row_blocks
from emulate.gp.mcmc.chains import Chains
from emulate.notices import counted, listing, warn
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError, whole_number
from emulate_support.progress import track

MOST_MEASUREMENTS, MOST_DRAWS, MOST_PREDICTIONS = 2000, 100_000, 20_000
_DRAWS_PER_WALKER = 4
_GAPS = (1, 2, 4, 8, 16)  # between a walker's draws, tried in turn until the chains converge
_PREDICTED_DRAWS = 1000
_MANY_RUNS, _SURVEYED = 1000, 2048
_NEGLIGIBLE = 0.05  # the measurements' relative changes of variance over the space, added up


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
        chains: How many independent crowds of walkers to compare.
        draws: From each chain. Sampling goes on, up to a limit, until these have converged.
        level: The probability that each interval holds.
        seed: For the sampler.
    """
    whole, rng = searched_space(emulator, space, fixed), generator(seed)
    checked_level(level)
    estimate = isinstance(discrepancy_sd, str) and discrepancy_sd == "estimate"
    errors = (observation_sd, observation_variance), (None if estimate else discrepancy_sd, discrepancy_variance)
    measured = Measurements.read(emulator, observed, *errors)
    measured.refuse_fixed(fixed)
    if len(measured) > MOST_MEASUREMENTS:
        raise InputError(
            f"There are {len(measured):,} measurements, and the limit is {MOST_MEASUREMENTS:,}. Average or thin them."
        )
    if estimate and (len(measured) < 3 or discrepancy_variance is not None):
        raise InputError("To estimate the discrepancy, give measurements at three or more settings and no size for it.")
    if whole_number(chains, "chains") < 2 or not 400 <= whole_number(draws, "draws") <= MOST_DRAWS / chains:
        raise InputError(f"Ask for 2 or more chains of 400 or more draws, and at most {MOST_DRAWS:,} draws in all.")
    for note in measured.far_outside(emulator):
        raise InputError(f"{note} No inputs could explain that.")
    unknowns = Unknowns(emulator, whole, measured.settings)
    with blas_threads_for(len(emulator.runs.x)):
        model = Errors(unknowns, measured, estimate, cube.feasible_sobol(unknowns.space, 8, rng))
        result = _sample(unknowns, measured, model, noise, chains, draws, level, rng)
    for note in result.notes:
        warn(note)
    return result


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(InputPosterior):
    """The posterior. `extra` holds the discrepancy's part of each draw, and the draws go chain by chain."""

    extra: Array
    chain_count: int
    measured: Measurements
    errors: Errors
    noise: bool

    @cached_property
    def chains(self) -> Chains:
        """For `emulate.chains`. An input that has levels is given as its place in the unit interval."""
        draws, space = self.draws, self.unknowns.space
        inputs = [self.unit[:, at] if space[name].levels else draws[name] for at, name in enumerate(space)]
        values = np.column_stack([*inputs, self.errors.values(self.extra)])
        values = values.reshape(self.chain_count, -1, values.shape[1])
        return Chains((*space, *self.errors.names), values, np.zeros(values.shape[:2], dtype=bool))

    @cached_property
    def _in_unit_cube(self) -> Chains:
        """Convergence is judged here, where even an integer that is pinned to one value still moves."""
        values = np.hstack([self.unit, self.extra[:, : len(self.errors.names)]]).reshape(self.chains.draws.shape)
        return Chains(self.chains.names, values, self.chains.divergent)

    @property
    def converged(self) -> bool:
        return self._in_unit_cube.converged

    def summary(self, level: float | None = None) -> pd.DataFrame:
        """For each numeric unknown: mean, sd, an interval, its width beside the prior's, and convergence figures."""
        table, chains = super().summary(level), self._in_unit_cube
        if self.errors.names:
            table = pd.concat([table, self._summarized(self.errors.values(self.extra), self.errors.names, level)])
        return table.join(pd.DataFrame({"R-hat": chains.rhat, "effective draws": chains.ess.round()}, chains.names))

    @cached_property
    def fit(self) -> pd.DataFrame:
        """Each measurement beside the calibrated simulator, and its `miss` in standard deviations of all the errors."""
        rows, measured = thinned(len(self.unit), _PREDICTED_DRAWS), self.measured
        mean, sd = measured.emulated(self.emulator, self.unknowns.points(self.unit[rows]), self.noise)
        size = np.sqrt(np.mean(self.errors.discrepancy_sd(self.extra[rows]) ** 2, axis=0))
        own = np.sqrt(np.mean(sd**2, axis=0))
        total = np.sqrt(own**2 + size**2 + measured.observation_sd**2 + 1e-300)
        columns = {"discrepancy sd": size, "simulated": mean.mean(axis=0), "emulator sd": own}
        return measured.to_frame().assign(**columns, miss=(measured.values - mean.mean(axis=0)) / total)

    def _cautions(self) -> list[str]:
        misses = self.fit["miss"].abs()
        limit = max(3.0, np.sqrt(2 * np.log(30 * len(misses))))
        missed = misses.index[misses > limit]
        unexplained = (
            f"No inputs explain all the measurements: the simulator still misses {listing(missed, 4)} by up to "
            f"{misses.max():.1f} standard deviations, so the intervals are too narrow. Allow for more discrepancy."
        )
        return self._in_unit_cube.complaints + ([unexplained] if len(missed) else []) + super()._cautions()

    def predict(
        self, settings: Any = None, *, level: float | None = None, discrepancy: bool = True, seed: Seed = 0
    ) -> pd.DataFrame:
        """Every output under the posterior, with columns NAME_mean, NAME_sd, NAME_low and NAME_high.

        There is a row for each row of `settings`, by default those of the measurements. The measured outputs
        include what was learnt about the discrepancy, and so describe reality, unless `discrepancy` is False.
        """
        own, outputs, rng = self.measured.settings, self.emulator.outputs, generator(seed)
        if settings is not None and own.columns.empty:
            raise InputError("The measurements name no inputs as settings, so there are none to vary. Leave them out.")
        table = own if settings is None else select(settings, list(own), "settings")
        if not 0 < len(table) * len(outputs) <= MOST_PREDICTIONS:
            raise InputError(f"Predict between 1 and {MOST_PREDICTIONS:,} values at a time: settings times outputs.")
        there, rows = Unknowns(self.emulator, self.unknowns.whole, table), thinned(len(self.unit), _PREDICTED_DRAWS)
        middle = self.unknowns.space.from_unit(np.median(self.unit, axis=0)[None])
        self.emulator.mean(there.complete(middle))  # for its warning of settings beyond the runs
        parts = [
            moments(self.emulator, np.arange(len(outputs)), there.points(self.unit[rows[part]]), self.noise)
            for part in track(row_blocks(len(rows), len(table) * len(outputs), 2**18), "Predicting")
        ]
        mean, sd = (np.concatenate(each).reshape(len(rows), len(table), -1) for each in zip(*parts, strict=True))
        if discrepancy and self.fit["discrepancy sd"].any():
            columns = np.unique(self.measured.columns)
            shift, variance = self._discrepancy(there, rows, columns)
            mean[..., columns], sd[..., columns] = mean[..., columns] + shift, np.sqrt(sd[..., columns] ** 2 + variance)
        figures = self._summarized(rng.normal(mean, sd).reshape(len(rows), -1), None, level)
        figures["mean"] = mean.mean(axis=0).ravel()
        names = [f"{name}_{figure}" for name in outputs for figure in figures]
        return pd.concat([table, pd.DataFrame(figures.to_numpy().reshape(len(table), -1), table.index, names)], axis=1)

    def sections(self) -> list[Section]:
        verdict = "have converged" if self.converged else "have NOT converged"
        opening = (
            f"Calibrated to {counted(len(self.measured), 'measurement')}, with {percent(self.level)} intervals from "
            f"low to high. The {self.chain_count} chains {verdict}."
        )
        fit = abridged(self.fit, self.fit["miss"].abs(), "that are missed most")
        return [opening, *self.notes, *self._input_sections(), *fit]

    def to_dict(self) -> dict[str, Any]:
        return {"converged": self.converged, **super().to_dict(), "measurements": self.fit.to_dict("index")}

    def _discrepancy(self, there: Unknowns, rows: Indices, columns: Indices) -> Array:
        """The discrepancy's mean and variance given each draw's residuals: shape (2, draws, settings, outputs)."""
        measured, errors, count = self.measured, self.errors, len(there.settings)
        new_rows, new_columns = np.repeat(np.arange(count), len(columns)), np.tile(columns, count)
        places = (
            errors.places(there, new_rows, new_columns),
            errors.places(self.unknowns, measured.rows, measured.columns),
        )
        correlations = [errors.correlation(*places, length) for length in LENGTHS]
        means, sds = measured.emulated(self.emulator, self.unknowns.points(self.unit[rows]), self.noise)
        found = []
        for mean, sd, extra in zip(means, sds[:, None], self.extra[rows, None], strict=True):
            (diagonal,), (factor,) = errors.parts(sd, extra)
            size = errors.discrepancy_sd(extra, new_columns)[0]
            cross = size[:, None] * correlations[errors.length_choice(extra)[0]] * errors.discrepancy_sd(extra)
            scaled = factor / diagonal[:, None]
            inner = np.eye(factor.shape[1]) + factor.T @ scaled
            weights = cross / diagonal - cross @ scaled @ np.linalg.solve(inner, scaled.T)
            found.append([weights @ (measured.values - mean), np.maximum(size**2 - (weights * cross).sum(axis=1), 0)])
        return np.swapaxes(found, 0, 1).reshape(2, len(rows), count, len(columns))


def _emulation(
    unknowns: Unknowns, measured: Measurements, noise: bool, rng: np.random.Generator
) -> Callable[[Array], Array]:
    """`measured.emulated`. With many runs the sd is most of the work, so it is held if its changes could not matter."""
    exact = partial(measured.emulated, unknowns.emulator, noise=noise)
    if unknowns.emulator.runs.used.sum() < _MANY_RUNS:
        return exact
    variances = exact(unknowns.points(cube.feasible_sobol(unknowns.space, _SURVEYED, rng)))[1] ** 2
    least = variances.min(axis=0) + measured.observation_sd**2 + 1e-300
    # A curved transform makes the mean depend on the sd, so there the whole sd must be negligible.
    is_linear = all(block.transform.is_linear for block in unknowns.emulator.blocks)
    if np.sum((np.ptp(variances, axis=0) if is_linear else variances.max(axis=0)) / least) > _NEGLIGIBLE:
        return exact
    held = np.sqrt(variances.mean(axis=0))
    return lambda points: np.stack(np.broadcast_arrays(exact(points, with_sd=False)[0], held))


def _sample(
    unknowns: Unknowns,
    measured: Measurements,
    errors: Errors,
    noise: bool,
    chains: int,
    draws: int,
    level: float,
    rng: np.random.Generator,
) -> Calibration:
    """Each chain is a crowd of its own, tempered from the prior. Its walkers' paths are then laid end to end, so that
    R-hat compares independent crowds, and a walker that sticks shows as autocorrelation."""
    count, size = len(unknowns), -(-draws // _DRAWS_PER_WALKER)
    inputs = dict(zip(unknowns.space.names, unknowns.space.inputs, strict=True))
    space = Space(inputs | {f"discrepancy [{at}]": (0, 1) for at in range(errors.count)}, unknowns.space.constraint)

    emulated = _emulation(unknowns, measured, noise, rng)

    def misfit(unit: Array) -> Array:
        mean, sd = emulated(unknowns.points(unit[:, :count]))
        return errors.misfit(mean, sd, unit[:, count:])

    crowds = [Walkers(space, misfit, cube.feasible_sobol(space, 4 * size, rng), rng) for _ in range(chains)]
    for crowd in track(crowds, "Finding the posterior"):
        crowd.temper(size)
    for gap in _GAPS:  # each try starts afresh, since the draws of one that failed may weigh the modes wrongly
        histories: list[list[Array]] = [[] for _ in crowds]
        for chain, _ in track(list(np.ndindex(chains, gap * _DRAWS_PER_WALKER)), "Sampling"):
            crowds[chain].shake(np.negative)
            histories[chain].append(crowds[chain].unit)
        paths = np.array([np.stack(history[gap - 1 :: gap], axis=1) for history in histories])
        unit = paths.reshape(chains, -1, len(space))[:, :draws].reshape(-1, len(space))
        result = Calibration(unknowns, unit[:, :count], level, unit[:, count:], chains, measured, errors, noise)
        if result.converged:
            break
        for chain, crowd in enumerate(crowds):
            crowd.learn_from(np.delete(histories, chain, axis=0).reshape(-1, len(space)))
    return result
