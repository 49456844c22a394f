"""Two short forms of the default fit, for emulators that steer a search and are fitted again after every few runs.

Each gives an output one model. Averaging several would take three times as long, and would blur the fine detail that
a search needs near its answer.
"""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np

from emulate import gp
from emulate.emulator.fitting import constants as c
from emulate.emulator.fitting.automatic.recipes import Recipe
from emulate.emulator.fitting.automatic.search import Trial, best_of, search
from emulate.emulator.fitting.box_cox import LearnedBoxCox
from emulate.emulator.fitting.priors import ModerateLengths
from emulate.emulator.fitting.problem import Problem
from emulate.emulator.fitting.settings import Settings
from emulate.emulator.model.structure import Ensemble, Member

_TRANSFORM_CHARGE = 0.25  # nats a run; a transform is fitted to the very runs that judge it, so it must win clearly
_USUAL_LENGTH = 0.16  # of the unit cube's diagonal


@dataclass(frozen=True, eq=False)
class QuickSettings(Settings):
    """Settings under which each output is fitted by `fit_quick`.

    The model is the best of the default fit's whole family if `is_flexible`, and otherwise a stationary one.
    """

    is_flexible: bool = False

    @classmethod
    def of(cls, settings: Settings, is_flexible: bool) -> QuickSettings:
        return cls(**{field.name: getattr(settings, field.name) for field in fields(Settings)}, is_flexible=is_flexible)

    @property
    def is_automatic(self) -> bool:
        """False, so that outputs are not fitted together."""
        return False


def fit_quick(problem: Problem) -> tuple[Ensemble, LearnedBoxCox | None]:
    settings, sample = problem.settings, problem.thinned(c.SEARCH_RUNS).sketched()
    assert isinstance(settings, QuickSettings)
    recipe = best_of(search(sample) if settings.is_flexible else _stationary(sample)).recipe
    return Ensemble((Member(problem.model(recipe), regimes=recipe.regimes),)), recipe.box_cox


def _stationary(problem: Problem) -> list[Trial]:
    """A Matern 5/2 and a Gaussian kernel, under a prior that keeps a search exploring every input."""
    inputs = problem.encoding.numeric_count
    usual = _USUAL_LENGTH * max(inputs, 1) ** 0.5
    if problem.settings.prior == "robust":
        problem = replace(problem, settings=replace(problem.settings, prior=ModerateLengths(usual)))
    start = replace(Recipe.plain(problem, np.full(inputs, usual)), nugget=None)
    trials = [Trial.fitted(problem, replace(start, smoothness=kind)) for kind in (gp.Matern52, gp.Gaussian)]
    for box_cox in problem.box_cox_starts() if problem.may_transform else ():
        trial = Trial.fitted(problem, replace(trials[0].recipe, box_cox=box_cox))
        trials.append(replace(trial, score=trial.score - _TRANSFORM_CHARGE * problem.size))
    return trials
