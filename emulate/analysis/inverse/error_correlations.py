"""How an emulator's errors are correlated between its outputs, which err together even when fitted apart."""

import numpy as np

from emulate.emulator.emulator import Emulator
from emulate.emulator.model.prediction import side_by_side
from emulate.gp.arrays import Array

_MOST_COMPONENTS, _FOLDS = 20, 5
_SHRINKAGES = np.geomspace(1e-6, 1, 25)[:, None]


def error_correlation_factor(emulator: Emulator) -> Array:
    """F, with a row per output, such that FF' off the diagonal is the correlation of the leave-one-out errors.

    F holds the errors' principal components, shrunk towards independence by an amount that cross-validation chooses.
    More shrinkage would be no safer. Along a curve, errors that are wrongly taken as independent draw a posterior
    towards the runs, where the emulator's variance is least.
    """
    left_out = (block.leave_one_out() for block in emulator.blocks)
    scores = (error / np.sqrt(variance + 1e-300) for error, variance in left_out)
    errors = side_by_side(zip((block.columns for block in emulator.blocks), scores, strict=True))
    errors = errors / np.sqrt(np.mean(errors**2, axis=0) + 1e-300)
    folds = np.arange(len(errors)) % _FOLDS
    deviance = np.sum([_deviance(errors[folds != fold], errors[folds == fold]) for fold in range(_FOLDS)], axis=0)
    variances, components = _principal_components(errors)
    return components.T * np.sqrt((1 - _SHRINKAGES[deviance.argmin()]) * variances)


def _principal_components(errors: Array) -> tuple[Array, Array]:
    _, singular_values, components = np.linalg.svd(errors, full_matrices=False)
    return singular_values[:_MOST_COMPONENTS] ** 2 / len(errors), components[:_MOST_COMPONENTS]


def _deviance(seen: Array, new: Array) -> Array:
    """Minus twice the log density of new errors, for each share of the variance that is taken as independent."""
    variances, components = _principal_components(seen)
    along, variances = ((new @ components.T) ** 2).sum(axis=0), (1 - _SHRINKAGES) * variances + _SHRINKAGES
    left_out = new.shape[1] - len(components)
    beyond = len(new) * left_out * np.log(_SHRINKAGES) + (np.sum(new**2) - along.sum()) / _SHRINKAGES
    return (len(new) * np.log(variances) + along / variances).sum(axis=1) + beyond[:, 0]
