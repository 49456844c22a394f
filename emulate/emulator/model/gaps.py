"""Leave-one-out errors of processes that rest on different runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from emulate.emulator.data.gaps import padded
from emulate.emulator.model.ensemble.process import Process
from emulate.gp.arrays import Array, Indices, Mask


@dataclass(frozen=True, eq=False)
class Gaps:
    """How a block rests on its runs, if some of them lack some of its outputs.

    Attributes:
        rows: For each process, marks the runs that it can leave out.
        offsets: For each run and output, what its leave-one-out error has beyond those of the processes. It is NaN in
            a gap, the whole error for a value that no stage of a field rests on, and otherwise zero.
    """

    rows: tuple[Mask, ...]
    offsets: Array

    def of_columns(self, columns: Indices) -> "Gaps":
        return replace(self, offsets=self.offsets[:, columns])


def left_out(
    processes: Sequence[Process], points: Array, rows: Sequence[Mask] | None, inflated: bool = False
) -> tuple[Array, Array]:
    """For each run and latent function, the leave-one-out error and its variance.

    At a run that is not among a process's `rows`, the error is zero and the variance is that of a prediction.
    """
    errors, variances = [], []
    for at, process in enumerate(processes):
        own = np.ones(len(points), dtype=bool) if rows is None else rows[at]
        error, variance = process.leave_one_out() if own.any() else np.empty((2, 0, process.width))
        if inflated and own.any():
            noise_free = np.maximum(variance - process.noise(points[own]), 0)
            variance = variance + (process.ensemble.variance_inflation - 1) * noise_free
        errors.append(padded(error, own, 0.0))
        variances.append(padded(variance, own))
        if not own.all():
            variances[-1][~own] = process.predict(points[~own], True)[1]
    return np.hstack(errors), np.hstack(variances)


def standardized(errors: Array, variances: Array) -> Array:
    """Each error over its standard deviation. A gap counts as zero, and so as evidence of no correlation."""
    return np.nan_to_num(errors / np.sqrt(variances + 1e-300))
