"""The unit cube in which designs are built: the way in and out, distances, and evenly spread values."""

from typing import Any

import numpy as np

from designs.space import Space
from emulate_support.errors import InputError, whole_number
from emulate_support.warning import warn_user

MOST_RUNS = 1_000_000
MOST_SEARCHED_RUNS = 10_000


def as_space(space: Space | dict[str, Any] | int) -> Space:
    """The space that a design's first argument stands for. A number means a unit cube."""
    if isinstance(space, dict):
        return Space(space)
    if not isinstance(space, Space):
        return Space({f"x{i + 1}": (0, 1) for i in range(whole_number(space, "the space, if not a designs.Space,"))})
    return space


def run_count(n: int, most: int = MOST_RUNS) -> int:
    """`n`, if a design may have that many runs."""
    if whole_number(n, "the number of runs") > most:
        larger = f", or the sobol or latin-hypercube method for up to {MOST_RUNS:,}" * (most < MOST_RUNS)
        raise InputError(f"{n:,} runs is past the limit of {most:,}: use fewer{larger}")
    return int(n)


def unit_runs(space: Space | int, runs: Any) -> np.ndarray:
    """The user's runs in the unit cube."""
    return as_space(space).to_unit(runs if isinstance(space, Space | dict) else np.asarray(runs))


def deliver(space: Space | int, unit: np.ndarray, existing: np.ndarray | None = None) -> Any:
    """A finished design as the user gets it: a DataFrame for a space, and the array itself for a unit cube."""
    if not isinstance(space, Space | dict):
        return unit
    space = as_space(space)
    if not columns_of(space, "continuous").any():
        runs = snap(space, unit if existing is None else np.vstack([existing, unit]))
        first = np.unique(runs, axis=0, return_index=True)[1]
        if repeats := len(unit) - np.count_nonzero(first >= len(runs) - len(unit)):
            message = f"{repeats} of the {len(unit)} runs repeat others, since the space has few distinct points"
            warn_user(message)
    return space.from_unit(unit)


def columns_of(space: Space, *kinds: str) -> np.ndarray:
    """A mask of the inputs of these kinds."""
    return np.array([item.kind in kinds for item in space.inputs])


def snap(space: Space, unit: np.ndarray) -> np.ndarray:
    """The same points with each discrete value at the middle of its share, so that equal values are equal here."""
    unit = unit.copy()
    for column, item in enumerate(space.inputs):
        if item.kind != "continuous":
            unit[:, column] = item.to_unit(item.from_unit(unit[:, column]))
    return unit


def count_values(unit: np.ndarray) -> np.ndarray:
    """The number of distinct values in each column."""
    return np.array([len(np.unique(column)) for column in unit.T])


def category_gaps(space: Space, n: int) -> np.ndarray:
    """How far apart each input's different categories count as, among `n` runs; infinite for other inputs.

    In d dimensions, the runs of one of k categories can lie k ** (1 / d) times further apart than all runs together.
    The gap makes up that difference, so a search spreads both the whole design and each category's part of it.
    """
    d = max(1, int(np.sum(~columns_of(space, "category", "fixed"))))
    spacing = np.sqrt(max(1, d / 4)) * n ** (-1 / d)
    levels = np.array([max(2, len(item.levels)) for item in space.inputs])
    return np.where(columns_of(space, "category"), spacing * np.sqrt(levels ** (2 / d) - 1), np.inf)


def embed(space: Space, unit: np.ndarray, n: int) -> np.ndarray:
    """Coordinates whose Euclidean distances are those between the points, in a design of `n` runs."""
    unit, categories = snap(space, unit), columns_of(space, "category")
    blocks = [unit[:, ~categories]]
    for column, gap in zip(np.flatnonzero(categories), category_gaps(space, n)[categories], strict=True):
        count = len(space.inputs[column].levels)
        blocks.append(np.eye(count)[(unit[:, column] * count).astype(int)] * gap / np.sqrt(2))
    return np.hstack(blocks)


def feasible_sobol(space: Space, n: int, rng: np.random.Generator) -> np.ndarray:
    """The first `n` feasible points of a scrambled Sobol' sequence."""
    from scipy.stats import qmc

    return space.first_feasible(n, qmc.Sobol(len(space), bits=52, rng=rng).random)


def even_values(space: Space, positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each input's quantiles over the feasible region, at a column of probabilities for each input."""
    if space.constraint is None:
        return positions
    region = feasible_sobol(space, 1024 + 8 * len(positions), rng)
    return np.take_along_axis(np.sort(region, axis=0), (positions * len(region)).astype(int), axis=0)


def slice_middles(n: int, d: int) -> np.ndarray:
    """The middles of `n` equal slices of the unit interval, in each of `d` columns."""
    return np.tile((np.arange(n)[:, None] + 0.5) / n, d)


def match_ranks(space: Space, unit: np.ndarray, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Move the masked columns, rank for rank, onto these ascending values, wherever the run stays feasible."""
    for column in np.tile(np.flatnonzero(columns), 2):  # a move blocked at first may be open after the others
        moved = unit.copy()
        moved[np.argsort(unit[:, column], kind="stable"), column] = values[:, column]
        unit = np.where(space.feasible_unit(moved)[:, None], moved, unit)
    return unit
