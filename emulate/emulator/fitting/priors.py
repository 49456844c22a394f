"""The prior on the correlation lengths of the emulator that guides an optimisation."""

from dataclasses import dataclass

import numpy as np

from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import Prior

_LOG_LENGTH_SCALE, _LENGTH_DOF = 0.4, 2.0


@dataclass(frozen=True, eq=False)
class ModerateLengths(Prior):
    """A Student t on the logarithm of each correlation length, about the `usual` one.

    Under a flat prior, a few runs suggest that some inputs do not matter. Those are then sent to their bounds and
    never explored, so the mistake is not found. The heavy tails still let go of an input that the runs show is idle.
    """

    usual: float

    def log_density(self, value: Array) -> tuple[float, Array]:
        z = np.log(value / self.usual) / _LOG_LENGTH_SCALE
        density = -(_LENGTH_DOF + 1) / 2 * np.log1p(z**2 / _LENGTH_DOF).sum()
        return density, -(_LENGTH_DOF + 1) * z / ((_LENGTH_DOF + z**2) * _LOG_LENGTH_SCALE * value)
