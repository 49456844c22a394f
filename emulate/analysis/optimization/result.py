"""What `emulate.optimize` finds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from designs import cube
from designs.space import Seed, Space, generator
from emulate.analysis.inputs.assumptions import space_in_words
from emulate.analysis.inputs.region import kept_to
from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.intervals import percent
from emulate.analysis.optimization.goals import Goal
from emulate.analysis.optimization.improvement import propose
from emulate.display import Printable, Section, number
from emulate.emulator.emulator import Emulator
from emulate.emulator.record import standing, standing_as_data
from emulate.gp.arrays import Array
from emulate.notices import counted, listing
from emulate.threads import blas_threads_for

if TYPE_CHECKING:
    from emulate.plotting import Figure

MOST_BATCH = 200


@dataclass(frozen=True, eq=False, repr=False)
class Optimization(Printable):
    """The best point found by `emulate.optimize`.

    Attributes:
        unknowns: The inputs that were searched over.
        goal: What was asked for: the output, the utility and the limits.
        ends: The point at which each start ended, in the unit cube, best first.
        costs: The objective that was minimised, at each of the `ends`.
        breaches: The constraint violation at each of the `ends`: how far it breaks the limits, or 0.
        given: The emulator that `optimize` was given.
        level: The probability that each interval holds.
    """

    unknowns: Unknowns
    goal: Goal
    ends: Array
    costs: Array
    breaches: Array
    given: Emulator
    level: float

    @property
    def guide(self) -> Emulator:
        """The emulator that gave the answer. A simulator's runs are steered by a single quick model."""
        return self.unknowns.emulator

    @cached_property
    def emulator(self) -> Emulator:
        """The emulator that was given, fitted again to include any new runs."""
        return Emulator.fitted(self.guide.runs, self.given.settings) if self.new_runs else self.given

    @property
    def new_runs(self) -> int:
        """How many runs the simulator made."""
        return len(self.guide.runs.x) - len(self.given.runs.x)

    @property
    def point(self) -> pd.DataFrame:
        """The answer as a table of one row, ready for the simulator or `predict`."""
        return self.unknowns.complete(self.unknowns.space.from_unit(self.ends[:1]))

    @property
    def x(self) -> Any:
        """The answer's inputs: a Series, or an array if the emulator was fitted to arrays."""
        x = self.point[self.guide.inputs].iloc[0].rename(None)
        return x if self.guide.runs.named_inputs else x.to_numpy()

    @property
    def mean(self) -> float:
        """The output's predicted mean at the answer."""
        return float(self.outputs["mean"][self.goal.output])

    @property
    def sd(self) -> float:
        """The sd of that prediction, without noise."""
        return float(self.outputs["sd"][self.goal.output])

    @property
    def utility(self) -> float:
        """The utility at the answer, which weighs the mean and the sd."""
        return float(self.goal.sign * self.costs[0])

    @property
    def feasible(self) -> bool:
        """Whether the answer keeps to the limits. If not, no point was found that does."""
        return not self.breaches[0]

    @cached_property
    def outputs(self) -> pd.DataFrame:
        """Each output's noise-free prediction at the answer, with its interval."""
        figures = self.guide.predict(self.point, noise=False, quiet=True).to_frame(self.level).to_numpy()
        return pd.DataFrame(figures.reshape(-1, 4), self.guide.outputs, ["mean", "sd", "low", "high"])

    @cached_property
    def best_run(self) -> pd.Series | None:
        """The inputs and outputs of the best run that meets all the conditions, if any does."""
        ranked = self.goal.ranked_runs(self.unknowns)[0]
        return ranked.iloc[0] if len(ranked) else None

    @cached_property
    def optima(self) -> pd.DataFrame:
        """The different points at which the starts ended, best first, with their utilities."""
        places = cube.embed(self.unknowns.space, self.unknowns.space.marginal_unit(self.ends), 2)
        repeats = np.tril(np.abs(places[:, None] - places).max(axis=2) < 0.05, -1).any(axis=1)
        rows = ~repeats & (self.breaches <= self.breaches[0])
        return self.unknowns.space.from_unit(self.ends[rows]).assign(**{"(utility)": self.goal.sign * self.costs[rows]})

    @cached_property
    def notes(self) -> list[str]:
        """What the user should know before relying on the answer."""
        goal, notes = self.goal, []
        if not self.feasible:
            notes.append(
                f"No point was found that keeps to the limits on {listing(goal.limits)} with "
                f"{percent(goal.confidence)} confidence, and this one comes closest. Widen the limits, lower the "
                "confidence, or add runs."
            )
        if goal.target is not None and goal.sign > 0:
            spread = self.guide.runs.y[goal.output][self.guide.runs.used].std()
            if abs(self.mean - goal.target) > 2 * self.sd + 1e-3 * spread:
                notes.append(f"The target is out of reach: the nearest value found is {number(self.mean)}.")
        if (outside := self.guide.domain.outside(self.guide.encoding.values(self.point)[0])).any():
            notes.append(f"The answer lies {self.guide.domain.where(outside)}. The emulator is untested there.")
        if failed := int(self.guide.runs.lacking_any([goal.output, *goal.limits])[len(self.given.runs.x) :].sum()):
            notes.append(f"{failed:,} of the {self.new_runs:,} new runs failed.")
        if self.failure_probability > 2 * goal.failure_risk:
            notes.append(f"The chance that the simulator fails at the answer is {self.failure_probability:.0%}.")
        return notes

    @property
    def failure_probability(self) -> float:
        """The chance that the simulator fails at the answer."""
        return float(np.asarray(self.guide.failure_probability(self.point, [self.goal.output, *self.goal.limits]))[0])

    def design(self, n: int, seed: Seed = 0) -> pd.DataFrame:
        """Choose the runs that have the greatest expected improvement, to be made together.

        Args:
            n: How many runs.
            seed: For the starting points of the search.

        Returns:
            A table of inputs, with a row for each run.
        """
        with blas_threads_for(len(self.guide.runs.x)):
            return propose(self.unknowns, self.goal, cube.run_count(n, MOST_BATCH), generator(seed))

    def sections(self) -> list[Section]:
        goal, outputs = self.goal, self.outputs
        inputs = pd.DataFrame({"answer": self.point.iloc[0]})
        shown = outputs if len(outputs) <= 12 else outputs.loc[list(dict.fromkeys([goal.output, *goal.limits]))]
        if goal.limits:
            shown = shown.assign(limits=[_in_words(*goal.limits.get(name, ())) for name in shown.index])
        if self.best_run is not None:
            inputs, shown = (table.assign(**{"best run": self.best_run}) for table in (inputs, shown))
        inputs = inputs.map(_cell)
        if any(remarks := self._remarks()):
            inputs["note"] = remarks
        sections: list[Section] = [self._headline(), *self.notes, inputs, *kept_to(self.unknowns.whole), shown]
        return [
            *sections,
            *self._other_optima(),
            space_in_words("Searched", self.unknowns.whole),
            standing(self.guide.validation),
        ]

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, for JSON.

        Returns:
            The answer, the predictions there, the best run, the other optima and the notes.
        """
        return {
            "output": self.goal.output,
            "x": self.point.to_dict("records")[0],
            "level": self.level,
            "mean": self.mean,
            "sd": self.sd,
            "utility": self.utility,
            "feasible": self.feasible,
            "failure_probability": self.failure_probability,
            "outputs": self.outputs.to_dict("index"),
            "best_run": None if self.best_run is None else self.best_run.to_dict(),
            "optima": self.optima.to_dict("records"),
            "new_runs": self.new_runs,
            "notes": self.notes,
        } | standing_as_data(self.guide.validation)

    def plot(self) -> Figure:
        """Plot the output along each input through the answer, and the progress of any new runs.

        Returns:
            A Matplotlib figure.
        """
        from emulate.analysis.optimization.plots import plot_optimum

        return plot_optimum(self.unknowns, self.goal, self.ends[0], self.mean, self.level, self.new_runs)

    def _headline(self) -> str:
        goal = self.goal
        if goal.target is None:
            aim = f"{'Least' if goal.sign > 0 else 'Greatest'} {goal.output}"
        else:
            aim = f"{goal.output} {'nearest to' if goal.sign > 0 else 'furthest from'} {number(goal.target)}"
        low, high = (number(self.outputs[end][goal.output]) for end in ("low", "high"))
        sentences = {
            "The limits are NOT met.": not self.feasible,
            f"{aim}: {number(self.mean)}, with a {percent(self.level)} interval of {low} to {high}.": True,
            f"Uncertainty is weighed by the utility {goal.utility!r}, with risk {goal.risk:g}.": goal.risk,
            f"The simulator made {counted(self.new_runs, 'new run')}.": self.new_runs,
        }
        return " ".join(sentence for sentence, applies in sentences.items() if applies)

    def _other_optima(self) -> list[Section]:
        """The best few beside the answer, in the inputs where they differ."""
        best = self.optima.iloc[:5]
        if len(best) == 1:
            return []
        mean = self.guide.predict(self.unknowns.complete(best), noise=False, quiet=True).to_frame()
        table = best.drop(columns="(utility)").map(_cell)
        table = table.loc[:, table.nunique() > 1]
        table[self.goal.output] = mean[f"{self.goal.output}_mean"].map(number).to_numpy()
        labels = ["answer", *(f"other {place}" for place in range(1, len(best)))]
        return ["Other starts ended elsewhere:", table.set_axis(labels).T]

    def _remarks(self) -> list[str]:
        """For each input, whether it is fixed or at an end of its range."""
        space, remarks = self.unknowns.space, dict.fromkeys(self.unknowns.whole, "fixed")
        around = Space.from_unit(space, np.clip(space.marginal_unit(self.ends[:1]) + np.array([[-1e-5], [1e-5]]), 0, 1))
        ends = Space.from_unit(space, np.outer([0.0, 1.0], np.ones(len(space))))
        for name in space:
            at_low, at_high = (around[name] == ends[name]) & (not space[name].levels)
            remarks[name] = "at its lower end" if at_low else "at its upper end" if at_high else ""
        return list(remarks.values())


def _in_words(low: float = -np.inf, high: float = np.inf) -> str:
    if np.isfinite(low):
        return f"{number(low)} to {number(high)}" if np.isfinite(high) else f"at least {number(low)}"
    return f"at most {number(high)}" if np.isfinite(high) else ""


def _cell(value: Any) -> Any:
    return number(value) if isinstance(value, float) else value
