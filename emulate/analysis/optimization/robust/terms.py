"""The expected cost of a design and its chance of breaking a limit, as smooth functions that a search can descend."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import erfcx, log_ndtr, logsumexp, ndtri, ndtri_exp

from emulate.analysis.optimization.descent import Term
from emulate.analysis.optimization.robust.scatter import Scenarios
from emulate.gp.arrays import Array, Indices

_SCENARIOS = 16  # for each limit
_BAND = 0.25  # standard deviations to either side of a limit's quantile, from which its scenarios are taken
_LEAST_SLOPE = 3e-4  # on the modelled scale; a limit that the scatter moves less would be too sharp to descend along
_LEAST_SHARE = 0.03  # of the allowed chance, at which a limit that is far from being broken is studied


@dataclass(frozen=True)
class InScenarios:
    """A term in each scenario. Values have a row for each design and a column for each scenario."""

    term: Term
    scenarios: Scenarios

    def values(self, points: Array) -> Array:
        return self.term.values(self.scenarios.points(points)).reshape(len(points), -1)

    def with_gradient(self, points: Array) -> tuple[Array, Array]:
        values, gradients = self.term.with_gradient(self.scenarios.points(points))
        return values.reshape(len(points), -1), self.scenarios.pull_back(points, gradients)


@dataclass(frozen=True)
class Expectation:
    """The average of a term over equally likely scenarios."""

    each: InScenarios

    def values(self, points: Array) -> Array:
        return self.each.values(points).mean(axis=1)

    def with_gradient(self, points: Array) -> tuple[Array, Array]:
        values, gradients = self.each.with_gradient(points)
        return values.mean(axis=1), gradients.mean(axis=1)


@dataclass(frozen=True)
class Tail:
    """The upper tail of one limit's excess at one design, near the level at which it matters.

    Attributes:
        rows: Points of the sample at which the excess is about at that level, in proportion to their probability.
        offsets: For each of those, what turns its excess at any design into that of the design's median part, as far
            as this tail tells.
        slope: How much the excess grows with each standard deviation further into the tail.
    """

    rows: Indices
    offsets: Array
    slope: float

    @classmethod
    def of(cls, excess: Array, weights: Array, allowed: float) -> Tail:
        """From a weighted sample. The level is the limit itself, if its chance is near what is `allowed`."""
        order = np.argsort(-excess)
        chances = np.cumsum(weights[order])
        index = -ndtri(np.clip(weights[excess > 0].sum(), _LEAST_SHARE * allowed, allowed))
        edges = np.exp(log_ndtr(-index + _BAND * np.array([-1.0, 0.0, 1.0])))
        far, level, near = np.interp(edges, chances, excess[order])
        steps = edges[0] + (edges[2] - edges[0]) * (np.arange(_SCENARIOS) + 0.5) / _SCENARIOS
        rows, slope = order[np.searchsorted(chances[:-1], steps)], max((far - near) / (2 * _BAND), _LEAST_SLOPE)
        return cls(rows, level - index * slope - excess[rows], slope)


@dataclass(frozen=True)
class Shortfall:
    """How far a design's reliability index falls short of the one wanted, by a model that is exact at one design.

    With e the excess of limit j in its scenario k, and c and s that tail's offsets and slope,

        P(x) = sum over j of the mean over k of Phi((e_jk(x) + c_jk) / s_j)

    This is the shift of sequential optimisation and reliability assessment (Du and Chen 2004), with many scenarios in
    place of one design point, so that it holds for curved limits and for several failure regions. The sum lets the
    search share the allowed chance among the limits. The shortfall is scaled to be about as steep as an excess.
    """

    excesses: Sequence[InScenarios]
    tails: Sequence[Tail]
    allowed: float

    def values(self, points: Array) -> Array:
        return self._shortfall(np.array([each.values(points) for each in self.excesses]))[0]

    def with_gradient(self, points: Array) -> tuple[Array, Array]:
        excesses, gradients = zip(*(each.with_gradient(points) for each in self.excesses), strict=True)
        value, by_excess = self._shortfall(np.array(excesses))
        return value, np.einsum("jpk,jpki->pi", by_excess, gradients)

    def chances(self, points: Array) -> Array:
        """Each limit's part of P, with a row for each limit."""
        return np.exp(log_ndtr(self._scores(np.array([each.values(points) for each in self.excesses])))).mean(axis=2)

    @cached_property
    def slopes(self) -> Array:
        return np.array([tail.slope for tail in self.tails])

    @property
    def scale(self) -> float:
        """How much the value grows for each unit that the reliability index falls."""
        return float(self.slopes.mean())

    def _scores(self, excesses: Array) -> Array:
        return (excesses + np.array([tail.offsets for tail in self.tails])[:, None]) / self.slopes[:, None, None]

    def _shortfall(self, excesses: Array) -> tuple[Array, Array]:
        """The value and its derivatives by the excesses.

        Past a chance of a half, Phi is continued so that its logarithm rises in a line. The value then keeps a gradient
        at designs that nearly always fail.
        """
        scores, scale = self._scores(excesses), self.scale
        held = np.minimum(scores, 0.0)
        hazards = _hazard(held)
        logs = log_ndtr(held) + hazards * (scores - held) - np.log(scores.shape[2])
        total = logsumexp(logs, axis=(0, 2))
        index = ndtri_exp(np.minimum(total, -np.log(2)))
        rate = 1 / _hazard(index)
        value = index + rate * np.maximum(total + np.log(2), 0.0) - ndtri(min(self.allowed, 0.5))
        by_score = rate[:, None] * np.exp(logs - total[:, None]) * hazards
        return scale * value, scale * by_score / self.slopes[:, None, None]


def _hazard(scores: Array) -> Array:
    """The derivative of log Phi."""
    return np.sqrt(2 / np.pi) / erfcx(-scores / np.sqrt(2))
