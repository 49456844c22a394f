"""The figures by which one output is judged."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc, bdtrik

from emulate.emulator.model.transforms import unit_quantile
from emulate.gp.arrays import Array, Mask
from emulate.validation.diagnostics.associations import links
from emulate.validation.diagnostics.mahalanobis import Mahalanobis
from emulate.validation.held_out.forecasts import LEVEL, LEVELS, Forecasts
from emulate.validation.held_out.runs import Evidence

_AT_LEVEL = LEVELS.tolist().index(LEVEL)


def is_rounding(errors: Array, simulated: Array, span: Any) -> Any:
    """For each column, whether its errors are no more than rounding leaves."""
    return (np.abs(errors) <= 1e-9 * span + 1e-13 * np.abs(simulated)).all(axis=0)


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """`span` is the output's range over the training runs, and `contradicted` names runs that dispute others.

    `gap_factor` takes the held-out runs' RMSE to that at new points; see `folds.gap_factors`.
    """

    output: Hashable
    forecasts: Forecasts
    evidence: Evidence
    span: Any
    gap_factor: float
    tolerance: float | None
    contradicted: str | None
    rests_on_constant_noise: bool

    @property
    def errors(self) -> Array:
        return self.forecasts.simulated - self.forecasts.predicted

    @property
    def held_out_rmse(self) -> float:
        return float(np.sqrt(np.mean(self.errors**2)))

    @property
    def rmse(self) -> float:
        return float(self.gap_factor * self.held_out_rmse)

    @property
    def relative_rmse(self) -> float:
        return self.rmse / self.span if self.span else np.nan

    @property
    def q2(self) -> float:
        simulated = self.forecasts.simulated
        return float(1 - self.rmse**2 / simulated.var()) if np.ptp(simulated) else np.nan

    @property
    def standardized_rms(self) -> float:
        """The errors' size over the size that the emulator expected."""
        return float(np.sqrt(np.mean(self.forecasts.standardized**2)))

    @property
    def crps(self) -> float:
        return float(self.forecasts.crps.mean())

    @property
    def log_score(self) -> float:
        """Runs at a bound have no density, and are left out."""
        scores = self.forecasts.log_score[~self.forecasts.censored]
        return float(scores.mean()) if len(scores) else np.nan

    @property
    def within_tolerance(self) -> bool | None:
        return None if self.tolerance is None else self.rmse <= self.tolerance

    @cached_property
    def is_exact(self) -> bool:
        """Whether the errors are mere rounding, as for a constant output, which leaves no error bars to test."""
        return bool(is_rounding(self.errors, self.forecasts.simulated, self.span).all())

    @cached_property
    def mahalanobis(self) -> Mahalanobis:
        """Cross-validation's is the sum over its folds, and is referred to as many new runs, which errs wide."""
        is_testable = not self.is_exact and self.evidence.method != "leave-one-out"
        return Mahalanobis.of(self.forecasts.pivoted if is_testable else np.empty(0), self.forecasts.dof)

    def covered(self, level: float = LEVEL) -> Mask:
        return self.is_exact | (np.abs(self.forecasts.standardized) <= self.reach(level))

    def reach(self, level: float = LEVEL) -> float:
        """The size of standardized error at which the interval ends."""
        return float(unit_quantile((1 + level) / 2, self.forecasts.dof))

    @property
    def coverage(self) -> float:
        return float(self.covered().mean())

    @cached_property
    def coverage_ranges(self) -> Array:
        """For each of `LEVELS`, the (low, high) coverage that a sound emulator would show 95 times in 100.

        Errors at new runs are correlated, so theirs is simulated. Each fold has its own fit, and theirs is binomial.
        """
        draws, count = self.forecasts.expected_coverage, len(self.errors)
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
        return self.forecasts.expected_coverage[:, _AT_LEVEL]

    @property
    def is_coverage_too_low(self) -> bool:
        """Whether a sound emulator would cover this little less than once in a thousand."""
        draws, (inside, count) = self.coverage_draws, self._runs_covered
        return bool(self.coverage < draws.min() if len(draws) else bdtr(inside, count, LEVEL) < 1e-3)

    @cached_property
    def p_value(self) -> float:
        """The Mahalanobis distance's, or for want of one the coverage's. It is 1 where nothing can be tested."""
        if self.mahalanobis.expected:
            return float(self.mahalanobis.p_value)
        inside, count = self._runs_covered
        too_many = 1.0 if self.is_exact or self.forecasts.censored.any() else bdtrc(inside - 1, count, LEVEL)
        return float(min(1.0, 2 * bdtr(inside, count, LEVEL), 2 * too_many))

    @cached_property
    def stretch(self) -> float:
        """The factor on the intervals' width, on the modelled scale, that would make them hold 95% of these runs."""
        sizes = np.abs(self.forecasts.standardized)
        telling = sizes[~self.forecasts.censored | (sizes > 0)]
        return float(np.quantile(telling, LEVEL) / self.reach()) if len(telling) and not self.is_exact else np.nan

    @property
    def is_overconfident(self) -> bool:
        """Which way the test points."""
        test = self.mahalanobis
        return bool(test.distance > (test.low + test.high) / 2 if test.expected else self.coverage < LEVEL)

    def noise_varies_with(self, among: int = 1) -> str:
        """If the noise is taken as constant and is not, what its size follows most closely. A pooled field is averaged.

        Each input and the prediction is tried as it is, and by its distance from the middle.
        """
        if not self.rests_on_constant_noise:
            return ""
        forecasts, points = self.forecasts, self.evidence.points
        sizes, predicted, censored = (
            each.reshape(len(points), -1).mean(axis=1)
            for each in (np.abs(forecasts.standardized), forecasts.predicted, forecasts.censored)
        )
        free, names = censored < 1, [*map(str, points), "the output's level"]
        ranks = pd.DataFrame(np.column_stack([points, predicted])[free]).rank()
        found = links(sizes[free], pd.concat([ranks, (ranks - ranks.mean()).abs()], axis=1, ignore_index=True), among)
        return "" if found.empty else names[int(found.abs().idxmax()) % len(names)]

    @property
    def _runs_covered(self) -> tuple[int, int]:
        """How many, of how many. Where a field's outputs are pooled, the evidence is still only that of its runs."""
        count = len(self.forecasts.simulated)
        return round(self.coverage * count), count
