"""The cuts that history matching makes in the space, one for each emulator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.inverse.measurements import Measurements
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array, Mask


@dataclass(frozen=True, eq=False)
class Wave:
    """One emulator's cut. If another wave follows, it cuts at `early_cutoff` instead."""

    unknowns: Unknowns
    measured: Measurements
    cutoff: float
    nth: int
    noise: bool
    early_cutoff: float

    def followed_by(self, emulator: Emulator, cutoff: float) -> "Wave":
        """The same measurements, put to a later emulator."""
        unknowns = Unknowns(emulator, self.unknowns.whole, self.measured.settings)
        return replace(self, unknowns=unknowns, measured=replace(self.measured, emulator=emulator), cutoff=cutoff)

    def signed_implausibilities(self, points: Array) -> Array:
        """A column for each measurement, positive where the emulator is too high, at points from `Unknowns.points`."""
        measured = self.measured
        mean, sd = measured.emulated(points, self.noise)
        total = np.sqrt(sd**2 + measured.observation_sd**2 + measured.discrepancy_sd**2)
        return (mean - measured.values) / np.maximum(total, 1e-12 * np.abs(mean) + 1e-150)

    def implausibility(self, points: Array) -> Array:
        return np.partition(np.abs(self.signed_implausibilities(points)), -self.nth, axis=1)[:, -self.nth]


def over_waves(waves: Sequence[Wave], size: int, encode: Callable[[Unknowns, Mask], Array]) -> Array:
    """Each wave's implausibility for `size` points. It is NaN after one rules a point out: later ones are not asked."""
    found, left = np.full((len(waves), size), np.nan), np.ones(size, dtype=bool)
    for wave, row in zip(waves, found, strict=True):
        if left.any():
            row[left] = wave.implausibility(encode(wave.unknowns, left))
        left = row <= wave.cutoff
    return found


def relative_implausibility(waves: Sequence[Wave], unit: Array) -> Array:
    """`over_waves` at points of the unit cube, divided by each wave's cutoff."""
    found = over_waves(waves, len(unit), lambda unknowns, rows: unknowns.points(unit[rows]))
    return found / np.array([[wave.cutoff] for wave in waves])


def score(waves: Sequence[Wave], unit: Array) -> Array:
    """For particles: the last wave's relative implausibility, and infinite where an earlier wave rules a point out."""
    last = relative_implausibility(waves, unit)[-1]
    return np.where(np.isnan(last), np.inf, last)
