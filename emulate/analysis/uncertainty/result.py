"""What `emulate.uncertainty` finds."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from emulate.analysis.intervals import COLUMNS, percent, worded
from emulate.analysis.subject import Subject
from emulate.display import Printable, Section, number
from emulate.gp.arrays import Array

if TYPE_CHECKING:
    from emulate.plotting import Figure

GRID = np.r_[0.001, 0.002, 0.005, np.arange(1, 100) / 100, 0.995, 0.998, 0.999]
"""The probabilities at which the whole distribution is given."""


class Question(NamedTuple):
    quantiles: Array
    thresholds: dict[Hashable, Array]
    noise: bool

    def labels(self, output: Hashable) -> list[str]:
        quantiles = (f"{100 * probability:g}% quantile" for probability in self.quantiles)
        return ["mean", "sd", *quantiles, *(f"P(> {threshold:.12g})" for threshold in self.thresholds[output])]


class Figures(NamedTuple):
    """One output's tables."""

    mean: pd.Series
    variance: pd.Series
    quantiles: pd.DataFrame
    distribution: pd.DataFrame
    above: pd.DataFrame

    @classmethod
    def of(cls, table: Array, quantiles: Array, thresholds: Array) -> Figures:
        columns = [*COLUMNS, "sd"]
        indexes = [
            *(pd.Index(each, name="probability") for each in (quantiles, GRID)),
            pd.Index(thresholds, name="threshold"),
        ]
        parts = np.split(table[2:], np.cumsum([len(quantiles), len(GRID)]))
        mean, variance = (pd.Series(row, columns, name=name) for row, name in zip(table, cls._fields[:2], strict=False))
        return cls(mean, variance, *(pd.DataFrame(*each, columns) for each in zip(parts, indexes, strict=True)))


@dataclass(frozen=True, eq=False, repr=False)
class Uncertainty(Printable):
    """Figures of the output's distribution. Each has an estimate, an interval from low to high, and its own sd.

    With several outputs, `u[output]` is one output's result, and `by_output` gives every output's estimates.
    """

    subject: Subject
    question: Question
    _at_stations: dict[Hashable, Figures]
    _on_every_column: Callable[[], pd.DataFrame]
    _analyse: Callable[[Subject], Uncertainty]

    @property
    def outputs(self) -> list[Hashable]:
        return self.subject.outputs.tolist()

    @property
    def stations(self) -> list[Hashable]:
        """The outputs whose intervals are at hand. Those of the others are worked out when they are asked for."""
        return [name for name in self.outputs if name in self._at_stations]

    @property
    def mean(self) -> pd.Series:
        return self._figures.mean.copy()

    @property
    def variance(self) -> pd.Series:
        return self._figures.variance.copy()

    @property
    def sd(self) -> pd.Series:
        """The output's standard deviation: the root of `variance`."""
        roots = np.sqrt(self.variance[COLUMNS])
        return pd.Series({**roots, "sd": self.variance["sd"] / (2 * roots["estimate"] or 1.0)}, name="sd")

    @property
    def quantiles(self) -> pd.DataFrame:
        return self._figures.quantiles.copy()

    @property
    def distribution(self) -> pd.DataFrame:
        """The quantiles at every hundredth, and further out in both tails."""
        return self._figures.distribution.copy()

    @property
    def above(self) -> pd.DataFrame:
        """The probability that the output exceeds each threshold."""
        return self._figures.above.copy()

    @property
    def below(self) -> pd.DataFrame:
        """The probability that it does not."""
        above = self.above
        return above.assign(estimate=1 - above["estimate"], low=1 - above["high"], high=1 - above["low"])

    @property
    def failure_probability(self) -> float:
        """The share of the inputs' distribution where the simulator fails, to judge by its failed runs."""
        return self.subject.failing

    def __getitem__(self, output: Hashable) -> Uncertainty:
        subject = self.subject.only(output)
        if output not in self._at_stations:
            return self._analyse(subject)
        return Uncertainty(subject, self.question, self._at_stations, self._on_every_column, self._analyse)

    def to_frame(self) -> pd.DataFrame:
        """One output's mean, sd, quantiles and probabilities, a row for each."""
        rows = np.vstack([self.mean, self.sd, self.quantiles, self.above])
        return pd.DataFrame(rows, self.question.labels(self.outputs[0]), self.mean.index)

    def by_output(self) -> pd.DataFrame:
        """The estimates of `to_frame`, with a row per output."""
        return self._estimates.copy()

    def plot(self, units: Mapping[Any, str] | None = None) -> Figure:
        """The distribution, with a band for the emulator's uncertainty; for a curve, its quantiles along it."""
        from emulate.analysis.uncertainty import plots

        return plots.overview(self, units or {})

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON. Among many outputs, only the `stations` have intervals."""
        found = {"outputs": self.outputs, "level": self.subject.level, "notes": self.subject.notes}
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
        if len(tables) <= 3:
            return [headline, *tables, *self.subject.notes]
        cells = pd.concat(tables, axis=1).T.fillna("-").rename_axis("output")
        return [headline, *(cells.iloc[:, at : at + 2] for at in range(0, cells.shape[1], 2)), *self.subject.notes]

    def _worded(self) -> pd.DataFrame:
        table, probabilities = self.to_frame(), len(self.above)
        values, chances = table.iloc[: len(table) - probabilities], table.iloc[len(table) - probabilities :]
        words = worded(values, partial(_beside, sd=self.sd["estimate"])) + worded(chances, _chance)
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
    def _figures(self) -> Figures:
        return self._at_stations[self.subject.output]


def _chance(value: float) -> str:
    """With enough digits to tell it from a certainty."""
    return f"{value:.3g}" if value < 0.99 or value == 1 else f"{value:.{2 - int(np.log10(1 - value))}g}"


def _beside(value: float, sd: float) -> str:
    """With enough digits to show a hundredth of the output's spread, however large its offset."""
    if not 0 < 10 * sd < abs(value):
        return number(value)
    return f"{value:.{int(np.log10(abs(value) / sd)) + 4}g}"
