"""Stepwise regression under the extended Bayesian information criterion (Chen and Chen 2008)."""

from typing import Any

import numpy as np
from scipy.special import betaln

from emulate.gp.arrays import Array

_ROUNDING = 1e-12  # of a variance, in sums of squares


def stepwise(correlation: Array, runs: int, most: int) -> tuple[list[int], float]:
    """The predictors of the last variable, by forward selection and then pruning, and the variance that they leave."""
    count = len(correlation) - 1

    def cost(left: float, size: int) -> float:
        return float(criterion(left, runs, size, log_subsets(count, size)))

    factor, order, lefts = np.empty((0, count + 1)), list[int](), [1.0]
    variances, covariances = np.ones(count + 1), correlation[-1].copy()
    while len(order) < most and lefts[-1] > _ROUNDING and (is_new := variances[:-1] > _ROUNDING).any():
        best = int(np.argmax(np.where(is_new, covariances[:-1] ** 2 / np.maximum(variances[:-1], _ROUNDING), -1.0)))
        row = (correlation[best] - factor[:, best] @ factor) / np.sqrt(variances[best])
        factor, variances, covariances = np.vstack([factor, row]), variances - row**2, covariances - row[-1] * row
        order.append(best)
        lefts.append(float(variances[-1]))
    size = min(range(len(lefts)), key=lambda size: cost(lefts[size], size))
    chosen, left = sorted(order[:size]), lefts[size]
    while len(chosen) > 1:
        # Neighbouring points of a curve can be so alike that their correlations are singular to rounding.
        inverse = np.linalg.inv(correlation[np.ix_(chosen, chosen)] + _ROUNDING / 10 * np.eye(len(chosen)))
        losses = (inverse @ correlation[chosen, -1]) ** 2 / inverse.diagonal()
        if cost(left + losses.min(), len(chosen) - 1) > cost(left, len(chosen)):
            break
        left += float(losses.min())
        del chosen[losses.argmin()]
    return chosen, left


def criterion(unexplained: Any, runs: int, size: Any, log_tries: float) -> Any:
    """The criterion, with the residual degrees of freedom in place of the runs so that few runs are not overfitted."""
    return (runs - size - 1) * np.log(np.maximum(unexplained, _ROUNDING)) + size * np.log(runs) + 2 * log_tries


def log_subsets(count: int, size: int) -> float:
    return float(-np.log(count + 1) - betaln(count - size + 1, size + 1))
