"""Fitting the one model that the user named."""

from dataclasses import dataclass, replace

import numpy as np

from emulate import gp
from emulate.emulator.bend import Bend
from emulate.emulator.block import Ensemble, Member
from emulate.emulator.kernels import level_kernels, with_levels
from emulate.emulator.problem import Candidate, Problem
from emulate.emulator.settings import KERNELS
from emulate.gp.arrays import Array
from emulate.gp.parameters import Flat

_SHORTEST, _LONGEST = 1e-3, 1e4  # of the runs' range
_SEARCH_RUNS = 150  # starts are compared on this many runs; the winner then climbs on more


@dataclass(frozen=True, eq=False)
class _Named(Candidate):
    named: gp.Model

    def model(self) -> gp.Model:
        return self.named


def fit_classical(problem: Problem) -> tuple[Ensemble, Bend | None]:
    """The most probable parameters from several starts, or from the given one alone."""
    rng = np.random.default_rng(problem.settings.seed)
    best = _best_start(problem, rng) if problem.start is None else _Named(_model(problem, problem.start, rng))
    starts = (
        [replace(best, bend=bend) for bend in problem.bends()] if problem.settings.transform == "boxcox" else [best]
    )
    tolerance = 1e-5 if problem.size <= 50 else 2e-4 * problem.size
    best = max((problem.climb(candidate, tolerance) for candidate in starts), key=lambda peak: peak.value).best
    return Ensemble((Member(problem.model(best)),)), best.bend


def _best_start(problem: Problem, rng: np.random.Generator) -> _Named:
    runs, inputs = problem.size, problem.points.shape[1]
    small = problem.thinned(max(_SEARCH_RUNS, 10 * inputs) if runs > 2 * _SEARCH_RUNS else runs)
    starts = [_Named(model) for model in _starting_models(problem, rng)]
    starts.sort(key=lambda candidate: -small.climb(candidate, 0.0, evaluations=1).value)
    # The fewer the runs, the more peaks the evidence has, and the less each costs to climb.
    peaks = [small.climb(starts[0], 1e-2)]
    for start in starts[1 : 6 if runs <= 50 else 3 if runs <= 2 * _SEARCH_RUNS else 2]:
        peaks.append(small.climb(start, 1e-2))
        if runs > 50 and abs(peaks[0].value - peaks[1].value) < 0.5:
            break
    best = max(peaks, key=lambda peak: peak.value - _jitter_handicap(small, peak.best)).best
    return problem.thinned(runs // 3).climb(best, 0.3).best if runs > 4 * small.size else best


def _length_prior(problem: Problem) -> gp.Prior | None:
    """By default, a wall below the spacing of the runs, where they could say nothing, and almost flat above it."""
    prior, (runs, inputs) = problem.settings.prior, problem.points.shape
    if isinstance(prior, gp.Prior):
        return prior
    return None if prior == "flat" else gp.InverseGamma(0.1, 0.25 * runs ** (-1 / inputs))


def _jitter_handicap(problem: Problem, candidate: Candidate) -> float:
    """Nats held against a false peak, where the variance is so vast that the jitter acts as noise of visible size."""
    posterior, jitter = problem.posterior(candidate), candidate.model().jitter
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
    return gp.Model(kernel, problem.mean, problem.likelihood())


def _length_parameter(problem: Problem, lengths: Array) -> gp.Parameter:
    given, prior = problem.settings.lengths, _length_prior(problem)
    if isinstance(given, str):
        return gp.Parameter(np.exp(np.log(lengths).mean()), _SHORTEST, _LONGEST, prior)
    if not given:
        return gp.Parameter(lengths, _SHORTEST, _LONGEST, prior)
    fixed = np.array([given.get(name, np.nan) / span for name, span in problem.encoding.axes()["span"].items()])
    return gp.Parameter(np.where(np.isnan(fixed), lengths, fixed), _SHORTEST, _LONGEST, prior, ~np.isnan(fixed))
