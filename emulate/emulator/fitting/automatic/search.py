"""The automatic emulator: climb from recipe to recipe, then pool the ones that fit."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from emulate.emulator.fitting.automatic.inflation import widening_for
from emulate.emulator.fitting.automatic.recipes import Recipe
from emulate.emulator.fitting.automatic.weights import Loan, Pool, Trial, best_of, contenders
from emulate.emulator.fitting.box_cox import Bend
from emulate.emulator.fitting.problem import Problem
from emulate.emulator.model.block import Ensemble, Member

_SEARCH_RUNS = 300  # with more, recipes are compared on a sample, and only the chosen ones see every run
_BEND_CHARGE = 5.0  # nats; a transform moves every member at once, so averaging cannot hedge against a wrong one
_DECISIVE = 0.6  # nats per run; a transform that gains this much is kept unless it doubles the error


def fit_automatic(whole: Problem) -> tuple[Ensemble, Bend | None]:
    problem = whole.uncrowded()
    pool, bend = _search(problem)
    if problem.loans:
        borrowed = [loan.lent_to(problem, _sharing(loan.recipe, bend)) for loan in problem.loans]
        pool = Pool.of([*pool.trials, *borrowed], problem.temper)
    pool = pool.reduced(5)
    widening = widening_for(pool, problem)
    if problem is not whole:  # runs that add nothing would dilute the estimate of the variance
        variances = [part.posterior(pool.trials[0].recipe).variance.mean() for part in (problem, whole)]
        widening *= float(variances[0] / variances[1])
    members = (Member(problem.model(t.recipe), float(w)) for t, w in zip(pool.trials, pool.weights, strict=True))
    return Ensemble(tuple(members), widening, problem.encoding.numeric_count), bend


def loans(shared: Problem) -> tuple[Loan, ...]:
    """The best recipes for several outputs at once. They rest on more data than any one output's own."""
    outputs = shared.values.shape[1]
    if outputs < 2:
        return ()
    return tuple(Loan.of(shared, trial) for trial in _search(shared)[0].reduced(4).trials)


def _search(problem: Problem) -> tuple[Pool, Bend | None]:
    runs, sample = problem.size, problem.thinned(_SEARCH_RUNS)
    trials = _explore(sample)
    pool, bend = _under_one_transform(sample, trials)
    if sample is not problem:
        recipes = [trial.recipe for trial in pool.reduced(4 if runs <= 1500 else 3).trials]
        for stage in [problem.thinned(runs // 3), problem] if runs > 4 * _SEARCH_RUNS else [problem]:
            evaluations = int(np.clip(1.5e4 / stage.size, 10, 30))
            lead = Trial.fitted(stage, replace(recipes[0], bend=bend), evaluations)
            bend = lead.recipe.bend
            trials = [lead, *(Trial.fitted(stage, _sharing(recipe, bend), evaluations) for recipe in recipes[1:])]
            recipes = [trial.recipe for trial in trials]
        pool = Pool.of(trials, problem.temper)
    return pool, bend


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

    def bend(recipe: Recipe) -> Recipe | None:
        transform, noise = problem.settings.transform, problem.settings.noise
        if recipe.bend or not (transform == "boxcox" or (transform == "auto" and not noise)):
            return None
        return best_of([Trial.fitted(problem, replace(recipe, bend=start), 12) for start in problem.bends()]).recipe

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
    base = walk(base if base.error < 1.2 * plain.error else plain, bend)
    additive = base.recipe.additive()
    ends = [
        walk(start, first_direction, Recipe.smoother, Recipe.with_trend, fuller_warp)
        for start in ([base, fitted(additive)] if additive else [base])
    ]
    for end in contenders(ends, problem.values.size, reach=0.4):
        walk(end, bend, second_direction, detail, Recipe.rougher, fuller_warp, Recipe.with_trend, first_direction)
    return trials


def _under_one_transform(problem: Problem, trials: list[Trial]) -> tuple[Pool, Bend | None]:
    """Choose between the best transform found and none, and fit the contenders again under that choice."""
    runs = problem.values.size
    bent, straight = ([trial for trial in trials if bool(trial.recipe.bend) == wanted] for wanted in (True, False))
    field = contenders(trials, runs, reach=1.0)

    def pool(bend: Bend | None) -> Pool:
        refits = [Trial.fitted(problem, _sharing(t.recipe, bend), 10) if bend or t.recipe.bend else t for t in field]
        return Pool.of(refits, problem.temper)

    forced = problem.settings.transform == "boxcox"
    if not bent or (not forced and best_of(bent).score < best_of(straight).score):
        return pool(None), None
    bend = best_of(bent).recipe.bend
    with_bend = pool(bend)
    if forced:
        return with_bend, bend
    without = pool(None)
    gain = best_of(with_bend.trials).score - best_of(without.trials).score
    # The evidence also rewards a transform for evening out the errors' sizes, which need not make them smaller.
    allowed = min(1.2 * trials[0].error, without.error() * (2 if gain > _DECISIVE * runs + _BEND_CHARGE else 1))
    if gain > _BEND_CHARGE and _error_with_overshoot(problem, with_bend, trials[0]) < allowed:
        return with_bend, bend
    return without, None


def _error_with_overshoot(problem: Problem, pool: Pool, plain: Trial) -> float:
    """Beside a jump, a steep inverse throws predictions far beyond all the runs, where no left-out run shows it.

    That counts as error, unless the transform is so clearly right that the output may really go there.
    """
    if pool.error() < 0.25 * plain.error:
        return pool.error()
    probes = (pool.weights @ [trial.probes for trial in pool.trials])[:, None]
    predicted = problem.transform(pool.trials[0].recipe.bend).inverse(probes)
    return float(np.sqrt(pool.error() ** 2 + np.mean(np.maximum(np.abs(predicted) - 1, 0) ** 2)))


def _sharing(recipe: Recipe, bend: Bend | None) -> Recipe:
    return replace(recipe, bend=bend and bend.held())
