"""What the size of the standardized errors goes with, where for a sound emulator it goes with nothing."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array, Mask

_RISK, _LEAST_LINK, _LEAST_RUNS = 0.01, 0.2, 10
_LEAST_NOISE_SHARE = 0.25  # of the squared error
_PROBES = 200


def links(sizes: Array, columns: pd.DataFrame, among: int = 1) -> pd.Series:
    """Rank correlations with the `sizes`, of the columns for which they are beyond chance `among` so many outputs."""
    count, varying = len(columns), columns.loc[:, columns.nunique() > 1]
    if count < _LEAST_RUNS or varying.empty or not np.ptp(sizes):
        return pd.Series(dtype=float)
    found = varying.rank().corrwith(pd.Series(sizes, columns.index).rank())
    return found[found.abs() > max(_LEAST_LINK, -ndtri(_RISK / (2 * among * len(found))) / np.sqrt(count - 1))]


def rests_on_constant_noise(emulator: Emulator, x: pd.DataFrame, errors: Array) -> Mask:
    """For each output, whether one estimated level of noise accounts for much of its `errors` at the runs `x`."""
    if emulator.settings.noise != "estimate":
        return np.zeros(errors.shape[1], dtype=bool)
    probes = x.iloc[:: -(-len(x) // _PROBES)]
    noisy, smooth = (np.asarray(emulator.predict(probes, noise=noise, quiet=True).sd) for noise in (True, False))
    return np.asarray(np.mean(noisy**2 - smooth**2, axis=0) > _LEAST_NOISE_SHARE * np.mean(errors**2, axis=0))
