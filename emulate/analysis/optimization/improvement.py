"""Choosing runs by expected improvement, and making them."""

import warnings
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from emulate.analysis.inputs.region import box_of
from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.optimization.goals import Goal, candidates
from emulate.analysis.simulating import SimulatorFunction, simulate
from emulate.emulator.emulator import Emulator
from emulate.emulator.fitting.priors import ModerateLengths
from emulate.gp.arrays import Array
from emulate.notices import EmulatorWarning
from emulate_support.errors import InputError
from emulate_support.progress import track

_STARTS, _STEPS = 4, 20
_TRANSFORM_PENALTY = 0.25  # a transform is fitted to the very runs that evaluate it, so it must win clearly
_REFIT_GROWTH, _RECHOOSE_GROWTH = 1.05, 1.4  # in the number of runs
_USUAL_LENGTH = 0.16  # of the unit cube's diagonal


def improve(
    unknowns: Unknowns, goal: Goal, simulator: SimulatorFunction, budget: int, batch: int, rng: np.random.Generator
) -> Unknowns:
    """Spend the runs. The last batch includes the emulator's own optimum, so that the answer is put to the test."""
    first = unknowns.emulator
    fitted_to = chosen_at = len(first.runs.x)
    unknowns = Unknowns(_guide(first, first, goal.output), unknowns.whole)
    for done in track(range(0, budget, batch), "Optimising"):
        design = propose(unknowns, goal, min(batch, budget - done), rng, 1 < budget <= done + batch)
        if not len(design):
            break
        total = len(unknowns.emulator.runs.x) + len(design)
        rechoose = first.settings.is_automatic and total >= _RECHOOSE_GROWTH * chosen_at
        refit = total >= _REFIT_GROWTH * fitted_to
        guide = _quietly_updated(unknowns.emulator, *simulate(first, simulator, design), refit and not rechoose)
        unknowns = Unknowns(_guide(first, guide, goal.output) if rechoose else guide, unknowns.whole)
        fitted_to, chosen_at = total if refit else fitted_to, total if rechoose else chosen_at
    return unknowns


def propose(
    unknowns: Unknowns, goal: Goal, count: int, rng: np.random.Generator, test_answer: bool = False
) -> pd.DataFrame:
    """Each run is chosen as if those before it had given the emulator's median (Ginsbourger's kriging believer)."""
    if goal.target is not None and goal.sign < 0:
        raise InputError("Runs cannot be chosen to get away from a target. Minimise the output, and maximise it.")
    chosen: list[pd.DataFrame] = []
    for turn in range(count):
        table, ranked = goal.ranked_runs(unknowns)
        search = goal.improvement_search(unknowns, table[goal.output].iloc[0] if len(table) else None)
        tried = candidates(unknowns, ranked, rng)
        ends = search.best(tried, _STARTS, _STEPS, rng)[0]
        if test_answer and turn == 0:
            ends = np.vstack([goal.answer(unknowns, _STARTS, rng)[0][:1], ends])
        if (point := _first_new(unknowns, np.vstack([ends, tried[:200]]))) is None:
            break
        chosen.append(point)
        if turn < count - 1:
            believed = unknowns.emulator.predict(point, quiet=True).quantile(0.5)
            unknowns = Unknowns(_quietly_updated(unknowns.emulator, point, believed, False), unknowns.whole)
    return pd.concat(chosen, ignore_index=True) if chosen else pd.DataFrame(columns=unknowns.whole.names)


def _guide(first: Emulator, latest: Emulator, output: Hashable) -> Emulator:
    """The emulator that steers: in place of an automatic one, the single model that best predicts each run left out.

    That is quick enough to fit again at almost every step, which matters more here than the choice of structure.
    """
    if not first.settings.is_automatic:
        return latest
    settings = replace(first.settings, space=box_of(first))
    if settings.prior == "robust":
        diagonal = max(first.encoding.numeric_count, 1) ** 0.5
        settings = replace(settings, prior=ModerateLengths(_USUAL_LENGTH * diagonal))
    choices = [replace(settings, kernel=kernel) for kernel in ("gaussian", "matern52")]
    if settings.transform == "auto" and not any(block.is_field for block in first.blocks):
        choices.append(replace(settings, kernel="matern52", transform="boxcox"))
    fitted = (Emulator.fitted(latest.runs, choice) for choice in choices)
    return min(fitted, key=lambda each: _leave_one_out_loss(each, output))


def _leave_one_out_loss(emulator: Emulator, output: Hashable) -> float:
    """Minus the mean log density of the runs, each predicted from the others, with tails as of a Student t."""
    (block, column), runs = emulator.block_of(output), emulator.runs
    error, variance = (answer[:, column] for answer in block.leave_one_out())
    jacobian, variance = block.transform.column(column).slope(runs.y[output].to_numpy()[block.rows]), variance + 1e-30
    penalty = _TRANSFORM_PENALTY * (block.transform.box_cox is not None)
    losses = np.log(variance) / 2 + 4 * np.log1p(error**2 / (5 * variance)) - np.log(jacobian)
    return float(penalty + np.nanmean(losses))


def _first_new(unknowns: Unknowns, unit: Array) -> pd.DataFrame | None:
    """The first point that has not been run. A noisy run is worth repeating."""
    emulator = unknowns.emulator
    runs = emulator.runs
    taken = emulator.encode(runs.x[~runs.excluded])
    for row, point in zip(unit, unknowns.points(unit), strict=True):
        if emulator.settings.noise is not None or np.abs(taken - point).max(axis=1).min() > 1e-6:
            return unknowns.complete(unknowns.space.from_unit(row[None]))
    return None


def _quietly_updated(emulator: Emulator, x: Any, y: Any, refit: bool) -> Emulator:
    """Update without warnings, which would be repeated at every step. The final emulator gives them all once."""
    with warnings.catch_warnings(action="ignore", category=EmulatorWarning):
        return emulator.update(x, y, refit=refit)
