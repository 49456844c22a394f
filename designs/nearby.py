"""Designs that put some runs close to others on purpose, to show how quickly the output changes."""

from typing import Any

import numpy as np

from designs import cube
from designs.extension import extend_unit, farthest_first
from designs.filling import Effort, effort_multiple, maximin_unit
from designs.space import Seed, Space, generator
from emulate_support.errors import InputError, whole_number
from emulate_support.progress import working

# A close run lies between these shares of the way from its partner to the partner's nearest neighbour.
NEAREST, FARTHEST = 0.1, 0.4
CLOSE = 0.5  # Any point within this share of the way counts as close, whoever chose it.
_RARE = 0.01  # If a smaller share of the space is close to a run, a fair sample would have no close runs.
_FIRM_RUNS, _FIRM_RUNS_PER_INPUT = 20, 3
_CANDIDATES_PER_RUN, _LEAST_CANDIDATES = 8, 2048


@working("Choosing runs")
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


@working("Choosing runs")
def validation(space: Space | int, x: Any, n: int | None = None, seed: Seed = 0, *, near: int | None = None) -> Any:
    """Runs with which to validate an emulator: a fair sample of the space, near to its runs and far from them.

    The space is cut into equally likely strata by the distance to the nearest run of `x`, and each gives one new run.
    So the mean squared error at the new runs is unbiased for that over the space. Errors in the gaps test the
    emulator's variance, and errors close to its runs test its length scales (Bastos & O'Hagan 2009).

    With many inputs, almost no point is close to a run. Some close runs are then added at the end, and
    `emulate.validate` gives them only their due weight in the RMSE.

    Args:
        space: A `Space`, or the number of inputs of a unit cube.
        x: The runs to which the emulator was fitted.
        n: The number of new runs. The default is enough for a firm decision: three for each input, and at least 20.
        seed: A seed or a NumPy generator.
        near: How many of them are placed close to runs of `x`. By default a fifth, or none if the sample has some.

    Returns:
        A DataFrame with a row per run, or for a unit cube an array.

    Examples:
        >>> import designs
        >>> designs.validation(2, designs.maximin(2, 10), 6).shape
        (6, 2)
    """
    from scipy.spatial import KDTree

    inputs, existing, rng = cube.as_space(space), cube.unit_runs(space, x), generator(seed)
    n = firm_size(np.sum(~cube.columns_of(inputs, "fixed"))) if n is None else n
    n, is_discrete = cube.run_count(n, cube.MOST_SEARCHED_RUNS), not cube.columns_of(inputs, "continuous").any()
    _inside(inputs, existing)
    candidates = cube.feasible_sobol(inputs, max(_LEAST_CANDIDATES, _CANDIDATES_PER_RUN * n), rng)
    runs, places = (cube.embed(inputs, unit, len(existing)) for unit in (existing, candidates))
    if near is None:
        near = 0 if is_discrete or are_close(places, runs).mean() > _RARE else n // 5
    if whole_number(near, "near", least=0) > n:
        raise InputError(f"near is {near}, but there are only {n} runs: lower it")
    distances, distinct = KDTree(runs).query(places)[0], np.unique(places, axis=0, return_index=True)[1]
    new = np.sort(distinct[distances[distinct] > 0])
    if len(new) < n - near:  # A discrete space may have too few points left to choose among.
        sample = extend_unit(inputs, existing, n - near, 1.0, rng)
    else:
        strata = np.array_split(new[np.argsort(distances[new], kind="stable")], n - near) if near < n else []
        # The earliest points of a Sobol' sequence are also well spread among themselves.
        sample = candidates[sorted(stratum.min() for stratum in strata)]
    return cube.deliver(space, np.vstack([sample, _close_to(inputs, existing, near, rng)]), existing)


def firm_size(inputs: int) -> int:
    """How many validation runs a firm decision needs, with this many inputs."""
    return max(_FIRM_RUNS, _FIRM_RUNS_PER_INPUT * int(inputs))


def are_close(points: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """Whether each point is close to one of the `runs`, beside that run's distance from its own nearest neighbour."""
    from scipy.spatial import KDTree

    tree = KDTree(np.unique(runs, axis=0))
    distances, nearest = tree.query(points)
    partners, partner = np.unique(nearest, return_inverse=True)
    return np.asarray(distances < CLOSE * tree.query(tree.data[partners], k=2)[0][partner, 1])


def _inside(space: Space, runs: np.ndarray) -> np.ndarray:
    """The positions of the runs that lie in the space. It is an error if none does."""
    inside = np.flatnonzero(np.all((runs >= 0) & (runs <= 1), axis=1))
    if len(inside):
        inside = inside[space.feasible_unit(runs[inside])]
    if not len(inside):
        raise InputError("none of the runs lies inside the space: give the space that they were designed in")
    return inside


def _close_to(space: Space, runs: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` feasible points, each a short step in the continuous inputs from one of a well-spread few of `runs`."""
    from scipy.spatial import KDTree

    if count == 0:
        return runs[:0]
    continuous = cube.columns_of(space, "continuous")
    if not continuous.any():
        raise InputError("close runs need a continuous input, and this space has none: use a maximin design")
    runs = np.unique(runs, axis=0)
    usable = _inside(space, runs)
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
