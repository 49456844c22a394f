"""More runs among existing ones."""

from typing import Any

import numpy as np

from designs import cube
from designs.filling import Effort, effort_multiple, maximin_unit
from designs.space import Seed, Space, generator
from emulate_support.progress import working


@working("Choosing runs")
def extend(space: Space | int, x: Any, n: int, seed: Seed = 0, *, effort: Effort = "default") -> Any:
    """Augment a design with new runs that fill the gaps among the existing ones.

    Old and new together are a Latin hypercube if the old runs allow it. That is given up if it would leave a region
    empty, as it would after widening the ranges.

    Args:
        space: A `Space`, or the number of inputs of a unit cube.
        x: The existing runs. They may have other columns, and may lie outside the space.
        n: The number of new runs.
        seed: A seed or a NumPy generator.
        effort: How long to search: "low", "default", "high", or a multiple of the default.

    Returns:
        The new runs only: a DataFrame, or for a unit cube an array.

    Examples:
        >>> import designs
        >>> designs.extend(2, designs.maximin(2, 10), 5).shape
        (5, 2)
    """
    existing, rng = cube.unit_runs(space, x), generator(seed)
    return cube.deliver(space, extend_unit(cube.as_space(space), existing, n, effort_multiple(effort), rng), existing)


def extend_unit(space: Space, existing: np.ndarray, n: int, effort: float, rng: np.random.Generator) -> np.ndarray:
    """`extend`, in the unit cube."""
    from designs.search.annealing import anneal
    from designs.search.criteria import Maximin

    if not len(existing):
        return maximin_unit(space, n, effort, rng)
    n = cube.run_count(n, cube.MOST_SEARCHED_RUNS)
    ideal = cube.even_values(space, cube.slice_middles(len(existing) + n, len(space)), rng)
    vacant = _vacant_values(space, existing, ideal)
    values = np.column_stack([column[((np.arange(n) + 0.5) * len(column) / n).astype(int)] for column in vacant])
    prescribed = cube.columns_of(space, "category", "ordinal") | _can_stay_latin(space, existing, vacant, n)
    start = cube.match_ranks(space, _in_gaps(space, existing, n, rng), values, prescribed)
    return anneal(space, start, Maximin, effort, rng, existing)


def farthest_first(points: np.ndarray, clearance: np.ndarray, n: int, apart: float | None = None) -> np.ndarray:
    """The indices of `n` points, each the farthest from those before it and from whatever `clearance` measures.

    There are fewer if no point is left that is more than `apart` from those.
    """
    chosen = np.empty(n, dtype=int)
    squared = clearance**2
    for turn in range(n):
        chosen[turn] = np.argmax(squared)
        if apart is not None and squared[chosen[turn]] <= apart**2:
            return chosen[:turn]
        steps = points - points[chosen[turn]]
        squared = np.minimum(squared, np.einsum("ij,ij->i", steps, steps))
    return chosen


def _in_gaps(space: Space, existing: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """`n` feasible points, each in the largest gap that is left."""
    from scipy.spatial import KDTree

    candidates, total = cube.feasible_sobol(space, 2048 + 8 * n, rng), len(existing) + n
    coordinates = cube.embed(space, candidates, total)
    to_run = KDTree(cube.embed(space, existing, total)).query(coordinates)[0]
    # The farthest point is usually on the boundary, where a run informs less of the space, so the boundary repels too.
    to_wall = np.minimum(candidates, 1 - candidates)[:, cube.columns_of(space, "continuous")].min(1, initial=np.inf)
    return candidates[farthest_first(coordinates, np.minimum(to_run, np.sqrt(8 * len(space)) * to_wall), n)]


def _can_stay_latin(space: Space, existing: np.ndarray, vacant: list[np.ndarray], n: int) -> bool:
    continuous, m = np.flatnonzero(cube.columns_of(space, "continuous")), len(existing)
    if space.constraint is not None or not len(continuous) or any(len(vacant[column]) > n for column in continuous):
        return False
    # If the old runs keep to one side of two inputs, the vacant slices meet only in the opposite corner.
    drift = np.abs(np.sort(existing[:, continuous], axis=0) - cube.slice_middles(m, 1)).max(axis=0)
    return bool(np.sum(drift > (1 + n / 10) / m) < 2)


def _vacant_values(space: Space, existing: np.ndarray, ideal: np.ndarray) -> list[np.ndarray]:
    """For each input, what is left of the whole design's ideal values once each existing run has taken its own."""
    total, vacant = len(ideal), []
    for item, wanted, taken in zip(space.inputs, cube.snap(space, ideal).T, existing.T, strict=True):
        if item.kind == "continuous":
            slices = np.minimum(np.floor(taken[taken <= 1] * total), total - 1)
            vacant.append(wanted[~np.isin(np.arange(total), slices)])
        else:
            levels, counts = np.unique(wanted, return_counts=True)
            used = np.count_nonzero(taken == levels[:, None], axis=1)
            vacant.append(np.repeat(levels, np.maximum(counts - used, 0)))
    return vacant
