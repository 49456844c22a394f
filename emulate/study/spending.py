"""What a study's runs cost. With several fidelities, the unit is one run at the dearest."""

from typing import Any

import numpy as np
import pandas as pd

import designs
from designs.inputs import Fidelities, listed_values
from designs.space import Seed, Space
from emulate.gp.arrays import Array
from emulate.notices import counted, listing

LEAST_AT_A_LEVEL = 4  # as for any emulator
_LEAST_DEAR = 8  # A link to the cheaper level has several parts, which fewer runs cannot tell apart.


def costs_of(runs: pd.DataFrame, space: Space) -> Array:
    """The cost of each run."""
    if (name := space.fidelity) is None:
        return np.ones(len(runs))
    item = space[name]
    assert isinstance(item, Fidelities)
    return np.array([item.costs[item.values.index(level)] for level in runs[name]]) / item.costs[-1]


def spent(runs: pd.DataFrame, space: Space) -> int:
    """The cost of all the runs, rounded up."""
    return int(np.ceil(costs_of(runs, space).sum() - 1e-9)) if len(runs) else 0


def in_words(runs: pd.DataFrame, space: Space) -> str:
    """'12 runs', or '92 runs (80 at mesh = coarse and 12 at mesh = fine)'."""
    if (name := space.fidelity) is None:
        return counted(len(runs), "run")
    counts: Any = runs[name].value_counts(sort=False)
    return f"{counted(len(runs), 'run')} ({listing(f'{n} at {name} = {level}' for level, n in counts.items())})"


def first_design(space: Space, size: int, earlier: pd.DataFrame, seed: Seed) -> pd.DataFrame:
    """Runs that fill the space beside the `earlier` ones, for a cost of about `size` in all at most.

    With several fidelities, the cheapest takes the place of a plain design, and the dearest gets few runs at first.
    """
    if (name := space.fidelity) is None:
        return _filled(space, size, earlier, seed)
    item, counts = space[name], _first_counts(space)
    assert isinstance(item, Fidelities)
    counts *= min(1.0, size * item.costs[-1] / float(counts @ np.array(item.costs)))
    wanted = np.maximum(counts.round(), _LEAST_DEAR // 2 + 1).astype(int).tolist()
    if not len(earlier):
        return designs.nested(space, wanted, seed)
    each = (
        _filled(space, count, earlier[earlier[name] == level], seed).assign(**{name: level})
        for level, count in zip(item.values, wanted, strict=True)
    )
    return pd.concat(each, ignore_index=True)


def for_scarce_levels(space: Space, runs: pd.DataFrame, usable: pd.Series, left: float, seed: Seed) -> pd.DataFrame:
    """More runs, for a cost of at most `left`, at each level that is new or has lost too many of its runs to failures.

    A level whose runs have all failed gets none, since the simulator probably needs mending.
    """
    parts = [pd.DataFrame(columns=space.names)]
    if (name := space.fidelity) is None:
        return parts[0]
    item = space[name]
    assert isinstance(item, Fidelities)
    for level, cost, wanted in reversed(list(zip(item.values, item.costs, _first_counts(space), strict=True))):
        own = runs[name] == level
        good, count = int((own & usable).sum()), int(min(round(wanted), left * item.costs[-1] / cost))
        if good < LEAST_AT_A_LEVEL <= good + count and (good or not own.any()):
            parts.append(_filled(space, int(own.sum()) + count, runs[own], seed).assign(**{name: level}))
            left -= count * cost / item.costs[-1]
    return pd.concat(parts[1:] or parts, ignore_index=True)


def _first_counts(space: Space) -> Array:
    """The runs to start with at each level, if the budget allows."""
    inputs, levels = sum(each.kind != "fixed" for each in space.inputs), listed_values(space[str(space.fidelity)])
    return np.geomspace(max(10 * inputs, 2 * _LEAST_DEAR), max(inputs + 2, _LEAST_DEAR), len(levels))


def _filled(space: Space, size: int, earlier: pd.DataFrame, seed: Seed) -> pd.DataFrame:
    if size <= len(earlier):
        return pd.DataFrame(columns=space.names)
    if len(earlier):
        return designs.extend(space, earlier, size - len(earlier), seed)
    return designs.generate(designs.DEFAULT_METHOD, space, size, seed)
