"""Compiled profiles of the radial kernels: k and dk/d(r^2), from a flat array of r^2.

An `order` of 1, 3 or 5 means the Matern kernel of smoothness order / 2.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from emulate.gp.arrays import Array
from emulate_support.compiling import njit

_compiled = njit(nogil=True, fastmath={"contract"}, error_model="numpy")

_TAYLOR = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_LOG2_HEAD, _LOG2_TAIL = 0.6931471803691238, 1.9082149292705877e-10  # Whole multiples of the head are exact.
_LEAST_DISTANCE = 1e-30  # Nearer points count as one, so that powers of 1 / r stay finite.
GAUSSIAN = 0
LARGEST_DECAY = 200.0  # exp(-200) is negligible, and products of a few such values avoid slow subnormal numbers.


@intrinsic
def _float_from_bits(context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.float64))

    return types.float64(types.int64), generate


@_compiled
def exp_minus(x: float) -> float:
    """exp(-x) for x from 0 to LARGEST_DECAY, to rounding error. Unlike `math.exp`, it lets a loop be vectorised."""
    halvings = np.floor(x * (1 / math.log(2)) + 0.5)
    rest = (halvings * _LOG2_HEAD - x) + halvings * _LOG2_TAIL
    series = 0.0
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    return series * _float_from_bits(np.int64(1023 - np.int32(halvings)) << 52)  # type: ignore[call-arg]


@njit(fastmath={"contract"}, error_model="numpy", forceinline=True)
def _at(squared: float, order: int) -> tuple[float, float]:
    if order == GAUSSIAN:
        decay = exp_minus(min(0.5 * squared, LARGEST_DECAY))
        return decay, -0.5 * decay
    r = min(math.sqrt(order * squared), LARGEST_DECAY)
    decay = exp_minus(r)
    if order == 1:
        return decay, -0.5 * decay / r if r > 0 else 0.0  # The cusp at 0 has no derivative.
    if order == 3:
        return (1 + r) * decay, -1.5 * decay
    return (1 + r + r * r * (1 / 3)) * decay, (-5 / 6) * (1 + r) * decay


# Each branch below has a loop of its own with a constant order, which is what lets it compile to vector code.
@_compiled
def with_derivatives(squared: Array, order: int) -> tuple[Array, Array]:
    value, derivative = np.empty_like(squared), np.empty_like(squared)
    if order == GAUSSIAN:
        for i in range(len(squared)):
            value[i], derivative[i] = _at(squared[i], GAUSSIAN)
    elif order == 1:
        for i in range(len(squared)):
            value[i], derivative[i] = _at(squared[i], 1)
    elif order == 3:
        for i in range(len(squared)):
            value[i], derivative[i] = _at(squared[i], 3)
    else:
        for i in range(len(squared)):
            value[i], derivative[i] = _at(squared[i], 5)
    return value, derivative


def to_third_order(squared: Array, order: int) -> tuple[Array, Array, Array, Array]:
    """k and its first three derivatives in r^2, for an array of any shape. The `order` cannot be 1.

    A derivative that is infinite at r = 0 is given as 0 there, since it only ever multiplies a higher power of r.
    """
    value, first = (part.reshape(squared.shape) for part in with_derivatives(squared.ravel(), order))
    if order == GAUSSIAN:
        return value, first, value / 4, value / -8
    r = np.minimum(np.sqrt(order * squared), LARGEST_DECAY)
    inverse = np.divide(1.0, r, out=np.zeros_like(r), where=r > _LEAST_DISTANCE)
    if order == 3:
        second = -1.5 * first * inverse
        return value, first, second, -1.5 * second * inverse * (1 + inverse)
    second = -2.5 * first / (1 + r)
    return value, first, second, -2.5 * second * inverse


@_compiled
def apply_in_place(squared: Array, order: int) -> None:
    if order == GAUSSIAN:
        for i in range(len(squared)):
            squared[i] = _at(squared[i], GAUSSIAN)[0]
    elif order == 1:
        for i in range(len(squared)):
            squared[i] = _at(squared[i], 1)[0]
    elif order == 3:
        for i in range(len(squared)):
            squared[i] = _at(squared[i], 3)[0]
    else:
        for i in range(len(squared)):
            squared[i] = _at(squared[i], 5)[0]
