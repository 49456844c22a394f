"""Which runs to hold out, so that predicting them is like predicting new points."""

import math
from typing import NamedTuple

import numpy as np

from emulate.emulator.fitting import constants as c
from emulate.emulator.fitting.problem import Problem
from emulate.gp.arrays import Array, Indices, Mask
from emulate.gp.linalg.sites import Sites


class Fold(NamedTuple):
    """The `points` of some runs. If they are all the runs at some levels of one input, `input` is its column."""

    points: Array
    input: int | None = None

    def holds(self, problem: Problem) -> Mask:
        return Sites(self.points).find(problem.points) >= 0


def folds_for(problem: Problem) -> list[Fold]:
    """Random folds that keep near repeats together, and on a grid also folds that each hold out whole levels.

    A run of a grid shares each of its inputs' values with other runs, and a new point shares none. So only holding out
    a level shows how well the output is known between the levels.
    """
    points, crowds = problem.points, problem.crowds
    numbers = np.random.default_rng(problem.settings.seed).permutation(crowds.max() + 1)[crowds] % c.FOLDS
    folds = [Fold(points[numbers == number]) for number in np.unique(numbers)]
    by_level = []
    for column, levels in sorted(coarse_inputs(problem).items(), key=lambda item: item[1].max()):
        # Each level that is held out keeps both its neighbours.
        chosen = np.arange(1, levels.max(), max(2, math.ceil((levels.max() - 1) / c.HELD_LEVELS)))
        held = np.isin(levels, chosen)
        if len(chosen) < held.sum() <= c.MOST_HELD * len(points):
            by_level.append(Fold(points[held], column))
    return folds + by_level[: c.LEVEL_FOLDS]


def coarse_inputs(problem: Problem) -> dict[int, Indices]:
    """The problem's numeric inputs that have few levels, and the level of each run in them."""
    return few_levels(problem.points[:, : problem.encoding.numeric_count], problem.crowds.max() + 1)


def few_levels(inputs: Array, sites: int) -> dict[int, Indices]:
    """The columns that take at most about half as many values as there are `sites`, and each run's level in them."""
    coarse = {}
    for column, taken in enumerate(inputs.T):
        values, positions = np.unique(taken, return_inverse=True)
        levels = np.r_[0, np.cumsum(np.diff(values) > c.SAME_LEVEL / max(sites, 2))][positions]
        # A few far runs squeeze the others together, which does not make levels of them.
        bulk = min(np.ptp(np.quantile(taken, [0.1, 0.9])) / 0.8, 1.0)
        if levels.max() > 0 and (np.diff(values) > bulk * c.SAME_LEVEL / max(sites, 2)).sum() < sites / 2:
            coarse[column] = levels
    return coarse
