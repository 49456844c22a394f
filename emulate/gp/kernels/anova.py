"""A kernel that learns how far the inputs act separately."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit

from designs.errors import InputError
from emulate.gp.arrays import Array
from emulate.gp.kernels.base import Gradient, Kernel, Pullback
from emulate.gp.kernels.radial import Radial
from emulate.gp.pairs import Pairs


@dataclass(frozen=True, eq=False)
class Anova(Kernel):
    """prod(1 - w_i + w_i k(dx_i / l_i)), a weight 0 < w_i <= 1 per input.

    Small weights make the function a sum of effects of single inputs; weights of 1 let all inputs interact.
    """

    factor: Radial
    weights: Any

    def __post_init__(self) -> None:
        self._hold("weights", low=1e-8, high=1.0)

    def evaluate(self, pairs: Pairs) -> tuple[Array, Pullback]:
        correlations, pull_correlations = self.factor.correlations(pairs, per_input=True)
        weights = self.weights.value
        if weights.shape != correlations.shape[:1]:
            raise InputError(
                f"Anova needs a weight for each of the {len(correlations)} inputs, but has {weights.size}."
            )
        values = _product(correlations, weights)

        def pullback(slopes: Array) -> Gradient:
            by_correlation, by_weight = _product_pullback(correlations, weights, slopes * values)
            return pull_correlations(by_correlation).including({self.weights: by_weight})

        return values, pullback


@njit(cache=True, nogil=True, fastmath={"contract"})
def _product(correlations: Array, weights: Array) -> Array:
    values = np.ones(correlations.shape[1])
    for column in range(len(correlations)):
        weight = weights[column]
        for pair in range(len(values)):
            values[pair] *= 1 - weight + weight * correlations[column, pair]
    return values


@njit(cache=True, nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy")
def _product_pullback(correlations: Array, weights: Array, by_log_value: Array) -> tuple[Array, Array]:
    by_correlation, by_weight = np.empty_like(correlations), np.empty_like(weights)
    for column in range(len(correlations)):
        weight, total = weights[column], 0.0
        for pair in range(len(by_log_value)):
            correlation = correlations[column, pair]
            by_factor = by_log_value[pair] / max(1 - weight + weight * correlation, 1e-100)
            by_correlation[column, pair] = weight * by_factor
            total += by_factor * (correlation - 1)
        by_weight[column] = total
    return by_correlation, by_weight
