"""Held-out errors that repeat the choices of the search.

Leave-one-out errors are too small when the same runs chose the hyperparameters, and refitting from the optimum hardly
helps, since the optimiser stays where the held-out runs put it. So each fold starts again from the plain recipe and
takes the same steps, on the other runs alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from emulate.emulator.fitting import constants as c
from emulate.emulator.fitting.automatic.folds import Fold
from emulate.emulator.fitting.automatic.recipes import Recipe
from emulate.emulator.fitting.automatic.search import Trial
from emulate.emulator.fitting.problem import Problem
from emulate.gp.arrays import Array


@dataclass(frozen=True, eq=False)
class CrossFit:
    """A trial, and for each fold the recipe that its path led to without that fold."""

    trial: Trial
    refits: list[Recipe]

    def as_shared(self) -> CrossFit:
        """Marked as having been fitted to several outputs."""
        recipe = replace(self.trial.recipe, steps=(), shared_steps=self.trial.recipe.steps)
        return CrossFit(replace(self.trial, recipe=recipe), self.refits)

    def transformed_like(self, lead: CrossFit) -> CrossFit:
        """This one, which was fitted to several outputs, under the transform that the `lead` found for one of them."""
        recipe = replace(self.trial.recipe, box_cox=lead.trial.recipe.box_cox, steps=lead.trial.recipe.steps)
        refits = [replace(refit, box_cox=own.box_cox) for refit, own in zip(self.refits, lead.refits, strict=True)]
        return CrossFit(replace(self.trial, recipe=recipe), refits)


@dataclass(frozen=True, eq=False)
class Contender:
    """A trial, and how it fares on runs that it has not seen.

    Attributes:
        errors: From the random folds, with a row for one run of each crowd and a column for each output.
        level_errors: By input, the errors at the levels that were held out.
        draws: The recipe as fitted in each random fold, which stands for a draw of its hyperparameters.
    """

    trial: Trial
    errors: Array
    level_errors: dict[int, Array]
    draws: list[Recipe]

    @classmethod
    def of(cls, problem: Problem, cross_fit: CrossFit, folds: Sequence[Fold]) -> Contender:
        """A run of a random fold is predicted from all the other runs, since the emulator will have them all."""
        errors, draws, whole = np.empty(problem.values.shape), [], cross_fit.trial.recipe
        level_errors: dict[int, Array] = {}
        for fold, recipe in zip(folds, cross_fit.refits, strict=True):
            held = fold.holds(problem)
            if fold.input is None:
                errors[held] = problem.predictor(recipe).leave_one_out()[0][held]
                draws.append(replace(recipe, steps=whole.steps, shared_steps=whole.shared_steps))
            elif (rest := problem.on(np.flatnonzero(~held))) is not problem:
                level_errors[fold.input] = problem.values[held] - rest.predictor(recipe).mean(problem.points[held])
        return cls(cross_fit.trial, errors, level_errors, draws)

    @property
    def error(self) -> float:
        return typical_error(np.vstack([self.errors, *self.level_errors.values()]))


def cross_fitted(problem: Problem, trials: Sequence[Trial], folds: Sequence[Fold], is_sample: bool) -> list[CrossFit]:
    """For the trials that are worth it, and all those on the way to them. The first trial is the plain one."""
    chosen = _promising(trials)
    if is_sample:  # The score charges for hyperparameters that the other runs will well afford.
        chosen.append(min(trials, key=lambda trial: left_out_error(problem, trial.recipe)))
    wanted = {trial.path[:length] for trial in chosen for length in range(len(trial.path) + 1)}
    cross_fits = {trial.path: CrossFit(trial, []) for trial in trials if trial.path in wanted}
    for fold in folds:
        rest = problem.on(np.flatnonzero(~fold.holds(problem)))
        for path, cross_fit in cross_fits.items():  # A trial comes after the one that it was made from.
            recipe = cross_fits[path[:-1]].refits[-1] if path else trials[0].recipe
            if start := path[-1](recipe, rest) if path else recipe:
                recipe = rest.optimize(start.restarted(), c.TOLERANCE, c.REPEAT_EVALUATIONS).best
            cross_fit.refits.append(recipe)
    return list(cross_fits.values())


def _promising(trials: Sequence[Trial]) -> list[Trial]:
    """The best by score, and the best of each kind that the score may be wrong about."""
    ranked = sorted(trials, key=lambda trial: -trial.score)
    untransformed = [trial for trial in ranked if not trial.recipe.box_cox and not trial.recipe.regimes]
    jumping, sturdy = [trial for trial in ranked if trial.recipe.regimes], [t for t in ranked if t.is_sturdy]
    turned = [trial for trial in ranked if trial.recipe.axes]
    upright = [trial for trial in ranked if not trial.recipe.axes]
    return ranked[: c.PATHS_REPEATED] + untransformed[:1] + jumping[:1] + sturdy + turned[:1] + upright[:1]


def left_out_error(problem: Problem, recipe: Recipe) -> float:
    """The typical leave-one-out error, with the hyperparameters held."""
    return typical_error(problem.predictor(recipe).leave_one_out()[0])


def typical_error(errors: Array) -> float:
    """The geometric mean of the root-mean-square and the mean absolute error, so that one run cannot decide it."""
    return float(np.sqrt(np.sqrt(np.mean(errors**2)) * np.mean(np.abs(errors)))) + 1e-15
