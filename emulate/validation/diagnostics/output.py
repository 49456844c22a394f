"""The figures by which one output is judged."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc, bdtrik

from emulate.emulator.data.gaps import mean_of_known
from emulate.emulator.model.transforms import unit_quantile
from emulate.gp.arrays import Array, Mask
from emulate.validation.diagnostics.accuracy import Accuracy
from emulate.validation.diagnostics.associations import significant_correlations
from emulate.validation.diagnostics.mahalanobis import Mahalanobis
from emulate.validation.held_out.forecasts import LEVEL, LEVELS, Forecasts
from emulate.validation.held_out.runs import HeldOutRuns

_AT_LEVEL = LEVELS.tolist().index(LEVEL)


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """The figures of one output, computed from its forecasts.

    Attributes:
        output: The output's name.
        held_out: The held-out runs that have this output.
        span: Its range over the training runs.
        accuracy: The size of its errors.
        tolerance: The largest RMSE that the user accepts.
        contradicted: The names of any runs that repeat an earlier run's inputs with another result.
        rests_on_constant_noise: Whether one estimated level of noise accounts for much of the error.
    """

    output: Hashable
    forecasts: Forecasts
    held_out: HeldOutRuns
    span: Any
    accuracy: Accuracy
    tolerance: float | None
    contradicted: str | None
    rests_on_constant_noise: bool

    @property
    def errors(self) -> Array:
        return self.forecasts.errors

    @property
    def held_out_rmse(self) -> float:
        return _mean(self.errors**2) ** 0.5

    @property
    def rmse(self) -> float:
        return float(self.accuracy.rmse)

    @property
    def rmse_interval(self) -> tuple[float, float]:
        return float(self.accuracy.low), float(self.accuracy.high)

    @property
    def relative_rmse(self) -> float:
        return self.rmse / self.span if self.span else np.nan

    @property
    def q2(self) -> float:
        return float(self.accuracy.q2)

    @property
    def explained(self) -> float:
        return float(self.accuracy.explained)

    @property
    def standardized_rms(self) -> float:
        """The root mean square of the standardized errors, which should be near 1."""
        return _mean(self.forecasts.standardized**2) ** 0.5

    @property
    def crps(self) -> float:
        return _mean(self.forecasts.crps)

    @property
    def log_score(self) -> float:
        """The mean log score. Runs at a bound have no density, and are left out."""
        return _mean(self.forecasts.log_score[~self.forecasts.censored])

    @property
    def within_tolerance(self) -> bool | None:
        return None if self.tolerance is None else self.rmse <= self.tolerance

    @property
    def is_exact(self) -> bool:
        """Whether the errors are mere rounding, as for a constant output, which leaves no error bars to test."""
        return bool(self.accuracy.is_exact)

    @cached_property
    def mahalanobis(self) -> Mahalanobis:
        """The joint test. Cross-validation sums its folds' distances, and tests them as if the runs were new."""
        return Mahalanobis.of(np.empty(0) if self.is_exact else self.forecasts.joint.pivoted, self.forecasts.dof)

    def covered(self, level: float = LEVEL) -> Mask:
        return self.is_exact | (np.abs(self.forecasts.standardized) <= self.critical_value(level))

    def critical_value(self, level: float = LEVEL) -> float:
        """The size of standardized error at which the interval of this `level` ends."""
        return float(unit_quantile((1 + level) / 2, self.forecasts.dof))

    @property
    def coverage(self) -> float:
        return _mean(self.covered()[self.forecasts.counts].astype(float))

    @cached_property
    def coverage_ranges(self) -> Array:
        """For each of `LEVELS`, the (low, high) coverage that a sound emulator would show 95 times in 100.

        Errors at new runs are correlated, so their range is simulated. For the emulator's own runs it is binomial.
        """
        draws, count = self.forecasts.joint.expected_coverage, len(self.errors)
        if not count:
            return np.full((len(LEVELS), 2), np.nan)
        if len(draws):
            return np.quantile(draws, [0.025, 0.975], axis=0, method="inverted_cdf").T
        return np.ceil(bdtrik(np.array([0.025, 0.975]), count, LEVELS[:, None])).clip(0, count) / count

    @property
    def coverage_range(self) -> tuple[float, float]:
        low, high = self.coverage_ranges[_AT_LEVEL]
        return float(low), float(high)

    @property
    def coverage_draws(self) -> Array:
        """Coverages that a sound emulator might show at these runs. Cross-validation has none."""
        return self.forecasts.joint.expected_coverage[:, _AT_LEVEL]

    @property
    def is_coverage_too_low(self) -> bool:
        """Whether a sound emulator would cover this little less than once in a thousand."""
        draws, (inside, count) = self.coverage_draws, self._runs_covered
        return bool(self.coverage < draws.min() if len(draws) else bdtr(inside, count, LEVEL) < 1e-3)

    @cached_property
    def p_value(self) -> float:
        """The p-value of the Mahalanobis distance, or without one of the coverage. It is 1 if nothing is tested."""
        if self.mahalanobis.expected:
            return float(self.mahalanobis.p_value)
        inside, count = self._runs_covered
        too_many = 1.0 if self.is_exact or self.forecasts.censored.any() else bdtrc(inside - 1, count, LEVEL)
        return float(min(1.0, 2 * bdtr(inside, count, LEVEL), 2 * too_many))

    @cached_property
    def stretch(self) -> float:
        """The factor on the intervals' width, on the modelled scale, that would make them hold 95% of these runs."""
        sizes = np.abs(self.forecasts.standardized)
        telling = sizes[(self.forecasts.counts & ~self.forecasts.censored) | (sizes > 0)]
        critical = self.critical_value()
        return float(np.quantile(telling, LEVEL) / critical) if len(telling) and not self.is_exact else np.nan

    @property
    def is_overconfident(self) -> bool:
        """Whether the test behind `p_value` leans towards error bars that are too narrow, not too wide."""
        test = self.mahalanobis
        return bool(test.distance > (test.low + test.high) / 2 if test.expected else self.coverage < LEVEL)

    def noise_varies_with(self, among: int = 1) -> str:
        """Test for heteroscedasticity, where the emulator takes the noise to be constant.

        The size of the standardized errors is compared with each input and with the prediction, and with their
        distances from the middle. A pooled field's errors are first averaged over its outputs.

        Returns:
            The name of what the size follows most closely, or an empty string if it follows nothing.
        """
        if not self.rests_on_constant_noise:
            return ""
        forecasts, points = self.forecasts, self.held_out.points
        sizes, predicted, censored = (
            mean_of_known(np.where(forecasts.counts, each, np.nan).reshape(len(points), -1).T)
            for each in (np.abs(forecasts.standardized), forecasts.predicted, forecasts.censored)
        )
        free, names = censored < 1, [*map(str, points), "the output's level"]
        ranks = pd.DataFrame(np.column_stack([points, predicted])[free]).rank()
        candidates = pd.concat([ranks, (ranks - ranks.mean()).abs()], axis=1, ignore_index=True)
        found = significant_correlations(sizes[free], candidates, among)
        return "" if found.empty else names[int(found.abs().idxmax()) % len(names)]

    @property
    def _runs_covered(self) -> tuple[int, int]:
        """The number of runs inside their intervals, and of all runs. A pooled field counts each run only once."""
        count = len(self.forecasts.simulated)
        return round(self.coverage * count) if count else 0, count


def _mean(values: Array) -> float:
    """Of all the values that are not gaps, or NaN if there are none."""
    return float(mean_of_known(values.ravel()))
