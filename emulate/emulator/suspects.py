"""Pointing out runs that look wrong. Nothing here drops one."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr

from emulate.emulator.block import Block
from emulate.emulator.runs import Runs
from emulate.gp.arrays import Array, Mask
from emulate.notices import listing

_MARKERS = (0.0, -1.0, -99.0, 999.0, -999.0, 9999.0, -9999.0, 99999.0, -99999.0, -999.9, -999.99, -9999.9)
_HUGE = 1e20
_COLUMNS_CHECKED = 200  # of a field


def suspicions(runs: Runs, blocks: Sequence[Block]) -> list[str]:
    """A sentence for each likely marker of failure, and for each run that the others contradict."""
    rows, outputs = np.flatnonzero(runs.used), runs.y.to_numpy()[runs.used]
    markers: dict[tuple[float, str], list[str]] = {}
    outliers: dict[int, list[str]] = {}
    for block in blocks:
        errors, variances = block.leave_one_out()
        for position, column in list(enumerate(block.structure.columns))[:: 1 + errors.shape[1] // _COLUMNS_CHECKED]:
            y, name = outputs[:, column], repr(runs.y.columns[column])
            if (marked := _marked(y)).any():
                markers.setdefault((y[marked][0], runs.named(rows[marked])), []).append(name)
            elif (row := _far_from_all(y, block, position)) is not None or (
                row := _contradicted(errors[:, position], variances[:, position])
            ) is not None:
                outliers.setdefault(int(rows[row]), []).append(name)
    # Among a field's many columns, some will look odd by chance.
    least = 0.1 * min(len(blocks[0].structure.columns), _COLUMNS_CHECKED)
    markers = {key: names for key, names in markers.items() if len(names) > least}
    outliers = {row: names for row, names in outliers.items() if len(names) > least}
    return [
        f"The value {value:g} of {listing(names, 3)} in {where} is far from all others and may mark a failure. "
        "It was fitted as a result; if it is not one, name it as a failure value."
        for (value, where), names in markers.items()
    ] + [
        f"The other runs do not predict {listing(names, 3)} in {runs.named(row)}: it is an isolated outlier. "
        "It was kept; check it, and exclude it if it is wrong."
        for row, names in outliers.items()
    ]


def _marked(y: Array) -> Mask:
    """The runs at a customary marker of failure that lies clear of the other values."""
    for extreme in (y.min(), y.max()):
        marked = y == extreme
        others = np.sort(np.abs(y[~marked] - extreme))
        if (extreme in _MARKERS or abs(extreme) >= _HUGE) and len(np.unique(others)) >= 4:
            # An output that really reaches the value comes about as near it as its other values are to each other.
            usual_gap = (others[len(others) // 2] - others[0]) / (len(others) // 2)
            if others[0] > (8 if marked.sum() > 1 else 20) * usual_gap:
                return marked
    return np.zeros(len(y), dtype=bool)


def _far_from_all(y: Array, block: Block, position: int) -> int | None:
    """The run, if any, that lies many times the others' range away from them, even on the modelled scale."""
    z = block.transform.column(position).forward(y)
    row = int(np.abs(z - np.median(z)).argmax())
    others = np.delete(z, row)
    return row if len(y) >= 10 and abs(z[row] - np.median(z)) > 3 * np.ptp(others) else None


def _contradicted(errors: Array, variances: Array) -> int | None:
    """The run, if any, that accounts for most of the misfit when runs are left out one at a time."""
    runs, squared = len(errors), errors**2 / (variances + 1e-300)
    row = int(squared.argmax())
    share = min(squared[row] / runs, 1 - 1e-12)  # the squares average about 1, and none can pass their number
    t = np.sqrt((runs - 2) * share / (1 - share))
    is_sizeable = abs(errors[row]) > 0.1  # of the output's half range
    return row if is_sizeable and t > 6 and 2 * runs * stdtr(runs - 2, -t) < 1e-5 else None
