"""Kernels that depend on the scaled distance r alone, where r^2 = sum((dx_i / l_i)^2)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from emulate.gp.arrays import Array
from emulate.gp.kernels import profiles
from emulate.gp.kernels.base import Gradient, Kernel, Pullback
from emulate.gp.pairs import Pairs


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

    def correlations(self, pairs: Pairs, per_input: bool) -> tuple[Array, Pullback]:
        """The profile of the whole distance, as one row, or of each input's part of it, as a row per input."""
        lengths = self.lengths.value
        scaled = pairs.moved(pairs.points / lengths)
        squared = scaled.squared_distances(per_input)
        shape = squared.shape
        values, profile_slopes = self.profile(squared.ravel())

        def pullback(slopes: Array) -> Gradient:
            points = scaled.distance_pullback(slopes * profile_slopes.reshape(shape)) / lengths
            by_length = -np.einsum("ij,ij->j", points, scaled.points)
            return Gradient({self.lengths: by_length if lengths.size > 1 else by_length.sum()}, points)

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
