"""Designs that fill a space."""

from typing import Any

import numpy as np

from designs.errors import InputError, whole_number
from designs.space import Seed, Space


def latin_hypercube(space: Space | int, n: int, *, seed: Seed = 0) -> Any:
    """`n` random runs, one in each of `n` equally likely slices of every input."""
    rng = np.random.default_rng(seed)
    levels = _levels(space, n, rng)
    continuous = True if isinstance(space, int) else np.array([item.kind == "continuous" for item in space.inputs])
    return _result(space, (levels + np.where(continuous, rng.random(levels.shape), 0.5)) / n)


def maximin(space: Space | int, n: int, *, seed: Seed = 0) -> Any:
    """A Latin hypercube whose closest two runs are as far apart as the search can put them."""
    from designs.annealing import anneal

    rng = np.random.default_rng(seed)
    levels = _levels(space, n, rng)
    if n > 2:
        anneal(levels, 200_000, rng)
    return _result(space, (levels + 0.5) / n)


def _levels(space: Space | int, n: int, rng: np.random.Generator) -> np.ndarray:
    if isinstance(space, Space) and space.constraint is not None:
        raise InputError("a Latin hypercube needs a space without a constraint: use space.sample")
    d = len(space) if isinstance(space, Space) else whole_number(space, "the number of inputs")
    return np.column_stack([rng.permutation(whole_number(n, "n")) for _ in range(d)]).astype(float)


def _result(space: Space | int, unit: np.ndarray) -> Any:
    return space.from_unit(unit) if isinstance(space, Space) else unit
