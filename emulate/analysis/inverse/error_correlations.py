"""How an emulator's errors are correlated between its outputs, which err together even when fitted apart."""

import numpy as np

from emulate.emulator.emulator import Emulator
from emulate.emulator.model.prediction import side_by_side
from emulate.gp.arrays import Array

_MOST_PATTERNS, _FOLDS = 20, 5
_SHARES = np.geomspace(1e-6, 1, 25)[:, None]


def error_patterns(emulator: Emulator) -> Array:
    """P, with a row per output, such that PP' off the diagonal is the correlation of the leave-one-out errors.

    It is shrunk by as much as cross-validation asks. A fixed amount would be no safer: along a curve, independent
    errors that are not really there draw a posterior towards the runs, where the emulator's variance is least.
    """
    left_out = (block.leave_one_out() for block in emulator.blocks)
    scores = (error / np.sqrt(variance + 1e-300) for error, variance in left_out)
    errors = side_by_side(zip((block.columns for block in emulator.blocks), scores, strict=True))
    errors = errors / np.sqrt(np.mean(errors**2, axis=0) + 1e-300)
    folds = np.arange(len(errors)) % _FOLDS
    surprise = np.sum([_surprise(errors[folds != fold], errors[folds == fold]) for fold in range(_FOLDS)], axis=0)
    variances, patterns = _components(errors)
    return patterns.T * np.sqrt((1 - _SHARES[surprise.argmin()]) * variances)


def _components(errors: Array) -> tuple[Array, Array]:
    _, sizes, patterns = np.linalg.svd(errors, full_matrices=False)
    return sizes[:_MOST_PATTERNS] ** 2 / len(errors), patterns[:_MOST_PATTERNS]


def _surprise(seen: Array, new: Array) -> Array:
    """Minus twice the log density of new errors, for each share of the variance that is taken as independent."""
    variances, patterns = _components(seen)
    along, variances = ((new @ patterns.T) ** 2).sum(axis=0), (1 - _SHARES) * variances + _SHARES
    beyond = len(new) * (new.shape[1] - len(patterns)) * np.log(_SHARES) + (np.sum(new**2) - along.sum()) / _SHARES
    return (len(new) * np.log(variances) + along / variances).sum(axis=1) + beyond[:, 0]
