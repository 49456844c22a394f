"""The greedy search from the plain recipe to the ones that fit the runs best."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from emulate.emulator.fitting import constants as c
from emulate.emulator.fitting.automatic import recipes as steps
from emulate.emulator.fitting.automatic.jumps import with_regimes
from emulate.emulator.fitting.automatic.recipes import Recipe, Step
from emulate.emulator.fitting.problem import Problem
from emulate.gp.hyperparameters.parameters import Flat

Path: TypeAlias = tuple[Step, ...]
"""The steps that lead to a recipe from the plain one."""


@dataclass(frozen=True, eq=False)
class Trial:
    """A recipe with `size` fitted hyperparameters, and the `path` that led to it.

    The `score` stands in for the log marginal likelihood with the hyperparameters integrated out. It is the log
    posterior at the optimum, less a charge for each hyperparameter and for the optimum's sharpness.
    """

    recipe: Recipe
    path: Path
    score: float
    size: int

    @classmethod
    def fitted(cls, problem: Problem, start: Recipe, path: Path = (), evaluations: int = c.EVALUATIONS) -> Trial:
        optimum = problem.optimize_roughly(start.restarted(), evaluations)
        flat = Flat(optimum.best)
        size = len(flat.start)
        unpriced = sum(parameter.value.size for parameter in flat.parameters if parameter.prior is None)
        sharpness = np.linalg.slogdet(np.eye(size) + optimum.curvature.matrix / c.SHARP_CURVATURE)[1]
        charge = c.PARAMETER_CHARGE * size + c.UNPRICED_CHARGE * unpriced + c.SHARPNESS_CHARGE * sharpness
        recipe = replace(optimum.best, steps=tuple(step.__name__ for step in path)) if path else optimum.best
        return cls(recipe, path, optimum.value - charge, size)

    @property
    def is_sturdy(self) -> bool:
        return bool(self.path) and self.path[-1] in steps.STURDY


def best_of(trials: Iterable[Trial]) -> Trial:
    return max(trials, key=lambda trial: trial.score)


def plain_trial(problem: Problem) -> Trial:
    inputs = problem.encoding.numeric_count
    starts = [np.full(inputs, length) for length in c.STARTING_LENGTHS] if problem.start is None else [problem.start]
    return best_of(Trial.fitted(problem, Recipe.plain(problem, lengths)) for lengths in starts)


def search(problem: Problem) -> list[Trial]:
    """Every recipe that was tried, the plain one first.

    There are two greedy paths, one with interacting inputs and one with nearly additive ones. A third starts from two
    regimes if the output seems to jump. The sturdy recipes are always tried.
    """
    inputs, plain = problem.encoding.numeric_count, plain_trial(problem)
    trials = {plain.path: plain}

    def tried(current: Trial, step: Step) -> Trial | None:
        if (path := (*current.path, step)) not in trials and (start := step(current.recipe, problem)):
            trials[path] = Trial.fitted(problem, start, path)
        return trials.get(path)

    def walked(current: Trial, *options: Step) -> Trial:
        for step in options:
            current = best_of([current, tried(current, step) or current])
        return current

    def transformed(current: Trial) -> Trial:
        if current.recipe.box_cox or not problem.may_transform:
            return current
        sides = steps.low_outputs_spread, steps.high_outputs_spread
        glances = (
            Trial.fitted(problem, side(current.recipe, problem), (*current.path, side), c.GLANCE) for side in sides
        )
        side = best_of(glances)
        trials[side.path] = Trial.fitted(problem, side.recipe, side.path)
        return best_of([current, trials[side.path]])

    has_many_runs = len(problem.points) >= c.RUNS_PER_FULL_WARP * (inputs + 1)
    full_warp = [steps.fully_warped] if has_many_runs else []
    base = tried(plain, steps.tilted) or plain
    base = transformed(base if _error(problem, base) < c.WARP_HARM * _error(problem, plain) else plain)
    ends = [
        walked(start, steps.with_first_direction, steps.smoother, steps.with_trend, *full_warp)
        for start in filter(None, [base, tried(base, steps.additive)])
    ]
    for end in _contending(ends, problem):
        last = steps.with_second_direction, steps.with_detail, steps.rougher, *full_warp
        walked(transformed(end), *last, steps.with_trend, steps.with_first_direction)
    walked(best_of(trials.values()), steps.with_factor_per_input)
    tried(best_of(trials.values()), steps.untransformed)
    if turned := tried(plain, steps.along_gradients):
        turned = best_of([transformed(turned), tried(base, steps.along_gradients) or turned])
        walked(turned, steps.smoother, steps.rougher, steps.with_length_per_axis, steps.with_detail)
    if jumping := tried(plain, with_regimes):
        walked(jumping, steps.tilted, steps.smoother)
    for step in steps.STURDY:
        tried(plain, step)
    return list(trials.values())


def _contending(trials: Sequence[Trial], problem: Problem) -> list[Trial]:
    per_run, more = c.CONTENDING
    return [trial for trial in trials if trial.score > best_of(trials).score - per_run * problem.observations - more]


def _error(problem: Problem, trial: Trial) -> float:
    return float(np.linalg.norm(problem.predictor(trial.recipe).leave_one_out()[0])) + 1e-15  # exact fits must compare
