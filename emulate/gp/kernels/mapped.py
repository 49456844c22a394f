"""Kernels that act on a selection or a distortion of the inputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit

from emulate.gp.arrays import Array
from emulate.gp.kernels.base import Gradient, Kernel, Pullback
from emulate.gp.pairs import Pairs

_WARP_REACH = 0.6  # from the middle of the unit interval; the warp goes on straight from there


@dataclass(frozen=True, eq=False)
class Subset(Kernel):
    """A kernel that sees only some input columns."""

    kernel: Kernel
    columns: tuple[int, ...]

    def evaluate(self, pairs: Pairs) -> tuple[Array, Pullback]:
        columns = list(self.columns)
        values, pull_inner = self.kernel.evaluate(pairs.moved(pairs.points[:, columns]))

        def pullback(slopes: Array) -> Gradient:
            inner, points = pull_inner(slopes), np.zeros_like(pairs.points)
            points[:, columns] = inner.points
            return Gradient(inner.parameters, points)

        return values, pullback


@dataclass(frozen=True, eq=False)
class Warped(Kernel):
    """A kernel on inputs from [0, 1] that are each stretched at one end and squeezed at the other.

    With t = x - 1/2 the input becomes (exp(rate t) - 1) / rate, so the function varies exp(rate) times as fast
    at 1 as at 0. There is one rate per input.
    """

    kernel: Kernel
    rates: Any

    def __post_init__(self) -> None:
        self._hold("rates", low=-10.0, high=10.0, positive=False)

    def evaluate(self, pairs: Pairs) -> tuple[Array, Pullback]:
        warped, by_input, by_rate = _warp(np.ascontiguousarray(pairs.points.T), self.rates.value)
        values, pull_inner = self.kernel.evaluate(pairs.moved(warped.T))

        def pullback(slopes: Array) -> Gradient:
            inner = pull_inner(slopes)
            rates = np.einsum("ij,ji->j", inner.points, by_rate)
            return Gradient(inner.parameters, inner.points * by_input.T).including({self.rates: rates})

        return values, pullback


@njit(cache=True, nogil=True, error_model="numpy")
def _warp(columns: Array, rates: Array) -> tuple[Array, Array, Array]:
    """The warped inputs, and their derivatives with respect to the input and to the rate."""
    warped, by_input, by_rate = np.empty_like(columns), np.empty_like(columns), np.empty_like(columns)
    for column in range(len(columns)):
        rate = rates[column]
        for row in range(columns.shape[1]):
            offset = columns[column, row] - 0.5
            t = min(max(offset, -_WARP_REACH), _WARP_REACH)
            growth = np.expm1(rate * t)
            if abs(rate) > 1e-6:
                curve, curve_by_rate = growth / rate, (t * (growth + 1) - growth / rate) / rate
            else:
                curve, curve_by_rate = t + 0.5 * rate * t * t, 0.5 * t * t
            by_input[column, row] = growth + 1
            warped[column, row] = curve + (growth + 1) * (offset - t)
            by_rate[column, row] = curve_by_rate + t * (growth + 1) * (offset - t)
    return warped, by_input, by_rate
