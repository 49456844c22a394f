"""One block's fitting problem, and the steps that every way of fitting it shares."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from emulate import gp
from emulate.emulator.data.encoding import Encoding
from emulate.emulator.fitting import solvers
from emulate.emulator.fitting.box_cox import LearnedBoxCox
from emulate.emulator.fitting.settings import Settings
from emulate.emulator.model.transforms import OutputTransform
from emulate.gp.arrays import Array, Indices
from emulate.gp.hyperparameters.parameters import Flat, Node, ParameterGradients
from emulate.gp.linalg.sites import Groups

_STEPS = 2.0**24
_MOST_IN_A_CROWD = 3
_PROBES = 200


@dataclass(frozen=True, eq=False)
class Candidate(Node):
    """A model and an optional output transform, with the parameters that fitting adjusts.

    The `variance` is integrated out unless the noise is known, and only then is it used. `curvature` is what the
    optimisation that led here learned, per observation, for the next one to start from.
    """

    box_cox: LearnedBoxCox | None = field(default=None, kw_only=True)
    variance: gp.Parameter | None = field(default=None, kw_only=True)
    curvature: gp.Curvature | None = field(default=None, kw_only=True)

    def model(self) -> gp.Model:
        raise NotImplementedError


AnyCandidate = TypeVar("AnyCandidate", bound=Candidate)


@dataclass(frozen=True, eq=False)
class Problem:
    """Encoded `points`, and `values` scaled onto -1 to 1 with a column per output.

    An output of 0 scales to `zero`. `start` holds lengths to start from, and `shared_recipes` holds models that were
    fitted to related outputs. `noise` is each run's variance, if known.
    """

    points: Array
    values: Array
    encoding: Encoding
    mean: gp.Mean
    settings: Settings
    zero: float = np.inf
    start: Array | None = None
    shared_recipes: tuple[Any, ...] = ()
    noise: Array | None = None

    def __post_init__(self) -> None:
        # A search magnifies rounding errors. Far below the jitter they are dropped, so that units change nothing.
        object.__setattr__(self, "points", np.round(self.points * _STEPS) / _STEPS)
        object.__setattr__(self, "values", _rounded(self.values))
        object.__setattr__(self, "zero", float(_rounded(np.array(self.zero))))

    def optimize(self, start: AnyCandidate, tolerance: float, evaluations: int = 1000) -> gp.Optimum[AnyCandidate]:
        start = self._with_variance(start)
        known = start.curvature and start.curvature.times(self.values.size)
        optimum = gp.maximize(
            start, self.objective(start), tolerance=tolerance, evaluations=evaluations, curvature=known
        )
        return replace(optimum, best=replace(optimum.best, curvature=optimum.curvature.times(1 / self.values.size)))

    def optimize_roughly(self, start: AnyCandidate, evaluations: int) -> gp.Optimum[AnyCandidate]:
        """With few runs, where steps are cheap and a nat matters, it goes on longer, to end where any path would."""
        care = np.clip(60 / self.size, 1.0, 2.5)
        return self.optimize(start, 0.15 / care**3, int(evaluations * care))

    def likelihood(self) -> gp.Noise:
        """The likelihood from which a search starts."""
        return gp.ConstantNoise() if self.settings.noise in ("estimate", "varying") else gp.NoNoise()

    def model(self, candidate: Candidate) -> gp.Model:
        model = candidate.model()
        if self.noise is None:
            return model
        known = gp.KnownNoise(self.points, self.noise)
        return gp.Model(model.kernel * candidate.variance, model.mean, known, integrate_variance=False)

    @cached_property
    def sites(self) -> Indices:
        """A number for each run, which its replicates share."""
        return Groups(self.points).site if self.settings.noise else np.arange(len(self.points))

    @cached_property
    def size(self) -> int:
        """The number of distinct sites, which sets the cost of a fit."""
        return int(self.sites.max()) + 1

    @cached_property
    def probes(self) -> Array:
        """Points between the runs. Each numeric input lies midway between two neighbouring values that it takes."""
        ordered, numeric = np.sort(self.points, axis=0), self.encoding.numeric_count
        ordered[1:, :numeric] = (ordered[1:, :numeric] + ordered[:-1, :numeric]) / 2
        rows = np.random.default_rng(0).integers(len(ordered), size=(_PROBES, ordered.shape[1]))
        return np.take_along_axis(ordered, rows, 0)

    @property
    def temper(self) -> int:
        """How many observations a difference in evidence is spread over when models are weighted.

        Noise makes the evidence a fairer judge, and leaves less of it per run to go by.
        """
        return min(self.values.size, 40) if self.settings.noise else self.values.size

    @property
    def inference(self) -> gp.Inference:
        return solvers.for_posteriors(self.settings, len(self.points), self.size)

    def objective(self, start: Candidate) -> Callable[[Candidate], tuple[float, ParameterGradients]]:
        """The log evidence and its slopes, for candidates near `start`."""
        inference = solvers.for_search(self.settings, len(self.points), self.size).held(self.model(start), self.points)

        def evidence(candidate: Candidate) -> tuple[float, ParameterGradients]:
            if candidate.box_cox:
                return candidate.box_cox.evidence(self.model(candidate), self.points, self.values, inference)
            return inference.evidence(self.model(candidate), self.points, self.values)[:2]

        return evidence

    def evidence(self, candidate: Candidate) -> float:
        return self.objective(candidate)(candidate)[0]

    def log_posterior(self, candidate: Candidate) -> float:
        """What a optimisation from here would start at."""
        flat = Flat(candidate := self._with_variance(candidate))
        return flat.log_posterior(flat.start, self.objective(candidate))[0]

    def transform(self, box_cox: LearnedBoxCox | None) -> OutputTransform:
        return OutputTransform.of(self.values, box_cox.transform_of(self.values) if box_cox else None)

    def posterior(self, candidate: Candidate) -> gp.Posterior:
        values = self.transform(candidate.box_cox).forward(self.values)
        return self.inference.posterior(self.model(candidate), self.points, values)

    def box_cox_starts(self) -> list[LearnedBoxCox]:
        """Starts for a transform that spreads out the low outputs, and for one that spreads out the high ones."""
        return [LearnedBoxCox.starting(self.values, self.zero, side) for side in (1, -1)]

    def uncrowded(self) -> Problem:
        """Without runs that nearly coincide with several earlier ones, which would count as evidence but add none."""
        if self.settings.noise:
            return self
        runs, inputs = self.points.shape
        radius = min(0.005, 0.05 * runs ** (-1 / inputs))
        cells = np.unique(np.floor(self.points / radius + 0.5), axis=0, return_inverse=True)[1]
        kept = pd.Series(cells.ravel()).groupby(cells.ravel()).cumcount().to_numpy() < _MOST_IN_A_CROWD
        return self if kept.all() else self._sample(np.flatnonzero(kept))

    def thinned(self, count: int) -> Problem:
        """The problem on about `count` of the sites."""
        if count >= self.size:
            return self
        return self._sample(
            np.flatnonzero(np.random.default_rng(self.settings.seed).permutation(self.size)[self.sites] < count)
        )

    def _with_variance(self, candidate: AnyCandidate) -> AnyCandidate:
        if self.noise is None or candidate.variance:
            return candidate
        return replace(candidate, variance=gp.Parameter(1.0, 1e-8, 1e8))

    def _sample(self, rows: Indices) -> Problem:
        return self.on(
            np.union1d(rows, [*self.values.argmin(axis=0), *self.values.argmax(axis=0)])
        )  # a transform's ends

    def on(self, rows: Indices) -> Problem:
        """The problem on these runs, or whole if they are all alike or would not determine the regression."""
        terms = self.mean(self.points[rows])
        if (
            not np.ptp(self.values[rows], axis=0).all()
            or len(rows) < 2 * terms.shape[1] + 2
            or np.linalg.matrix_rank(terms) < terms.shape[1]
        ):
            return self
        return replace(
            self,
            points=self.points[rows],
            values=self.values[rows],
            noise=None if self.noise is None else self.noise[rows],
        )


def _rounded(values: Array) -> Array:
    """Keeps 24 bits of the distance from -1 or 1, where a transform may spread out very small differences."""
    end = np.where(values < 0, -1.0, 1.0)
    fraction, exponent = np.frexp(np.round((values - end) * 2.0**46) / 2.0**46)
    return end + np.ldexp(np.round(fraction * _STEPS) / _STEPS, exponent)
