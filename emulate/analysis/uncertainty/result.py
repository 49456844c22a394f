"""What `emulate.uncertainty` finds."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from emulate.analysis.intervals import COLUMNS, percent, worded
from emulate.analysis.reliability.wording import chance_with_interval
from emulate.analysis.scope import MOST_LISTED, Scope
from emulate.analysis.uncertainty.statistics import OutputStatistics, WantedStatistics
from emulate.display import Printable, Section, number
from emulate.emulator.record import standing_as_data
from emulate_support.progress import working

if TYPE_CHECKING:
    from emulate.plotting import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Uncertainty(Printable):
    """Statistics of the output's distribution, from `emulate.uncertainty`.

    Each has an estimate, an interval from low to high, and its own sd. With several outputs, `u[output]` is one
    output's result, and `by_output` gives every output's estimates.

    Attributes:
        subject: The scope of the analysis: the emulator, the outputs, the inputs' distribution, and `notes` on what
            was assumed.
        question: The `quantiles`, `thresholds` and `noise` that were asked for.
    """

    subject: Scope
    question: WantedStatistics
    _by_representative: dict[Hashable, OutputStatistics]
    _on_every_column: Callable[[], pd.DataFrame]
    _analyse: Callable[[Scope], Uncertainty]

    @property
    def outputs(self) -> list[Hashable]:
        """The names of the outputs that were analysed."""
        return self.subject.outputs.tolist()

    @property
    def stations(self) -> list[Hashable]:
        """The representative outputs, whose intervals are at hand. The others' are worked out when asked for."""
        return [name for name in self.outputs if name in self._by_representative]

    @property
    def mean(self) -> pd.Series:
        """The output's mean."""
        return self._statistics.mean.copy()

    @property
    def variance(self) -> pd.Series:
        """The output's variance."""
        return self._statistics.variance.copy()

    @property
    def sd(self) -> pd.Series:
        """The output's standard deviation: the root of `variance`."""
        roots = np.sqrt(self.variance[COLUMNS])
        return pd.Series({**roots, "sd": self.variance["sd"] / (2 * roots["estimate"] or 1.0)}, name="sd")

    @property
    def quantiles(self) -> pd.DataFrame:
        """The quantiles that were asked for, with a row for each probability."""
        return self._statistics.quantiles.copy()

    @property
    def distribution(self) -> pd.DataFrame:
        """The quantiles at every hundredth, and further out in both tails."""
        return self._statistics.distribution.copy()

    @property
    def above(self) -> pd.DataFrame:
        """The exceedance probability: the chance that the output is above each threshold."""
        return self._statistics.above.copy()

    @property
    def below(self) -> pd.DataFrame:
        """The chance that the output is at or below each threshold."""
        above = self.above
        return above.assign(estimate=1 - above["estimate"], low=1 - above["high"], high=1 - above["low"])

    @property
    def failure_probability(self) -> float:
        """The share of the inputs' distribution where the simulator fails, to judge by its failed runs."""
        return self.subject.failing

    def __getitem__(self, output: Hashable) -> Uncertainty:
        scope = self.subject.only(output)
        if output not in self._by_representative:
            return self._analyse(scope)
        return Uncertainty(scope, self.question, self._by_representative, self._on_every_column, self._analyse)

    def to_frame(self) -> pd.DataFrame:
        """One output's statistics in one table.

        Returns:
            A row each for the mean, the sd, the quantiles and the chances, with estimate, low, high and sd.
        """
        rows = np.vstack([self.mean, self.sd, self.quantiles, self.above])
        return pd.DataFrame(rows, self.question.labels(self.outputs[0]), self.mean.index)

    def by_output(self) -> pd.DataFrame:
        """The estimates for every output.

        Returns:
            A row for each output, and a column for each row of `to_frame`.
        """
        return self._estimates.copy()

    @working("Plotting")
    def plot(self, units: Mapping[Any, str] | None = None, along: str | None = None) -> Figure:
        """Plot the distribution with a band for the emulator's uncertainty, or the quantiles along a curve.

        Args:
            units: Units for the axes, by the name of an input or output, beyond those that the emulator has.
            along: The label of a curve's axis, such as "frequency (Hz)".

        Returns:
            A Matplotlib figure.
        """
        from emulate.analysis.uncertainty import plots

        units = self.subject.units(units)
        if len(self.outputs) > MOST_LISTED:
            tables = {name: self[name].to_frame() for name in self.stations}
            return plots.along_curve(self.subject, self._estimates, tables, self.question.quantiles, units, along)
        return plots.distributions(self.subject, self._by_representative, units)

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, for JSON.

        Returns:
            All the statistics. Among many outputs, only the `stations` have intervals.
        """
        found = {"outputs": self.outputs, "level": self.subject.level, "notes": self.subject.notes}
        found |= standing_as_data(self.subject.emulator.validation)
        found["failure_probability"] = self.failure_probability
        if len(self.outputs) == 1:
            return found | self._tables()
        estimates = {name: row.dropna().to_dict() for name, row in self._estimates.iterrows()}
        return found | {"by_output": {name: self[name]._tables() for name in self.stations}, "estimates": estimates}

    def sections(self) -> list[Section]:
        is_noisy = self.question.noise and self.subject.emulator.settings.noise is not None
        headline = (
            f"The distribution of {self.subject.title}{', noise included,' * is_noisy} when the inputs vary. The "
            f"{percent(self.subject.level)} intervals show how well the runs pin each figure down."
        )
        listed = self.subject.listed(self.stations)
        if len(listed) < len(self.outputs):
            headline += f" {len(listed)} of the outputs are listed."
        tables = [self[name]._worded() for name in listed]
        notes = [*self.subject.notes, self.subject.standing]
        if len(tables) <= 3:
            return [headline, *tables, *notes]
        cells = pd.concat(tables, axis=1).T.fillna("-").rename_axis("output")
        return [headline, *(cells.iloc[:, at : at + 2] for at in range(0, cells.shape[1], 2)), *notes]

    def _worded(self) -> pd.DataFrame:
        table, probabilities = self.to_frame(), len(self.above)
        values, chances = table.iloc[: len(table) - probabilities], table.iloc[len(table) - probabilities :]
        words = worded(values, partial(_beside, sd=self.sd["estimate"]))
        words += [chance_with_interval(*row) for row in chances[COLUMNS].to_numpy()]
        return pd.DataFrame({self.outputs[0]: words}, table.index)

    def _tables(self) -> dict[str, Any]:
        series = {name: getattr(self, name).to_dict() for name in ("mean", "variance", "sd")}
        tables = ("quantiles", "above", "below", "distribution")
        return series | {name: getattr(self, name).reset_index().to_dict("records") for name in tables}

    @cached_property
    def _estimates(self) -> pd.DataFrame:
        if len(self.stations) < len(self.outputs):
            return self._on_every_column()
        return pd.DataFrame([self[name].to_frame()["estimate"] for name in self.outputs], self.subject.outputs)

    @property
    def _statistics(self) -> OutputStatistics:
        return self._by_representative[self.subject.output]


def _beside(value: float, sd: float) -> str:
    """With enough digits to show a hundredth of the output's spread, however large its offset."""
    if not 0 < 10 * sd < abs(value):
        return number(value)
    return f"{value:.{int(np.log10(abs(value) / sd)) + 4}g}"
