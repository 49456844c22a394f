"""How an emulator's errors are correlated between its outputs."""

import numpy as np

from emulate.emulator.emulator import Emulator
from emulate.emulator.model.block import by_run
from emulate.emulator.model.error_correlation import correlation_factor
from emulate.emulator.model.gaps import standardized
from emulate.gp.arrays import Array


def error_correlation_factor(emulator: Emulator) -> Array:
    """F, with a row per output, such that FF' off the diagonal is the correlation of the leave-one-out errors.

    Along a curve, errors that are wrongly taken as independent draw a posterior towards the runs, where the emulator's
    variance is least.
    """
    errors = by_run(emulator.blocks, [standardized(*block.leave_one_out()) for block in emulator.blocks])
    return correlation_factor(errors[:, np.argsort(np.concatenate([block.columns for block in emulator.blocks]))])
