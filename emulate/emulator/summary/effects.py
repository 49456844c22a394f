"""How far each input moves an output, in the user's units. It is read from the predictions of any model."""

import numpy as np
import pandas as pd

from emulate.display import number
from emulate.emulator.data.encoding import Encoding
from emulate.emulator.model.block import Block
from emulate.gp.arrays import Array

IDLE = "hardly changes"
_STARTS, _STEPS = 24, 9
_IDLE_SHARE = 0.01  # of the largest effect
_ONE_WAY = 0.95  # An effect is said to rise, or to fall, if this share of all its movement does.


def effects(block: Block, encoding: Encoding) -> pd.DataFrame:
    """A row for each input that varies, for a block of one output.

    From each of some runs, one input is swept across the values that the runs have. The effect is the range of the
    median prediction along that line, averaged over the lines.
    """
    points = block.points
    starts = points[np.lexsort(points.T)[np.unique(np.linspace(0, len(points) - 1, _STARTS).astype(int))]]
    rows = {}
    for column, source in enumerate(encoding.active):
        name, taken = encoding.names[source], np.unique(points[:, column])
        has_levels = name in encoding.levels or len(taken) == 2
        steps = taken if has_levels else np.linspace(taken[0], taken[-1], _STEPS)
        lines = np.repeat(starts, len(steps), axis=0)
        lines[:, column] = np.tile(steps, len(starts))
        medians = block.transform.inverse(block.mean(lines)).reshape(len(starts), len(steps))
        first, last = encoding.table(lines[[0, -1]])[name]
        if name in encoding.levels:
            extent = f"{len(taken)} levels" if encoding.categorical[source] else f"{first} to {last}"
        else:
            extent = f"{number(round(first, 12))} to {number(round(last, 12))}"
        shape = "differs by level" if encoding.categorical[source] else _shape(np.diff(medians))
        rows[name] = extent, float(np.ptp(medians, axis=1).mean()), shape
    table = pd.DataFrame(list(rows.values()), list(rows), ["range", "effect", "response"])
    is_rounding = table["effect"] <= 1e-9 * np.max(block.transform.spread)
    table.loc[is_rounding | (table["effect"] < _IDLE_SHARE * table["effect"].max()), "response"] = IDLE
    return table


def _shape(rises: Array) -> str:
    up, whole = rises[rises > 0].sum(), np.abs(rises).sum()
    return "rises" if up >= _ONE_WAY * whole else "falls" if up <= (1 - _ONE_WAY) * whole else "rises and falls"
