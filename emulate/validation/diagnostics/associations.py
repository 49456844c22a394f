"""What the size of the standardized errors is associated with. For a sound emulator, it is with nothing."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from emulate.emulator.data.gaps import mean_of_known
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array, Mask

_SIGNIFICANCE, _LEAST_CORRELATION, _LEAST_RUNS = 0.01, 0.2, 10
_LEAST_NOISE_SHARE = 0.25  # Noise that is a smaller share of the mean squared error is not worth testing.
_PROBES = 200


def significant_correlations(sizes: Array, columns: pd.DataFrame, among: int = 1) -> pd.Series:
    """Spearman's rank correlation with `sizes`, for each of the `columns` where it is both large and significant.

    The test has Bonferroni's correction for the number of columns, and for its being one `among` so many outputs.
    """
    count, varying = len(columns), columns.loc[:, columns.nunique() > 1]
    if count < _LEAST_RUNS or varying.empty or not np.ptp(sizes):
        return pd.Series(dtype=float)
    found = varying.rank().corrwith(pd.Series(sizes, columns.index).rank())
    critical = -ndtri(_SIGNIFICANCE / (2 * among * len(found))) / np.sqrt(count - 1)
    return found[found.abs() > max(_LEAST_CORRELATION, critical)]


def noise_and_own_variances(emulator: Emulator, x: pd.DataFrame, counts: Mask) -> tuple[Array, Array]:
    """For each output, the mean variance of a run's noise at `x`, and that of the emulator's own error.

    `counts` marks the runs that have each output.
    """
    if emulator.settings.noise is None:
        return np.zeros(len(emulator.outputs)), np.zeros(len(emulator.outputs))
    step = -(-len(x) // _PROBES)
    probes, weights = x.iloc[::step], counts[::step] | ~counts[::step].any(axis=0)
    noisy, smooth = (
        np.average(np.reshape(emulator.predict(probes, noise=noise, quiet=True).sd, weights.shape) ** 2, 0, weights)
        for noise in (True, False)
    )
    return noisy - smooth, smooth


def rests_on_constant_noise(emulator: Emulator, noise: Array, errors: Array) -> Mask:
    """For each output, whether one estimated level of `noise`, a variance, accounts for much of its `errors`."""
    return np.asarray((emulator.settings.noise == "estimate") & (noise > _LEAST_NOISE_SHARE * mean_of_known(errors**2)))
