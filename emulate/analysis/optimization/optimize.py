"""`emulate.optimize`: the inputs at which an output is least, greatest or on target."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from designs import cube
from designs.space import Seed, Space, generator
from emulate.analysis.inputs.unknowns import Unknowns, searched_space
from emulate.analysis.intervals import checked_level, percent
from emulate.analysis.optimization.goals import Goal
from emulate.analysis.optimization.improvement import improve, propose
from emulate.analysis.simulating import Simulator
from emulate.display import Printable, Section, number
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array
from emulate.notices import counted, listing, warn
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError, whole_number

if TYPE_CHECKING:
    from emulate.plotting import Figure

MOST_STARTS, MOST_BATCH = 200, 200


def optimize(
    emulator: Emulator,
    output: Hashable | None = None,
    *,
    maximize: bool = False,
    target: float | None = None,
    utility: str | int | None = None,
    risk: float | None = None,
    fixed: Mapping[str, Any] | None = None,
    limits: Mapping[Hashable, tuple[float | None, float | None]] | None = None,
    confidence: float = 0.95,
    failure_risk: float = 0.1,
    space: Space | None = None,
    starts: int = 10,
    simulator: Simulator | None = None,
    runs: int | None = None,
    batch: int = 1,
    level: float = 0.95,
    seed: Seed = 0,
) -> Optimization:
    """Find the inputs that minimise an output, maximise it, or bring it to a target.

    Args:
        emulator: From `emulate.fit` or `emulate.load`.
        output: Which one, if there are several.
        maximize: Seek the greatest value, and not the least.
        target: Seek this value.
        utility: How the predicted mean y and sd s are weighed, with b = `risk`, when minimising: "sd" (or 1) is
            y + b s, "variance" (2) is y + b s^2 / 2, "target" (3) is (y - target)^2 + b s^2, and "log" (4) is
            log y + b s^2 / (2 y^2). When maximising, the term in s is subtracted.
        risk: Positive to shun uncertain answers, negative to seek them. 1 if a utility or target is given, or else 0.
        fixed: Values at which to hold some inputs.
        limits: (low, high) by output. Either end may be None.
        confidence: The probability with which each limit must hold. 0.5 takes the emulator at its word.
        failure_risk: How much likelier a failed run may be at the answer than in the safest part of the space.
        space: Where to search. By default the emulator's space, or else the region that its runs span.
        starts: How many of the most promising points to descend from.
        simulator: A table of inputs in, the outputs out. It is run where the expected improvement is greatest.
        runs: How many new runs it may make. By default ten for each input.
        batch: How many runs it is given at a time.
        level: The probability that each interval holds.
        seed: For the starting points.
    """
    unknowns, rng = Unknowns(emulator, searched_space(emulator, space, fixed)), generator(seed)
    checked_level(level)
    goal = Goal.read(emulator, output, maximize, target, utility, risk, limits, confidence, failure_risk)
    if whole_number(starts, "starts") > MOST_STARTS or whole_number(batch, "batch") > MOST_BATCH:
        raise InputError(f"The limits are {MOST_STARTS} starts, and {MOST_BATCH} runs in a batch.")
    if simulator is None and (runs is not None or batch != 1):
        raise InputError("New runs need a simulator. Without one, `result.design(n)` says which to make.")
    with blas_threads_for(len(emulator.runs.x)):
        if simulator is not None:
            budget = 10 * len(unknowns) if runs is None else whole_number(runs, "runs")
            unknowns = improve(unknowns, goal, simulator, budget, batch, rng)
        result = Optimization(unknowns, goal, *goal.answer(unknowns, starts, rng), emulator, level)
    for note in result.notes:
        warn(note)
    return result


@dataclass(frozen=True, eq=False, repr=False)
class Optimization(Printable):
    """The best point found. `ends` holds the end of each start in the unit cube, best first."""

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
        return float(self.outputs["mean"][self.goal.output])

    @property
    def sd(self) -> float:
        return float(self.outputs["sd"][self.goal.output])

    @property
    def utility(self) -> float:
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
        places = cube.embed(self.unknowns.space, self.ends, 2)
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
        if self.guide.predict(self.point, quiet=True).outside[0]:
            notes.append("The answer lies outside the range of the runs, where the emulator is untested.")
        if failed := int(self.guide.runs.failed[len(self.given.runs.x) :].sum()):
            notes.append(f"{failed:,} of the {self.new_runs:,} new runs failed.")
        if self.failure_probability > 2 * goal.failure_risk:
            notes.append(f"The chance that the simulator fails at the answer is {self.failure_probability:.0%}.")
        return notes

    @property
    def failure_probability(self) -> float:
        return float(np.asarray(self.guide.failure_probability(self.point))[0])

    def design(self, n: int, seed: Seed = 0) -> pd.DataFrame:
        """The `n` runs that promise most improvement, to be made together."""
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
        return [self._headline(), *self.notes, inputs, shown, *self._other_optima()]

    def to_dict(self) -> dict[str, Any]:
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
        }

    def plot(self) -> Figure:
        """The output along each input through the answer, and the progress of any new runs."""
        from emulate.analysis.optimization.plots import plot_optimum

        return plot_optimum(self)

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
        around = space.from_unit(np.clip(self.ends[0] + [[-1e-6], [1e-6]], 0, 1))
        ends = space.from_unit(np.outer([0.0, 1.0], np.ones(len(space))))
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
