"""The search for the emulator's front: evolution finds its parts, and gradients take each design onto it."""

from collections.abc import Sequence
from dataclasses import replace

import moocore
import numpy as np
from scipy.spatial.distance import cdist

from designs import cube
from designs.extension import farthest_first
from designs.space import Space
from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.optimization.acquisition import Cost
from emulate.analysis.pareto.achievement import LEAST_RATE, Achievement
from emulate.analysis.pareto.goals import Goals
from emulate.analysis.pareto.hypervolume import most_contributing
from emulate.gp.arrays import Array, Indices
from emulate_support.progress import track

FRONT_SIZE = 100
_POPULATION, _OFFSPRING, _FIRST_SAMPLE = 200, 300, 2048
_ROUNDS, _GENERATIONS = 3, 10  # each round has this many generations
_DESCENT_STEPS, _DESCENT_ROUNDS, _STARTS_FOR_AN_END = 20, 2, 3
_HARMLESS = 0.05  # of the front's extent; errors well below this do not count against a design
_ROOM = 100.0  # extents of the front


def find_front(unknowns: Unknowns, goals: Goals, rng: np.random.Generator) -> tuple[Array, Array]:
    """The front's designs in the unit cube, in order of the first goal, and how far each breaks the limits.

    If no design keeps to the limits, this gives the one that comes closest.
    """
    population = Population(unknowns, goals, rng)
    for done in track(range(_ROUNDS), "Finding the front"):
        if done:
            population.descend(afresh=done == 1)
        for _ in range(_GENERATIONS):
            population.add(offspring(unknowns.space, population.unit, _OFFSPRING, rng))
    return population.front(rng)


def offspring(space: Space, parents: Array, count: int, rng: np.random.Generator) -> Array:
    """Points near the parents: on the line to a near or a far one, after a step of any size, or at another level."""
    shape, smooth = (count, len(space)), cube.columns_of(space, "continuous")
    first, others = parents[rng.integers(len(parents), size=count)], rng.choice(parents, (8, count))
    nearest = others[np.abs(others - first).sum(axis=2).argmin(axis=0), np.arange(count)]
    second = np.where(rng.random((count, 1)) < 0.7, nearest, others[0])
    along = rng.uniform(-0.5, 1.0, (count, 1)) * (rng.random((count, 1)) < 0.7)
    steps = 10 ** rng.uniform(-3.5, -0.5, (count, 1)) * rng.standard_normal(shape) * (rng.random(shape) < 0.5)
    is_redrawn = rng.random(shape) < np.where(smooth, 0.1 / len(space), 0.5 / (1 + (~smooth).sum()))
    return np.clip(np.where(is_redrawn, rng.random(shape), first + along * (second - first) + steps), 0, 1)


class Population:
    """The best designs so far: those that keep to the limits first, then by Pareto rank, then the most spread out.

    That is the order of NSGA-II (Deb, Pratap, Agarwal & Meyarivan 2002). It starts from a wide sample, the best runs
    and each goal's own optimum.
    """

    def __init__(self, unknowns: Unknowns, goals: Goals, rng: np.random.Generator) -> None:
        emulator = unknowns.emulator
        self._unknowns, self._goals, self._resolution = unknowns, goals, goals.resolution(emulator)
        self._region = goals.search(unknowns, [])
        self._sample = cube.feasible_sobol(unknowns.space, _FIRST_SAMPLE, rng)
        first = self._region.admitted(np.vstack([self._sample, goals.undominated_runs(unknowns)[1]]))
        harmless = _HARMLESS * self._extent(goals.predicted(unknowns, first))
        self._terms = [
            replace(term, cost=_cautious_cost(sign, size))
            for term, sign, size in zip(goals.terms(emulator), goals.signs, harmless, strict=True)
        ]
        self.unit: Array = first[:0]
        self._costs, self._violations = np.empty((0, len(self._terms))), np.empty(0)
        self._take(first)
        extent = self._extent(self._costs)
        for others in ~np.eye(len(extent), dtype=bool):  # anchors that leave the other goals plenty of room
            term = Achievement(self._terms, self._costs.min(axis=0) + _ROOM * extent * others, extent)
            self.add(goals.search(unknowns, [term]).best(first, _STARTS_FOR_AN_END, _DESCENT_STEPS, rng)[0])

    def add(self, unit: Array) -> None:
        if len(unit := self._allowed(unit)):
            self._take(unit)

    def descend(self, afresh: bool) -> None:
        """Improve every goal of each design at once, as far as that goes.

        A design is not always dominated by its improved self. To start `afresh`, it gives way to that all the same.
        """
        term = Achievement(self._terms, self._costs, self._extent(self._costs))
        search = self._goals.search(self._unknowns, [term])
        search.admitted(self._sample)
        ends = self._region.clipped(search.descend(self.unit, 1.0, _DESCENT_STEPS, _DESCENT_ROUNDS)[0])
        stays = ~self._region.allowed(ends) | (not afresh)
        if not stays.all():
            stays[~stays] = self._region.evaluate(ends[~stays])[1] > self._violations[~stays]
        self.unit, self._costs, self._violations = self.unit[stays], self._costs[stays], self._violations[stays]
        self.add(ends)

    def front(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """The best designs, after some more generations in which they compete by hypervolume.

        That is the selection of SMS-EMOA (Beume, Naujoks & Emmerich 2007). It spaces the designs evenly, and tells one
        that is on the front from one that is slightly behind it and yet not dominated.
        """
        if self._violations.min() > 0:
            closest = [self._violations.argmin()]
            return self.unit[closest], self._violations[closest]
        unit = self._selected(self.unit[self._violations == 0])
        for _ in range(_GENERATIONS):
            new = self._allowed(offspring(self._unknowns.space, unit, _OFFSPRING, rng))
            unit = self._selected(np.vstack([unit, new[self._region.evaluate(new)[1] == 0] if len(new) else new]))
        return unit[np.argsort(self._goals.predicted(self._unknowns, unit)[:, 0])], np.zeros(len(unit))

    def _selected(self, unit: Array) -> Array:
        """Of designs that keep to the limits, those that make the best front. The first have the first claim."""
        goals, emulator = self._goals, self._unknowns.emulator
        unit = unit[goals.undominated(emulator, self._cautious(unit), LEAST_RATE)]
        costs = goals.predicted(self._unknowns, unit)  # the means, which are what is shown
        kept = moocore.is_nondominated(costs)
        unit, costs = unit[kept], costs[kept]
        if (np.ptp(costs, axis=0) > self._resolution).sum() < 2:  # the goals do not conflict
            return unit[[(costs / self._resolution).sum(axis=1).argmin()]]
        return unit[most_contributing(costs, goals.reference(emulator, costs), FRONT_SIZE)]

    def _allowed(self, unit: Array) -> Array:
        unit = self._region.clipped(unit)
        return cube.snap(self._unknowns.space, unit[self._region.allowed(unit)])

    def _cautious(self, unit: Array) -> Array:
        points = self._unknowns.points(unit)
        return np.column_stack([term.values(points) for term in self._terms])

    def _take(self, unit: Array) -> None:
        costs = np.vstack([self._costs, self._cautious(unit)])
        violations = np.r_[self._violations, self._region.evaluate(unit)[1]]
        unit = cube.snap(self._unknowns.space, np.vstack([self.unit, unit]))
        rows = np.unique(unit, axis=0, return_index=True)[1]
        rows = rows[self._survivors(costs[rows], violations[rows])]
        self.unit, self._costs, self._violations = unit[rows], costs[rows], violations[rows]

    def _survivors(self, costs: Array, violations: Array) -> Indices:
        if len(feasible := np.flatnonzero(violations == 0)) <= _POPULATION:
            return np.argsort(violations, kind="stable")[:_POPULATION]
        ranks = moocore.pareto_rank(costs[feasible])
        last = np.sort(ranks)[_POPULATION - 1]
        better, tied = feasible[ranks < last], feasible[ranks == last]
        return np.r_[better, tied[spread_out(costs[tied] / self._extent(costs[tied]), _POPULATION - len(better))]]

    def _extent(self, costs: Array) -> Array:
        return self._goals.extent(self._unknowns.emulator, costs)


def _cautious_cost(sign: float, harmless: float) -> Cost:
    """The mean, and a penalty that grows as the sd does once that is past a `harmless` size.

    Without it the search would seek out the emulator's errors. With the whole sd, it would leave gaps between the runs.
    """
    return lambda mean, sd: (sign * mean + np.hypot(sd, harmless) - harmless, sign, sd / np.hypot(sd, harmless))


def spread_out(places: Array, count: int, first: Sequence[int] = ()) -> Indices:
    """Up to `count` rows: the `first`, the least in each column, and then always the farthest from those so far."""
    chosen = list(dict.fromkeys([*first, *places.argmin(axis=0)]))[:count]
    clearance = cdist(places, places[chosen]).min(axis=1)
    return np.r_[chosen, farthest_first(places, clearance, count - len(chosen), apart=0.0)]
