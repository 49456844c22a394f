"""How an emulator's errors are correlated between its outputs."""

import numpy as np

from emulate.emulator.emulator import Emulator
from emulate.emulator.model.error_correlation import correlation_factor
from emulate.emulator.model.prediction import side_by_side
from emulate.gp.arrays import Array


def error_correlation_factor(emulator: Emulator) -> Array:
    """F, with a row per output, such that FF' off the diagonal is the correlation of the leave-one-out errors.

    Along a curve, errors that are wrongly taken as independent draw a posterior towards the runs, where the emulator's
    variance is least.
    """
    left_out = (block.leave_one_out() for block in emulator.blocks)
    scores = (error / np.sqrt(variance + 1e-300) for error, variance in left_out)
    return correlation_factor(side_by_side(zip((block.columns for block in emulator.blocks), scores, strict=True)))
