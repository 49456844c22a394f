"""One block's fitting problem, and the steps that every way of fitting it shares."""

from __future__ import annotations

from collections.abc import Callable, Mapping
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
from emulate.emulator.model.conditioning.gradients import with_gradients
from emulate.emulator.model.draws.paths import region_of
from emulate.emulator.model.ensemble.members import Predictor, predictor
from emulate.emulator.model.regimes import Regimes, labelled
from emulate.emulator.model.structure import Ensemble, Member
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
    optimisation that led here learned, per observation, for the next one to start from. The steps are as in `Member`.
    """

    box_cox: LearnedBoxCox | None = field(default=None, kw_only=True)
    regimes: Regimes | None = field(default=None, kw_only=True)
    variance: gp.Parameter | None = field(default=None, kw_only=True)
    curvature: gp.Curvature | None = field(default=None, kw_only=True)
    steps: tuple[str, ...] = field(default=(), kw_only=True)
    shared_steps: tuple[str, ...] | None = field(default=None, kw_only=True)

    def model(self) -> gp.Model:
        raise NotImplementedError


AnyCandidate = TypeVar("AnyCandidate", bound=Candidate)


@dataclass(frozen=True, eq=False)
class Problem:
    """Encoded `points`, and `values` scaled onto -1 to 1 with a column per output.

    An output of 0 scales to `zero`. `start` holds lengths to start from, and `shared_recipes` holds models that were
    fitted to related outputs. `noise` is each run's variance, if known. If the problem `is_shared`, its models will
    be used for other values than these. `gradients` are those of the one output in the numeric inputs, with NaN
    where unknown. If the problem `is_sketch`, fewer of them are used, as in a search. A `precedent` is a fit to
    these runs and a few more, whose choices are to be followed, with the related outputs' models in `followed_shared`.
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
    gradients: Array | None = None
    is_sketch: bool = False
    precedent: Ensemble | None = None
    followed_shared: Mapping[tuple[str, ...], Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # A search magnifies rounding errors. Far below the jitter they are dropped, so that units change nothing.
        object.__setattr__(self, "points", np.round(self.points * _STEPS) / _STEPS)
        object.__setattr__(self, "values", _rounded(self.values))
        object.__setattr__(self, "zero", float(_rounded(np.array(self.zero))))
        if self.gradients is not None:
            object.__setattr__(self, "gradients", _leading_bits(self.gradients))

    def optimize(self, start: AnyCandidate, tolerance: float, evaluations: int = 1000) -> gp.Optimum[AnyCandidate]:
        start = self._with_variance(start)
        known = start.curvature and start.curvature.times(self.observations)
        optimum = gp.maximize(
            start, self.objective(start), tolerance=tolerance, evaluations=evaluations, curvature=known
        )
        return replace(optimum, best=replace(optimum.best, curvature=optimum.curvature.times(1 / self.observations)))

    def optimize_roughly(self, start: AnyCandidate, evaluations: int) -> gp.Optimum[AnyCandidate]:
        """With few runs, where steps are cheap and a nat matters, it goes on longer, to end where any path would."""
        care = np.clip(c.CAREFUL_RUNS / (self.size + self.derivatives), 1.0, c.MOST_CARE)
        return self.optimize(start, c.TOLERANCE / care**3, int(evaluations * care))

    def likelihood(self) -> gp.Noise:
        """The likelihood from which a search starts."""
        return gp.ConstantNoise() if self.settings.noise in ("estimate", "varying") else gp.NoNoise()

    def gradient_error(self) -> gp.GradientError | None:
        """The error of the gradients from which a search starts, if there are any."""
        return None if self.gradients is None else gp.GradientError()

    def model(self, candidate: Candidate) -> gp.Model:
        model = candidate.model()
        if self.noise is None:
            return model
        known = gp.KnownNoise(self.points, self.noise)
        kernel = model.kernel * candidate.variance
        return gp.Model(kernel, model.mean, known, integrate_variance=False, gradient_error=model.gradient_error)

    @cached_property
    def sites(self) -> Indices:
        """A number for each run, which its replicates share."""
        return Groups(self.points).site if self.settings.noise else np.arange(len(self.points))

    @cached_property
    def size(self) -> int:
        """The number of distinct sites, which sets the cost of a fit."""
        return int(self.sites.max()) + 1

    @cached_property
    def known_derivatives(self) -> int:
        return 0 if self.gradients is None else int(np.isfinite(self.gradients).sum())

    @property
    def derivatives(self) -> int:
        """The number of derivatives that hyperparameters are fitted to."""
        return min(self.known_derivatives, c.SEARCH_DERIVATIVES if self.is_sketch else c.FITTED_DERIVATIVES)

    @property
    def observations(self) -> int:
        return self.values.size + self.derivatives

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

    @cached_property
    def inference(self) -> gp.Inference:
        most = c.COMPARED_DERIVATIVES if self.is_sketch else gp.GradientEnhanced.most
        return with_gradients(solvers.for_posteriors(self.settings, len(self.points), self.size), self.gradients, most)

    def _searched_gradients(self) -> Array | None:
        """Those that hyperparameters are fitted to. They are taken at random, as a projection would bias the fit."""
        if self.gradients is None:
            return None
        turns = np.random.default_rng(self.settings.seed).random(self.gradients.shape) + np.isnan(self.gradients)
        return np.where(
            turns.argsort(axis=None).argsort().reshape(turns.shape) < self.derivatives, self.gradients, np.nan
        )

    def objective(self, start: Candidate) -> Callable[[Candidate], tuple[float, ParameterGradients]]:
        """The log marginal likelihood and its gradient, for candidates near `start`."""
        points = self.points
        if start.regimes:
            points = labelled(points, start.regimes.labels_of(self.model(start), points, self.values))

        def model(candidate: Candidate) -> gp.Model:
            within = self.model(candidate)
            return candidate.regimes.across(within, points[:, -1]) if candidate.regimes else within

        inference = solvers.for_search(self.settings, len(points), self.size)
        inference = with_gradients(inference, self._searched_gradients()).held(model(start), points)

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
        slopes = _transform(box_cox).slope(self.values) if box_cox else 1.0
        gradients = None if self.gradients is None else slopes * self.gradients
        return replace(self, values=values, gradients=gradients, settings=replace(self.settings, transform="none"))

    def sketched(self) -> Problem:
        """The problem with few enough derivatives for a search."""
        return replace(self, is_sketch=True) if self.derivatives > c.SEARCH_DERIVATIVES else self

    def member(self, candidate: Candidate, weight: float = 1.0) -> Member:
        transform = _transform(candidate.box_cox) if candidate.box_cox else None
        member = Member(self.model(candidate), weight, transform, candidate.regimes)
        return replace(member, steps=candidate.steps, shared_steps=candidate.shared_steps)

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
        turns = np.random.default_rng(self.settings.seed).permutation(self.size)
        if self.gradients is not None:  # If few sites have gradients, they get up to half of the places.
            has = np.bincount(self.sites, np.isfinite(self.gradients).any(axis=1)) > 0
            turns = np.where(has, turns * min(1.0, has.sum() / max((~has).sum(), 1)), turns).argsort().argsort()
        return self.on(np.flatnonzero(turns[self.sites] < count))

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
            gradients=None if self.gradients is None else self.gradients[rows],
        )


def _transform(box_cox: LearnedBoxCox) -> OutputTransform:
    """It is the same for any part of the runs, since it is set by the ends of all the values."""
    return OutputTransform.of(_ENDS, box_cox.transform_of(_ENDS))


def _rounded(values: Array) -> Array:
    """Keeps 24 bits of the distance from -1 or 1, where a transform may spread out very small differences."""
    end = np.where(values < 0, -1.0, 1.0)
    return end + _leading_bits(np.round((values - end) * 2.0**46) / 2.0**46)


def _leading_bits(numbers: Array) -> Array:
    fraction, exponent = np.frexp(numbers)
    return np.ldexp(np.round(fraction * _STEPS) / _STEPS, exponent)
