"""Kernels that depend on the scaled distance r alone, where r^2 = sum((dx_i / l_i)^2)."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from emulate.gp.arrays import LARGE_BLOCK, Array, by_rows
from emulate.gp.kernels import profiles
from emulate.gp.kernels.base import Covariances, Gradient, Kernel, Pullback, one_or_each, summed_for
from emulate.gp.linalg.pairs import Pairs, add_squared_distances
from emulate.gp.linalg.wide import WideTriangle, is_wide
from emulate_support.compiling import njit
from emulate_support.errors import InputError

_CHUNK = 1024  # pairs


@dataclass(frozen=True, eq=False)
class Radial(Kernel):
    """A correlation with one length, or one per input. A subclass supplies `profile` and nothing else."""

    lengths: Any = 1.0

    def __post_init__(self) -> None:
        self._hold("lengths", low=1e-6, high=1e6)

    def profile(self, squared: Array) -> tuple[Array, Array]:
        """k and dk/d(r^2), for a flat array of r^2."""
        raise NotImplementedError

    def evaluate(self, pairs: Pairs) -> tuple[Array, Pullback]:
        values, pullback = self.correlations(pairs, per_input=False)
        return values[0], pullback

    def against(self, z: Array) -> Covariances:
        if type(self) not in _COMPILED:
            return super().against(z)
        lengths = one_or_each(self.lengths, z).ravel()
        return partial(_matrix, np.ascontiguousarray((z / lengths).T), lengths, _COMPILED[type(self)])

    def diagonal(self, x: Array) -> Array:
        # Without this shortcut, a one-point prediction with a named kernel takes 1.3 times as long.
        return self.profile(np.zeros(len(x)))[0]

    def triangle(self, x: Array) -> tuple[Array, Pullback]:
        return self.evaluate(WideTriangle.among(x)) if is_wide(x) else super().triangle(x)

    def correlations(self, pairs: Pairs, per_input: bool) -> tuple[Array, Pullback]:
        """The profile of the whole distance, as one row, or of each input's part of it, as a row per input."""
        lengths = one_or_each(self.lengths, pairs.points)
        scaled = pairs.moved(pairs.points / lengths)
        squared = scaled.squared_distances(per_input)
        shape = squared.shape
        values, profile_slopes = self.profile(squared.ravel())

        def pullback(slopes: Array) -> Gradient:
            points = scaled.distance_pullback(slopes * profile_slopes.reshape(shape)) / lengths
            return Gradient(summed_for(self.lengths, -np.einsum("ij,ij->j", points, scaled.points)), points)

        return values.reshape(shape), pullback


class Gaussian(Radial):
    """exp(-r^2 / 2): infinitely smooth. The textbook's delta is sqrt(2) times the length."""

    def profile(self, squared: Array) -> tuple[Array, Array]:
        return profiles.with_slopes(squared, profiles.GAUSSIAN)


class Matern12(Radial):
    """exp(-r): continuous but nowhere smooth."""

    def profile(self, squared: Array) -> tuple[Array, Array]:
        return profiles.with_slopes(squared, 1)


class Matern32(Radial):
    """(1 + sqrt(3) r) exp(-sqrt(3) r): once differentiable."""

    def profile(self, squared: Array) -> tuple[Array, Array]:
        return profiles.with_slopes(squared, 3)


class Matern52(Radial):
    """(1 + sqrt(5) r + 5 r^2 / 3) exp(-sqrt(5) r): twice differentiable."""

    def profile(self, squared: Array) -> tuple[Array, Array]:
        return profiles.with_slopes(squared, 5)


@dataclass(frozen=True, eq=False)
class RationalQuadratic(Radial):
    """(1 + r^2 / (2 a))^-a: a mixture of Gaussian kernels of all lengths, the narrower the larger the `power` a."""

    power: Any = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._hold("power", low=1e-3, high=1e4)

    def profile(self, squared: Array) -> tuple[Array, Array]:
        excess = squared / (2 * self.power.value)
        values = np.exp(np.maximum(-self.power.value * np.log1p(excess), -profiles.FADED))
        return values, -0.5 * values / (1 + excess)

    def correlations(self, pairs: Pairs, per_input: bool) -> tuple[Array, Pullback]:
        values, pull_distances = super().correlations(pairs, per_input)

        def pullback(slopes: Array) -> Gradient:
            logs = np.log(values) / self.power.value
            return pull_distances(slopes).including({self.power: (slopes * values * (logs - np.expm1(logs))).sum()})

        return values, pullback


_COMPILED: dict[type[Radial], int] = {Gaussian: profiles.GAUSSIAN, Matern12: 1, Matern32: 3, Matern52: 5}


def _matrix(others: Array, lengths: Array, order: int, x: Array) -> Array:
    """`others` has a row per input, and is already divided by the `lengths`."""
    inputs, count = others.shape
    if x.shape[1] != inputs:
        raise InputError(f"Points with {x.shape[1]} inputs cannot be compared with points with {inputs}.")
    x = np.ascontiguousarray(x, dtype=float)
    return by_rows(lambda rows: _between(x[rows], others, lengths, order), (len(x), count), count, LARGE_BLOCK)


@njit(nogil=True, error_model="numpy")
def _between(x: Array, others: Array, lengths: Array, order: int) -> Array:
    """`evaluate` without slopes, on so few pairs at a time that they stay in cache."""
    inputs, count = others.shape
    step = max(1, min(len(x), _CHUNK // max(count, 1)))
    columns, strips = np.empty((inputs, count + len(x))), np.empty((len(x), 3), np.uintp)
    for column in range(inputs):
        length = lengths[column % len(lengths)]
        for row in range(count):
            columns[column, row] = others[column, row]
        for row in range(len(x)):
            columns[column, count + row] = x[row, column] / length
    for row in range(len(x)):
        strips[row, 0], strips[row, 1], strips[row, 2] = count + row, 0, count
    matrix = np.empty(len(x) * count)
    for first in range(0, len(x), step):
        part = matrix[first * count : (first + step) * count]
        part[:] = 0.0
        add_squared_distances(columns, strips[first : first + step], part.reshape(1, len(part)))
        profiles.apply_in_place(part, order)
    return matrix.reshape(len(x), count)
