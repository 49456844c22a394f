"""A short form of the default fit for the folds of a cross-validation, which follows the fit to all the runs.

Each member's steps are taken again from the plain recipe, so no hyperparameter has seen the held-out runs, and the
error bars are sized afresh. Only the choice of steps, the weights and the optimism are kept. With many runs, one fold's
runs hardly sway those, and choosing them is most of the work.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from emulate.emulator.fitting import constants as c
from emulate.emulator.fitting.automatic import recipes
from emulate.emulator.fitting.automatic.averaging import Weighted
from emulate.emulator.fitting.automatic.folds import coarse_inputs
from emulate.emulator.fitting.automatic.jumps import with_regimes
from emulate.emulator.fitting.automatic.recipes import Recipe
from emulate.emulator.fitting.automatic.search import Trial, plain_trial
from emulate.emulator.fitting.problem import Problem
from emulate.emulator.model.structure import Ensemble

Steps = tuple[str, ...]

_STEPS = vars(recipes) | {with_regimes.__name__: with_regimes}


def can_follow(problem: Problem, precedents: Sequence[Ensemble]) -> bool:
    """Not where a few runs decide the choices, nor on a grid, whose folds each lack whole levels."""
    if problem.settings.transform == "boxcox" or any(each.optimism is None for each in precedents):
        return False
    return problem.crowds.max() + 1 >= c.FEWEST_TO_FOLLOW and not coarse_inputs(problem)


def repeated(problem: Problem, paths: Iterable[Steps]) -> dict[Steps, Recipe]:
    """The recipe that each path leads to on this problem. A step that does not apply here is passed over."""

    @cache
    def end_of(steps: Steps) -> Recipe:
        if not steps:
            return plain_trial(problem).recipe
        before = end_of(steps[:-1])
        start = _STEPS[steps[-1]](before, problem) if steps[-1] in _STEPS else None
        return Trial.fitted(problem, start).recipe if start else before

    return {steps: end_of(steps) for steps in paths}


def followed_members(problem: Problem, precedent: Ensemble) -> list[Weighted]:
    """The precedent's members, fitted to this problem. Those that took the same steps become one."""
    weights: dict[tuple[Steps, Steps | None], float] = {}
    for member in precedent.members:
        path = member.steps, member.shared_steps
        weights[path] = weights.get(path, 0.0) + member.weight
    own = repeated(problem, (steps for steps, shared in weights if steps or shared is None))

    def recipe(steps: Steps, shared: Steps | None) -> Recipe:
        if shared is None:
            return own[steps]
        return replace(problem.followed_shared[shared], box_cox=own[steps].box_cox if steps else None)

    return [Weighted(weights[path], recipe(*path)) for path in sorted(weights, key=lambda path: -weights[path])]
