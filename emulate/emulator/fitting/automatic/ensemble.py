"""The default fit from start to end: search, cross-validate, average, and size the error bars."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from emulate.emulator.fitting import constants as c
from emulate.emulator.fitting.automatic import error_bars
from emulate.emulator.fitting.automatic.averaging import Weighted, merged, weights_of, with_draws
from emulate.emulator.fitting.automatic.cross_validation import Contender, CrossFit, cross_fitted
from emulate.emulator.fitting.automatic.folds import Fold, folds_for
from emulate.emulator.fitting.automatic.recipes import Recipe
from emulate.emulator.fitting.automatic.refitting import refitted
from emulate.emulator.fitting.automatic.repeating import Steps, followed_members, repeated
from emulate.emulator.fitting.automatic.search import best_of, search
from emulate.emulator.fitting.box_cox import LearnedBoxCox
from emulate.emulator.fitting.problem import Problem
from emulate.emulator.model.conditioning.processes import process_of
from emulate.emulator.model.ensemble.process import Process
from emulate.emulator.model.structure import Ensemble


def fit_automatic(problem: Problem) -> tuple[Ensemble, LearnedBoxCox | None]:
    """The members have transforms of their own. A transform for all of them is returned only if one was asked for."""
    box_cox = None
    if (precedent := problem.precedent) and precedent.optimism is not None:
        members = followed_members(sample := _sample(problem), precedent)
        return _with_error_bars(members, problem, sample, precedent.optimism, {}), None
    if problem.settings.transform == "boxcox":
        box_cox = best_of(trial for trial in search(_sample(problem)) if trial.recipe.box_cox).recipe.box_cox
        problem = problem.transformed(box_cox)
    return Contest.of(problem).ensemble(), box_cox


def followed_recipes(shared: Problem, precedents: Sequence[Ensemble]) -> dict[Steps, Recipe]:
    """In place of `shared_recipes`, those that these outputs' precedents borrowed."""
    paths = (m.shared_steps for each in precedents for m in each.members if m.shared_steps is not None)
    return repeated(_sample(shared), paths)


def shared_recipes(shared: Problem) -> tuple[CrossFit, ...]:
    """The best recipes for several outputs at once. They rest on more data than any one output's own."""
    if shared.values.shape[1] < 2:
        return ()
    contest = Contest.of(shared)
    best = np.argsort([contender.error for contender in contest.contenders])[: c.PATHS_REPEATED]
    return tuple(contest.cross_fits[index].as_shared() for index in best)


@dataclass(frozen=True, eq=False)
class Contest:
    """The recipes that were found on a `sample` of the `whole` problem, and how they fare on held-out runs."""

    whole: Problem
    sample: Problem
    folds: list[Fold]
    cross_fits: list[CrossFit]
    contenders: list[Contender]

    @classmethod
    def of(cls, whole: Problem) -> Contest:
        """Under noise there are no folds, as hyperparameters can fit little of it and leave-one-out errors are fair."""
        sample = _sample(whole)
        trials = search(sample)
        if whole.settings.noise:
            contenders = [Contender(each, sample.predictor(each.recipe).leave_one_out()[0], {}, []) for each in trials]
            return cls(whole, sample, [], [], contenders)
        folds = folds_for(sample)
        cross_fits = cross_fitted(sample, trials, folds, is_sample=whole.size > c.SEARCH_RUNS)
        lead = max(cross_fits, key=lambda cross_fit: cross_fit.trial.score)
        # Gradients may mislead, so models that ignore them compete too, if there are enough runs to judge them by.
        if sample.gradients is not None and sample.size >= c.FEWEST_TO_DOUBT_GRADIENTS:
            plain = replace(sample, gradients=None)
            cross_fits += cross_fitted(plain, search(plain), folds, is_sample=False)
        cross_fits += whole.shared_recipes
        cross_fits += [shared.transformed_like(lead) for shared in whole.shared_recipes if lead.trial.recipe.box_cox]
        spaced = sample.uncrowded(1)
        return cls(whole, sample, folds, cross_fits, [Contender.of(spaced, each, folds) for each in cross_fits])

    def ensemble(self) -> Ensemble:
        """The few members that stand for all the contenders, with error bars that should hold."""
        whole, sample, contenders = self.whole, self.sample, self.contenders
        problem, spaced, weights = (
            whole.uncrowded(c.MOST_IN_A_CROWD),
            sample.uncrowded(1),
            weights_of(contenders, sample),
        )
        if _is_refitted(sample, problem):  # That would undo any draws.
            candidates = with_draws([replace(each, draws=[]) for each in contenders], weights, sample)
            members = merged(candidates, sample, c.MOST_MEMBERS_OF_MANY_RUNS)
        else:
            members = merged(with_draws(contenders, weights, sample), sample, c.MOST_MEMBERS)
        if whole.settings.noise:
            optimism = error_bars.akaike_optimism(contenders, weights, problem)
        else:  # Optimism fades as the runs outnumber those that chose the recipes.
            optimism = error_bars.cross_validated_optimism(contenders, weights, _process(members, spaced))
            optimism **= sample.size / problem.size
        curvatures = error_bars.level_curvatures(contenders, weights, self.folds, spaced)
        return _with_error_bars(members, whole, sample, optimism, curvatures)


def _with_error_bars(
    members: list[Weighted], whole: Problem, sample: Problem, optimism: float, curvatures: dict[int, float]
) -> Ensemble:
    """The ensemble for the `whole` problem, from members that were fitted to its `sample`."""
    problem, spaced = whole.uncrowded(c.MOST_IN_A_CROWD), sample.uncrowded(1)
    if _is_refitted(sample, problem):
        members, spaced = refitted(members, sample, problem), whole.uncrowded(1)
    process, searched = _process(members, spaced), sample.size / problem.size
    if sample.is_sketch:  # Derivatives that the search did not see test it too, though less than new runs would.
        searched = min(searched, np.sqrt(sample.observations / (problem.size + problem.known_derivatives)))
    inflation = error_bars.variance_inflation(process, spaced, optimism, searched)
    if spaced is not whole:  # Runs that add nothing dilute the estimate of the variance.
        inflation *= (process.posteriors[0].variance / whole.predictor(members[0].recipe).posterior.variance).mean()
    blind_spots = error_bars.blind_spots(process, spaced, curvatures)
    return Ensemble(process.ensemble.members, float(inflation), blind_spots, optimism=float(optimism))


def _is_refitted(sample: Problem, problem: Problem) -> bool:
    return sample.size < problem.size or sample.is_sketch


def _sample(problem: Problem) -> Problem:
    runs = c.SEARCH_RUNS if problem.gradients is None else c.SEARCH_RUNS_WITH_GRADIENTS
    return problem.uncrowded(c.MOST_IN_A_CROWD).thinned(runs).sketched()


def _process(members: list[Weighted], problem: Problem) -> Process:
    ensemble = Ensemble(tuple(problem.member(recipe, weight) for weight, recipe in members))
    return process_of(ensemble, problem.inference, problem.points, problem.values)
