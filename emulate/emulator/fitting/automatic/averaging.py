"""Weighting the contenders, and keeping the few members that matter."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from emulate.emulator.fitting import constants as c
from emulate.emulator.fitting.automatic.cross_validation import Contender, left_out_error, typical_error
from emulate.emulator.fitting.automatic.recipes import Recipe
from emulate.emulator.fitting.problem import Problem
from emulate.emulator.model.blind_spots import unvaried_pairs
from emulate.gp.arrays import Array


class Weighted(NamedTuple):
    weight: float
    recipe: Recipe


def weights_of(contenders: Sequence[Contender], problem: Problem) -> Array:
    """By held-out error. Under noise that error is mostly the noise, so the marginal likelihood has a say too."""
    errors = np.array([contender.error for contender in contenders])
    logits = -c.ERROR_POWER * np.log(
        errors * _untested_departures(contenders, problem) * _lucky_without_gradients(contenders)
    )
    logits -= c.STURDY_HANDICAP * np.array([contender.trial.is_sturdy for contender in contenders])
    if problem.settings.noise:
        least, per_run = c.SCORE_TEMPER
        temper = least + per_run * min(problem.values.size, c.NOISY_TEMPER_RUNS)
        logits += np.array([contender.trial.score for contender in contenders]) / temper
    return softmax(logits)


def _untested_departures(contenders: Sequence[Contender], problem: Problem) -> Array:
    """A factor on each held-out error, for what a contender does at new points that no run tests. The first is plain.

    Beside a jump, a steep transform throws predictions far beyond all the runs. And where inputs were varied one at a
    time, a contender can fit a little better by assuming interactions. It then lies many times further from the plain
    one at new points than at held-out runs.
    """
    plain, factors = contenders[0], np.ones(len(contenders))
    jumps, has_unvaried = any(each.trial.recipe.regimes for each in contenders), unvaried_pairs(problem.points)[1].any()
    if not (jumps or has_unvaried):
        return factors
    predictions = np.array([problem.predictor(each.trial.recipe).mean(problem.probes) for each in contenders])
    if jumps:
        overshoots = np.sqrt(np.mean(np.maximum(np.abs(predictions) - 1, 0) ** 2, axis=(1, 2)))
        factors *= np.hypot(1, np.maximum(overshoots - overshoots[0], 0) / plain.error)
    if has_unvaried:
        at_new = [typical_error(prediction - predictions[0]) for prediction in predictions]
        at_runs = [typical_error(each.errors - plain.errors) for each in contenders]
        factors *= np.maximum(np.divide(at_new, at_runs), 1)
    return factors


def _lucky_without_gradients(contenders: Sequence[Contender]) -> Array:
    """A factor on the held-out error of each contender that ignores gradients which others use.

    A few runs can decide that error, and such a contender may predict them well by chance. So if it is further behind
    at the median run, the two comparisons count equally. With very few runs it must win by more.
    """
    uses = np.array([contender.trial.recipe.gradient_error is not None for contender in contenders])
    if not uses.any():
        return np.ones(len(contenders))
    errors = np.array([contender.error for contender in contenders])
    shares = np.array([np.median(np.abs(contender.errors)) + 1e-15 for contender in contenders]) / errors
    best = np.where(uses, errors, np.inf).argmin()
    chance = np.exp(c.FAULT_EVIDENCE / len(contenders[0].errors))
    return np.where(uses, 1.0, chance * np.sqrt(np.maximum(shares / shares[best], 1)))


def with_draws(contenders: Sequence[Contender], weights: Array, problem: Problem) -> list[Weighted]:
    """Each contender shares its weight with its draws, so that what the runs leave open about it counts as error.

    A draw counts as much as the fit to all the runs, unless its leave-one-out error is larger.
    """
    members: list[Weighted] = []
    for contender, weight in zip(contenders, weights, strict=True):
        if weight >= c.LEAST_WEIGHT:
            recipes = [contender.trial.recipe, *contender.draws]
            errors = np.array([left_out_error(problem, recipe) for recipe in recipes])
            shares = np.minimum(errors[0] / errors, 1) ** c.ERROR_POWER
            members += map(Weighted, weight * shares / shares.sum(), recipes)
    return members


def merged(members: Sequence[Weighted], problem: Problem, most: int) -> list[Weighted]:
    """At most `most` members, the heaviest first. One that goes gives its weight to the one most like it."""
    predictions = [problem.predictor(member.recipe).mean(problem.probes).ravel() for member in members]
    distances, weights = cdist(predictions, predictions, "sqeuclidean"), np.array([m.weight for m in members])
    negligible = c.NEGLIGIBLE_MERGE * weights @ distances @ weights
    np.fill_diagonal(distances, np.inf)
    while len(kept := np.flatnonzero(weights)) > 1:
        costs = weights[kept, None] * distances[np.ix_(kept, kept)]
        if len(kept) <= most and costs.min() > negligible:
            break
        gone, heir = kept[list(np.unravel_index(costs.argmin(), costs.shape))]
        weights[heir], weights[gone] = weights[heir] + weights[gone], 0.0
    return [Weighted(float(weights[i] / weights.sum()), members[i].recipe) for i in kept[np.argsort(-weights[kept])]]
