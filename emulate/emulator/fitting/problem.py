"""One block's fitting problem, and the steps that every way of fitting it shares."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from emulate import gp
from emulate.emulator.data.encoding import Encoding
from emulate.emulator.fitting import constants as c
from emulate.emulator.fitting import solvers
from emulate.emulator.fitting.box_cox import LearnedBoxCox
from emulate.emulator.fitting.settings import Settings
from emulate.emulator.model.draws.paths import region_of
from emulate.emulator.model.members import Predictor, predictor
from emulate.emulator.model.regimes import Regimes, labelled
from emulate.emulator.model.structure import Member
from emulate.emulator.model.transforms import OutputTransform
from emulate.gp.arrays import Array, Indices
from emulate.gp.hyperparameters.parameters import Flat, Node, ParameterGradients
from emulate.gp.linalg.sites import Groups

_STEPS = 2.0**24
_ENDS = np.array([[-1.0], [1.0]])  # of the values


@dataclass(frozen=True, eq=False)
class Candidate(Node):
    """A model, perhaps with an output transform or within two regimes, and the hyperparameters that fitting adjusts.

    The `variance` is integrated out unless the noise is known, and only then is it used. `curvature` is what the
    optimisation that led here learned, per observation, for the next one to start from.
    """

    box_cox: LearnedBoxCox | None = field(default=None, kw_only=True)
    regimes: Regimes | None = field(default=None, kw_only=True)
    variance: gp.Parameter | None = field(default=None, kw_only=True)
    curvature: gp.Curvature | None = field(default=None, kw_only=True)

    def model(self) -> gp.Model:
        raise NotImplementedError


AnyCandidate = TypeVar("AnyCandidate", bound=Candidate)


@dataclass(frozen=True, eq=False)
class Problem:
    """Encoded `points`, and `values` scaled onto -1 to 1 with a column per output.

    An output of 0 scales to `zero`. `start` holds lengths to start from, and `shared_recipes` holds models that were
    fitted to related outputs. `noise` is each run's variance, if known. If the problem `is_shared`, its models will
    be used for other values than these.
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
    is_shared: bool = False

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
        care = np.clip(c.CAREFUL_RUNS / self.size, 1.0, c.MOST_CARE)
        return self.optimize(start, c.TOLERANCE / care**3, int(evaluations * care))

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
        """New points in the box around the runs, at which models are told apart."""
        return region_of(self.points, self.encoding.numeric_count, np.random.default_rng(0))[: c.PROBES]

    @cached_property
    def crowds(self) -> Indices:
        """A number for each run, which it shares with those that are far nearer to it than a new point would be."""
        tree, rng = KDTree(self.points), np.random.default_rng(0)
        ends, others = rng.choice(self.points, (2, c.PROBES))
        between = ends + rng.random((c.PROBES, 1)) * (others - ends)
        radius = c.CROWD_RADIUS * np.sqrt(np.mean(tree.query(between)[0] ** 2))
        leaders = np.full(len(self.points), -1)
        for run, point in enumerate(self.points):
            if leaders[run] < 0:
                near = np.array(tree.query_ball_point(point, radius))
                leaders[near[leaders[near] < 0]] = run
        return np.unique(leaders, return_inverse=True)[1]

    @property
    def may_transform(self) -> bool:
        """A transform would change the shape of any noise too, so then it has to be asked for."""
        return self.settings.transform == "boxcox" or (self.settings.transform == "auto" and not self.settings.noise)

    @property
    def inference(self) -> gp.Inference:
        return solvers.for_posteriors(self.settings, len(self.points), self.size)

    def objective(self, start: Candidate) -> Callable[[Candidate], tuple[float, ParameterGradients]]:
        """The log marginal likelihood and its gradient, for candidates near `start`."""
        points = self.points
        if start.regimes:
            points = labelled(points, start.regimes.labels_of(self.model(start), points, self.values))

        def model(candidate: Candidate) -> gp.Model:
            within = self.model(candidate)
            return candidate.regimes.across(within, points[:, -1]) if candidate.regimes else within

        inference = solvers.for_search(self.settings, len(points), self.size).held(model(start), points)

        def evidence(candidate: Candidate) -> tuple[float, ParameterGradients]:
            if candidate.box_cox:
                return candidate.box_cox.evidence(model(candidate), points, self.values, inference)
            return inference.evidence(model(candidate), points, self.values)[:2]

        return evidence

    def log_posterior(self, candidate: Candidate) -> float:
        """The value at which an optimisation from here would start."""
        flat = Flat(candidate := self._with_variance(candidate))
        return flat.log_posterior(flat.start, self.objective(candidate))[0]

    def transformed(self, box_cox: LearnedBoxCox | None) -> Problem:
        """The problem on the scale of a transform that has been settled."""
        values = _transform(box_cox).forward(self.values) if box_cox else self.values
        return replace(self, values=values, settings=replace(self.settings, transform="none"))

    def member(self, candidate: Candidate, weight: float = 1.0) -> Member:
        transform = _transform(candidate.box_cox) if candidate.box_cox else None
        return Member(self.model(candidate), weight, transform, candidate.regimes)

    def predictor(self, candidate: Candidate) -> Predictor:
        return predictor(self.member(candidate), self.inference, self.points, self.values)

    def box_cox_starts(self) -> list[LearnedBoxCox]:
        """Starts for a transform that spreads out the low outputs, and for one that spreads out the high ones."""
        return [LearnedBoxCox.starting(self.values, self.zero, side) for side in (1, -1)]

    def uncrowded(self, most: int) -> Problem:
        """With at most this many runs of each crowd, and no twins. Under noise each run adds something, and stays."""
        if self.settings.noise:
            return self
        kept = pd.Series(self.crowds).groupby(self.crowds).cumcount().to_numpy() < most
        kept[KDTree(self.points).query_pairs(c.TWIN_DISTANCE, output_type="ndarray")[:, 1]] = False
        return self if kept.all() else self.on(np.flatnonzero(kept))

    def thinned(self, count: int) -> Problem:
        """The problem on about `count` of the sites."""
        if count >= self.size:
            return self
        return self.on(
            np.flatnonzero(np.random.default_rng(self.settings.seed).permutation(self.size)[self.sites] < count)
        )

    def _with_variance(self, candidate: AnyCandidate) -> AnyCandidate:
        if self.noise is None or candidate.variance:
            return candidate
        return replace(candidate, variance=gp.Parameter(1.0, 1e-8, 1e8))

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


def _transform(box_cox: LearnedBoxCox) -> OutputTransform:
    """It is the same for any part of the runs, since it is set by the ends of all the values."""
    return OutputTransform.of(_ENDS, box_cox.transform_of(_ENDS))


def _rounded(values: Array) -> Array:
    """Keeps 24 bits of the distance from -1 or 1, where a transform may spread out very small differences."""
    end = np.where(values < 0, -1.0, 1.0)
    fraction, exponent = np.frexp(np.round((values - end) * 2.0**46) / 2.0**46)
    return end + np.ldexp(np.round(fraction * _STEPS) / _STEPS, exponent)
