"""Kernels that depend on the scaled distance r alone, where r^2 = sum((dx_i / l_i)^2)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from emulate.gp.arrays import Array
from emulate.gp.kernels import profiles
from emulate.gp.kernels.base import Gradient, Kernel, Pullback, one_or_each, summed_for
from emulate.gp.pairs import Pairs
from emulate.gp.wide import WideTriangle, is_wide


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

    def diagonal(self, x: Array) -> Array:
        return self.profile(np.zeros(len(x)))[0]

    def triangle(self, x: Array) -> tuple[Array, Pullback]:
        return self.evaluate(WideTriangle.among(x)) if is_wide(x) else super().triangle(x)

    def correlations(self, pairs: Pairs, per_input: bool) -> tuple[Array, Pullback]:
        """The profile of the whole distance, as one row, or of each input's part of it, as a row per input."""
        lengths = one_or_each(self.lengths, pairs)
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
        return profiles.gaussian(squared)


class Matern12(Radial):
    """exp(-r): continuous but nowhere smooth."""

    def profile(self, squared: Array) -> tuple[Array, Array]:
        return profiles.matern12(squared)


class Matern32(Radial):
    """(1 + sqrt(3) r) exp(-sqrt(3) r): once differentiable."""

    def profile(self, squared: Array) -> tuple[Array, Array]:
        return profiles.matern32(squared)


class Matern52(Radial):
    """(1 + sqrt(5) r + 5 r^2 / 3) exp(-sqrt(5) r): twice differentiable."""

    def profile(self, squared: Array) -> tuple[Array, Array]:
        return profiles.matern52(squared)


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
