"""What `emulate.history_match` finds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from designs import cube
from designs.extension import farthest_first
from designs.space import Seed, generator
from emulate.analysis.inputs.assumptions import space_in_words
from emulate.analysis.inputs.region import kept_to, likely_to_run
from emulate.analysis.inputs.tied_space import TiedSpace
from emulate.analysis.inverse.matching.waves import Wave, over_waves, relative_implausibility, score
from emulate.analysis.inverse.measurements import abridged
from emulate.analysis.smc.particles import Particles
from emulate.display import Printable, Section, with_error
from emulate.emulator.emulator import Emulator
from emulate.emulator.record import standing, standing_as_data
from emulate.gp.arrays import Array
from emulate.notices import counted, listing, warn
from emulate_support.errors import InputError
from emulate_support.progress import working

if TYPE_CHECKING:
    from emulate.plotting import Figure

MOST_RUNS = 5000


@dataclass(frozen=True, eq=False, repr=False)
class HistoryMatch(Printable):
    """The part of the space that is not ruled out yet (NROY), from `emulate.history_match`.

    Attributes:
        waves: Each wave's emulator, measurements and `cutoff`.
        shares: The part of the space that is left after each wave.
        unit: A uniform sample of what is left, in the unit cube.
        trail: The points of the unit cube that were visited on the way there.
        share_error: The Monte Carlo standard error of `share`.
        earlier: What was left before the last wave, if there were others.
    """

    waves: tuple[Wave, ...]
    shares: tuple[float, ...]
    unit: Array
    trail: Array
    share_error: float = 0.0
    earlier: HistoryMatch | None = None

    @property
    def share(self) -> float:
        """The part of the space that is left, by the inputs' distributions."""
        return self.shares[-1]

    @property
    def space(self) -> TiedSpace:
        """The inputs that were to be found."""
        return self.waves[0].unknowns.space

    @property
    def emulator(self) -> Emulator:
        """The emulator of the last wave."""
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
            for (name, values), unit in zip(self.points.items(), self.space.marginal_unit(self.unit).T, strict=True)
            if len(values) and not self.space[str(name)].levels
        }
        return pd.DataFrame(list(rows.values()), list(rows), ["low", "high", "share of range"], dtype=float)

    @working("Predicting")
    def implausibility(self, x: Any) -> Any:
        """Each point's largest implausibility over the waves, up to the first wave that rules it out.

        Args:
            x: Values of the unknown inputs, as a table, a dict or an array with a row for each point.

        Returns:
            A number for each point: an array if `x` is one, and otherwise a Series.
        """
        return self._assess(x)[0]

    def plausible(self, x: Any) -> Any:
        """Whether each point is left by every wave.

        Args:
            x: Values of the unknown inputs, as a table, a dict or an array with a row for each point.

        Returns:
            True or False for each point: an array if `x` is one, and otherwise a Series.
        """
        return self._assess(x)[1]

    @working("Choosing runs")
    def design(self, n: int, seed: Seed = 0) -> pd.DataFrame:
        """Choose the next wave's runs: spread over what is left, and away from earlier runs and from failures.

        Args:
            n: How many runs.
            seed: For the points among which they are chosen.

        Returns:
            A table of inputs, with a row for each run.
        """
        n, rng, unknowns = cube.run_count(n, MOST_RUNS), generator(seed), self.waves[-1].unknowns
        if not self.share:
            raise InputError(f"There is nowhere to put runs. {self._why_nothing()}")
        unit = self.sample_unit(max(20 * n, len(self.unit)), rng)
        settings = unknowns.settings.iloc[rng.integers(len(unknowns.settings), size=len(unit))].reset_index(drop=True)
        table = unknowns.whole.select(self.space.from_unit(unit).join(settings)).drop_duplicates()
        table, runs = table[likely_to_run(self.emulator, table, self.waves[-1].measured.outputs)], self.emulator.runs
        places, taken = (self._places(x) for x in (table, runs.x[~runs.excluded]))
        clearance = KDTree(taken).query(places)[0]
        chosen = table.iloc[farthest_first(places, clearance, min(n, int(np.count_nonzero(clearance))))]
        if len(chosen) < n:
            warn(f"Only {counted(len(chosen), 'run')} could be placed: the other points left are taken, or would fail.")
        return chosen.reset_index(drop=True)

    def sample_unit(self, size: int, rng: np.random.Generator) -> Array:
        """A larger sample of what is left.

        Args:
            size: The fewest points wanted.
            rng: The source of random numbers.

        Returns:
            Points of the unit cube, or none if nothing is left.
        """
        if size <= len(self.unit) or not self.share:
            return self.unit
        particles = Particles(self.space, partial(score, self.waves), self.unit, rng)
        particles.resample_below(1.0, size, rounds=3)
        return particles.unit

    def sweep(self, unit: Array) -> Array:
        """The largest implausibility over the waves, relative to each wave's cutoff.

        Args:
            unit: Points of the unit cube.

        Returns:
            A number for each point, which is above 1 if it is ruled out.
        """
        return np.nanmax(relative_implausibility(self.waves, unit), axis=0)

    @cached_property
    @working("Predicting")
    def measurements(self) -> pd.DataFrame:
        """The last wave's measurements, with how low each one's implausibility gets."""
        wave = self.waves[-1]
        tried = wave.signed_implausibilities(wave.unknowns.points(self.trail))
        crossed = (tried.min(axis=0) < 0) & (tried.max(axis=0) > 0) & cube.columns_of(self.space, "continuous").any()
        columns = {"least implausibility": np.where(crossed, 0.0, np.abs(tried).min(axis=0))}
        if self.share:
            sd = wave.measured.emulated(wave.unknowns.points(self.unit), wave.noise)[1]
            columns["emulator sd"] = np.median(sd, axis=0)
        else:
            columns["at the best point"] = np.abs(tried[self.sweep(self.trail).argmin()])
        return wave.measured.to_frame().assign(**columns)

    @property
    def culprits(self) -> list[str]:
        """If nothing is left: the measurements that rule out everything alone, or else those that conflict."""
        if self.share:
            return []
        table, cutoff = self.measurements, self.waves[-1].cutoff
        alone, at_best = table["least implausibility"] > cutoff, table["at the best point"]
        conflicting = at_best >= min(cutoff, 0.9 * at_best.max())
        return table.index[alone if alone.sum() >= self.waves[-1].nth else conflicting].tolist()

    @cached_property
    def notes(self) -> list[str]:
        """What the user should know before relying on the cuts."""
        wave, left = self.waves[-1], self.unit[:200]
        beyond = wave.unknowns.cautions(left, "what is left", wave.measured.outputs) if len(left) else []
        return [*wave.measured.far_outside(), *beyond]

    def sections(self) -> list[Section]:
        wave, table = self.waves[-1], self.measurements
        rule = {1: "largest", 2: "second largest", 3: "third largest"}.get(wave.nth, f"least of the {wave.nth} largest")
        verdict = (
            f"After {counted(len(self.waves), 'wave')}, {with_error(100 * self.share, 100 * self.share_error)}% of the "
            f"space is left: where the {rule} implausibility is at most {wave.cutoff:g}."
        )
        sections: list[Section] = [verdict if self.share else self._why_nothing(), *self.notes, *kept_to(self.space)]
        ending = [space_in_words("The whole space", self.waves[0].unknowns.whole), standing(self.emulator.validation)]
        if len(self.waves) > 1:
            sections.append(self._waves_table())
        if self.share:
            sections += [self.ranges] if len(self.ranges) else []
            for name, left in self._levels().items():
                sections.append(f"Levels of {name} that are left: {listing(left, 20)}.")
            listed = abridged(table, self._relative_emulator_error, "for which the emulator's error matters most")
            return [*sections, self._advice(), *listed, *ending]
        return [*sections, *abridged(table, table["at the best point"], "that are missed most"), *ending]

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, for JSON.

        Returns:
            The share left, the waves, the inputs' ranges and levels, the measurements and the notes.
        """
        return {
            "share": self.share,
            "share_error": self.share_error,
            "waves": self._waves_table().reset_index().to_dict("records"),
            "ranges": self.ranges.to_dict("index"),
            "levels": self._levels(),
            "measurements": self.measurements.to_dict("index"),
            "culprits": self.culprits,
            "notes": self.notes,
        } | standing_as_data(self.emulator.validation)

    @working("Plotting")
    def plot(self, names: list[str] | None = None) -> Figure:
        """For each pair of inputs, plot the least implausibility and the share left (the optical depth).

        Args:
            names: The inputs to show. By default the six about which most was learnt.

        Returns:
            A Matplotlib figure.
        """
        from emulate.analysis.inverse.pair_plots import plot_match

        left, cutoff = self.sample_unit(4000, np.random.default_rng(0)), self.waves[-1].cutoff
        tried = np.vstack([self.trail, left])
        implausibility, placed = cutoff * self.sweep(tried), self.space.marginal_unit
        units = self.emulator.units
        return plot_match(self.space, placed(tried), implausibility, cutoff, placed(left), self.share, names, units)

    def _assess(self, x: Any) -> tuple[Any, Any]:
        is_table = isinstance(x, pd.DataFrame | pd.Series | Mapping)
        if not is_table:
            x = np.reshape(x, (-1, 1)) if len(self.space) == 1 else np.atleast_2d(x)
        table = self.space.select(x)
        found = over_waves(self.waves, len(table), lambda each, rows: each.emulator.encode(each.complete(table[rows])))
        largest, left = np.nanmax(found, axis=0), found[-1] <= self.waves[-1].cutoff
        return (pd.Series(largest, table.index), pd.Series(left, table.index)) if is_table else (largest, left)

    def _places(self, x: pd.DataFrame) -> Array:
        """Encoded points, in which any two categories are equally far apart."""
        points, numeric = self.emulator.encode(x), self.emulator.encoding.numeric_count
        most = max(map(len, self.emulator.encoding.levels.values()), default=1)
        return np.hstack([points[:, :numeric], *(np.eye(most)[codes.astype(int)] for codes in points[:, numeric:].T)])

    def _levels(self) -> dict[str, list[Any]]:
        present = {name: set(self.points[name]) for name in self.space if self.space[name].levels}
        return {name: [level for level in self.space[name].levels if level in seen] for name, seen in present.items()}

    def _waves_table(self) -> pd.DataFrame:
        rows = [(int(wave.unknowns.emulator.runs.used.sum()), wave.cutoff) for wave in self.waves]
        table = pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="wave"), ["runs", "cutoff"])
        return table.assign(**{"share left": self.shares})

    @property
    def _relative_emulator_error(self) -> pd.Series:
        """For each measurement, the emulator's error over the other errors."""
        table = self.measurements
        return table["emulator sd"] / (table["observation sd"] ** 2 + table["discrepancy sd"] ** 2) ** 0.5

    def _advice(self) -> str:
        imprecise = self.measurements.index[self._relative_emulator_error > 0.5]
        if len(imprecise):
            return f"Another wave could rule out more: the emulator's error still matters for {listing(imprecise, 4)}."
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
