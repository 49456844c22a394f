"""`emulate.history_match`: ruling out the inputs at which the simulator cannot agree with measurements."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.special import betaincinv, ndtri

from designs import cube
from designs.errors import InputError, whole_number
from designs.extension import farthest_first
from designs.space import Seed, Space, generator
from emulate.analysis.measurements import Measurements, abridged
from emulate.analysis.region import likely_to_run
from emulate.analysis.simulating import Simulator, simulate
from emulate.analysis.unknowns import Unknowns, searched_space
from emulate.analysis.walkers import Walkers
from emulate.display import Printable, Section, number
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array, Mask
from emulate.notices import counted, listing, warn
from emulate.progress import track
from emulate.threads import blas_threads_for

if TYPE_CHECKING:
    from emulate.plotting import Figure

MOST_RUNS, MOST_SAMPLES = 5000, 200_000
_RISK = 0.027  # of ruling out the true inputs, which is what a cutoff of 3 runs with ten independent measurements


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
    measurements, rng = Measurements.read(emulator, observed, *errors), generator(seed)
    if whole_number(nth, "nth") > len(measurements):
        raise InputError(f"With {counted(len(measurements), 'measurement')}, nth cannot be {nth}. Lower it.")
    if cutoff is None:
        cutoff = max(3.0, round(-ndtri(betaincinv(nth, len(measurements) - nth + 1, _RISK) / 2), 2))
    if not 0 < cutoff < np.inf:
        raise InputError(f"The cutoff must be a positive number, such as 3, not {cutoff}.")
    if not 100 <= whole_number(samples, "samples") <= MOST_SAMPLES:
        raise InputError(f"The number of samples must lie between 100 and {MOST_SAMPLES:,}, not {samples:,}.")
    wave = Wave(Unknowns(emulator, whole, measurements.settings), measurements, float(cutoff), nth, noise)
    if previous is not None and previous.space.names != wave.unknowns.space.names:
        raise InputError(f"The earlier waves left {listing(previous.space)} to be found, and so must this one.")
    for note in measurements.far_outside(emulator):
        warn(note)
    match = _cut(previous, wave, samples, rng)
    further = 0 if simulator is None else whole_number(3 if waves is None else waves, "waves") - 1
    for _ in track(range(further), "Waves"):
        if (
            simulator is None
            or not match.share
            or not len(design := match.design(10 * len(whole) if runs is None else runs, rng))
        ):
            break
        emulator = emulator.update(*simulate(emulator, simulator, design))
        match = _cut(match, replace(wave, unknowns=Unknowns(emulator, whole, measurements.settings)), samples, rng)
    return match


@dataclass(frozen=True, eq=False)
class Wave:
    """One emulator's cut."""

    unknowns: Unknowns
    measurements: Measurements
    cutoff: float
    nth: int
    noise: bool

    def misses(self, unit: Array) -> Array:
        """Implausibilities with their signs: a row for each point, and a column for each measurement."""
        return self.standardized(*self.measurements.emulated(self.unknowns, unit, self.noise))

    def standardized(self, mean: Array, sd: Array) -> Array:
        measured = self.measurements
        total = np.sqrt(sd**2 + measured.observation_sd**2 + measured.discrepancy_sd**2)
        return (mean - measured.values) / np.maximum(total, 1e-12 * np.abs(mean) + 1e-150)

    def judged(self, misses: Array) -> Array:
        return np.partition(np.abs(misses), -self.nth, axis=1)[:, -self.nth]

    def at(self, x: pd.DataFrame) -> Array:
        """The implausibility of each row of a table, which may lie outside the space."""
        measured, emulator = self.measurements, self.unknowns.emulator
        prediction = emulator.predict(self.unknowns.complete(x), noise=self.noise, quiet=True)
        shape = len(x), len(measured.settings), len(emulator.outputs)
        mean, sd = (np.reshape(np.asarray(each), shape) for each in (prediction.mean, prediction.sd))
        return self.judged(self.standardized(*(each[:, measured.rows, measured.columns] for each in (mean, sd))))


@dataclass(frozen=True, eq=False, repr=False)
class HistoryMatch(Printable):
    """What is not ruled out by any of the `waves`. `shares` has the part of the space that each left.

    `unit` is a uniform sample of that region in the unit cube, and `trail` holds the points met on the way there.
    """

    waves: tuple[Wave, ...]
    shares: tuple[float, ...]
    unit: Array
    trail: Array

    @property
    def share(self) -> float:
        """The part of the space that is left, by the inputs' distributions."""
        return self.shares[-1]

    @property
    def space(self) -> Space:
        """The inputs that were to be found."""
        return self.waves[0].unknowns.space

    @property
    def emulator(self) -> Emulator:
        """That of the last wave."""
        return self.waves[-1].unknowns.emulator

    @property
    def points(self) -> pd.DataFrame:
        """A random sample of what is left."""
        return self.space.from_unit(self.unit)

    @property
    def ranges(self) -> pd.DataFrame:
        """For each numeric input: the least and greatest value left, and the share of its distribution between them."""
        rows = {
            name: (values.min(), values.max(), np.ptp(unit))
            for (name, values), unit in zip(self.points.items(), self.unit.T, strict=True)
            if len(values) and not self.space[str(name)].levels
        }
        return pd.DataFrame(list(rows.values()), list(rows), ["low", "high", "share of range"], dtype=float)

    def implausibility(self, x: Any) -> Any:
        """Each point's largest implausibility over the waves, up to the first that rules it out."""
        return self._judge(x)[0]

    def plausible(self, x: Any) -> Any:
        """Whether each point is left by every wave."""
        return self._judge(x)[1]

    def design(self, n: int, seed: Seed = 0) -> pd.DataFrame:
        """`n` runs for the next wave, spread over what is left, and away from earlier runs and from failures."""
        n, rng, unknowns = cube.run_count(n, MOST_RUNS), generator(seed), self.waves[-1].unknowns
        if not self.share:
            raise InputError(f"There is nowhere to put runs. {self._why_nothing()}")
        unit = self.sample_unit(max(20 * n, len(self.unit)), rng)
        settings = unknowns.settings.iloc[rng.integers(len(unknowns.settings), size=len(unit))].reset_index(drop=True)
        table = unknowns.whole.select(self.space.from_unit(unit).join(settings)).drop_duplicates()
        table, runs = table[likely_to_run(self.emulator, table)], self.emulator.runs
        places, taken = (self._places(x) for x in (table, runs.x[~runs.excluded]))
        clearance = KDTree(taken).query(places)[0]
        chosen = table.iloc[farthest_first(places, clearance, min(n, int(np.count_nonzero(clearance))))]
        if len(chosen) < n:
            warn(f"Only {counted(len(chosen), 'run')} could be placed: the other points left are taken, or would fail.")
        return chosen.reset_index(drop=True)

    def sample_unit(self, size: int, rng: np.random.Generator) -> Array:
        """At least `size` points of what is left, in the unit cube."""
        if size <= len(self.unit) or not self.share:
            return self.unit
        walkers = Walkers(self.space, lambda unit: _score(self.waves, unit), self.unit, rng)
        walkers.refill(1.0, size, rounds=3)
        return walkers.unit

    def sweep(self, unit: Array) -> Array:
        """The largest implausibility over the waves, relative to the cutoff, at points of the unit cube."""
        return _over_waves(self.waves, len(unit), lambda wave, rows: wave.judged(wave.misses(unit[rows])))[1]

    @cached_property
    def measurements(self) -> pd.DataFrame:
        """The last wave's measurements, with how low each one's implausibility gets."""
        wave = self.waves[-1]
        tried = wave.misses(self.trail)
        crossed = (tried.min(axis=0) < 0) & (tried.max(axis=0) > 0) & cube.columns_of(self.space, "continuous").any()
        columns = {"least implausibility": np.where(crossed, 0.0, np.abs(tried).min(axis=0))}
        if self.share:
            sd = wave.measurements.emulated(wave.unknowns, self.unit, wave.noise)[1]
            columns["emulator sd"] = np.median(sd, axis=0)
        else:
            columns["at the best point"] = np.abs(tried[self.sweep(self.trail).argmin()])
        return wave.measurements.to_frame().assign(**columns)

    @property
    def culprits(self) -> list[str]:
        """If nothing is left: the measurements that rule out everything alone, or else those that conflict."""
        if self.share:
            return []
        table, cutoff = self.measurements, self.waves[-1].cutoff
        alone, at_best = table["least implausibility"] > cutoff, table["at the best point"]
        conflicting = at_best >= min(cutoff, 0.9 * at_best.max())
        return table.index[alone if alone.sum() >= self.waves[-1].nth else conflicting].tolist()

    def sections(self) -> list[Section]:
        wave, table = self.waves[-1], self.measurements
        rule = (
            f"{('largest', 'second largest')[wave.nth - 1] if wave.nth < 3 else f'{wave.nth} largest'} implausibility"
        )
        sections: list[Section] = [
            f"After {counted(len(self.waves), 'wave')}, {number(100 * self.share)}% of the space is left: where the "
            f"{rule} is at most {wave.cutoff:g}."
            if self.share
            else self._why_nothing(),
            *wave.measurements.far_outside(self.emulator),
        ]
        if len(self.waves) > 1:
            sections.append(self._waves_table())
        if self.share:
            sections += [self.ranges] if len(self.ranges) else []
            sections += [
                f"Levels of {name} that are left: {listing(left, 20)}." for name, left in self._levels().items()
            ]
            listed = abridged(table, self._vagueness, "for which the emulator's error matters most")
            return [*sections, self._advice(), *listed]
        return [*sections, *abridged(table, table["at the best point"], "that are missed most")]

    def to_dict(self) -> dict[str, Any]:
        return {
            "share": self.share,
            "waves": self._waves_table().reset_index().to_dict("records"),
            "ranges": self.ranges.to_dict("index"),
            "levels": self._levels(),
            "measurements": self.measurements.to_dict("index"),
            "culprits": self.culprits,
            "notes": self.waves[-1].measurements.far_outside(self.emulator),
        }

    def plot(self, names: list[str] | None = None) -> Figure:
        """For each pair of inputs, the least implausibility and the share that is left, over all the other inputs."""
        from emulate.analysis.pair_plots import plot_match

        return plot_match(self, names)

    def _judge(self, x: Any) -> tuple[Any, Any]:
        is_table = isinstance(x, pd.DataFrame | pd.Series | Mapping)
        table = self.space.select(
            x if is_table else np.reshape(x, (-1, 1)) if len(self.space) == 1 else np.atleast_2d(x)
        )
        largest, relative = _over_waves(self.waves, len(table), lambda wave, rows: wave.at(table[rows]))
        left = relative <= 1
        return (pd.Series(largest, table.index), pd.Series(left, table.index)) if is_table else (largest, left)

    def _places(self, x: pd.DataFrame) -> Array:
        """Encoded points, in which any two categories are equally far apart."""
        points, numeric = self.emulator.encode(x), self.emulator.encoding.numeric_count
        most = max(map(len, self.emulator.encoding.levels.values()), default=1)
        return np.hstack([points[:, :numeric], *(np.eye(most)[codes.astype(int)] for codes in points[:, numeric:].T)])

    def _levels(self) -> dict[str, list[Any]]:
        present = {name: set(values) for name, values in self.points.items() if self.space[str(name)].levels}
        return {
            str(name): [level for level in self.space[str(name)].levels if level in seen]
            for name, seen in present.items()
        }

    def _waves_table(self) -> pd.DataFrame:
        rows = [(int(wave.unknowns.emulator.runs.used.sum()), wave.cutoff) for wave in self.waves]
        table = pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="wave"), ["runs", "cutoff"])
        return table.assign(**{"share left": self.shares})

    @property
    def _vagueness(self) -> pd.Series:
        """For each measurement, the emulator's error over the other errors."""
        table = self.measurements
        return table["emulator sd"] / (table["observation sd"] ** 2 + table["discrepancy sd"] ** 2) ** 0.5

    def _advice(self) -> str:
        vague = self.measurements.index[self._vagueness > 0.5]
        if len(vague):
            return f"Another wave could rule out more: the emulator's error still matters for {listing(vague, 4)}."
        return "Another wave would change little: in what is left, the emulator's error is small beside the others."

    def _why_nothing(self) -> str:
        culprits, table = self.culprits, self.measurements
        if (table["least implausibility"][culprits] > self.waves[-1].cutoff).all():
            cause = f"No point that was tried comes near the measured {listing(culprits)}."
        else:
            cause = f"The measurements of {listing(culprits)} cannot be matched together"
            cause += " within the earlier waves' cuts." if len(self.waves) > 1 else "."
        advice = "Check those measurements and their errors, widen the inputs' ranges, or allow for more discrepancy."
        return f"Nothing is left. {cause} {advice}"


def _over_waves(waves: tuple[Wave, ...], size: int, judge: Any) -> tuple[Array, Array]:
    """The largest implausibility, plain and over its cutoff. A later emulator is not asked about what is ruled out."""
    largest, relative = np.zeros(size), np.zeros(size)
    for wave in waves:
        if (rows := relative <= 1).any():
            found = judge(wave, rows)
            largest[rows], relative[rows] = (
                np.maximum(largest[rows], found),
                np.maximum(relative[rows], found / wave.cutoff),
            )
    return largest, relative


def _score(waves: tuple[Wave, ...], unit: Array) -> Array:
    """The last wave's implausibility over its cutoff, and infinite where an earlier wave rules a point out."""
    left: Mask = np.ones(len(unit), dtype=bool)
    for wave in waves:
        scores = np.full(len(unit), np.inf)
        scores[left] = wave.judged(wave.misses(unit[left])) / wave.cutoff
        left = scores <= 1
    return scores


def _cut(previous: HistoryMatch | None, wave: Wave, samples: int, rng: np.random.Generator) -> HistoryMatch:
    space = wave.unknowns.space
    if previous is None:
        unit = rng.permutation(cube.feasible_sobol(space, 4 * samples, rng))
        previous = HistoryMatch((), (), unit, np.empty((0, len(space))))
    elif not previous.share:
        raise InputError(f"The earlier waves cannot be continued. {previous.sections()[0]}")
    waves = (*previous.waves, wave)
    with blas_threads_for(len(wave.unknowns.emulator.runs.x)):
        walkers = Walkers(space, lambda unit: _score(waves, unit), previous.unit, rng)
        found = walkers.narrow(1.0, samples)
    share = float(walkers.share * (previous.shares or (1.0,))[-1])
    trail = np.vstack([previous.trail, *walkers.trail])
    return HistoryMatch(waves, (*previous.shares, share), walkers.unit if found else trail[:0], trail)
