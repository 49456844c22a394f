"""Designs that put some runs close to others on purpose, to show how quickly the output changes."""

from typing import Any

import numpy as np

from designs import cube
from designs.extension import extend_unit, farthest_first
from designs.filling import Effort, effort_multiple, maximin_unit
from designs.space import Seed, Space, generator
from emulate_support.errors import InputError, whole_number

# A close run lies between these shares of the way from its partner to the partner's nearest neighbour.
NEAREST, FARTHEST = 0.1, 0.4


def close_pairs(
    space: Space | int, n: int, seed: Seed = 0, *, pairs: int | None = None, effort: Effort = "default"
) -> Any:
    """A maximin design, followed by some runs that each lie close to one of its runs.

    A space-filling design has no short distances, and without them length scales are poorly estimated.

    Args:
        space: A `Space`, or the number of inputs of a unit cube.
        n: The number of runs in all.
        seed: A seed or a NumPy generator.
        pairs: How many of them are close runs. The default is a tenth.
        effort: How long to search: "low", "default", "high", or a multiple of the default.

    Returns:
        A DataFrame with a row per run, or for a unit cube an array.

    Examples:
        >>> import designs
        >>> designs.close_pairs(2, 10, pairs=2).shape
        (10, 2)
    """
    inputs, n, rng = cube.as_space(space), cube.run_count(n), generator(seed)
    pairs = min(-(-n // 10), n // 2) if pairs is None else whole_number(pairs, "pairs", least=0)
    if pairs > n // 2:
        raise InputError(f"{n} runs make at most {n // 2} pairs, not {pairs}: ask for fewer pairs or more runs")
    filling = maximin_unit(inputs, n - pairs, effort_multiple(effort), rng)
    return cube.deliver(space, np.vstack([filling, _close_to(inputs, filling, pairs, rng)]))


def validation(space: Space | int, x: Any, n: int, seed: Seed = 0, *, near: int | None = None) -> Any:
    """Runs with which to validate an emulator: first some in the gaps among its runs, and then some close to them.

    Errors in the gaps test the emulator's variance, and errors close to its runs test its length scales (Bastos &
    O'Hagan 2009).

    Args:
        space: A `Space`, or the number of inputs of a unit cube.
        x: The runs to which the emulator was fitted.
        n: The number of new runs.
        seed: A seed or a NumPy generator.
        near: How many of them lie close to runs of `x`. The default is a third.

    Returns:
        A DataFrame with a row per run, or for a unit cube an array.

    Examples:
        >>> import designs
        >>> designs.validation(2, designs.maximin(2, 10), 6).shape
        (6, 2)
    """
    inputs, n, rng = cube.as_space(space), cube.run_count(n, cube.MOST_SEARCHED_RUNS), generator(seed)
    existing = cube.unit_runs(space, x)
    if near is None:
        near = (n + 1) // 3 if cube.columns_of(inputs, "continuous").any() else 0
    if whole_number(near, "near", least=0) > n:
        raise InputError(f"near is {near}, but there are only {n} runs: lower it")
    far = extend_unit(inputs, existing, n - near, 1.0, rng) if near < n else existing[:0]
    return cube.deliver(space, np.vstack([far, _close_to(inputs, existing, near, rng)]), existing)


def _close_to(space: Space, runs: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` feasible points, each a short step in the continuous inputs from one of a well-spread few of `runs`."""
    from scipy.spatial import KDTree

    if count == 0:
        return runs[:0]
    continuous = cube.columns_of(space, "continuous")
    if not continuous.any():
        raise InputError("close runs need a continuous input, and this space has none: use a maximin design")
    runs = np.unique(runs, axis=0)
    usable = np.flatnonzero(np.all((runs >= 0) & (runs <= 1), axis=1))
    if len(usable):
        usable = usable[space.feasible_unit(runs[usable])]
    if not len(usable):
        raise InputError("none of the runs lies inside the space: give the space that they were designed in")
    coordinates = cube.embed(space, runs, len(runs))
    # Random clearances choose the first partner at random. They exceed every distance, so they affect no later choice.
    spread = farthest_first(coordinates[usable], len(space) + rng.random(len(usable)), min(count, len(usable)))
    partners = np.resize(usable[spread], count)
    spacing = np.minimum(KDTree(coordinates).query(coordinates[partners], k=[2])[0], 1.0)
    lengths = spacing * rng.permutation(np.geomspace(FARTHEST, NEAREST, count))[:, None]

    points, pending = runs[partners], np.arange(count)
    for _ in range(200):
        directions = rng.standard_normal((len(pending), len(space))) * continuous
        trial = points[pending] + lengths[pending] * directions / np.linalg.norm(directions, axis=1, keepdims=True)
        trial = np.where((trial < 0) | (trial > 1), 2 * points[pending] - trial, trial)  # step inwards instead
        allowed = space.feasible_unit(trial)
        points[pending[allowed]], pending = trial[allowed], pending[~allowed]
        if not len(pending):
            return points
        lengths[pending] *= 0.97
    raise InputError("the constraint leaves no room beside some runs: ask for no close runs, or loosen it")
