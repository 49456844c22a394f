"""The figures by which a curve or a field is judged as a whole."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import bdtr

from emulate.gp.arrays import Array, Indices
from emulate.validation.diagnostics.output import Diagnostics, is_rounding
from emulate.validation.held_out.forecasts import LEVEL, Sheet

_POOR_COVERAGE, _BROKEN_COVERAGE, _POOR_CHANCE = 0.8, 0.5, 0.001
_POOR_SHARE = 0.02  # by Markov's inequality, chance makes so many poor under 1 time in 20, however they are related


class FieldFigures:
    """Each array has an entry per output. `spread` is the standard deviation of the training runs.

    Outputs that are not `live` are predicted exactly, as a fixed starting value is, and take no part in the verdict.
    The intervals of `poor` ones hold too few runs; those of `broken` ones too few to be chance even among so many.
    """

    def __init__(self, outputs: Sequence[Diagnostics], sheet: Sheet, spread: Array, index: Array | None) -> None:
        self.outputs, self.forecasts, self.index = outputs, sheet.whole(), index
        self.errors = self.forecasts.simulated - self.forecasts.predicted
        spans, factors = np.array([(d.span, d.gap_factor) for d in outputs]).T
        self.live = ~is_rounding(self.errors, self.forecasts.simulated, spans)
        self.spread, self.rmse = spread, factors * np.sqrt(np.mean(self.errors**2, axis=0))
        self.relative = np.divide(self.rmse, spread, out=np.zeros(len(spread)), where=self.live & (spread > 0))
        inside = ~self.live | (np.abs(self.forecasts.standardized) <= outputs[0].reach())
        self.coverage = inside.mean(axis=0)
        chances = bdtr(inside.sum(axis=0), len(inside), LEVEL)
        tested = [outputs[column] for column in sheet.joint if self.live[column]]
        # Errors at new runs are correlated, which makes low coverage commoner than the binomial says.
        draws = [share for d in tested[:: 1 + len(tested) // 50] for share in d.coverage_draws]
        least = min(_POOR_COVERAGE, np.quantile(draws or [1.0], _POOR_CHANCE, method="inverted_cdf"))
        self.poor = (chances < _POOR_CHANCE) & (self.coverage < least)
        self.broken = self.poor & (chances * self.live.sum() < _POOR_CHANCE) & (self.coverage <= _BROKEN_COVERAGE)
        self.pooled = self._pooled(tested, spans)

    @property
    def has_poor_part(self) -> bool:
        return bool(self.broken.any() or self.poor.sum() > _POOR_SHARE * self.live.sum())

    @property
    def least_covered(self) -> int:
        return int(np.lexsort((-self.relative, self.coverage))[0])

    @property
    def typical_error(self) -> float:
        """The median of the outputs' RMSEs, each over its spread."""
        return float(np.median(self.relative[self.live])) if self.live.any() else 0.0

    def worst(self, count: int) -> Indices:
        """The worst outputs, no two from the same stretch, since neighbours say the same thing."""
        missed = self.rmse > [d.tolerance or np.inf for d in self.outputs]
        order = np.lexsort((-self.relative, ~missed, np.where(self.poor, self.coverage, 1.0)))
        chosen: list[int] = []
        gap = 1 if self.index is None else len(order) / (3 * count)
        while len(order) and len(chosen) < count:
            chosen.append(order[0])
            order = order[np.abs(order - order[0]) >= gap]
        return np.sort(chosen)

    def _pooled(self, tested: list[Diagnostics], spans: Array) -> Diagnostics:
        """All the live outputs as one, with the joint test and the coverage range of the median output.

        Related outputs err together, so a field says little more about its error bars than one output does. Holding
        it to one output's reference allows for the closest relation that there can be.
        """
        if not self.live.any():
            return self.outputs[0]
        tested = sorted(tested, key=lambda d: np.nan_to_num(d.mahalanobis.distance / max(d.mahalanobis.expected, 1)))
        median = tested[len(tested) // 2] if tested else self.outputs[self.live.argmax()]
        names = ("simulated", "predicted", "standardized", "censored")
        forecasts = replace(median.forecasts, **{name: getattr(self.forecasts, name)[:, self.live] for name in names})
        disputed = next(iter(median.evidence.contradictions.values()), None)
        return replace(median, forecasts=forecasts, span=spans[self.live], contradicted=disputed)
