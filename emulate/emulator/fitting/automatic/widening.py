"""Checking the error bars on all the runs, where there are too many for the fit to have seen them all."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from emulate.emulator.fitting.settings import Settings
from emulate.emulator.fitting.solvers import MOST_SEARCHED
from emulate.emulator.model.block import Block

_LEVEL = 0.95


def inflations(blocks: Sequence[Block], settings: Settings) -> list[float]:
    """For each block, the factor for its variance that makes its intervals hold enough of the leave-one-out errors.

    The fit sized them on a sample. Errors need not shrink with further runs as quickly as the model expects.
    """
    is_checked = settings.is_automatic and not settings.noise
    return [_inflation(block) if is_checked and len(block.rows) > MOST_SEARCHED else 1.0 for block in blocks]


def _inflation(block: Block) -> float:
    errors, variances = block.leave_one_out(inflated=True)
    if not (counts := variances > 0).any():
        return 1.0
    squares = errors[counts] ** 2 / variances[counts]
    return max(1.0, float(np.quantile(squares, _LEVEL) / ndtri((1 + _LEVEL) / 2) ** 2))
