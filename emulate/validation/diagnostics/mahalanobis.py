"""The joint test of Bastos and O'Hagan (2009), "Diagnostics for Gaussian process emulators"."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtr, chdtrc, chdtri, fdtr, fdtrc, fdtri

from emulate.gp.arrays import Array


@dataclass(frozen=True)
class Mahalanobis:
    """The Mahalanobis distance of the errors, and its reference distribution if the emulator's error bars are right.

    With several outputs, each figure has an entry per output.

    Attributes:
        distance: e' V^-1 e, for the errors e and their predicted covariance V.
        expected: The reference's mean, which is the number of runs tested.
        sd: The reference's standard deviation.
        low: Its 2.5% quantile.
        high: Its 97.5% quantile.
        p_value: The two-sided p-value of the distance.
    """

    distance: Any
    expected: Any
    sd: Any
    low: Any
    high: Any
    p_value: Any

    @classmethod
    def of(cls, pivoted: Array, dof: float) -> Mahalanobis:
        """For k errors of a Student t process, distance * dof / (k (dof - 2)) has the distribution F(k, dof)."""
        count, distance = len(pivoted), float(pivoted @ pivoted)
        if not count:
            return cls(np.nan, 0.0, np.nan, np.nan, np.nan, np.nan)
        if np.isinf(dof):
            tails, variance = (chdtr(count, distance), chdtrc(count, distance)), 2.0 * count
            low, high = chdtri(count, [0.975, 0.025])
        else:
            unit = count * (dof - 2) / dof
            tails = fdtr(count, dof, distance / unit), fdtrc(count, dof, distance / unit)
            variance = 2 * count * (count + dof - 2) / (dof - 4) if dof > 4 else np.inf
            low, high = unit * fdtri(count, dof, [0.025, 0.975])
        return cls(distance, float(count), float(np.sqrt(variance)), float(low), float(high), float(2 * min(tails)))
