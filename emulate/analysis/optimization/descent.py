"""Minimising a function of an emulator's predictions, from several starts at once."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.optimize import Bounds, minimize

from designs import cube
from designs.space import Space
from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.optimization.acquisition import Cost
from emulate.analysis.selection import modelled
from emulate.emulator.model.block import Block
from emulate.emulator.model.derivatives import Tangent
from emulate.gp.arrays import Array, Mask

_TAIL = 0.01  # the share of each tail of an unbounded input that the search leaves out
SLACK = 1e-6  # on a scale where the output spans -1 to 1
_ROUNDS = 8  # of the augmented Lagrangian
_APART = 0.1  # in the unit cube; starts that are closer than this would probably end at the same optimum


class Differentiable(Protocol):
    """A function of encoded points, with a value for each."""

    def values(self, points: Array) -> Array: ...

    def with_gradient(self, points: Array) -> tuple[Array, Array]: ...


@dataclass(frozen=True)
class Term:
    """A cost of the noise-free prediction of a `block` with one output, on the modelled scale or `in_own_units`."""

    block: Block
    cost: Cost
    in_own_units: bool = False
    needs_sd: bool = True

    def values(self, points: Array) -> Array:
        return self.cost(*self.moments(points))[0]

    def with_gradient(self, points: Array) -> tuple[Array, Array]:
        tangent = self.tangent(points)
        value, by_mean, by_sd = self.cost(tangent.mean, tangent.sd)
        return value, (by_mean * tangent.mean_gradient.T + by_sd * tangent.sd_gradient.T).T

    def moments(self, points: Array) -> tuple[Array, Array]:
        """The mean and the sd that the cost is given."""
        mean, sd = modelled(self.block, points, False, self.needs_sd)
        if self.in_own_units:
            mean, sd = self.block.transform.moments(mean, sd, self.block.dof)
        return mean[:, 0], sd[:, 0]

    def tangent(self, points: Array) -> Tangent:
        """The `moments` with their gradients."""
        if self.needs_sd:
            tangent = Tangent.modelled(self.block, 0, points)
        else:
            mean = self.block.mean(points)[:, 0]
            tangent = Tangent(mean, np.zeros_like(mean), self.block.mean_gradient(points, 0), np.zeros_like(points))
        return tangent.through(self.block.transform, self.block.dof) if self.in_own_units else tangent


@dataclass(frozen=True)
class RangeEnd:
    """How far one column of the points lies past `end`: above it if `side` is 1, and below it if `side` is -1."""

    column: int
    end: float
    side: float

    def values(self, points: Array) -> Array:
        return self.side * (points[:, self.column] - self.end)

    def with_gradient(self, points: Array) -> tuple[Array, Array]:
        return self.values(points), np.tile(self.side * np.eye(points.shape[1])[self.column], (len(points), 1))


def searched_range(space: Space) -> tuple[Array, Array]:
    """The low and high corner, in the unit cube, of the part of a space that a search covers."""
    tails = _TAIL * cube.columns_of(space, "continuous")
    is_open_below = [item.low == -np.inf or (item.log and item.low == 0) for item in space.inputs]
    return tails * is_open_below, 1 - tails * [item.high == np.inf for item in space.inputs]


class Search:
    """Minimises the sum of `terms`, where no `limits` are positive, the space allows and runs give the `outputs`."""

    def __init__(
        self,
        unknowns: Unknowns,
        terms: Sequence[Differentiable],
        limits: Sequence[Differentiable],
        outputs: list[Hashable],
        failure_risk: float,
        slack: float = SLACK,
    ) -> None:
        """The search aims `slack` inside each limit, and descends to about that precision."""
        self._slack = slack
        self.unknowns, self._terms, self._limits, self._failure_risk = unknowns, terms, limits, failure_risk
        self._smooth = cube.columns_of(unknowns.space, "continuous")
        self._low, self._high = searched_range(unknowns.space)
        self._outputs, self._can_fail = outputs, bool(unknowns.emulator.runs.lacking_any(outputs).any())
        self._tolerated = 0.5
        # The bounds of L-BFGS do not hold an input that follows from others, so its range becomes two more limits.
        self._walls: list[Differentiable] = [*limits, *(RangeEnd(*end) for end in unknowns.followers_ends())]

    def best(self, candidates: Array, starts: int, steps: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """The end point of each start, best first, with its cost and how far it breaks the limits."""
        candidates = self.admitted(candidates)
        costs, violations = self.evaluate(candidates)
        order = np.lexsort([costs, violations])
        scale = float(np.ptp(np.quantile(costs, [0.0, 0.1])) or np.ptp(costs) or 1.0)
        unit = self.refined(_first_apart(candidates[order[: 25 * starts]], starts), scale, steps, rng)
        costs, violations = self.evaluate(unit)
        order = np.lexsort([costs, violations])
        return unit[order], costs[order], violations[order]

    def refined(self, starts: Array, scale: float, steps: int, rng: np.random.Generator) -> Array:
        """The local optimum from each start. `scale` is a typical difference of costs."""
        unit, blocked = self.descend(starts, scale, steps)
        if blocked or not self._smooth.all():
            unit = self.descend(self._random_search(unit, rng), scale, steps)[0]
        return unit

    def admitted(self, candidates: Array) -> Array:
        """The allowed ones of a first, wide set of candidates. They settle what chance of failure is tolerated."""
        candidates = self.clipped(candidates)
        candidates = candidates[self.unknowns.space.feasible_unit(candidates)]
        if self._can_fail:  # a risk that is the same everywhere, as from a flaky cluster, cannot be avoided
            chances = self.failure_probability(candidates)
            self._tolerated = min(0.5, float(np.quantile(chances, 0.05)) + self._failure_risk)
            candidates = candidates[chances <= max(self._tolerated, chances.min())]
        return candidates

    def clipped(self, unit: Array) -> Array:
        return np.clip(unit, self._low, self._high)

    def evaluate(self, unit: Array) -> tuple[Array, Array]:
        """The cost, and the sum of the amounts by which limits are broken."""
        points, nothing = self.unknowns.points(unit), np.zeros(len(unit))
        costs = sum((term.values(points) for term in self._terms), nothing)
        return costs, sum((np.maximum(limit.values(points), 0) for limit in self._limits), nothing)

    def failure_probability(self, unit: Array) -> Array:
        table = self.unknowns.complete(self.unknowns.space.from_unit(unit))
        return np.asarray(self.unknowns.emulator.failure_probability(table, self._outputs))

    def allowed(self, unit: Array) -> Mask:
        """Whether the space allows each point, and the simulator is likely enough to run there."""
        feasible = self.unknowns.space.feasible_unit(unit)
        return feasible & (self.failure_probability(unit) <= self._tolerated) if self._can_fail else feasible

    def descend(self, starts: Array, scale: float, steps: int, rounds: int = _ROUNDS) -> tuple[Array, bool]:
        """L-BFGS on all the starts as one problem, under an augmented Lagrangian. Also whether any left the region."""
        if not self._smooth.any():
            return starts, False
        unknowns, unit = self.unknowns, starts
        multipliers, penalty = np.zeros((len(self._walls), len(starts))), 100.0

        def total(flat: Array) -> tuple[float, Array]:
            unit = flat.reshape(starts.shape)
            points = unknowns.points(unit)
            values, gradients = zip(*(term.with_gradient(points) for term in self._terms), strict=True)
            value, gradient = np.sum(values) / scale, np.sum(gradients, axis=0) / scale
            for limit, multiplier in zip(self._walls, multipliers, strict=True):
                excess, excess_gradient = limit.with_gradient(points)
                updated = np.maximum(multiplier + penalty * (excess + self._slack), 0)
                value += updated @ updated / (2 * penalty)
                gradient += updated[:, None] * excess_gradient
            return value, unknowns.pull_back(unit, gradient).ravel()

        bounds = Bounds(*(np.where(self._smooth, end, starts).ravel() for end in (self._low, self._high)))
        for _ in range(rounds if self._walls else 1):
            options = {"maxfun": steps, "ftol": self._slack**2 / 10, "gtol": self._slack / 10}
            unit = minimize(total, unit.ravel(), jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
            unit = unit.reshape(starts.shape)
            before = multipliers.copy()
            for limit, multiplier in zip(self._walls, multipliers, strict=True):
                multiplier[:] = np.maximum(
                    multiplier + penalty * (limit.values(unknowns.points(unit)) + self._slack), 0
                )
            if (np.abs(multipliers - before) < penalty * self._slack / 2).all():
                break
            penalty *= 3
        is_stray = self._limits and self.evaluate(unit)[1].any()
        blocked = bool(is_stray or not self.allowed(unit).all())
        # Each start keeps the best allowed point on the way to its end, which may be the start itself.
        shares = np.r_[np.linspace(0, 1, 33), 1 - np.geomspace(1e-6, 1e-2, 9)] if blocked else np.array([0, 1])
        return self._best_of(self.clipped(starts + np.multiply.outer(shares, unit - starts))), blocked

    def _random_search(self, unit: Array, rng: np.random.Generator) -> Array:
        """Ever smaller random steps, for what gradients cannot do: changing levels, and following a region's edge."""
        for reach in np.geomspace(0.2, 5e-4, 20):
            shape = (48, *unit.shape)
            trials = unit + reach * rng.standard_normal(shape) * (rng.random(shape) < 0.7)
            is_redrawn = ~self._smooth & (rng.random(shape) < 0.5 / (1 + (~self._smooth).sum()))
            trials = np.where(is_redrawn, rng.random(shape), trials)
            unit = self._best_of(np.concatenate([unit[None], self.clipped(trials)]))
        return unit

    def _best_of(self, trials: Array) -> Array:
        """For each start, along the second axis, the best allowed trial."""
        flat = trials.reshape(-1, trials.shape[2])
        keys = np.array([*self.evaluate(flat), ~self.allowed(flat)]).reshape(3, *trials.shape[:2])
        return trials[np.lexsort(keys, axis=0)[0], np.arange(trials.shape[1])]


def _first_apart(ranked: Array, count: int) -> Array:
    """The first `count` points, passing over those that lie close to a better one."""
    chosen: list[Array] = []
    open_rows = np.ones(len(ranked), dtype=bool)
    while len(chosen) < count and open_rows.any():
        chosen.append(ranked[open_rows.argmax()])
        open_rows &= np.abs(ranked - chosen[-1]).max(axis=1) > _APART
    return np.array(chosen)
