"""Designs for a simulator with several fidelities."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from designs import cube
from designs.extension import extend
from designs.filling import Effort, maxpro
from designs.inputs import listed_values
from designs.space import Seed, Space, generator
from emulate_support.errors import InputError
from emulate_support.progress import working


@working("Choosing runs")
def nested(space: Space | int, n: Sequence[int], seed: Seed = 0, *, effort: Effort = "default") -> Any:
    """A design for several fidelities, in which every dear run is also made at each cheaper level.

    The dearest runs matter most, so they are placed first. Each cheaper level then fills the gaps among them.

    Args:
        space: A `Space`, or the number of inputs of a unit cube. Without an input of `Fidelities`, the design gets a
            column `fidelity` that holds 0, 1 and so on.
        n: The number of runs at each level, the cheapest first.
        seed: A seed or a NumPy generator.
        effort: How long to search: "low", "default", "high", or a multiple of the default.

    Returns:
        A DataFrame with a row per run, the cheapest first. For a unit cube it is an array, with the fidelity last.

    Examples:
        >>> import designs
        >>> designs.nested({"load": (1.0, 5.0)}, [12, 4])["fidelity"].value_counts().to_dict()
        {0: 12, 1: 4}
    """
    whole, counts, rng = (
        cube.as_space(space),
        [cube.run_count(each) for each in np.atleast_1d(n).tolist()],
        generator(seed),
    )
    fidelity = whole.fidelity or "fidelity"
    levels = listed_values(whole[fidelity]) if fidelity in whole else range(max(len(counts), 2))
    if len(counts) != len(levels):
        raise InputError(f"give a number of runs for each of the {len(levels)} fidelities, the cheapest first")
    if any(cheap < dear for cheap, dear in pairwise(counts)):
        raise InputError(
            f"a fidelity cannot have more runs than a cheaper one, as in {counts}: give the cheapest first"
        )
    inputs = whole.without(fidelity)
    designs = [maxpro(inputs, counts[-1], rng, effort=effort)]
    for count in counts[-2::-1]:
        more = (
            [extend(inputs, designs[0], count - len(designs[0]), rng, effort=effort)] if count > len(designs[0]) else []
        )
        designs.insert(0, pd.concat([designs[0], *more]))
    table = pd.concat(
        [each.assign(**{fidelity: level}) for each, level in zip(designs, levels, strict=True)], ignore_index=True
    )
    return table.to_numpy(dtype=float) if isinstance(space, int) else table[list(dict.fromkeys([*whole, fidelity]))]
