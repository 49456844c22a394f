"""Functions that some format lacks, built from the operations that all have. Each takes arrays or expressions."""

from functools import cache

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from emulate.export.graph.expression import Value, take
from emulate.gp.arrays import Array

MOST_DECAY = 400.0
_PADE = np.array([30240, 15120, 3360, 420, 30, 1]) * 16.0 ** np.arange(5, -1, -1)  # of exp(x / 16)
_TAIL_DEGREE = 22  # gives the normal tail to 13 digits
_TAIL_SCALE = 4.0
_ARCTAN_TERMS = 22  # of the series, whose terms fall by tan(pi / 8)^2 each


def polynomial(coefficients: Value, x: Value) -> Value:
    """By Horner's rule. The first axis of `coefficients` runs from the constant to the highest power."""
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def rational_decay(x: Value) -> Value:
    """exp(-x) for x from 0 to `MOST_DECAY`, to within 1e-14, as the sixteenth power of a Pade approximant of degree 5.

    Compilers make vector code of this arithmetic, which they cannot do for a call of exp.
    """
    even, odd = polynomial(_PADE[::2], x * x), x * polynomial(_PADE[1::2], x * x)
    return np.square(np.square(np.square(np.square((even - odd) / (even + odd)))))


def normal_cdf(x: Value) -> Value:
    """The tail beyond |x| is exp(-x^2 / 2) times a smooth function of t = (4 - |x|) / (4 + |x|)."""
    t = 2 * _TAIL_SCALE / (_TAIL_SCALE + np.abs(x)) - 1
    tail = np.exp(-0.5 * x * x) * polynomial(_tail_coefficients(), t) / (_TAIL_SCALE + np.abs(x))
    return np.where(x < 0, tail, 1 - tail)


@cache
def _tail_coefficients() -> Array:
    def smooth_part(t: Array) -> Array:
        x = _TAIL_SCALE * (1 - t) / (1 + t)
        return erfcx(x / np.sqrt(2)) / 2 * (_TAIL_SCALE + x)

    return np.real(Chebyshev.interpolate(smooth_part, _TAIL_DEGREE).convert(kind=Polynomial).coef)


def arcsin(x: Value) -> Value:
    """Four times the arctangent's series, at the tangent of a quarter of the angle."""
    half = x / (1 + np.sqrt((1 - x) * (1 + x)))
    quarter, powers = half / (1 + np.sqrt(1 + half * half)), np.arange(_ARCTAN_TERMS)
    return 4 * quarter * polynomial((-1.0) ** powers / (2 * powers + 1), quarter * quarter)


def first_true(truths: Value) -> Value:
    """The position of the first truth in a vector, or its length if there is none."""
    return np.where(truths, np.arange(len(truths)), len(truths)).min(axis=0)


def nearest(x: Value, points: Array) -> tuple[Value, Value]:
    """The position of the row of `points` that is nearest to `x`, and its squared distance."""
    squared = np.square(x - points).sum(axis=-1)
    least = squared.min(axis=0)
    return first_true(squared <= least), least


def interval_of(x: Value, knots: Value) -> Value:
    """For each x, the last i with knots[i] <= x, held to the intervals between the sorted knots. It is a bisection."""
    last = len(knots) - 2
    found: Value = np.zeros(np.shape(x))
    for power in reversed(range(last.bit_length())):
        trial = np.minimum(found + 2**power, last)
        found = np.where(take(knots, trial) <= x, trial, found)
    return found
