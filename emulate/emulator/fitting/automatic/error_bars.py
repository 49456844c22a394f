"""How wide an ensemble's error bars must be to hold at new points."""

from collections.abc import Sequence

import numpy as np

from emulate.emulator.fitting import constants as c
from emulate.emulator.fitting.automatic.cross_validation import Contender
from emulate.emulator.fitting.automatic.folds import Fold, coarse_inputs
from emulate.emulator.fitting.problem import Problem
from emulate.emulator.model.blind_spots import GAP_POWER, BlindSpots, unvaried_pairs
from emulate.emulator.model.ensemble.process import Process
from emulate.gp.arrays import Array


def variance_inflation(process: Process, problem: Problem, optimism: float, searched: float) -> float:
    """The factor for the variance: the misfit of the leave-one-out errors, times their `optimism`, and a margin.

    The margin allows for what few runs happen not to show, and is less where the runs predict each other very well. It
    fades with the share of the runs that were `searched`, since the others test the search's choices fairly. On a grid
    the error bars are never narrowed, since a run there is easier to predict than a new point.
    """
    runs, (errors, variances) = problem.size, process.leave_one_out()
    constant, growth, power = c.NOISY_MARGIN if problem.settings.noise else c.MARGIN
    misfit = _misfit(errors, variances) * optimism
    misfit = max(misfit, misfit ** (runs / (runs + c.MISFIT_PRIOR_RUNS)))
    unexplained = np.sqrt(optimism * np.mean(errors**2) / (problem.values.var() + 1e-300))
    margin = np.exp(constant + growth / (runs + c.FEW_RUNS_OFFSET))
    margin *= np.clip(unexplained, c.LEAST_UNEXPLAINED, 1) ** power
    large_variance = float(np.quantile(process.predict(problem.probes, noise=False)[1], 0.9))
    least, most = 1.0 if coarse_inputs(problem) else 0.0, max(1.0, c.WIDEST_SD**2 / (large_variance + 1e-300))
    return min(max(float(misfit * margin**searched), least), most)


def cross_validated_optimism(contenders: Sequence[Contender], weights: Array, process: Process) -> float:
    """The factor by which the leave-one-out misfit understates that at new points.

    Leave-one-out errors are too small. Those of the folds are too large, as their searches have fewer runs and are
    shorter. So the two misfits are averaged.
    """
    errors, variances = process.leave_one_out()
    held_out = np.tensordot(weights, [each.errors for each in contenders], 1)
    return 1 + c.FOLDS_SHARE * (_misfit(held_out, variances) / _misfit(errors, variances) - 1)


def akaike_optimism(contenders: Sequence[Contender], weights: Array, problem: Problem) -> float:
    """Without folds: (n + k) / (n - k) for k hyperparameters and n runs, as in Akaike's final prediction error."""
    load = min(float(weights @ [each.trial.size for each in contenders]) / problem.values.size, c.MOST_LOAD)
    return (1 + load) / (1 - load)


def level_curvatures(
    contenders: Sequence[Contender], weights: Array, folds: Sequence[Fold], problem: Problem
) -> dict[int, float]:
    """For each input whose levels were held out, the size of curvature that would explain the errors there."""
    curvatures = {}
    for fold in folds:
        if fold.input in contenders[0].level_errors:
            held, values = fold.holds(problem), problem.points[:, fold.input]
            levels = np.unique(values[~held])
            gaps = np.diff(levels)[np.clip(np.searchsorted(levels, values[held]), 1, len(levels) - 1) - 1]
            errors = np.tensordot(weights, [each.level_errors[fold.input] for each in contenders], 1)
            curvatures[fold.input] = float(np.sqrt(np.mean((errors / gaps[:, None] ** GAP_POWER) ** 2)))
    return curvatures


def blind_spots(process: Process, problem: Problem, tested: dict[int, float]) -> BlindSpots:
    """Curvature that no level has `tested`, and interactions never varied, are sized by the inputs' own effects."""
    inputs = problem.encoding.numeric_count
    curvatures, interactions = np.zeros((2, inputs))
    for column in coarse_inputs(problem):
        size = tested[column] if column in tested else c.UNTESTED_CURVATURE * _effect(process, problem, column)
        curvatures[column] = np.hypot(size, c.IDLE_CURVATURE * problem.values.std())
    for column in np.flatnonzero(unvaried_pairs(problem.points[:, :inputs])[1].any(axis=1)).tolist():
        interactions[column] = c.UNTESTED_INTERACTION * _effect(process, problem, column)
    return BlindSpots(tuple(curvatures.tolist()), tuple(interactions.tolist()))


def _misfit(errors: Array, variances: Array) -> float:
    """The mean squared standardized error, which is 1 for error bars of the right width."""
    return max(float(np.mean(errors**2 / (variances + 1e-300))), c.LEAST_MISFIT)


def _effect(process: Process, problem: Problem, column: int) -> float:
    """How far the prediction typically moves as one input goes through its range."""
    is_moved = np.arange(problem.points.shape[1]) == column
    slices = [process.mean(np.where(is_moved, value, problem.probes)) for value in (0.0, 0.5, 1.0)]
    return float(np.sqrt(np.mean(np.ptp(slices, axis=0) ** 2)))
