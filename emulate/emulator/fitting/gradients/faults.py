"""Finding the columns of gradients that contradict the values.

Least squares proposes faults, but it also does so for right gradients of a function that the runs hardly resolve. So a
fault counts only if a plain model predicts held-out values clearly better once it is mended.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from operator import itemgetter
from typing import TypeAlias

import numpy as np

from emulate import gp
from emulate.emulator.fitting import constants as c
from emulate.emulator.fitting.automatic.cross_validation import left_out_error
from emulate.emulator.fitting.automatic.recipes import Recipe
from emulate.emulator.fitting.automatic.search import Trial, best_of
from emulate.emulator.fitting.gradients.proposals import corrected, is_near_one, proposed, secants
from emulate.emulator.fitting.problem import Problem
from emulate.emulator.model.gradients import GradientFault

Faults: TypeAlias = tuple[GradientFault, ...]


def find_faults(whole: Problem) -> Faults:
    """The faults of the problem's gradients, if it has any."""
    if whole.gradients is None:
        return ()
    problem = whole.uncrowded(1).thinned(c.SEARCH_RUNS_WITH_GRADIENTS)
    alone = _of_values(replace(problem, gradients=None))
    problem, alone = problem.transformed(alone.box_cox), replace(alone, box_cox=None)
    assert problem.gradients is not None
    given, encoding, inputs = problem.gradients, problem.encoding, problem.encoding.numeric_count
    units = encoding.gradients(encoding.values_at(problem.points))[:, :inputs]
    expected = problem.predictor(alone).mean_gradient(problem.points, np.ones(1))[:, :inputs]
    checks = (np.ravel, expected.ravel()), secants(problem.points, problem.values[:, 0], inputs)
    # Solvers write zeros for the derivatives that they were not asked for.
    zeros = tuple(np.flatnonzero(np.isfinite(given).any(axis=0) & ~np.nan_to_num(given).any(axis=0)).tolist())
    proposals = [tuple(proposed(given, units, expected, *check)) for check in checks]
    proposals += [(GradientFault(zeros, np.nan), *each) for each in (*proposals, ()) if zeros]

    @cache
    def fitted(faults: Faults) -> tuple[float, Recipe]:
        mended = replace(problem, gradients=corrected(given, units, faults)).sketched()
        loose = gp.GradientError(factor=np.ones(inputs))  # The proposed factors are only rough.
        shapes = alone, Recipe.plain(mended, np.full(inputs, max(c.STARTING_LENGTHS)))
        starts = (replace(shape, gradient_error=loose, curvature=None) for shape in shapes)
        recipes = (Trial.fitted(mended, start).recipe for start in starts)
        return min(((left_out_error(mended, recipe), recipe) for recipe in recipes), key=itemgetter(0))

    def error(faults: Faults) -> float:
        return fitted(faults)[0]

    if not any(proposals):
        return ()
    clear = max(c.FAULT_ERROR_RATIO, np.exp(c.FAULT_EVIDENCE / problem.size))
    best = min(filter(None, proposals), key=error)
    if clear * error(best) > min(error(()), left_out_error(problem, alone)):
        # A column that has nothing to do with the values cannot be mended, and spoils the others until it is left out.
        best = min((tuple(map(_unmended, each)) for each in proposals if each), key=error)
        if clear * error(best) > min(error(()), left_out_error(problem, alone)):
            return ()
    best = _needed(best, error, clear)
    return _joined([_refined(fault, fitted(best)[1]) for fault in best])


def _needed(faults: Faults, error: Callable[[Faults], float], clear: float) -> Faults:
    """Without the faults that make little difference, and without a mending that does harm."""
    for fault in faults:
        others = tuple(each for each in faults if each is not fault)
        if others and error(others) < np.sqrt(clear) * error(faults):
            faults = others
        elif np.sqrt(clear) * error(left_out := (*others, _unmended(fault))) < error(faults):
            faults = left_out
    return faults


def _refined(fault: GradientFault, recipe: Recipe) -> GradientFault:
    """With the factor that the `recipe` still found in the mended gradients."""
    assert recipe.gradient_error
    left = float(np.median(recipe.gradient_error.factor.value[list(fault.columns)]))
    return fault if fault.factor is None else GradientFault(fault.columns, fault.factor / left)


def _joined(faults: list[GradientFault]) -> Faults:
    """Those with much the same factor are one fault."""
    joined: list[GradientFault] = []
    for fault in sorted(faults, key=lambda fault: fault.columns):
        for at, earlier in enumerate(joined):
            if fault.factor and earlier.factor and is_near_one(fault.factor / earlier.factor):
                joined[at] = GradientFault(tuple(sorted({*earlier.columns, *fault.columns})), earlier.factor)
                break
        else:
            joined.append(fault)
    return tuple(joined)


def _unmended(fault: GradientFault) -> GradientFault:
    return GradientFault(fault.columns, np.nan)


def _of_values(problem: Problem) -> Recipe:
    """A plain model of the values, through a transform if one fits better."""
    inputs = problem.encoding.numeric_count
    plain = best_of(Trial.fitted(problem, Recipe.plain(problem, np.full(inputs, each))) for each in c.STARTING_LENGTHS)
    sides = problem.box_cox_starts() if problem.may_transform else []
    return best_of([plain, *(Trial.fitted(problem, replace(plain.recipe, box_cox=side)) for side in sides)]).recipe
