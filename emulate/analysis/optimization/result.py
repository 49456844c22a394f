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
from emulate.analysis.optimization.steering import failed_runs, refitted
from emulate.analysis.simulating import MOST_BATCH
from emulate.display import Printable, Section, number
from emulate.emulator.emulator import Emulator
from emulate.emulator.record import ValidationRecord, standing, standing_as_data
from emulate.gp.arrays import Array
from emulate.notices import counted, listing
from emulate.threads import blas_threads_for
from emulate_support.progress import working

if TYPE_CHECKING:
    from emulate.plotting import Figure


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
        simulated: Whether a simulator was at hand. Limits then count as met only where a run has met them.
    """

    unknowns: Unknowns
    goal: Goal
    ends: Array
    costs: Array
    breaches: Array
    given: Emulator
    level: float
    simulated: bool = False

    @property
    def guide(self) -> Emulator:
        """The emulator that gave the answer. A simulator's runs are steered by one quick model for each output."""
        return self.unknowns.emulator

    @cached_property
    def emulator(self) -> Emulator:
        """The emulator that was given, fitted again to include any new runs."""
        return refitted(self.given, self.guide)

    @property
    def new_runs(self) -> int:
        """How many runs the simulator made."""
        return len(self.guide.runs.x) - len(self.given.runs.x)

    @property
    def _validation(self) -> ValidationRecord | None:
        record = self.given.validation
        return record.after_refit() if record and self.new_runs else record

    @property
    def point(self) -> pd.DataFrame:
        """The answer as a table of one row, ready for the simulator or `predict`."""
        if self.shown:  # the run's own inputs, since rounding could take a copy across a limit
            return self._ranked_runs[self.unknowns.whole.names].iloc[:1].reset_index(drop=True)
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
        """Whether the answer keeps to the limits: as a run has shown if there was a simulator, or else as predicted."""
        return self.shown if self._needs_a_run else not self.breaches[0]

    @property
    def shown(self) -> bool:
        """Whether the answer is a run that kept to the limits."""
        return self._needs_a_run and self.best_run is not None

    @cached_property
    def outputs(self) -> pd.DataFrame:
        """Each output's noise-free prediction at the answer, with its interval."""
        figures = self.guide.predict(self.point, noise=False, quiet=True).to_frame(self.level).to_numpy()
        return pd.DataFrame(figures.reshape(-1, 4), self.guide.outputs, ["mean", "sd", "low", "high"])

    @cached_property
    def best_run(self) -> pd.Series | None:
        """The inputs and outputs of the best run that meets all the conditions, if any does."""
        return self._ranked_runs.iloc[0] if len(self._ranked_runs) else None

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
        if not self.feasible and self._needs_a_run:
            notes.append(
                f"No run has kept to the limits on {listing(goal.limits)}, and this point is the likeliest to. Widen "
                "the limits, or add runs."
            )
        elif not self.feasible:
            notes.append(
                f"No point was found that keeps to the limits on {listing(goal.limits)} with "
                f"{percent(goal.confidence)} confidence, and this one comes closest. Widen the limits, lower the "
                "confidence, or add runs."
            )
        notes += self._on_target()
        if (outside := self.guide.domain.outside(self.guide.encoding.values(self.point)[0])).any():
            notes.append(f"The answer lies {self.guide.domain.where(outside)}. The emulator is untested there.")
        notes += failed_runs(self.given, self.guide, goal)
        if self.failure_probability > 2 * goal.failure_risk:
            notes.append(f"The chance that the simulator fails at the answer is {self.failure_probability:.0%}.")
        return notes

    @property
    def failure_probability(self) -> float:
        """The chance that the simulator fails at the answer."""
        return float(np.asarray(self.guide.failure_probability(self.point, self.goal.outputs))[0])

    @working("Choosing runs")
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
        shown = outputs if len(outputs) <= 12 else outputs.loc[goal.outputs]
        if goal.limits:
            shown = shown.assign(limits=[goal.in_words(name) for name in shown.index])
        if self.best_run is not None and not self.shown:
            inputs, shown = (table.assign(**{"best run": self.best_run}) for table in (inputs, shown))
        inputs = inputs.map(cell)
        if any(remarks := self._remarks()):
            inputs["note"] = remarks
        sections: list[Section] = [self._headline(), *self.notes, inputs, *kept_to(self.unknowns.whole), shown]
        return [
            *sections,
            *self._other_optima(),
            space_in_words("Searched", self.unknowns.whole),
            standing(self._validation),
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
            "shown": self.shown,
            "failure_probability": self.failure_probability,
            "outputs": self.outputs.to_dict("index"),
            "best_run": None if self.best_run is None else self.best_run.to_dict(),
            "optima": self.optima.to_dict("records"),
            "new_runs": self.new_runs,
            "notes": self.notes,
        } | standing_as_data(self._validation)

    def plot(self) -> Figure:
        """Plot the output along each input through the answer, and the progress of any new runs.

        Returns:
            A Matplotlib figure.
        """
        from emulate.analysis.optimization.plots import plot_optimum

        return plot_optimum(self.unknowns, self.goal, self.ends[0], self.mean, self.level, self.new_runs)

    @property
    def _needs_a_run(self) -> bool:
        return self.simulated and self.goal.can_be_shown(self.guide)

    @cached_property
    def _ranked_runs(self) -> pd.DataFrame:
        return self.goal.ranked_runs(self.unknowns)[0]

    def _on_target(self) -> list[str]:
        goal = self.goal
        if goal.target is None or goal.sign < 0:
            return []
        spread = self.guide.runs.y[goal.output][self.guide.runs.used].std()
        is_missed = abs(self.mean - goal.target) > 2 * self.sd + 1e-3 * spread
        return [f"The target is out of reach: the nearest value found is {number(self.mean)}."] * int(is_missed)

    def _aim(self) -> str:
        goal = self.goal
        if goal.target is None:
            return f"{'Least' if goal.sign > 0 else 'Greatest'} {goal.output}"
        return f"{goal.output} {'nearest to' if goal.sign > 0 else 'furthest from'} {number(goal.target)}"

    def _headline(self) -> str:
        goal, aim = self.goal, self._aim()
        low, high = (number(self.outputs[end][goal.output]) for end in ("low", "high"))
        is_predicted = goal.limits and self.feasible and not self.shown
        sentences = {
            "The limits are NOT met.": not self.feasible,
            f"{aim}: {number(self.mean)}, in a run that kept to the limits.": self.shown,
            f"{aim}: {number(self.mean)}, with a {percent(self.level)} interval of {low} to {high}.": not self.shown,
            f"Each limit is predicted to hold with {percent(goal.confidence)} confidence.": is_predicted,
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
        table = best.drop(columns="(utility)").map(cell)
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


def cell(value: Any) -> Any:
    return number(value) if isinstance(value, float) else value
