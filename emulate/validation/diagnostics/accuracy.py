"""How large the errors at new points are, and how well the held-out runs pin that down."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from emulate.emulator.data.gaps import mean_of_known, spans
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array, Indices, Mask
from emulate.validation.diagnostics.associations import noise_and_own_variances
from emulate.validation.held_out.forecasts import LEVEL, Forecasts
from emulate.validation.held_out.new_points import squared_widths
from emulate.validation.held_out.runs import HeldOutRuns

_NORMAL_SCATTER = 2.0  # The square of a normal error has a variance of twice its squared mean.


class Accuracy(NamedTuple):
    """The size of the errors, for one output or with an entry for each. The RMSE is NaN if the runs cannot give one.

    Attributes:
        rmse: The root-mean-square error at new points.
        low: The lower end of its 95% interval.
        high: The upper end.
        q2: 1 - RMSE² / var(y).
        explained: The same once the noise is taken from both.
        least_explained: The same at the upper end of the RMSE.
        noise: The variance of a run's noise.
        is_exact: Whether the errors are mere rounding.
    """

    rmse: Any
    low: Any
    high: Any
    q2: Any
    explained: Any
    least_explained: Any
    noise: Any
    is_exact: Any

    @classmethod
    def of(cls, emulator: Emulator, held_out: HeldOutRuns, forecasts: Forecasts, probes: pd.DataFrame) -> Accuracy:
        """From the `forecasts` of all the outputs. The `probes` are a sample of new points.

        A few runs may miss the places where the errors are largest. Where the emulator expects larger errors at new
        points than at those runs, the upper end grows in proportion. In cross-validation, whose runs are no sample of
        new points, the RMSE itself does. The emulator's own word never makes a figure smaller.
        """
        known, counts = emulator.runs.y.to_numpy()[emulator.runs.used], forecasts.counts
        # Each output has its own weights, which are zero in its gaps, and NaN if no held-out run has it.
        weights = counts * held_out.weights[:, None] / np.where(counts.any(axis=0), held_out.weights @ counts, np.nan)
        count = 1 / (weights**2).sum(axis=0)  # Kish's effective sample size

        def mean(values: Array) -> Array:
            return np.asarray((weights * np.where(counts, values, 0.0)).sum(axis=0))

        is_exact, squares = _is_rounding(emulator, forecasts, spans(known)), forecasts.errors**2
        found = np.sqrt(mean(squares)) * (np.nan if held_out.blind_spot else 1.0)
        expected, tested = squared_widths(emulator, probes), mean((forecasts.high - forecasts.low) ** 2)
        at_most = found * np.sqrt(np.where(is_exact, 1.0, np.maximum(_ratio(mean_of_known(expected), tested), 1.0)))
        reach = _reach(mean((_ratio(squares, mean(squares)) - 1) ** 2), expected, count)
        rmse = found if held_out.method == "validation runs" else at_most
        has_spread = spans(np.where(counts, forecasts.simulated, np.nan)) > 0
        variance = np.where(has_spread, mean((forecasts.simulated - mean(forecasts.simulated)) ** 2), np.nan)
        # The runs' noise may exceed its expected size by chance, but never accounts for the emulator's own error.
        noise, own = noise_and_own_variances(emulator, held_out.x, counts)
        allowed = noise * (1 + 2 * np.sqrt(_NORMAL_SCATTER / count))
        in_errors = np.clip(rmse**2 - own, 0.0, allowed)
        signal = np.maximum(np.where(has_spread, variance, np.nanvar(known, axis=0)) - in_errors, 0.0)
        with np.errstate(divide="ignore", invalid="ignore"):
            unexplained = np.where(is_exact, 0.0 * rmse, (rmse**2 - in_errors) / signal)
            at_worst = unexplained * np.where(is_exact, 1.0, (at_most * reach / rmse) ** 2)
        q2 = 1 - rmse**2 / variance
        return cls(rmse, found / reach, at_most * reach, q2, 1 - unexplained, 1 - at_worst, noise, is_exact)

    def only(self, columns: Indices) -> Accuracy:
        """The figures of some of the outputs."""
        return Accuracy(*(figure[columns] for figure in self))


def _reach(seen: Array, expected: Array, count: Array) -> Array:
    """For each output, tested on `count` runs, the factor on either side of the RMSE that its 95% interval reaches.

    By the delta method, the log RMSE of n runs has the variance c / (4 n), where c is the squared coefficient of
    variation of the squared errors. The c `seen` in a few runs is too small. So it is taken to be at least that of
    normal errors whose variances are in proportion to those `expected` at new points, up to n / 3.
    """
    dof, typical = np.maximum(count - 1, 1.0), mean_of_known(expected)
    foreseen = 3 * _ratio(mean_of_known(expected**2), typical**2) - 1
    most = np.maximum(count / 3, _NORMAL_SCATTER)
    scatter = np.maximum(seen * count / dof, np.clip(foreseen, _NORMAL_SCATTER, most))
    return np.exp(stdtrit(dof, (1 + LEVEL) / 2) * np.sqrt(scatter / count) / 2)


def _ratio(above: Array, below: Array) -> Array:
    """The ratio, or 1 where there is nothing to divide by."""
    return np.divide(above, below, out=np.ones(above.shape), where=below > 0)


def _is_rounding(emulator: Emulator, forecasts: Forecasts, spans: Array) -> Mask:
    """For each output, whether its errors are no more than rounding leaves, in it or in those that it is mixed with."""
    floors = 1e-9 * spans
    for block in emulator.blocks:
        columns = list(block.columns)
        floors[columns] = np.where(spans[columns] > 0, floors[columns], 1e-12 * max(spans[columns].max(), 1e-100))
    is_small = np.abs(forecasts.errors) <= floors + 1e-13 * np.abs(forecasts.simulated)
    return np.asarray((is_small | ~forecasts.counts).all(axis=0) & forecasts.counts.any(axis=0))
