"""Minimising a function of an emulator's predictions, from several starts at once."""

from collections.abc import Sequence
from dataclasses import dataclass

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
_SLACK = 1e-6  # the search aims this far inside each limit, on a scale where the output spans -1 to 1
_ROUNDS = 8


@dataclass(frozen=True)
class Term:
    """A cost of the noise-free prediction of a `block` with one output, on the modelled scale or `in_own_units`."""

    block: Block
    cost: Cost
    in_own_units: bool = False
    needs_sd: bool = True

    def values(self, points: Array) -> Array:
        mean, sd = modelled(self.block, points, False, self.needs_sd)
        if self.in_own_units:
            mean, sd = self.block.transform.moments(mean, sd, self.block.dof)
        return self.cost(mean, sd)[0][:, 0]

    def with_gradient(self, points: Array) -> tuple[Array, Array]:
        if self.needs_sd:
            tangent = Tangent.modelled(self.block, 0, points)
        else:
            mean = self.block.mean(points)[:, 0]
            tangent = Tangent(mean, np.zeros_like(mean), self.block.mean_gradient(points, 0), np.zeros_like(points))
        if self.in_own_units:
            tangent = tangent.through(self.block.transform, self.block.dof)
        value, by_mean, by_sd = self.cost(tangent.mean, tangent.sd)
        return value, (by_mean * tangent.mean_gradient.T + by_sd * tangent.sd_gradient.T).T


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
    """Minimises the sum of `terms`, where no `limits` term is positive, the space allows and the simulator runs."""

    def __init__(self, unknowns: Unknowns, terms: Sequence[Term], limits: Sequence[Term], failure_risk: float) -> None:
        self.unknowns, self._terms, self._limits, self._failure_risk = unknowns, terms, limits, failure_risk
        self._smooth = cube.columns_of(unknowns.space, "continuous")
        self._low, self._high = searched_range(unknowns.space)
        runs = unknowns.emulator.runs
        self._outputs = [runs.y.columns[column] for term in (*terms, *limits) for column in term.block.columns]
        self._can_fail = bool(runs.lacking_any(self._outputs).any())
        self._tolerated = 0.5
        # The bounds of L-BFGS do not hold an input that follows from others, so its range becomes two more limits.
        self._walls: list[Term | RangeEnd] = [*limits, *(RangeEnd(*end) for end in unknowns.followers_ends())]

    def best(self, candidates: Array, starts: int, steps: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """The end point of each start, best first, with its cost and how far it breaks the limits."""
        candidates = np.clip(candidates, self._low, self._high)
        candidates = candidates[self.unknowns.space.feasible_unit(candidates)]
        if self._can_fail:  # a risk that is the same everywhere, as from a flaky cluster, cannot be avoided
            chances = self.failure_probability(candidates)
            self._tolerated = min(0.5, float(np.quantile(chances, 0.05)) + self._failure_risk)
            candidates = candidates[chances <= max(self._tolerated, chances.min())]
        costs, violations = self.evaluate(candidates)
        order = np.lexsort([costs, violations])
        scale = float(np.ptp(np.quantile(costs, [0.0, 0.1])) or np.ptp(costs) or 1.0)
        unit, blocked = self._descend(_spread(candidates[order[: 25 * starts]], starts), scale, steps)
        if blocked or not self._smooth.all():
            unit = self._descend(self._random_search(unit, rng), scale, steps)[0]
        costs, violations = self.evaluate(unit)
        order = np.lexsort([costs, violations])
        return unit[order], costs[order], violations[order]

    def evaluate(self, unit: Array) -> tuple[Array, Array]:
        """The cost, and the sum of the amounts by which limits are broken."""
        points, nothing = self.unknowns.points(unit), np.zeros(len(unit))
        costs = sum((term.values(points) for term in self._terms), nothing)
        return costs, sum((np.maximum(limit.values(points), 0) for limit in self._limits), nothing)

    def failure_probability(self, unit: Array) -> Array:
        table = self.unknowns.complete(self.unknowns.space.from_unit(unit))
        return np.asarray(self.unknowns.emulator.failure_probability(table, self._outputs))

    def _allowed(self, unit: Array) -> Mask:
        feasible = self.unknowns.space.feasible_unit(unit)
        return feasible & (self.failure_probability(unit) <= self._tolerated) if self._can_fail else feasible

    def _descend(self, starts: Array, scale: float, steps: int) -> tuple[Array, bool]:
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
                updated = np.maximum(multiplier + penalty * (excess + _SLACK), 0)
                value += updated @ updated / (2 * penalty)
                gradient += updated[:, None] * excess_gradient
            return value, unknowns.pull_back(unit, gradient).ravel()

        bounds = Bounds(*(np.where(self._smooth, end, starts).ravel() for end in (self._low, self._high)))
        for _ in range(_ROUNDS if self._walls else 1):
            options = {"maxfun": steps, "ftol": 1e-13, "gtol": 1e-7}
            unit = minimize(total, unit.ravel(), jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
            unit = unit.reshape(starts.shape)
            for limit, multiplier in zip(self._walls, multipliers, strict=True):
                multiplier[:] = np.maximum(multiplier + penalty * (limit.values(unknowns.points(unit)) + _SLACK), 0)
            penalty *= 3
            if not multipliers.any():
                break
        is_stray = self._limits and self.evaluate(unit)[1].any()
        blocked = bool(is_stray or not self._allowed(unit).all())
        # Each start keeps the best allowed point on the way to its end, which may be the start itself.
        shares = np.r_[np.linspace(0, 1, 33), 1 - np.geomspace(1e-6, 1e-2, 9)] if blocked else np.array([0, 1])
        return self._best_of(np.clip(starts + np.multiply.outer(shares, unit - starts), self._low, self._high)), blocked

    def _random_search(self, unit: Array, rng: np.random.Generator) -> Array:
        """Ever smaller random steps, for what gradients cannot do: changing levels, and following a region's edge."""
        for reach in np.geomspace(0.2, 5e-4, 20):
            shape = (48, *unit.shape)
            trials = unit + reach * rng.standard_normal(shape) * (rng.random(shape) < 0.7)
            is_redrawn = ~self._smooth & (rng.random(shape) < 0.5 / (1 + (~self._smooth).sum()))
            trials = np.where(is_redrawn, rng.random(shape), trials)
            unit = self._best_of(np.concatenate([unit[None], np.clip(trials, self._low, self._high)]))
        return unit

    def _best_of(self, trials: Array) -> Array:
        """For each start, along the second axis, the best allowed trial."""
        flat = trials.reshape(-1, trials.shape[2])
        keys = np.array([*self.evaluate(flat), ~self._allowed(flat)]).reshape(3, *trials.shape[:2])
        return trials[np.lexsort(keys, axis=0)[0], np.arange(trials.shape[1])]


def _spread(ranked: Array, count: int) -> Array:
    """The first `count` points, passing over those that lie close to a better one."""
    chosen: list[Array] = []
    open_rows = np.ones(len(ranked), dtype=bool)
    while len(chosen) < count and open_rows.any():
        chosen.append(ranked[open_rows.argmax()])
        open_rows &= np.abs(ranked - chosen[-1]).max(axis=1) > 0.1
    return np.array(chosen)
