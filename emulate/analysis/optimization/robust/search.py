"""The search for a robust design, which samples the scatter at one design and then moves to a better one, in turn."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import ndtr, ndtri

from designs.space import Space
from emulate.analysis.inputs.distributions import DeclaredInputs, sobol_points
from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.optimization.descent import Differentiable, Search
from emulate.analysis.optimization.goals import Goal, candidates
from emulate.analysis.optimization.robust.scatter import Scatter, Scenarios
from emulate.analysis.optimization.robust.terms import Expectation, InScenarios, Shortfall, Tail
from emulate.analysis.reliability.limit_state import LimitState, sides_of
from emulate.analysis.reliability.sampling import QUICK, weighted_sample
from emulate.gp.arrays import Array, row_blocks
from emulate_support.progress import track

_TYPICAL = 32  # scenarios over which the cost is averaged
_ROUGH, _FINE = QUICK, QUICK._replace(points=2**16)
_ROUGH_ROUNDS, _FINE_ROUNDS = 12, 8
_WIDE_ROUNDS, _CANDIDATES, _STARTS = 2, 128, 3  # the first rounds search the whole space, and the rest only nearby
_STEPS = 20
_ROUGH_TOLERANCE, _FINE_TOLERANCE = 0.15, 0.04  # in the reliability index
_STILL = 1e-5  # a step in the unit cube that counts as none
_SLACK = 0.004  # in the reliability index
_RELAXED = 0.5  # of the reliability index; earlier designs' models only keep the search from going back to them
_REMEMBERED = 2  # earlier models. Older ones were made further from the answer, where they may be quite wrong.


@dataclass(frozen=True, eq=False)
class RobustGoal:
    """The `goal` in expectation under the `scatter`, with all its limits kept with the chance `reliability`."""

    goal: Goal
    scatter: Scatter
    reliability: float

    def typical(self, unknowns: Unknowns, count: int, rng: np.random.Generator) -> Scenarios:
        """Equally likely scenarios. Their scores have a mean of exactly 0 and a variance of exactly 1."""
        encoding = unknowns.emulator.encoding
        half = ndtri(sobol_points(count // 2, len(encoding.names), rng))
        return self.scatter.scenarios(encoding, np.vstack([half, -half]) / np.sqrt((half**2).mean(axis=0)))

    def space_at(self, unknowns: Unknowns, unit: Array) -> Space:
        """The distribution of the real inputs at one design."""
        return self.scatter.around(unknowns.complete(unknowns.space.from_unit(unit))[unknowns.emulator.inputs])


@dataclass(eq=False)
class RobustSearch:
    """A design `unit`, which the methods improve in place.

    Attributes:
        chance: That the design breaks a limit, with the emulator's error counted against it, when last assessed.
        allowed: The most that this may be, which leaves room for the sampler's error.
        model: Of that chance at other designs.
    """

    unknowns: Unknowns
    asked: RobustGoal
    unit: Array
    rng: np.random.Generator
    chance: float = field(default=0.0, init=False)
    allowed: float = field(default=1.0, init=False)
    model: Shortfall | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        goal, emulator = self.asked.goal, self.unknowns.emulator
        self.cost = Expectation(
            InScenarios(goal.objective(emulator), self.asked.typical(self.unknowns, _TYPICAL, self.rng))
        )
        self._excesses, self._earlier = goal.excesses(emulator), deque[Shortfall](maxlen=_REMEMBERED)

    def solve(self) -> bool:
        """Find the best design, and say whether it is reliable enough. If none is, this ends at the most reliable."""
        if not self._excesses:
            self.move(is_wide=True)
            return True
        self._approach()
        return self._settle()

    def _approach(self) -> None:
        """Move, with a small new sample each time, until the design's own model is borne out where it leads."""
        self.resample()
        for done in track(range(1, _ROUGH_ROUNDS + 1), "Finding a robust design"):
            before = self.unit
            self.move(is_wide=done <= _WIDE_ROUNDS)
            # An earlier model may be far too gloomy, so a design that one holds back need not be near the best.
            design = self.unknowns.points(self.unit)
            is_held = any(model.values(design) > -_ROUGH_TOLERANCE * model.scale for model in self._earlier)
            self.resample()
            has_arrived = abs(self._gap()) < _ROUGH_TOLERANCE or np.abs(self.unit - before).max() < _STILL
            if done >= _WIDE_ROUNDS and has_arrived and not is_held:
                return

    def _settle(self) -> bool:
        """The last moves. One large sample serves them all, so that its error does not keep them from settling."""
        self.resample(is_fine=True)
        reliable = []
        for done in range(_FINE_ROUNDS):
            before = self.unit
            self.move(extra=_SLACK * done**2 / 2)
            self._assess()
            if self.chance <= self.allowed:
                reliable.append(self.unit)
            if (reliable and self._gap() > -_FINE_TOLERANCE) or np.abs(self.unit - before).max() < _STILL:
                break
        if reliable:
            self.unit = min(reliable, key=lambda unit: self.cost.values(self.unknowns.points(unit)).item())
        return bool(reliable)

    def resample(self, is_fine: bool = False) -> None:
        """Draw scenarios that are dense where the present design breaks its limits, and assess it by them."""
        emulator = self.unknowns.emulator
        inputs = DeclaredInputs(emulator.encoding, self.asked.space_at(self.unknowns, self.unit))
        state = LimitState(emulator, inputs, sides_of(self.asked.goal.limits), noise=False)
        self._sample = weighted_sample(state, _FINE if is_fine else _ROUGH, self.rng)
        self._scenarios = self.asked.scatter.scenarios(emulator.encoding, self._sample.scores)
        if is_fine:
            self._earlier.clear()
        elif self.model:
            self._earlier.append(replace(self.model, allowed=ndtr(ndtri(self.model.allowed) + _RELAXED)))
        self._assess()

    def move(self, is_wide: bool = False, extra: float = 0.0) -> None:
        """Go to the best design that the models allow, with an `extra` margin in the reliability index."""
        goal, limits, slack = self.asked.goal, list[Differentiable](), _SLACK / 100
        if self.model:
            limits = [replace(self.model, allowed=ndtr(ndtri(self.model.allowed) - extra)), *self._earlier]
            slack = _SLACK * self.model.scale
        search = Search(self.unknowns, [self.cost], limits, goal.outputs, goal.failure_risk, slack)
        tried = candidates(self.unknowns, self.unit, self.rng)
        if is_wide:
            tried = np.vstack([self.unit, self.rng.permutation(tried)[:_CANDIDATES]])
            self.unit = search.best(tried, _STARTS, _STEPS, self.rng)[0][:1]
        else:
            search.admitted(tried)
            self.unit = search.refined(self.unit, self._scale(tried), _STEPS, self.rng)

    def _assess(self) -> None:
        weights, wanted, design = self._sample.weights, 1 - self.asked.reliability, self.unknowns.points(self.unit)
        points = self._scenarios.points(design)
        blocks = row_blocks(len(points), len(self.unknowns.emulator.domain.points), 2**22)
        excesses = np.array([np.concatenate([term.values(points[rows]) for rows in blocks]) for term in self._excesses])
        breaks = (excesses > 0).any(axis=0)
        self.chance = float(weights @ breaks)
        error = np.sqrt(weights**2 @ (breaks - self.chance) ** 2) / max(self.chance, wanted)
        self.allowed = float(wanted / (1 + max(ndtri(self.asked.goal.confidence), 0.0) * error))
        tails = [Tail.of(excess, weights, self.allowed) for excess in excesses]
        gains, shifts, encoding = self._scenarios
        each = [
            InScenarios(term, Scenarios(gains[tail.rows], shifts[tail.rows], encoding))
            for term, tail in zip(self._excesses, tails, strict=True)
        ]
        # A part that breaks two limits fails only once, so the limits' own chances may add up to more than is allowed.
        is_near = wanted / 10 < self.chance < 10 * wanted
        overlap = (weights @ (excesses > 0).sum(axis=0)) / self.chance if is_near else 1.0
        self.model = Shortfall(each, tails, self.allowed * overlap)

    def _gap(self) -> float:
        """How far the reliability index is below the one wanted."""
        return float(ndtri(np.clip(self.chance, 1e-300, 0.5)) - ndtri(self.allowed))

    def _scale(self, tried: Array) -> float:
        return float(self.cost.each.term.values(self.unknowns.points(tried[:_CANDIDATES])).std()) or 1.0
