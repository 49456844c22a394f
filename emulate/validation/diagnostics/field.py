"""The figures by which a curve or a field is judged as a whole."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import bdtr

from emulate.emulator.curves import Curve
from emulate.gp.arrays import Array, Indices
from emulate.validation.diagnostics.accuracy import Accuracy
from emulate.validation.diagnostics.output import Diagnostics
from emulate.validation.held_out.forecasts import LEVEL, ForecastTable

_LOW_COVERAGE, _VERY_LOW_COVERAGE, _SIGNIFICANCE = 0.8, 0.5, 0.001
_MATTERS = 0.1  # An output with a smaller share of the greatest spread has under 1% of the greatest variance.
_MOST_UNDERCOVERED = 0.02  # By Markov's inequality, chance exceeds this share under 1 time in 20, for any correlation.


class FieldDiagnostics:
    """The diagnostics of a field's outputs, taken together. Each array has an entry per output.

    Attributes:
        curve: Which outputs they are.
        name: What the outputs' names have in common.
        outputs: Each output's own diagnostics.
        index: The outputs' places along the curve, if they have any.
        forecasts: The forecasts, with a row per run and a column per output.
        spread: The standard deviation of the training runs.
        accuracy: The size of the errors.
        matters: Marks the outputs that vary enough to be seen beside the others. Off a curve, all do.
        rmse: The root-mean-square error at new points.
        relative: The RMSE divided by the spread, which on an aligned curve is taken as no less than what `matters`.
        coverage: The share of runs inside their 95% intervals.
        inexact: Marks the outputs that count in the verdict. The rest are predicted exactly, as a fixed start is,
            or are in no held-out run.
        undercovered: Marks the outputs whose intervals hold too few runs.
        badly_undercovered: Marks those that hold at most half, and too few to be chance even among so many outputs.
        pooled: The diagnostics of all the inexact outputs, treated as one.
    """

    def __init__(
        self, curve: Curve, outputs: Sequence[Diagnostics], table: ForecastTable, accuracy: Accuracy, spread: Array
    ) -> None:
        self.curve, self.name, self.index = curve, curve.name, curve.index
        self.outputs, self.forecasts = outputs, table.whole()
        self.accuracy, self.spread, self.rmse, counts = accuracy, spread, accuracy.rmse, self.forecasts.counts
        self.inexact = ~accuracy.is_exact & counts.any(axis=0)
        # Away from its features, an aligned curve's runs may hardly differ, and their spread is no measure of an error.
        scale = np.maximum(spread, _MATTERS * spread.max() * curve.is_aligned)
        self.relative = np.divide(self.rmse, scale, out=np.zeros(len(spread)), where=self.inexact & (scale > 0))
        self.matters = self.inexact & (spread >= _MATTERS * spread.max() * (curve.index is not None))
        self._judged = self.matters if curve.is_aligned and self.matters.any() else self.inexact
        inside = ~self.inexact | (np.abs(self.forecasts.standardized) <= outputs[0].critical_value())
        runs = np.where(self.inexact, counts.sum(axis=0), len(inside))
        self.coverage = inside.sum(axis=0) / runs
        chances = bdtr(inside.sum(axis=0), runs, LEVEL)
        tested = [outputs[column] for column in table.joint if self.inexact[column]]
        # An output that few runs have would make the tests of the whole too lenient.
        most = max((len(d.errors) for d in tested), default=0)
        tested = [d for d in tested if 2 * len(d.errors) >= most]
        # Errors at new runs are correlated, which makes low coverage commoner than the binomial says.
        draws = [share for d in tested[:: 1 + len(tested) // 50] for share in d.coverage_draws]
        least = min(_LOW_COVERAGE, np.quantile(draws or [1.0], _SIGNIFICANCE, method="inverted_cdf"))
        self.undercovered = (chances < _SIGNIFICANCE) & (self.coverage < least)
        is_beyond_chance = chances * self.inexact.sum() < _SIGNIFICANCE
        self.badly_undercovered = self.undercovered & is_beyond_chance & (self.coverage <= _VERY_LOW_COVERAGE)
        self.pooled = self._pooled(tested)

    @property
    def has_undercovered_part(self) -> bool:
        return bool(self.badly_undercovered.any() or self.undercovered.sum() > _MOST_UNDERCOVERED * self.inexact.sum())

    @property
    def least_covered(self) -> int:
        return int(np.lexsort((-self.relative, self.coverage))[0])

    @property
    def typical_error(self) -> float:
        """The median of the outputs' RMSEs, each over its spread."""
        return float(np.median(self.relative[self._judged])) if self.inexact.any() else 0.0

    @cached_property
    def explained(self) -> tuple[float, float]:
        """The share of the variation that is explained, and the least that it may be.

        Each is the lower of the median output's share, and the share of the outputs' summed variance. Of an aligned
        curve, only the outputs that matter are counted.
        """
        varies = self._judged & (self.spread > 0)
        if not varies.any():
            return (0.0, 0.0) if self.inexact.any() else (1.0, 1.0)
        shares = np.maximum([self.accuracy.explained[varies], self.accuracy.least_explained[varies]], 0.0)
        share, least = np.minimum(np.median(shares, axis=1), np.average(shares, 1, self.spread[varies] ** 2))
        return float(share), float(least)

    def worst(self, count: int, severities: Indices) -> Indices:
        """The columns of the worst outputs, given how serious the finding on each is.

        No two are close along a curve, since neighbours say the same thing.
        """
        order = np.lexsort((-self.relative, np.where(self.undercovered, self.coverage, 1.0), -severities))
        chosen: list[int] = []
        gap = 1 if self.index is None else len(order) / (3 * count)
        while len(order) and len(chosen) < count:
            chosen.append(order[0])
            order = order[np.abs(order - order[0]) >= gap]
        return np.sort(chosen)

    def _pooled(self, tested: list[Diagnostics]) -> Diagnostics:
        """All the inexact outputs as one, with the joint test and the coverage range of the median output.

        The errors of a field's outputs are correlated, so they say little more about the error bars than one output's
        do. One output's reference distribution allows for the worst case, in which they are perfectly correlated.
        """
        if not self.inexact.any():
            return self.outputs[0]
        tested = sorted(tested, key=lambda d: np.nan_to_num(d.mahalanobis.distance / max(d.mahalanobis.expected, 1)))
        median = tested[len(tested) // 2] if tested else self.outputs[self.inexact.argmax()]
        names = ("simulated", "predicted", "standardized", "censored")
        rows = np.asarray(self.forecasts.counts[:, self.inexact].any(axis=1))
        cells = np.ix_(rows, self.inexact)
        forecasts = replace(median.forecasts, **{name: getattr(self.forecasts, name)[cells] for name in names})
        held_out = median.held_out.whole.only(rows, max(d.held_out.training_runs for d in self.outputs))
        disputed = next((d.contradicted for d in self.outputs if d.contradicted), None)
        return replace(median, forecasts=forecasts, held_out=held_out, contradicted=disputed)
