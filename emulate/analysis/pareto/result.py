"""What `emulate.pareto` finds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from designs import cube
from designs.space import Seed, generator
from emulate.analysis.inputs.assumptions import space_in_words
from emulate.analysis.inputs.region import kept_to
from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.intervals import COLUMNS, interval, percent
from emulate.analysis.optimization.result import cell
from emulate.analysis.optimization.steering import failed_runs
from emulate.analysis.pareto.draws import FrontDraws
from emulate.analysis.pareto.evolution import spread_out
from emulate.analysis.pareto.goals import Goals
from emulate.analysis.pareto.improvement import propose
from emulate.analysis.simulating import MOST_BATCH
from emulate.display import Printable, Section, number, with_error
from emulate.emulator.emulator import Emulator
from emulate.emulator.record import standing, standing_as_data
from emulate.gp.arrays import Array
from emulate.notices import counted, listing
from emulate.threads import blas_threads_for
from emulate_support.progress import working

if TYPE_CHECKING:
    from emulate.plotting import Figure

_LISTED = 5  # designs
_LEAST_BULGE = 0.02  # of the front's extent; a flatter front has no knee
_MOST_DOUBT, _MOST_SHORTFALL = 0.05, 0.25  # of the hypervolume, beyond which there is a warning


@dataclass(frozen=True, eq=False, repr=False)
class ParetoFront(Printable):
    """The best trade-offs found by `emulate.pareto`.

    Attributes:
        unknowns: The inputs that were searched over.
        goals: What was asked for: the goals and the limits.
        unit: The front's designs, in the unit cube.
        breaches: How far each design breaks the limits, or 0.
        given: The emulator that `pareto` was given.
        level: The probability that each interval holds.
        seed: For the draws that measure the front's uncertainty.
    """

    unknowns: Unknowns
    goals: Goals
    unit: Array
    breaches: Array
    given: Emulator
    level: float
    seed: int

    @property
    def emulator(self) -> Emulator:
        """The emulator that gave the front: the one that was given, fitted again to include any new runs."""
        return self.unknowns.emulator

    @property
    def new_runs(self) -> int:
        """How many runs the simulator made."""
        return len(self.emulator.runs.x) - len(self.given.runs.x)

    @property
    def feasible(self) -> bool:
        """Whether any design is predicted to keep to the limits. If not, the front is empty."""
        return not self.breaches.any()

    @property
    def front(self) -> pd.DataFrame:
        """Each design's inputs and predicted outputs, in order of the first goal."""
        return self._table.iloc[: None if self.feasible else 0].copy()

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """For each row of the `front`, each output's noise-free mean, sd and interval."""
        return self._figures.iloc[: None if self.feasible else 0].copy()

    @property
    def knee(self) -> pd.Series | None:
        """The row of the `front` past which a little more of one goal costs much of another.

        With each goal scaled from 0 at its best on the front to 1 at its worst, it has the least sum. If the front
        does not bulge that way, it is the most even compromise, whose worst goal is least bad.
        """
        return self._table.iloc[self._knee] if self.feasible else None

    @cached_property
    def best_runs(self) -> pd.DataFrame:
        """The inputs and outputs of the runs that kept to the limits, and that no other such run beats."""
        return self.goals.undominated_runs(self.unknowns)[0]

    @cached_property
    def shortfall(self) -> pd.Series:
        """The share of the true front's hypervolume that these designs may miss, with its interval."""
        shares = self.draws.shortfalls(self.goals.reference(self.emulator, self.goals.costs(self._table)))
        return pd.Series(interval(np.median(shares, axis=0), self.level, shares) if self.feasible else np.nan, COLUMNS)

    @cached_property
    @working("Drawing")
    def draws(self) -> FrontDraws:
        return FrontDraws(self.unknowns, self.goals, self.unit, generator(self.seed))

    @cached_property
    def notes(self) -> list[str]:
        """What the user should know before relying on the front."""
        goals, notes = self.goals, []
        if not self.feasible:
            notes.append(
                f"No design was found that keeps to the limits on {listing(goals.limits)} with "
                f"{percent(goals.confidence)} confidence. Widen the limits, lower the confidence, or add runs."
            )
        elif self._is_doubtful:
            notes.append("The emulator is too unsure to settle the front: much better designs may exist. Add runs.")
        notes += self.unknowns.cautions(self.unit, "the front", goals.outputs)
        return notes + failed_runs(self.given, self.emulator, goals)

    @working("Choosing runs")
    def design(self, n: int, seed: Seed = 0) -> pd.DataFrame:
        """Choose the runs that are expected to improve the front most, to be made together.

        Args:
            n: How many runs.
            seed: For the search.

        Returns:
            A table of inputs, with a row for each run.
        """
        with blas_threads_for(len(self.emulator.runs.x)):
            return propose(self.unknowns, self.goals, cube.run_count(n, MOST_BATCH), generator(seed))

    def sections(self) -> list[Section]:
        whole = self.unknowns.whole
        return [
            self._headline(),
            *self.notes,
            self._examples(),
            *self._reading(),
            *kept_to(whole),
            space_in_words("Searched", whole),
            standing(self.emulator.validation),
        ]

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, for JSON.

        Returns:
            The goals, the front with its predictions and knee, the best runs and the notes.
        """
        goals = self.goals
        return {
            "minimize": [name for name, sign in zip(goals.names, goals.signs, strict=True) if sign > 0],
            "maximize": [name for name, sign in zip(goals.names, goals.signs, strict=True) if sign < 0],
            "feasible": self.feasible,
            "level": self.level,
            "front": self.front.to_dict("records"),
            "predictions": self.predictions.to_dict("records"),
            "knee": self._table.iloc[[self._knee]].to_dict("records")[0] if self.feasible else None,
            "shortfall": self.shortfall.to_dict() if self.feasible else None,
            "best_runs": self.best_runs.to_dict("records"),
            "new_runs": self.new_runs,
            "notes": self.notes,
        } | standing_as_data(self.emulator.validation)

    def plot(self) -> Figure:
        """Plot each pair of goals along the front, with its uncertainty, and how the inputs change along it.

        Returns:
            A Matplotlib figure.
        """
        from emulate.analysis.pareto.plots import plot_front

        return plot_front(self.unknowns, self.goals, self.front, self.predictions, self.knee, self.draws, self.level)

    @property
    def _is_doubtful(self) -> bool:
        if len(self.unit) == 1:  # which has no extent to measure a hypervolume by
            gains = self.draws.costs[:, :1] - self.draws.costs
            is_beaten = (gains > self.goals.resolution(self.emulator)).any(axis=2) & self.draws.feasible
            return bool(is_beaten.any(axis=1).mean() > 1 - self.level)
        return bool(np.ptp(self.shortfall) > _MOST_DOUBT or self.shortfall["high"] > _MOST_SHORTFALL)

    @cached_property
    def _inputs(self) -> pd.DataFrame:
        return self.unknowns.complete(self.unknowns.space.from_unit(self.unit))

    @cached_property
    def _figures(self) -> pd.DataFrame:
        return self.emulator.predict(self._inputs, noise=False, quiet=True).to_frame(self.level)

    @cached_property
    def _table(self) -> pd.DataFrame:
        return self._inputs.join(pd.DataFrame({name: self._figures[f"{name}_mean"] for name in self.emulator.outputs}))

    @cached_property
    def _scaled(self) -> Array:
        costs = self.goals.costs(self._table)
        return (costs - costs.min(axis=0)) / np.maximum(np.ptp(costs, axis=0), self.goals.resolution(self.emulator))

    @cached_property
    def _bulges(self) -> bool:
        sums = self._scaled.sum(axis=1)
        return bool(sums.min() < sums[self._scaled.argmin(axis=0)].min() - _LEAST_BULGE)

    @cached_property
    def _knee(self) -> int:
        return int((self._scaled.sum(axis=1) if self._bulges else self._scaled.max(axis=1)).argmin())

    def _headline(self) -> str:
        goals = self.goals
        aims = listing(
            f"{'least' if sign > 0 else 'greatest'} {name}" for name, sign in zip(goals.names, goals.signs, strict=True)
        )
        made = f" The simulator made {counted(self.new_runs, 'new run')}." * bool(self.new_runs)
        if not self.feasible:
            return f"The limits are NOT met, so there is no front for {aims}.{made}"
        if len(self.unit) == 1:
            return f"No trade-off was found: one design is predicted to give the {aims}.{made}"
        knee = listing(f"{name} {number(self._table[name].iloc[self._knee])}" for name in goals.names)
        middle = "Its knee is at" if self._bulges else "It has no knee, and the most even compromise is"
        return f"The front for {aims} has {counted(len(self.unit), 'design')}. {middle} {knee}.{made}"

    def _examples(self) -> pd.DataFrame:
        """The knee, the best design for each goal, and others between them, side by side."""
        rows = np.sort(spread_out(self._scaled, _LISTED, [self._knee]))
        best = dict(zip(self._scaled.argmin(axis=0), (f"best {name}" for name in self.goals.names), strict=True))
        middle = "closest" if not self.feasible else "answer" if len(self.unit) == 1 else "knee"
        labels = best | {self._knee: middle if self._bulges or len(self.unit) == 1 else "compromise"}
        table = self._inputs.iloc[rows].map(cell).astype(str)
        for name in self.goals.outputs:
            mean, low, high = (self._figures[f"{name}_{figure}"].iloc[rows] for figure in ("mean", "low", "high"))
            errors = np.maximum(high - mean, mean - low)
            table[name] = list(map(with_error, mean, errors.where(errors > 1e-4 * mean.abs(), 0.0)))
        table = table.set_axis([labels.get(row, f"row {row}") for row in rows]).T
        return table.assign(limits=list(map(self.goals.in_words, table.index))) if self.goals.limits else table

    def _reading(self) -> list[str]:
        sentences = [f"The outputs are predictions, and ± covers their {percent(self.level)} intervals."]
        if self.goals.limits and self.feasible:
            sentences.append(f"Each limit is predicted to hold with {percent(self.goals.confidence)} confidence.")
        if self.feasible and len(self.unit) > 1:
            estimate, low, high = (f"{share:.1%}" for share in self.shortfall)
            sentences.append(
                f"These designs miss about {estimate} ({low} to {high}) of the best possible trade-offs, measured by "
                "hypervolume, through the emulator's error and the gaps between them."
            )
        return [" ".join(sentences)]
