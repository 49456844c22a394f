"""Simulated annealing over swaps within the columns of a design, which leave each input's set of values as it is."""

import numpy as np

from designs.cube import count_values, snap
from designs.search.criteria import Criterion, Stage
from designs.search.swaps import Proposals
from designs.space import Space
from emulate_support.progress import track

STAGES = 40
MOST_SWAPS_PER_STAGE = 25_000


def anneal(
    space: Space,
    start: np.ndarray,
    criterion: type[Criterion],
    effort: float,
    rng: np.random.Generator,
    existing: np.ndarray | None = None,
) -> np.ndarray:
    """The best arrangement found of the values in `start`, all in the unit cube. `existing` runs count but stay."""
    n, d = start.shape
    # A swap changes nothing in a discrete input unless it reaches past the runs that share a value.
    ties = n / count_values(snap(space, start))
    varying = int(np.sum(ties < n))
    if varying < 2:
        return start
    search = criterion(space, start, np.empty((0, d)) if existing is None else existing)
    values = np.sort(start, axis=0)
    # There are fewer swaps if the design has few arrangements, or if many existing runs make each swap slow.
    swaps = int(effort * min(100_000 * min(varying, 10), 500 * n**3, 2e8 * n / search.state.points.size))
    schedule = _schedule(n, swaps, effort) if space.constraint is None else np.linspace(0, 1, STAGES)

    def current() -> np.ndarray:
        return np.take_along_axis(values, search.state.rank.T, axis=0)

    stage = search.stage(0.0)
    best, best_score = start, stage.score
    for progress in track(list(schedule), "Spreading the runs"):
        if space.constraint is None:
            search.sweep(_propose(stage, ties, 1 + swaps // len(schedule), rng), once=False)
        else:
            # The constraint is Python, so it vets swaps in batches, in each of which a run may move only once.
            batch = min(8 * n, MOST_SWAPS_PER_STAGE)
            for _ in range(1 + min(swaps // batch // 2, int(400 * effort)) // STAGES):
                search.sweep(_feasible(space, current(), search, _propose(stage, ties, batch, rng)), once=True)
        stage = search.stage(progress)
        if stage.score > best_score:
            best, best_score = current(), stage.score
    return best


def _schedule(n: int, swaps: int, effort: float) -> np.ndarray:
    """How far each stage is through its cooling. A small design stops improving early, so it is annealed many times."""
    coolings = max(1, int(swaps / (200 * n * n * np.sqrt(effort))))
    return np.tile(np.linspace(0, 1, max(STAGES, swaps // coolings // MOST_SWAPS_PER_STAGE)), coolings)


def _propose(stage: Stage, ties: np.ndarray, count: int, rng: np.random.Generator) -> Proposals:
    inputs = rng.choice(np.flatnonzero(ties < len(stage.crowding)), count)
    # A short shuffled list, repeated, is much cheaper than a weighted draw for every swap.
    picks = rng.multinomial(min(count, 2048 + 4 * len(stage.crowding)), stage.crowding / stage.crowding.sum())
    runs = np.resize(rng.permutation(np.repeat(np.arange(len(picks)), picks)), count)
    reach = np.minimum(np.floor(stage.reach + 2 * (ties - 1) + rng.random()), len(picks) - 1)
    offsets = np.floor(rng.uniform(-1, 1, count) * reach[inputs]).astype(np.int64)
    offsets += offsets >= 0
    return Proposals(inputs, runs, offsets, stage.temperature * rng.standard_exponential(count))


def _feasible(space: Space, unit: np.ndarray, search: Criterion, proposals: Proposals) -> Proposals:
    """Those of the swaps that would leave both runs feasible."""
    inputs, runs, offsets, _ = proposals
    ranks = search.state.rank[inputs, runs] + offsets
    partners = search.state.order[inputs, ranks % len(unit)]  # the sweep skips ranks that are out of range
    first, second, each = unit[runs], unit[partners], np.arange(len(runs))
    first[each, inputs], second[each, inputs] = unit[partners, inputs], unit[runs, inputs]
    allowed = space.feasible_unit(np.vstack([first, second])).reshape(2, -1).all(axis=0)
    return Proposals(*(field[allowed] for field in proposals))
