"""How observations relate to the function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from emulate.gp.arrays import Array
from emulate.gp.parameters import Node, Slopes


@dataclass(frozen=True, eq=False)
class Noise(Node):
    """Independent Gaussian noise, in the units of the kernel."""

    def evaluate(self, x: Array) -> tuple[Array, Callable[[Array], Slopes]]:
        """The noise variance at each point, and its pullback."""
        raise NotImplementedError


class NoNoise(Noise):
    """A deterministic simulator: the posterior passes through the runs."""

    def evaluate(self, x: Array) -> tuple[Array, Callable[[Array], Slopes]]:
        return np.zeros(len(x)), lambda _: {}


@dataclass(frozen=True, eq=False)
class ConstantNoise(Noise):
    variance: Any = 1e-2

    def __post_init__(self) -> None:
        self._hold("variance", low=1e-10, high=1e10)

    def evaluate(self, x: Array) -> tuple[Array, Callable[[Array], Slopes]]:
        return np.full(len(x), self.variance.value), lambda slopes: {self.variance: slopes.sum()}
