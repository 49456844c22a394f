"""The figures by which a curve or a field is judged as a whole."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import bdtr

from emulate.gp.arrays import Array, Indices
from emulate.validation.diagnostics.output import Diagnostics, is_rounding
from emulate.validation.held_out.forecasts import LEVEL, ForecastTable

_LOW_COVERAGE, _VERY_LOW_COVERAGE, _SIGNIFICANCE = 0.8, 0.5, 0.001
_MOST_UNDERCOVERED = 0.02  # By Markov's inequality, chance exceeds this share under 1 time in 20, for any correlation.


class FieldDiagnostics:
    """The diagnostics of a field's outputs, taken together. Each array has an entry per output.

    Attributes:
        outputs: Each output's own diagnostics.
        index: The outputs' places along the curve, if they have any.
        forecasts: The forecasts, with a row per run and a column per output.
        spread: The standard deviation of the training runs.
        rmse: The root-mean-square error at new points.
        relative: The RMSE divided by the spread.
        coverage: The share of runs inside their 95% intervals.
        inexact: Marks the outputs that count in the verdict. The rest are predicted exactly, as a fixed start is.
        undercovered: Marks the outputs whose intervals hold too few runs.
        badly_undercovered: Marks those that hold at most half, and too few to be chance even among so many outputs.
        pooled: The diagnostics of all the inexact outputs, treated as one.
    """

    def __init__(
        self, outputs: Sequence[Diagnostics], table: ForecastTable, spread: Array, index: Array | None
    ) -> None:
        self.outputs, self.forecasts, self.index = outputs, table.whole(), index
        spans, factors = np.array([(d.span, d.gap_correction) for d in outputs]).T
        self.inexact = ~is_rounding(self.forecasts, spans)
        self.spread, self.rmse = spread, factors * np.sqrt(np.mean(self.forecasts.errors**2, axis=0))
        self.relative = np.divide(self.rmse, spread, out=np.zeros(len(spread)), where=self.inexact & (spread > 0))
        inside = ~self.inexact | (np.abs(self.forecasts.standardized) <= outputs[0].critical_value())
        self.coverage = inside.mean(axis=0)
        chances = bdtr(inside.sum(axis=0), len(inside), LEVEL)
        tested = [outputs[column] for column in table.joint if self.inexact[column]]
        # Errors at new runs are correlated, which makes low coverage commoner than the binomial says.
        draws = [share for d in tested[:: 1 + len(tested) // 50] for share in d.coverage_draws]
        least = min(_LOW_COVERAGE, np.quantile(draws or [1.0], _SIGNIFICANCE, method="inverted_cdf"))
        self.undercovered = (chances < _SIGNIFICANCE) & (self.coverage < least)
        is_beyond_chance = chances * self.inexact.sum() < _SIGNIFICANCE
        self.badly_undercovered = self.undercovered & is_beyond_chance & (self.coverage <= _VERY_LOW_COVERAGE)
        self.pooled = self._pooled(tested, spans)

    @property
    def has_undercovered_part(self) -> bool:
        return bool(self.badly_undercovered.any() or self.undercovered.sum() > _MOST_UNDERCOVERED * self.inexact.sum())

    @property
    def least_covered(self) -> int:
        return int(np.lexsort((-self.relative, self.coverage))[0])

    @property
    def typical_error(self) -> float:
        """The median of the outputs' RMSEs, each over its spread."""
        return float(np.median(self.relative[self.inexact])) if self.inexact.any() else 0.0

    def worst(self, count: int) -> Indices:
        """The columns of the worst outputs. No two are close along a curve, since neighbours say the same thing."""
        missed = self.rmse > [d.tolerance or np.inf for d in self.outputs]
        order = np.lexsort((-self.relative, ~missed, np.where(self.undercovered, self.coverage, 1.0)))
        chosen: list[int] = []
        gap = 1 if self.index is None else len(order) / (3 * count)
        while len(order) and len(chosen) < count:
            chosen.append(order[0])
            order = order[np.abs(order - order[0]) >= gap]
        return np.sort(chosen)

    def _pooled(self, tested: list[Diagnostics], spans: Array) -> Diagnostics:
        """All the inexact outputs as one, with the joint test and the coverage range of the median output.

        The errors of a field's outputs are correlated, so they say little more about the error bars than one output's
        do. One output's reference distribution allows for the worst case, in which they are perfectly correlated.
        """
        if not self.inexact.any():
            return self.outputs[0]
        tested = sorted(tested, key=lambda d: np.nan_to_num(d.mahalanobis.distance / max(d.mahalanobis.expected, 1)))
        median = tested[len(tested) // 2] if tested else self.outputs[self.inexact.argmax()]
        names = ("simulated", "predicted", "standardized", "censored")
        forecasts = replace(median.forecasts, **{n: getattr(self.forecasts, n)[:, self.inexact] for n in names})
        disputed = next(iter(median.held_out.contradictions.values()), None)
        return replace(median, forecasts=forecasts, span=spans[self.inexact], contradicted=disputed)
