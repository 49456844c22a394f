"""What `emulate.reliability` finds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from designs import cube
from designs.space import Seed, generator
from emulate.analysis.intervals import COLUMNS, percent
from emulate.analysis.reliability import causes
from emulate.analysis.reliability.chances import Chances
from emulate.analysis.reliability.learning import History, most_scouts, next_batch, scout
from emulate.analysis.reliability.wording import NEGLIGIBLE, chance, chance_with_interval, is_resolved
from emulate.analysis.simulating import MOST_BATCH
from emulate.display import Printable, Section
from emulate.emulator.emulator import Emulator
from emulate.emulator.record import standing, standing_as_data
from emulate.notices import counted, listing
from emulate.threads import blas_threads_for
from emulate_support.progress import working

if TYPE_CHECKING:
    from emulate.plotting import Figure

_MOST_ROWS, _MOST_REGIONS = 12, 4  # that are printed
_RARE = 1e-3  # below this, a chance is put as "1 in" and not as a yield


@dataclass(frozen=True, eq=False, repr=False)
class Reliability(Printable):
    """The chance that limits are broken, from `emulate.reliability`.

    Attributes:
        chances: The weighted sample and the paths' chances, from which all the figures come.
        level: The probability that each interval holds.
        precision: The share of the chance within which it counts as `settled`.
        assumed: What was assumed about the inputs.
        steps: What was known before each batch of new runs.
    """

    chances: Chances
    level: float
    precision: float
    assumed: list[str]
    steps: History

    @property
    def emulator(self) -> Emulator:
        """The emulator that gave the answer, which includes any new runs."""
        return self.chances.state.emulator

    @property
    def new_runs(self) -> int:
        """How many runs the simulator made."""
        return len(self.emulator.runs.x) - self.steps[0].runs if self.steps else 0

    @property
    def probability(self) -> pd.Series:
        """The chance that any limit is broken: its estimate, an interval from low to high, and its sd."""
        return self._table.iloc[-1].rename("probability")

    @property
    def passing(self) -> pd.Series:
        """The yield: the chance that every limit holds, in the same form."""
        estimate, low, high, sd = self.probability
        return pd.Series([1 - estimate, 1 - high, 1 - low, sd], self.probability.index, name="passing")

    @property
    def index(self) -> float:
        """The reliability index: how many sds out a normal distribution has the estimated chance in its tail."""
        return float(-ndtri(self.probability["estimate"]))

    @property
    def by_limit(self) -> pd.DataFrame:
        """The chance of breaking each end of each limit, and the `share` of the failures that break it."""
        table = self._table.iloc[:-1].rename_axis("limit")
        return table.assign(share=table["estimate"] / (self.probability["estimate"] or np.nan))

    @property
    def resolved(self) -> bool:
        """Whether the chance is known to within a factor of ten. If not, rely on its upper limit alone."""
        return is_resolved(self.probability["low"], self.probability["high"])

    @property
    def beyond_runs(self) -> bool:
        """Whether most failures lie outside the runs' inputs, or at a limit that no run's output comes near."""
        return bool(self.chances.is_beyond[-1] and self.probability["high"] >= NEGLIGIBLE)

    @property
    def settled(self) -> bool:
        """Whether the runs pin the chance down to the `precision`, or show it to be below 1e-9."""
        return self.chances.is_settled(self.precision, self.level)

    @cached_property
    @working("Finding the likeliest failures")
    def likeliest(self) -> pd.DataFrame:
        """The likeliest failing inputs (the design point) of each separate failure region, the largest region first.

        The last columns are the `(limit)` broken, the region's `(share)` of the failures, and the point's `(distance)`
        from the inputs' medians in standard deviations.
        """
        with blas_threads_for(len(self.emulator.runs.x)):
            return causes.regions(self.chances)

    @cached_property
    def drivers(self) -> pd.DataFrame:
        """Each input's `importance`, its median or commonest level when `failing` and as `usual`, and its `sd`."""
        return causes.drivers(self.chances)

    @property
    def history(self) -> pd.DataFrame:
        """The estimate and its interval as runs were added, by the number of runs."""
        rows = [(step.runs, *step.chance) for step in self.steps]
        rows.append((len(self.emulator.runs.x), *self.probability[COLUMNS]))
        return pd.DataFrame(rows, columns=["runs", *COLUMNS]).set_index("runs")

    @cached_property
    def cautions(self) -> list[str]:
        """What the user should know before relying on the answer."""
        advice = "Allow more runs." if self.new_runs else "Give a simulator (--study), or make the runs of `design`."
        failed, notes = int(self.emulator.runs.lacking_any(self.chances.state.outputs).sum()), []
        if self.beyond_runs:
            opening = "The failure region lies" if self.probability["estimate"] else "Any failure region lies"
            notes.append(f"{opening} beyond the runs, {self._how_beyond()}. The emulator is untested there. {advice}")
        elif not self.resolved and not self.settled:
            notes.append(f"The chance is not resolved, so rely on its upper limit alone. {advice}")
        if failed:
            notes.append(
                f"The simulator gave no result in {counted(failed, 'run')}. The figures take it to work there too, so "
                "if that means a failed part, the chance is larger."
            )
        return notes

    @property
    def notes(self) -> list[str]:
        """The cautions, and what was assumed."""
        return [*self.cautions, *self._unscouted, *self.assumed]

    @working("Choosing runs")
    def design(self, n: int, seed: Seed = 0) -> pd.DataFrame:
        """Choose the runs that would narrow the chance most, to be made together.

        Args:
            n: How many runs.
            seed: For the candidate points.

        Returns:
            A table of inputs, with a row for each run.
        """
        count = cube.run_count(n, MOST_BATCH)
        with blas_threads_for(len(self.emulator.runs.x)):
            return next_batch(self.chances, count, self.settled, self.steps, generator(seed))[0]

    def plot(self, units: Mapping[Any, str] | None = None) -> Figure:
        """Plot each limit's chance, the inputs that drive failure, where it happens, and the progress of new runs.

        Args:
            units: The unit of each input, by name, for the axes.

        Returns:
            A Matplotlib figure.
        """
        from emulate.analysis.reliability.plots import plot_reliability

        tables = self._listed_limits(), self.drivers.iloc[:_MOST_ROWS], self.likeliest, self.history
        return plot_reliability(self.chances, *tables, self.level, self.emulator.units | dict(units or {}))

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, for JSON.

        Returns:
            The chances, the likeliest failures, the drivers, the history of any new runs, and the notes.
        """
        flags = ("level", "resolved", "beyond_runs", "settled", "index", "new_runs", "notes")
        return {
            "probability": self.probability.to_dict(),
            "passing": self.passing.to_dict(),
            "by_limit": self.by_limit.to_dict("index"),
            "likeliest": self.likeliest.to_dict("records"),
            "drivers": self.drivers.to_dict("index"),
            "history": self.history.reset_index().to_dict("records"),
            **{name: getattr(self, name) for name in flags},
            **standing_as_data(self.emulator.validation),
        }

    def sections(self) -> list[Section]:
        sections: list[Section] = [self._headline(), *self.cautions]
        if len(self.chances.state.sides) > 1:
            limits = self._listed_limits().iloc[:-1]
            words = [chance_with_interval(*row) for row in limits[COLUMNS].to_numpy()]
            table = pd.DataFrame({"chance": words}, limits.index).rename_axis(columns="limit broken")
            shares = (limits["estimate"] / (self.probability["estimate"] or 1.0)).map(_share).to_numpy()
            sections.append(table.assign(**{"share of failures": shares}) if self.resolved else table)
        if len(self.likeliest):
            sections += ["The inputs that drive failure, and the likeliest way to fail in each region:", self._causes()]
        return [*sections, *self._unscouted, *self.assumed, standing(self.emulator.validation)]

    @cached_property
    def _table(self) -> pd.DataFrame:
        labels = [*map(str, self.chances.state.sides), "any limit"]
        return pd.DataFrame(self.chances.table(self.level), labels, [*COLUMNS, "sd"])

    @cached_property
    def _unscouted(self) -> list[str]:
        left = most_scouts(self.chances.state) - sum(step.scouts for step in self.steps)
        if self.beyond_runs or not len(scout(self.chances, min(left, 1), np.random.default_rng(0))):
            return []
        return ["In some directions no run lies as far out as failures do. Only more runs could rule out others there."]

    def _listed_limits(self) -> pd.DataFrame:
        """The likeliest few sides, and then the whole."""
        sides = self._table.iloc[:-1].sort_values(["estimate", "high"], ascending=False, kind="stable")
        return pd.concat([sides.iloc[:_MOST_ROWS], self._table.iloc[-1:]])

    def _headline(self) -> str:
        (estimate, low, high), sides = self.probability[COLUMNS], self.chances.state.sides
        event = f"that {sides[0]}" if len(sides) == 1 else "that any limit is broken"
        if not self.resolved:
            known = f"is {'not resolved, but is probably ' * bool(high >= NEGLIGIBLE)}below {chance(high)}."
        elif estimate > 0.5 and not is_resolved(1 - high, 1 - low):
            known = f"is above {chance(low)}, so the yield is below {_percentage(1 - low)}."
        else:
            known = f"is {chance(estimate)}, with a {percent(self.level)} interval of {chance(low)} to {chance(high)}."
            yields = [_percentage(value) for value in self.passing[COLUMNS]]
            known += (
                f" That is about 1 in {float(f'{1 / estimate:.2g}'):,.0f}."
                if estimate < _RARE
                else " The yield is {} ({} to {}).".format(*yields)
            )
        spent = f" The simulator made {counted(self.new_runs, 'new run')}"
        spent += ", and no more are needed." if self.settled and not self._unscouted else ". More would add certainty."
        return f"The chance {event} {known}{spent * bool(self.new_runs)}"

    def _causes(self) -> pd.DataFrame:
        drivers, regions = self.drivers.iloc[:_MOST_ROWS], self.likeliest.iloc[:_MOST_REGIONS]
        usual = {name: _cell(value, sd) for name, value, sd in drivers[["usual", "sd"]].dropna().itertuples()}
        table = pd.DataFrame({"importance": drivers["importance"].map(_share), "usual": usual}, drivers.index)
        inputs = pd.DataFrame({name: regions[name].apply(_cell, sd=sd) for name, sd in drivers["sd"].items()})
        limit, share, distance = (regions[name] for name in causes.REGION_COLUMNS)
        below = {
            "limit broken": limit,
            "share of failures": share.map(_share),
            "sds out": distance.map("{:.2f}".format),
        }
        cells = pd.concat([inputs, pd.DataFrame(below)], axis=1).T
        cells.columns = [f"region {place + 1}" for place in range(len(regions))]
        return pd.concat([table, cells], axis=1).fillna("")

    def _how_beyond(self) -> str:
        state, sample = self.chances.state, self.chances.sample
        if sample.fails.any():
            outside = self.emulator.domain.outside(state.values(sample.scores[sample.fails]))
            mostly = sample.weights[sample.fails] @ outside > self.chances.estimates[-1] / 4
            if mostly.any():
                return self.emulator.domain.where(mostly[None])
        sides = [side for side, share in zip(state.sides, self.by_limit["share"], strict=True) if not share < 0.1]
        return f"since no run comes near {listing(sides, 4)}"


def _share(value: float) -> str:
    return "<1%" if 0 < value < 0.005 else f"{value:.0%}"


def _percentage(value: float) -> str:
    return f"{100 * float(chance(value)):.10g}%"


def _cell(value: Any, sd: float) -> str:
    """To a few hundredths of the input's sd, however large its offset. More digits would show only sampling error."""
    if not isinstance(value, float) or not sd > 0:
        return str(value)
    return f"{round(value, -int(np.floor(np.log10(sd / 20)))) + 0.0:.12g}"
