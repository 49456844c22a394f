"""How large the errors at new points are, and how well the held-out runs pin that down."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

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
        weights, known = held_out.weights, emulator.runs.y.to_numpy()[emulator.runs.used]
        is_exact, squares = _is_rounding(emulator, forecasts, np.ptp(known, axis=0)), forecasts.errors**2
        found = np.sqrt(weights @ squares) * (np.nan if held_out.blind_spot else 1.0)
        expected, tested = squared_widths(emulator, probes), weights @ (forecasts.high - forecasts.low) ** 2
        at_most = found * np.sqrt(np.where(is_exact, 1.0, np.maximum(_ratio(expected.mean(axis=0), tested), 1.0)))
        rmse, reach = found if held_out.method == "validation runs" else at_most, _reach(squares, expected, held_out)
        has_spread = np.ptp(forecasts.simulated, axis=0) > 0
        variance = np.where(has_spread, weights @ (forecasts.simulated - weights @ forecasts.simulated) ** 2, np.nan)
        # The runs' noise may exceed its expected size by chance, but never accounts for the emulator's own error.
        noise, own = noise_and_own_variances(emulator, held_out.x)
        allowed = noise * (1 + 2 * np.sqrt(_NORMAL_SCATTER / held_out.effective_count))
        in_errors = np.clip(rmse**2 - own, 0.0, allowed)
        signal = np.maximum(np.where(has_spread, variance, known.var(axis=0)) - in_errors, 0.0)
        with np.errstate(divide="ignore", invalid="ignore"):
            unexplained = np.where(is_exact, 0.0 * rmse, (rmse**2 - in_errors) / signal)
            at_worst = unexplained * np.where(is_exact, 1.0, (at_most * reach / rmse) ** 2)
        q2 = 1 - rmse**2 / variance
        return cls(rmse, found / reach, at_most * reach, q2, 1 - unexplained, 1 - at_worst, noise, is_exact)

    def only(self, columns: Indices) -> Accuracy:
        """The figures of some of the outputs."""
        return Accuracy(*(figure[columns] for figure in self))


def _reach(squares: Array, expected: Array, held_out: HeldOutRuns) -> Array:
    """For each column of squared errors, the factor on either side of the RMSE that its 95% interval reaches.

    By the delta method, the log RMSE of n runs has the variance c / (4 n), where c is the squared coefficient of
    variation of the squared errors. A few runs understate c. So it is taken to be at least that of normal errors whose
    variances are in proportion to those `expected` at new points, though that never goes past n / 3.
    """
    weights, count = held_out.weights, held_out.effective_count
    dof = max(count - 1, 1.0)
    seen = weights @ (_ratio(squares, weights @ squares) - 1) ** 2 * count / dof
    foreseen = 3 * np.mean(_ratio(expected, expected.mean(axis=0)) ** 2, axis=0) - 1
    scatter = np.maximum(seen, np.clip(foreseen, _NORMAL_SCATTER, max(count / 3, _NORMAL_SCATTER)))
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
    return np.asarray((np.abs(forecasts.errors) <= floors + 1e-13 * np.abs(forecasts.simulated)).all(axis=0))
