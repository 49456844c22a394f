"""Leaving out the outputs that too few runs have, such as the far end of a curve that most runs never reach."""

from dataclasses import replace

import numpy as np

from emulate.emulator.data.outputs import FIELD_FROM, named_curves
from emulate.emulator.data.runs import Runs
from emulate.emulator.fitting.settings import Settings
from emulate.gp.arrays import Mask

SPARE_RUNS = 3  # beyond one per regression term; with fewer, predictions have no finite variance


def within_reach(runs: Runs, settings: Settings) -> tuple[Runs, Settings]:
    """Without the parts of curves that too few runs have for any emulator, and with a remark that says so.

    Other outputs stay, to be refused: each was asked for by name, or the columns of an array would change places. So
    does a curve of which little would be left.
    """
    scarce, left_out = runs.scarce(1 + SPARE_RUNS), np.zeros(runs.y.shape[1], dtype=bool)
    if not scarce.any() or not runs.named_outputs:
        return runs, settings
    curves = [curve.columns for curve in named_curves(runs.y.columns.tolist(), FIELD_FROM)]
    for columns in curves if settings.index is None else [np.arange(len(scarce))]:
        left_out[columns] = scarce[columns] & ((~scarce[columns]).sum() >= min(FIELD_FROM, len(columns) / 2))
    if not left_out.any():
        return runs, settings
    remark = f"Not emulated, as fewer than {1 + SPARE_RUNS} runs got there: {runs.outputs_named(left_out)}."
    return of_outputs(replace(runs, remarks=(*runs.remarks, remark)), settings, ~left_out)


def of_outputs(runs: Runs, settings: Settings, kept: Mask) -> tuple[Runs, Settings]:
    """The runs and the settings for the marked outputs alone. A run that failed in one of the others stays failed."""
    y, gone = runs.y.loc[:, kept], set(runs.y.columns[~kept])
    y = y.mask(np.outer(runs.failed & ~replace(runs, y=y).failed, np.ones(y.shape[1], dtype=bool)))
    bounds = {name: ends for name, ends in settings.bounds.items() if name not in gone}
    return (
        replace(runs, y=y, sds=None if runs.sds is None else runs.sds[:, kept]),
        replace(settings, bounds=bounds, index=None if settings.index is None else settings.index[kept]),
    )
