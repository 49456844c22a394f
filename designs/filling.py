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
from emulate_support.progress import working

Effort = float | str
EFFORTS = {"low": 0.1, "default": 1.0, "high": 20.0}


@working("Choosing runs")
def latin_hypercube(space: Space | int, n: int, seed: Seed = 0) -> Any:
    """A random Latin hypercube (McKay, Beckman & Conover 1979).

    It has one run in each of `n` equally likely slices of every input.

    Args:
        space: A `Space`, or the number of inputs of a unit cube.
        n: The number of runs.
        seed: A seed or a NumPy generator.

    Returns:
        A DataFrame with a row per run, or for a unit cube an array.

    Examples:
        >>> import designs
        >>> sorted((4 * designs.latin_hypercube(2, 4)[:, 0]).astype(int).tolist())
        [0, 1, 2, 3]
    """
    inputs, n, rng = cube.as_space(space), cube.run_count(n), generator(seed)
    # Discrete inputs stay at the middles of their slices, which is what balances their levels.
    jitter = rng.uniform(-0.5, 0.5, (n, len(inputs))) * cube.columns_of(inputs, "continuous") / n
    return cube.deliver(space, _latin(inputs, cube.slice_middles(n, len(inputs)) + jitter, rng))


@working("Choosing runs")
def maximin(space: Space | int, n: int, seed: Seed = 0, *, effort: Effort = "default") -> Any:
    """A maximin Latin hypercube, whose closest two runs are as far apart as the search can put them.

        maximise the least |x_i - x_j| over pairs of runs

    See Johnson, Moore & Ylvisaker (1990), and Morris & Mitchell (1995).

    Args:
        space: A `Space`, or the number of inputs of a unit cube.
        n: The number of runs.
        seed: A seed or a NumPy generator.
        effort: How long to search: "low", "default", "high", or a multiple of the default.

    Returns:
        A DataFrame with a row per run, or for a unit cube an array.

    Examples:
        >>> import designs
        >>> designs.maximin(designs.Space({"load": (1.0, 5.0), "metal": ["steel", "brass"]}), 8).shape
        (8, 2)
    """
    return cube.deliver(space, maximin_unit(cube.as_space(space), n, effort_multiple(effort), generator(seed)))


@working("Choosing runs")
def maxpro(space: Space | int, n: int, seed: Seed = 0, *, effort: Effort = "default") -> Any:
    """A maximum projection (MaxPro) Latin hypercube, which is well spread in every subset of the inputs.

        minimise (the mean over pairs of runs of 1 / prod_k((x_ik - x_jk)^2))^(1 / inputs)

    It suits a simulator in which only some inputs will matter. See Joseph, Gul & Ba (2015).

    Args:
        space: A `Space`, or the number of inputs of a unit cube.
        n: The number of runs.
        seed: A seed or a NumPy generator.
        effort: How long to search: "low", "default", "high", or a multiple of the default.

    Returns:
        A DataFrame with a row per run, or for a unit cube an array.

    Examples:
        >>> import designs
        >>> designs.maxpro(3, 10).shape
        (10, 3)
    """
    from designs.search.annealing import anneal
    from designs.search.criteria import MaxPro

    inputs, rng = cube.as_space(space), generator(seed)
    return cube.deliver(space, anneal(inputs, _start(inputs, n, rng), MaxPro, effort_multiple(effort), rng))


@working("Choosing runs")
def sobol(space: Space | int, n: int, seed: Seed = 0) -> Any:
    """The first feasible points of a scrambled Sobol' sequence (Sobol' 1967), a quasi-Monte Carlo design.

    Args:
        space: A `Space`, or the number of inputs of a unit cube.
        n: The number of runs. A power of two gives the most even spread.
        seed: A seed or a NumPy generator.

    Returns:
        A DataFrame with a row per run, or for a unit cube an array.

    Examples:
        >>> import designs
        >>> designs.sobol(3, 16).shape
        (16, 3)
    """
    inputs, rng = cube.as_space(space), generator(seed)
    return cube.deliver(space, _balanced(inputs, cube.feasible_sobol(inputs, cube.run_count(n), rng), rng))


@working("Choosing runs")
def halton(space: Space | int, n: int, seed: Seed = 0) -> Any:
    """The first feasible points of a scrambled Halton sequence (Halton 1960), a quasi-Monte Carlo design.

    Args:
        space: A `Space`, or the number of inputs of a unit cube.
        n: The number of runs.
        seed: A seed or a NumPy generator.

    Returns:
        A DataFrame with a row per run, or for a unit cube an array.

    Examples:
        >>> import designs
        >>> designs.halton(3, 10).shape
        (10, 3)
    """
    from scipy.stats import qmc

    inputs, rng = cube.as_space(space), generator(seed)
    unit = inputs.first_feasible(cube.run_count(n), qmc.Halton(len(inputs), rng=rng).random)
    return cube.deliver(space, _balanced(inputs, unit, rng))


def maximin_unit(space: Space, n: int, effort: float, rng: np.random.Generator) -> np.ndarray:
    """`maximin`, in the unit cube."""
    from designs.search.annealing import anneal
    from designs.search.criteria import Maximin
    from designs.search.lattices import best_lattice

    start, continuous = _start(space, n, rng), cube.columns_of(space, "continuous")
    plain_box = space.constraint is None and cube.columns_of(space, "continuous", "fixed").all()
    # With three inputs a lattice gains a few percent of separation, but its regularity misleads an emulator.
    if plain_box and int(continuous.sum()) in ((2, 3) if effort > 1 else (2,)) and n > 2:
        # Annealing begins hot, and returns its start if it finds nothing better, so a lattice start costs nothing.
        start[:, continuous] = rng.permutation(best_lattice(n, continuous.sum(), effort, rng) + 0.5) / n
        if continuous.sum() == 2 or n > 50:  # At these sizes annealing seldom beats the lattice.
            effort /= 2
    return anneal(space, start, Maximin, effort, rng)


def effort_multiple(effort: Effort) -> float:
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
    return cube.match_ranks(space, runs, cube.even_values(space, positions, rng), ~cube.columns_of(space, "fixed"))


def _balanced(space: Space, unit: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The runs with the few changes that use every category and ordinal level equally often."""
    levelled = cube.columns_of(space, "category", "ordinal")
    if not levelled.any():
        return unit
    return cube.match_ranks(space, unit, cube.even_values(space, cube.slice_middles(*unit.shape), rng), levelled)
