"""Fitting the members again to all the runs, after a sample of them has chosen the recipes."""

from operator import itemgetter

import numpy as np
from scipy.special import softmax

from emulate.emulator.fitting import constants as c
from emulate.emulator.fitting.automatic.averaging import Weighted, merged
from emulate.emulator.fitting.automatic.cross_validation import left_out_error
from emulate.emulator.fitting.automatic.recipes import Recipe, with_fine_detail
from emulate.emulator.fitting.automatic.search import Trial
from emulate.emulator.fitting.problem import Problem


def refitted(members: list[Weighted], sample: Problem, problem: Problem) -> list[Weighted]:
    """The members fitted to all the runs. Each one's weight moves as its error has since the sample.

    So short a search may end at a worse model than it began with, and then the sample's is kept.
    """
    recipes = [member.recipe for member in members]
    for stage in [problem.thinned(problem.size // 3), problem] if problem.size > 4 * sample.size else [problem]:
        evaluations = int(np.clip(c.REFIT_BUDGET / stage.size, *c.REFIT_EVALUATIONS))
        recipes = [Trial.fitted(stage, recipe, (), evaluations).recipe for recipe in recipes]
    before = [left_out_error(sample, member.recipe) for member in members]
    best = [_best(problem, recipe, member.recipe) for recipe, member in zip(recipes, members, strict=True)]
    stalled = [at for at, (error, _) in enumerate(best) if _has_stalled(error / before[at], sample, problem)]
    for at in stalled[:1]:  # The heaviest one is enough.
        best[at] = _resolved(problem, *best[at])
    after, recipes = [error for error, _ in best], [recipe for _, recipe in best]
    weights = softmax(np.log([member.weight for member in members]) - c.ERROR_POWER * np.log(np.divide(after, before)))
    kept = [Weighted(*pair) for pair in zip(weights, recipes, strict=True) if pair[0] >= c.LEAST_WEIGHT_OF_MANY_RUNS]
    return merged(kept, sample, len(kept))


def _best(problem: Problem, *recipes: Recipe) -> tuple[float, Recipe]:
    return min(((left_out_error(problem, recipe), recipe) for recipe in recipes), key=itemgetter(0))


def _has_stalled(fall: float, sample: Problem, problem: Problem) -> bool:
    """Whether twice the runs or more cut the error by less than the spacing. A resolved output loses it faster."""
    inputs, share = problem.encoding.numeric_count, sample.size / problem.size
    return bool(inputs) and problem.gradients is None and share <= 0.5 and fall > share ** (1 / inputs)


def _resolved(problem: Problem, error: float, recipe: Recipe) -> tuple[float, Recipe]:
    """The recipe with a finer kernel, and its error, if that explains what was taken for noise.

    A ripple that is finer than the sample's spacing passes for a nugget there, and its inputs for idle. All the runs
    may resolve it, but no small step leads from the one optimum to the other.
    """
    starts = (with_fine_detail(recipe, problem, *start) for start in c.FINE_STARTS)
    found = _best(problem, *(Trial.fitted(problem, start, (), c.FINE_EVALUATIONS).recipe for start in starts))
    return found if found[0] < c.FINE_GAIN * error else (error, recipe)
