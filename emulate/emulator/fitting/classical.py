"""Fitting the one model that the user named."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from emulate import gp
from emulate.emulator.fitting import solvers
from emulate.emulator.fitting.box_cox import LearnedBoxCox
from emulate.emulator.fitting.kernels import level_kernels, with_levels
from emulate.emulator.fitting.problem import Candidate, Problem
from emulate.emulator.fitting.settings import KERNELS
from emulate.emulator.model.structure import Ensemble, Member
from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import Flat

_SHORTEST, _LONGEST = 1e-3, 1e4  # of the runs' range
_ROUGH = 1e-2  # nats; the tolerance of the optimisations from the starts
_FIRST_STARTS = 8  # the others are looked at only if the best of these leaves doubt
_SEARCH_RUNS = 150  # starts are compared on this many runs; the winner is then optimised on more


@dataclass(frozen=True, eq=False)
class _Named(Candidate):
    named: gp.Model

    def model(self) -> gp.Model:
        return self.named


def fit_classical(problem: Problem) -> tuple[Ensemble, LearnedBoxCox | None]:
    """The most probable parameters from several starts, or from the given one alone."""
    rng, runs = np.random.default_rng(problem.settings.seed), problem.size
    tolerance = 1e-5 if runs + problem.derivatives <= 50 else 2e-4 * (runs + problem.derivatives)
    small = problem.thinned(max(_SEARCH_RUNS, 10 * problem.points.shape[1]) if runs > 2 * _SEARCH_RUNS else runs)
    small = small.sketched()
    if problem.start is None:
        best = _best_optimum(small, _starting_models(problem, rng))
        best = problem.thinned(runs // 3).optimize(best, 0.3).best if runs > 4 * small.size else best
    else:
        best = _Named(_model(problem, problem.start, rng))
    if problem.settings.transform == "boxcox":
        optima = [problem.optimize(replace(best, box_cox=box_cox), tolerance) for box_cox in problem.box_cox_starts()]
        best = max(optima, key=lambda optimum: optimum.value).best
    elif problem.start is not None or small is not problem or tolerance < _ROUGH:
        best = problem.optimize(best, tolerance).best
    if solvers.ends_exactly(problem.settings, runs):
        best = replace(problem, settings=replace(problem.settings, inference="exact")).optimize(best, tolerance, 8).best
    return Ensemble((Member(problem.model(best)),)), best.box_cox


def _best_optimum(problem: Problem, models: list[gp.Model]) -> _Named:
    """The evidence has several optima where the runs are few or far apart. Otherwise one optimisation is enough."""
    starts, height = list(map(_Named, models)), cache(problem.log_posterior)

    @cache
    def optimize(start: _Named) -> tuple[_Named, float, float]:
        optimum = problem.optimize(start, _ROUGH)
        return optimum.best, optimum.value, _jitter_handicap(problem, optimum.best)

    first, _, handicap = optimize(max(starts[:_FIRST_STARTS], key=height))
    if not handicap and _is_well_resolved(problem, first.model()):
        return first
    chosen = sorted(starts, key=height, reverse=True)[: 6 if problem.size <= _SEARCH_RUNS else 3]
    return max(map(optimize, chosen), key=lambda optimum: optimum[1] - optimum[2])[0]


def _is_well_resolved(problem: Problem, model: gp.Model) -> bool:
    """Whether there are only lengths to find, many runs, and several of those within each length."""
    if problem.size <= 50 or problem.settings.noise or problem.settings.kernel not in KERNELS:
        return False
    return isinstance(model.kernel, gp.Radial) and model.kernel.lengths.value.min() > 1.5 * _spacing(problem)


def _spacing(problem: Problem) -> float:
    runs, inputs = problem.points.shape
    return float(runs ** (-1 / inputs))


def _length_prior(problem: Problem) -> gp.Prior | None:
    """By default, a wall below the spacing of the runs, where they could say nothing, and almost flat above it."""
    prior = problem.settings.prior
    if isinstance(prior, gp.Prior):
        return prior
    return None if prior == "flat" else gp.InverseGamma(0.1, 0.25 * _spacing(problem))


def _jitter_handicap(problem: Problem, candidate: Candidate) -> float:
    """A penalty on a false optimum, where the variance is so vast that the jitter acts as visible noise."""
    posterior, jitter = problem.predictor(candidate).posterior, candidate.model().jitter
    is_visible = jitter * posterior.variance.max() > 1e-6
    return 0.5 * float((jitter / posterior.leave_one_out()[1]).sum()) if is_visible else 0.0


def _starting_models(problem: Problem, rng: np.random.Generator) -> list[gp.Model]:
    count = problem.encoding.numeric_count
    if isinstance(problem.settings.kernel, gp.Kernel):
        flat = Flat(_model(problem, np.ones(count), rng))
        shifts = [0.0, *rng.standard_normal((7, len(flat.start)))]
        return [flat.tree(np.clip(flat.start + shift, flat.low, flat.high)) for shift in shifts]
    reach = np.sqrt(max(count, 1))
    even = [np.full(count, reach * length) for length in (0.05, 0.15, 0.4, 1.0, 2.5)]
    uneven = list(0.4 * reach * np.exp(rng.standard_normal((7, count))))
    return [_model(problem, lengths, rng) for lengths in even + uneven]


def _model(problem: Problem, lengths: Array, rng: np.random.Generator) -> gp.Model:
    kernel = problem.settings.kernel
    if isinstance(kernel, str):
        kernel = with_levels(KERNELS[kernel](_length_parameter(problem, lengths)), level_kernels(problem.encoding, rng))
    return gp.Model(kernel, problem.mean, problem.likelihood(), gradient_error=problem.gradient_error())


def _length_parameter(problem: Problem, lengths: Array) -> gp.Parameter:
    given = problem.settings.lengths if len(lengths) else {}  # the inputs may all be categories
    prior = _length_prior(problem)
    if isinstance(given, str):
        return gp.Parameter(np.exp(np.log(lengths).mean()), _SHORTEST, _LONGEST, prior)
    if not given:
        return gp.Parameter(lengths, _SHORTEST, _LONGEST, prior)
    fixed = np.array([given.get(name, np.nan) / span for name, span in problem.encoding.axes()["span"].items()])
    return gp.Parameter(np.where(np.isnan(fixed), lengths, fixed), _SHORTEST, _LONGEST, prior, ~np.isnan(fixed))
