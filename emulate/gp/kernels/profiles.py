"""Compiled profiles of the radial kernels: k and dk/d(r^2), from a flat array of r^2.

An `order` of 1, 3 or 5 means the Matern kernel of smoothness order / 2.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.polynomial import Chebyshev, Polynomial

from emulate.gp.arrays import Array
from emulate_support.compiling import inner, njit

_compiled, _formula = njit(nogil=True, fastmath={"contract"}, error_model="numpy"), inner(fastmath={"contract"})

# Dropping the last terms of its Chebyshev series leaves a polynomial of degree 11 that is 2^r to rounding error.
_TAYLOR = Polynomial([math.log(2) ** power / math.factorial(power) for power in range(1, 18)])
_POWER_OF_TWO = (*_TAYLOR.convert([-0.5, 0.5], Chebyshev).truncate(11).convert(kind=Polynomial).coef[::-1], 1.0)
_ROUNDER = 1.5 * 2**52 + 1023  # Adding this rounds to a whole number, and leaves its biased exponent in the last bits.
_LEAST_DISTANCE = 1e-30  # Nearer points count as one, so that powers of 1 / r stay finite.
GAUSSIAN = 0
LARGEST_DECAY = 200.0  # exp(-200) is negligible, and products of a few such values avoid slow subnormal numbers.


@intrinsic
def _last_bits_as_exponent(context: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], context.get_value_type(types.int64))
        return builder.bitcast(builder.shl(bits, bits.type(52)), arguments[0].type)

    return types.float64(types.float64), generate


@_formula
def exp_minus(x: float) -> float:
    """exp(-x) for x from 0 on, held at LARGEST_DECAY. Unlike `math.exp`, it lets a loop be vectorised."""
    halvings = (x if x < LARGEST_DECAY else LARGEST_DECAY) * (1 / math.log(2))
    rounded = _ROUNDER - halvings
    rest = (_ROUNDER - rounded) - halvings
    series = _POWER_OF_TWO[0]
    for coefficient in _POWER_OF_TWO[1:]:
        series = series * rest + coefficient
    return series * _last_bits_as_exponent(rounded)  # type: ignore[call-arg, operator]


@_formula
def profile_at(squared: float, order: int) -> tuple[float, float]:
    if order == GAUSSIAN:
        decay = exp_minus(0.5 * squared)
        return decay, -0.5 * decay
    r = min(math.sqrt(order * squared), LARGEST_DECAY)
    decay = exp_minus(r)
    if order == 1:
        return decay, -0.5 * decay / r if r > 0 else 0.0  # The cusp at 0 has no derivative.
    if order == 3:
        return (1 + r) * decay, -1.5 * decay
    return (1 + r + r * r * (1 / 3)) * decay, (-5 / 6) * (1 + r) * decay


# Each branch below has a loop of its own, in which the order is a constant. That lets it compile to vector code.
@_compiled
def with_derivatives(squared: Array, order: int) -> tuple[Array, Array]:
    value, derivative = np.empty(len(squared)), np.empty(len(squared))
    if order == GAUSSIAN:  # noqa: SIM114
        for i in range(len(squared)):
            value[i], derivative[i] = profile_at(squared[i], order)
    elif order == 1:  # noqa: SIM114
        for i in range(len(squared)):
            value[i], derivative[i] = profile_at(squared[i], order)
    elif order == 3:  # noqa: SIM114
        for i in range(len(squared)):
            value[i], derivative[i] = profile_at(squared[i], order)
    elif order == 5:
        for i in range(len(squared)):
            value[i], derivative[i] = profile_at(squared[i], order)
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
