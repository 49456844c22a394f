"""How the errors of different outputs are correlated. Outputs err together even when they are fitted apart.

With u_k the error of latent function k over its standard deviation s_k, and BB' the correlation matrix, the errors are

    e_j(x) = s_j(x) sum over k of B_jk u_k(x)

This is a linear model of coregionalization (Gelfand, Schmidt, Banerjee and Sirmans 2004). It keeps every variance.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from emulate.emulator.model.ensemble.process import Process
from emulate.gp.arrays import Array

_MOST_COMPONENTS, _FOLDS = 20, 5
_SHRINKAGES = np.geomspace(1e-6, 1, 25)[:, None]


def error_correlation(errors: Array) -> Array:
    """The correlation matrix of the columns of standardized leave-one-out errors."""
    factor = correlation_factor(errors)
    return np.where(np.eye(len(factor)), 1.0, factor @ factor.T)


def correlation_factor(errors: Array) -> Array:
    """F, with a row for each column of standardized `errors`, such that FF' off the diagonal is their correlation.

    F holds the errors' principal components, shrunk towards independence by an amount that cross-validation chooses.
    More shrinkage would be no safer. It narrows the interval of a sum, as it widens that of a difference.
    """
    sizes = np.sqrt(np.mean(errors**2, axis=0))
    if not (varies := sizes > 0).any():
        return np.zeros((len(sizes), 0))
    errors = errors[np.lexsort(errors.T)][:, varies] / sizes[varies]  # sorted, so that the runs' order sets no folds
    folds = np.arange(len(errors)) % _FOLDS
    deviance = np.sum([_deviance(errors[folds != fold], errors[folds == fold]) for fold in range(_FOLDS)], axis=0)
    variances, components = _principal_components(errors)
    # Few runs hardly tell the amounts apart, so they are averaged by their likelihoods.
    factor, shrinkage = np.zeros((len(sizes), len(variances))), softmax(-deviance / 2) @ _SHRINKAGES
    factor[varies] = components.T * np.sqrt(np.maximum(1 - shrinkage, 0.0) * variances)
    return factor


def matrix_power(correlation: Array, power: float) -> Array:
    """The symmetric power. The symmetric square root leaves each function's errors as much its own as can be."""
    values, vectors = np.linalg.eigh(correlation)
    return vectors * np.maximum(values, 1e-12) ** power @ vectors.T


def covariance_of_sums(
    processes: Sequence[Process], root: Array, here: tuple[Array, Array], there: tuple[Array, Array]
) -> Array:
    """The covariance between two weighted sums of the processes' errors, each given as its points and its weights."""
    scales = []
    for points, weights in (here, there):
        sds = np.sqrt(np.hstack([process.predict(points, False)[1] for process in processes]))
        scales.append(np.divide(sds * weights @ root, sds, out=np.zeros_like(sds), where=sds > 0))
    covariance = np.zeros((len(here[0]), len(there[0])))
    for process, left, right in zip(processes, scales[0].T, scales[1].T, strict=True):
        covariance += left[:, None] * process.covariance(here[0], there[0], np.ones(1)) * right
    return covariance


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
