"""Designs that fill a space.

Each takes a `Space` and returns a DataFrame, or takes a number of inputs and returns an array in the unit cube.
"""

import math
from numbers import Real
from typing import Any

import numpy as np

from designs import cube
from designs.space import Seed, Space, generator
from emulate_support.errors import InputError

Effort = float | str
EFFORTS = {"low": 0.1, "default": 1.0, "high": 20.0}


def latin_hypercube(space: Space | int, n: int, seed: Seed = 0) -> Any:
    """`n` random runs, one in each of `n` equally likely slices of every input."""
    inputs, n, rng = cube.as_space(space), cube.run_count(n), generator(seed)
    # Discrete inputs stay at the middles of their slices, which is what balances their levels.
    jitter = rng.uniform(-0.5, 0.5, (n, len(inputs))) * cube.columns_of(inputs, "continuous") / n
    return cube.deliver(space, _latin(inputs, cube.slice_middles(n, len(inputs)) + jitter, rng))


def maximin(space: Space | int, n: int, seed: Seed = 0, *, effort: Effort = "default") -> Any:
    """A Latin hypercube whose closest two runs are as far apart as the search can put them.

    `effort` is "low", "default", "high" or a multiple of the default's work.
    """
    return cube.deliver(space, maximin_unit(cube.as_space(space), n, work(effort), generator(seed)))


def maxpro(space: Space | int, n: int, seed: Seed = 0, *, effort: Effort = "default") -> Any:
    """A Latin hypercube that is well spread in every subset of the inputs, for when only some of them will matter."""
    from designs.search.annealing import anneal
    from designs.search.criteria import Projections

    inputs, rng = cube.as_space(space), generator(seed)
    return cube.deliver(space, anneal(inputs, _start(inputs, n, rng), Projections, work(effort), rng))


def sobol(space: Space | int, n: int, seed: Seed = 0) -> Any:
    """The first `n` feasible points of a scrambled Sobol' sequence, which is most even when `n` is a power of two."""
    inputs, rng = cube.as_space(space), generator(seed)
    return cube.deliver(space, _balanced(inputs, cube.feasible_sobol(inputs, cube.run_count(n), rng), rng))


def halton(space: Space | int, n: int, seed: Seed = 0) -> Any:
    """The first `n` feasible points of a scrambled Halton sequence."""
    from scipy.stats import qmc

    inputs, rng = cube.as_space(space), generator(seed)
    unit = inputs.first_feasible(cube.run_count(n), qmc.Halton(len(inputs), rng=rng).random)
    return cube.deliver(space, _balanced(inputs, unit, rng))


def maximin_unit(space: Space, n: int, effort: float, rng: np.random.Generator) -> np.ndarray:
    """`maximin`, in the unit cube."""
    from designs.search.annealing import anneal
    from designs.search.criteria import Separation
    from designs.search.lattices import best_lattice

    start, continuous = _start(space, n, rng), cube.columns_of(space, "continuous")
    plain_box = space.constraint is None and cube.columns_of(space, "continuous", "fixed").all()
    # With three inputs a lattice gains a few percent of separation, but its regularity misleads an emulator.
    if plain_box and int(continuous.sum()) in ((2, 3) if effort > 1 else (2,)) and n > 2:
        # The search keeps its start unless it finds better, and melts it first, so it loses nothing by starting here.
        start[:, continuous] = rng.permutation(best_lattice(n, continuous.sum(), effort, rng) + 0.5) / n
        if continuous.sum() == 2 or n > 50:  # where annealing seldom wins
            effort /= 2
    return anneal(space, start, Separation, effort, rng)


def work(effort: Effort) -> float:
    """An effort as a multiple of the default."""
    multiple = EFFORTS.get(effort) if isinstance(effort, str) else effort
    if not isinstance(multiple, Real) or not 0 < float(multiple) < math.inf:
        raise InputError(f"effort must be one of {list(EFFORTS)} or a positive number, not {effort!r}")
    return float(multiple)


def _start(space: Space, n: int, rng: np.random.Generator) -> np.ndarray:
    return _latin(space, cube.slice_middles(cube.run_count(n, cube.MOST_SEARCHED_RUNS), len(space)), rng)


def _latin(space: Space, positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Feasible runs that take each input's quantiles at these positions, as far as the constraint allows."""
    if space.constraint is None:
        return rng.permuted(positions, axis=0)
    runs = cube.feasible_sobol(space, len(positions), rng)
    return cube.settle(space, runs, cube.even_values(space, positions, rng), ~cube.columns_of(space, "fixed"))


def _balanced(space: Space, unit: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The runs with the few changes that use every category and ordinal level equally often."""
    levelled = cube.columns_of(space, "category", "ordinal")
    if not levelled.any():
        return unit
    return cube.settle(space, unit, cube.even_values(space, cube.slice_middles(*unit.shape), rng), levelled)
