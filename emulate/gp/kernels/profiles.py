"""Compiled profiles of the radial kernels: each gives k and dk/d(r^2) from a flat array of r^2."""

import math
from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

from emulate.gp.arrays import Array

_compiled = njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")

_TAYLOR = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_LOG2_HEAD, _LOG2_TAIL = 0.6931471803691238, 1.9082149292705877e-10  # whole multiples of the head are exact
FADED = 200.0  # exp(-200) is nothing, yet a product of a few such values is not subnormal, which is slow


@intrinsic
def _float_from_bits(context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.float64))

    return types.float64(types.int64), generate


@_compiled
def exp_minus(x: float) -> float:
    """exp(-x) for 0 <= x <= FADED, to rounding error. Unlike `math.exp`, a loop over it compiles to vector code."""
    halvings = np.floor(x * (1 / math.log(2)) + 0.5)
    rest = (halvings * _LOG2_HEAD - x) + halvings * _LOG2_TAIL
    series = 0.0
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    return series * _float_from_bits(np.int64(1023 - np.int32(halvings)) << 52)  # type: ignore[call-arg]


@_compiled
def gaussian(squared: Array) -> tuple[Array, Array]:
    value, slope = np.empty_like(squared), np.empty_like(squared)
    for i in range(len(squared)):
        decay = exp_minus(min(0.5 * squared[i], FADED))
        value[i], slope[i] = decay, -0.5 * decay
    return value, slope


@_compiled
def matern12(squared: Array) -> tuple[Array, Array]:
    value, slope = np.empty_like(squared), np.empty_like(squared)
    for i in range(len(squared)):
        r = min(math.sqrt(squared[i]), FADED)
        decay = exp_minus(r)
        value[i], slope[i] = decay, -0.5 * decay / r if r > 0 else 0.0  # the cusp at 0 has no slope
    return value, slope


@_compiled
def matern32(squared: Array) -> tuple[Array, Array]:
    value, slope = np.empty_like(squared), np.empty_like(squared)
    for i in range(len(squared)):
        r = min(math.sqrt(3 * squared[i]), FADED)
        decay = exp_minus(r)
        value[i], slope[i] = (1 + r) * decay, -1.5 * decay
    return value, slope


@_compiled
def matern52(squared: Array) -> tuple[Array, Array]:
    value, slope = np.empty_like(squared), np.empty_like(squared)
    for i in range(len(squared)):
        r = min(math.sqrt(5 * squared[i]), FADED)
        decay = exp_minus(r)
        value[i], slope[i] = (1 + r + r * r * (1 / 3)) * decay, (-5 / 6) * (1 + r) * decay
    return value, slope
