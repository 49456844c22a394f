"""The automatic emulator: optimisation from recipe to recipe, then pool the ones that fit."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from emulate.emulator.fitting.automatic.inflation import variance_inflation
from emulate.emulator.fitting.automatic.recipes import Recipe
from emulate.emulator.fitting.automatic.weights import SharedRecipe, Trial, WeightedTrials, best_of, contenders
from emulate.emulator.fitting.box_cox import LearnedBoxCox
from emulate.emulator.fitting.problem import Problem
from emulate.emulator.model.structure import Ensemble, Member

_SEARCH_RUNS = 300  # with more, recipes are compared on a sample, and only the chosen ones see every run
_TRANSFORM_CHARGE = 5.0  # nats; a transform moves every member at once, so averaging cannot hedge against a wrong one
_DECISIVE = 0.6  # nats per run; a transform that gains this much is kept unless it doubles the error


def fit_automatic(whole: Problem) -> tuple[Ensemble, LearnedBoxCox | None]:
    problem = whole.uncrowded()
    pool, box_cox = _search(problem)
    if problem.shared_recipes:
        borrowed = [shared.tried_on(problem, _sharing(shared.recipe, box_cox)) for shared in problem.shared_recipes]
        pool = WeightedTrials.of([*pool.trials, *borrowed], problem.temper)
    pool = pool.reduced(5)
    inflation = variance_inflation(pool, problem)
    if problem is not whole:  # runs that add nothing would dilute the estimate of the variance
        variances = [part.posterior(pool.trials[0].recipe).variance.mean() for part in (problem, whole)]
        inflation *= float(variances[0] / variances[1])
    members = (Member(problem.model(t.recipe), float(w)) for t, w in zip(pool.trials, pool.weights, strict=True))
    return Ensemble(tuple(members), inflation, problem.encoding.numeric_count), box_cox


def shared_recipes(shared: Problem) -> tuple[SharedRecipe, ...]:
    """The best recipes for several outputs at once. They rest on more data than any one output's own."""
    outputs = shared.values.shape[1]
    if outputs < 2:
        return ()
    return tuple(SharedRecipe.of(shared, trial) for trial in _search(shared)[0].reduced(4).trials)


def _search(problem: Problem) -> tuple[WeightedTrials, LearnedBoxCox | None]:
    runs, sample = problem.size, problem.thinned(_SEARCH_RUNS)
    trials = _explore(sample)
    pool, box_cox = _under_one_transform(sample, trials)
    if sample is not problem:
        recipes = [trial.recipe for trial in pool.reduced(4 if runs <= 1500 else 3).trials]
        for stage in [problem.thinned(runs // 3), problem] if runs > 4 * _SEARCH_RUNS else [problem]:
            evaluations = int(np.clip(1.5e4 / stage.size, 10, 30))
            lead = Trial.fitted(stage, replace(recipes[0], box_cox=box_cox), evaluations)
            box_cox = lead.recipe.box_cox
            trials = [lead, *(Trial.fitted(stage, _sharing(recipe, box_cox), evaluations) for recipe in recipes[1:])]
            recipes = [trial.recipe for trial in trials]
        pool = WeightedTrials.of(trials, problem.temper)
    return pool, box_cox


def _explore(problem: Problem) -> list[Trial]:
    """Every recipe tried on two greedy paths, one with interacting inputs and one with nearly additive ones."""
    inputs = problem.encoding.numeric_count
    starts = [np.full(inputs, 2.5), np.full(inputs, 0.3)] if problem.start is None else [problem.start]
    plain = best_of([Trial.fitted(problem, Recipe.plain(problem, lengths), 40) for lengths in starts])
    trials = [plain]

    def fitted(recipe: Recipe) -> Trial:
        trials.append(Trial.fitted(problem, recipe, 40))
        return trials[-1]

    def walk(current: Trial, *steps: Callable[[Recipe], Recipe | None]) -> Trial:
        for step in steps:
            if neighbour := step(current.recipe):
                current = best_of([current, fitted(neighbour)])
        return current

    def box_cox(recipe: Recipe) -> Recipe | None:
        transform, noise = problem.settings.transform, problem.settings.noise
        if recipe.box_cox or not (transform == "boxcox" or (transform == "auto" and not noise)):
            return None
        return best_of(
            [Trial.fitted(problem, replace(recipe, box_cox=start), 12) for start in problem.box_cox_starts()]
        ).recipe

    def fuller_warp(recipe: Recipe) -> Recipe | None:
        return recipe.warped(3) if len(problem.points) >= 7 * (inputs + 1) else None

    def first_direction(recipe: Recipe) -> Recipe | None:
        return None if recipe.directions else recipe.with_direction(problem)

    def second_direction(recipe: Recipe) -> Recipe | None:
        return recipe.with_direction(problem) if recipe.directions else None

    def detail(recipe: Recipe) -> Recipe | None:
        return recipe.with_detail(base.recipe.lengths.value)

    # Warps often pay only once the other parts are in place, so both paths keep them unless they do harm.
    tilted = plain.recipe.warped(1)
    base = fitted(tilted) if tilted else plain
    base = walk(base if base.error < 1.2 * plain.error else plain, box_cox)
    additive = base.recipe.additive()
    ends = [
        walk(start, first_direction, Recipe.smoother, Recipe.with_trend, fuller_warp)
        for start in ([base, fitted(additive)] if additive else [base])
    ]
    for end in contenders(ends, problem.values.size, reach=0.4):
        walk(end, box_cox, second_direction, detail, Recipe.rougher, fuller_warp, Recipe.with_trend, first_direction)
    return trials


def _under_one_transform(problem: Problem, trials: list[Trial]) -> tuple[WeightedTrials, LearnedBoxCox | None]:
    """Choose between the best transform found and none, and fit the contenders again under that choice."""
    runs = problem.values.size
    bent, straight = ([trial for trial in trials if bool(trial.recipe.box_cox) == wanted] for wanted in (True, False))
    field = contenders(trials, runs, reach=1.0)

    def pool(box_cox: LearnedBoxCox | None) -> WeightedTrials:
        refits = [
            Trial.fitted(problem, _sharing(t.recipe, box_cox), 10) if box_cox or t.recipe.box_cox else t for t in field
        ]
        return WeightedTrials.of(refits, problem.temper)

    forced = problem.settings.transform == "boxcox"
    if not bent or (not forced and best_of(bent).score < best_of(straight).score):
        return pool(None), None
    box_cox = best_of(bent).recipe.box_cox
    transformed = pool(box_cox)
    if forced:
        return transformed, box_cox
    without = pool(None)
    gain = best_of(transformed.trials).score - best_of(without.trials).score
    # The evidence also rewards a transform for evening out the errors' sizes, which need not make them smaller.
    allowed = min(1.2 * trials[0].error, without.error() * (2 if gain > _DECISIVE * runs + _TRANSFORM_CHARGE else 1))
    if gain > _TRANSFORM_CHARGE and _error_with_overshoot(problem, transformed, trials[0]) < allowed:
        return transformed, box_cox
    return without, None


def _error_with_overshoot(problem: Problem, pool: WeightedTrials, plain: Trial) -> float:
    """Beside a jump, a steep inverse throws predictions far beyond all the runs, where no left-out run shows it.

    That counts as error, unless the transform is so clearly right that the output may really go there.
    """
    if pool.error() < 0.25 * plain.error:
        return pool.error()
    probes = (pool.weights @ [trial.probes for trial in pool.trials])[:, None]
    predicted = problem.transform(pool.trials[0].recipe.box_cox).inverse(probes)
    return float(np.sqrt(pool.error() ** 2 + np.mean(np.maximum(np.abs(predicted) - 1, 0) ** 2)))


def _sharing(recipe: Recipe, box_cox: LearnedBoxCox | None) -> Recipe:
    return replace(recipe, box_cox=box_cox and box_cox.held())
