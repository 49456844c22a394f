"""What `emulate.optimize` finds when the inputs scatter."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from designs import cube
from designs.space import Seed, Space, generator
from emulate.analysis.inputs.assumptions import space_in_words
from emulate.analysis.inputs.region import kept_to
from emulate.analysis.intervals import COLUMNS, interval, percent
from emulate.analysis.optimization.result import Optimization, cell
from emulate.analysis.optimization.robust.runs import propose
from emulate.analysis.optimization.robust.search import RobustGoal, RobustSearch
from emulate.analysis.optimization.steering import failed_runs
from emulate.analysis.reliability.assessment import reliability
from emulate.analysis.reliability.result import Reliability
from emulate.analysis.reliability.wording import chance, chance_with_interval
from emulate.analysis.selection import Selection
from emulate.analysis.simulating import MOST_BATCH
from emulate.display import Section, number
from emulate.emulator.emulator import Emulator
from emulate.emulator.record import standing
from emulate.gp.arrays import Array
from emulate.notices import EmulatorWarning, counted, listing
from emulate.threads import blas_threads_for
from emulate_support.progress import working

if TYPE_CHECKING:
    from emulate.plotting import Figure

_PARTS, _PATHS = 2048, 200
_WORTH_A_NOTE = 0.01  # of the parts


@dataclass(frozen=True, eq=False, repr=False)
class RobustDesign(Optimization):
    """The best design under scatter, found by `emulate.optimize`.

    It is an `Optimization` whose `mean`, `sd` and `outputs` are those of the average over the scatter.

    Attributes:
        asked: The goal, the scatter and the reliability.
        nominal: The optimum if nothing scattered, and the uncontrolled inputs were at their medians.
        ranges: Where runs may be made.
        seed: For the samples of the scatter.
    """

    asked: RobustGoal = field(kw_only=True)
    nominal: Optimization = field(kw_only=True)
    ranges: Space = field(kw_only=True)
    seed: int = field(kw_only=True)

    @property
    def emulator(self) -> Emulator:
        """The emulator that gave the answer: the one that was given, fitted again to include any new runs."""
        return self.guide

    @property
    def best_run(self) -> None:
        """None, since no one run shows how a design fares under scatter."""

    @property
    def space(self) -> Space:
        """The distribution of the real inputs at the answer, for `emulate.reliability` and the other analyses."""
        return self.asked.space_at(self.unknowns, self.ends[:1])

    @cached_property
    @working("Predicting")
    def outputs(self) -> pd.DataFrame:
        """The goal's and the limits' outputs: each one's average over the scatter, and the emulator's error in that.

        The last column, `scatter`, is the output's own sd from one part to the next.
        """
        names, (points, parts) = self.goal.outputs, self._parts(self.ends[:1])
        paths = self.guide.paths(_PATHS, self.seed)
        drawn = np.column_stack([paths.at(points[: _PARTS // 4], name).mean(axis=1) for name in names])
        errors, means = drawn - drawn.mean(axis=0), parts.mean().to_numpy()
        ends = interval(means, self.level, means + errors)[:, 1:]
        figures = np.column_stack([means, errors.std(axis=0), ends, parts.std()])
        return pd.DataFrame(figures, names, ["mean", "sd", "low", "high", "scatter"])

    @cached_property
    @working("Finding the chances")
    def failures(self) -> Reliability | None:
        """What `emulate.reliability` finds at the answer from a sample of its own, if there are limits."""
        return self._assessed(self.ends[:1])

    @property
    def reliability(self) -> pd.Series | None:
        """The yield, which is the chance that every limit holds, with its interval."""
        return None if self.failures is None else self.failures.passing[COLUMNS].rename("reliability")

    @cached_property
    @working("Finding the chances")
    def nominal_reliability(self) -> pd.Series | None:
        """The same for the nominal optimum, under the same scatter."""
        failures = self._assessed(self.nominal.ends[:1])
        return None if failures is None else failures.passing[COLUMNS].rename("nominal_reliability")

    @property
    def price(self) -> float:
        """How much worse the answer's expected value is than the nominal optimum's value without scatter."""
        if self.goal.target is None:
            return self.goal.sign * (self.mean - self.nominal.mean)
        return self.goal.sign * (abs(self.mean - self.goal.target) - abs(self.nominal.mean - self.goal.target))

    @cached_property
    def notes(self) -> list[str]:
        """What the user should know before relying on the answer."""
        goal, notes, domain = self.goal, [], self.guide.domain
        if not self.feasible:
            notes.append(
                f"No design was found that keeps to the limits on {listing(goal.limits)} with a reliability of "
                f"{chance(self.asked.reliability)}, at {percent(goal.confidence)} confidence, and this one comes "
                "closest. Lessen the scatter, widen the limits, lower the reliability, or add runs."
            )
        values = self.guide.encoding.values_at(self._parts(self.ends[:1])[0])
        if (share := (outside := domain.outside(values)).any(axis=1).mean()) > _WORTH_A_NOTE:
            notes.append(f"{share:.0%} of the scatter lies {domain.where(outside)}. The emulator is untested there.")
        notes += self._on_target() + failed_runs(self.given, self.guide, goal)
        return notes + (self.failures.cautions if self.failures and self.feasible else [])

    @working("Choosing runs")
    def design(self, n: int, seed: Seed = 0) -> pd.DataFrame:
        """Choose the runs that would pin down the answer's cost and reliability most, to be made together.

        Args:
            n: How many runs. There may be fewer, as they are chosen from a few dozen scenarios.
            seed: For those scenarios.

        Returns:
            A table of inputs, with a row for each run.
        """
        with blas_threads_for(len(self.guide.runs.x)):
            search = RobustSearch(self.unknowns, self.asked, self.ends[:1], generator(seed))
            if self.goal.limits:
                search.resample()
            return propose(search, self.ranges, cube.run_count(n, MOST_BATCH))

    def sections(self) -> list[Section]:
        goal, scatter = self.goal, self.asked.scatter
        inputs = pd.DataFrame({"answer": self.point.iloc[0], "nominal optimum": self.nominal.point.iloc[0]}).map(cell)
        if any(remarks := self._remarks()):
            inputs["note"] = remarks
        outputs = self.outputs.assign(**{"nominal optimum": self.nominal.outputs["mean"]}).drop(columns="sd")
        sections: list[Section] = [self._headline(), *self.notes, inputs.drop(index=list(scatter.uncontrolled))]
        if self.failures:
            limits = self.failures.by_limit[COLUMNS].apply(lambda row: chance_with_interval(*row), axis=1)
            sections += [
                outputs.assign(limits=list(map(goal.in_words, outputs.index))),
                limits.to_frame("chance that it is broken"),
            ]
        else:
            sections.append(outputs)
        searched = space_in_words("Searched", self.unknowns.space)
        return [*sections, scatter.in_words(), *kept_to(self.unknowns.whole), searched, standing(self.guide.validation)]

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, for JSON.

        Returns:
            That of an `Optimization`, with the reliability, the price and the nominal optimum.
        """
        ours, theirs = (
            None if each is None else each.to_dict() for each in (self.reliability, self.nominal_reliability)
        )
        return super().to_dict() | {
            "reliability_asked": self.asked.reliability if self.goal.limits else None,
            "reliability": ours,
            "by_limit": self.failures and self.failures.by_limit.to_dict("index"),
            "price": self.price,
            "nominal": {
                "x": self.nominal.point.to_dict("records")[0],
                "mean": self.nominal.mean,
                "reliability": theirs,
            },
        }

    def plot(self) -> Figure:
        """Plot how each output scatters against its limits, at the answer and at the nominal optimum.

        Returns:
            A Matplotlib figure.
        """
        from emulate.analysis.optimization.robust.plots import plot_scatter

        ours, theirs = (self._parts(each.ends[:1])[1] for each in (self, self.nominal))
        return plot_scatter(self.goal, ours, theirs, self.guide.units)

    def _parts(self, unit: Array) -> tuple[Array, pd.DataFrame]:
        """A sample of the parts that are made to a design: their encoded inputs, and their predicted outputs."""
        emulator, rng = self.guide, generator(self.seed)
        points = self.asked.typical(self.unknowns, _PARTS, rng).points(self.unknowns.points(unit))
        numbers = pd.Index(emulator.outputs).get_indexer(self.goal.outputs)
        return points, pd.DataFrame(Selection(emulator, numbers).moments(points, False)[0], columns=self.goal.outputs)

    def _assessed(self, unit: Array) -> Reliability | None:
        if not self.goal.limits:
            return None
        space = self.asked.space_at(self.unknowns, unit)
        with warnings.catch_warnings(action="ignore", category=EmulatorWarning):  # the notes say what matters
            return reliability(self.guide, space, self.goal.limits, noise=False, level=self.level, seed=self.seed)

    def _headline(self) -> str:
        low, high = (number(self.outputs[end][self.goal.output]) for end in ("low", "high"))
        sentences = ["The reliability is NOT met."] * (not self.feasible)
        sentences.append(
            f"{self._aim()} on average: {number(self.mean)}, with a {percent(self.level)} interval of {low} to {high}."
        )
        if self.reliability is not None:
            sentences.append(
                f"The chance that every limit holds is {chance_with_interval(*self.reliability)}, where "
                f"{chance(self.asked.reliability)} was asked for."
            )
        if self.nominal.feasible:
            share = f", or {self.price / abs(self.nominal.mean):.1%}" if self.nominal.mean > self.price > 0 else ""
            sentences.append(
                f"The nominal optimum is {number(self.nominal.mean)}, so the price is {number(self.price)}{share}."
            )
        if self.nominal.feasible and self.nominal_reliability is not None:
            sentences.append(f"Its own chance would be {chance_with_interval(*self.nominal_reliability)}.")
        return " ".join(sentences + [f"The simulator made {counted(self.new_runs, 'new run')}."] * bool(self.new_runs))
