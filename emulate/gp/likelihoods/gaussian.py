"""How observations relate to the function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import Node, ParameterGradients, add_gradients, free_parameters
from emulate.gp.kernels import Surface
from emulate.gp.linalg.sites import Groups
from emulate_support.errors import InputError


class Expectation(NamedTuple):
    """An expected log likelihood, and its derivatives."""

    value: float
    by_mean: Array
    by_variance: Array
    parameters: ParameterGradients


@dataclass(frozen=True, eq=False)
class Likelihood(Node):
    """Either `Noise` or a `Link`."""

    def evaluate(self, x: Array) -> tuple[Array, Callable[[Array], ParameterGradients]]:
        """The variance of the Gaussian noise that is added to the function at each point, and its pullback."""
        return np.zeros(len(x)), lambda _: {}

    def functions(self, y: Array) -> int:
        """How many functions lie behind the observations `y`."""
        return y.shape[1]

    def expectation(self, x: Array, y: Array, mean: Array, variance: Array) -> Expectation:
        """Of log p(y | f), for independent normal f with a `mean` per run and function and a `variance` per run."""
        raise NotImplementedError


class Noise(Likelihood):
    """Independent Gaussian noise, in the units of the kernel. A subclass supplies `evaluate`."""

    def expectation(self, x: Array, y: Array, mean: Array, variance: Array) -> Expectation:
        noise, pullback = self.evaluate(x)
        if not noise.all():
            raise InputError("Without noise, the function's values at the runs are known. Sample the parameters alone.")
        outputs = y.shape[1]
        misfit = (((y - mean) ** 2).sum(axis=1) + outputs * variance) / noise
        value = -0.5 * (misfit + outputs * np.log(2 * np.pi * noise)).sum()
        by_noise = 0.5 * (misfit - outputs) / noise
        return Expectation(value, (y - mean) / noise[:, None], -0.5 * outputs / noise, pullback(by_noise))


class NoNoise(Noise):
    """A deterministic simulator: the posterior passes through the runs."""


@dataclass(frozen=True, eq=False)
class ConstantNoise(Noise):
    variance: Any = 1e-2

    def __post_init__(self) -> None:
        self._hold("variance", low=1e-10, high=1e10)

    def evaluate(self, x: Array) -> tuple[Array, Callable[[Array], ParameterGradients]]:
        return np.full(len(x), self.variance.value), lambda slopes: {self.variance: slopes.sum()}


@dataclass(frozen=True, eq=False)
class KnownNoise(Noise):
    """A variance for each of the runs at `points`. Any other run has the mean variance of the nearest site."""

    points: Array
    variances: Any

    def __post_init__(self) -> None:
        points, variances = np.array(self.points, dtype=float), np.array(self.variances, dtype=float)
        if points.ndim != 2 or variances.shape != (len(points),):
            raise InputError(f"Give one noise variance per row of points, not {variances.shape} for {points.shape}.")
        if (bad := ~(np.isfinite(variances) & (variances >= 0))).any():
            raise InputError(f"The noise variance of row {bad.argmax()} is {variances[bad][0]}. Give zero or more.")
        object.__setattr__(self, "points", points)
        object.__setattr__(self, "variances", variances)

    def evaluate(self, x: Array) -> tuple[Array, Callable[[Array], ParameterGradients]]:
        if np.array_equal(x, self.points):
            return self.variances, lambda _: {}
        groups = Groups(self.points)
        return (groups.sum(self.variances) / groups.counts)[KDTree(groups.points).query(x)[1]], lambda _: {}


@dataclass(frozen=True, eq=False)
class VaryingNoise(Noise):
    """The noise variance at x is `variance` times exp(`surface`(x))."""

    variance: Any
    surface: Surface

    def __post_init__(self) -> None:
        self._hold("variance", low=1e-10, high=1e10)

    def evaluate(self, x: Array) -> tuple[Array, Callable[[Array], ParameterGradients]]:
        logs, pull_logs = self.surface.evaluate(x)
        noise = self.variance.value * np.exp(logs[:, 0])

        def pullback(slopes: Array) -> ParameterGradients:
            by_log = slopes * noise
            by_surface = pull_logs(by_log[:, None]).parameters if free_parameters(self.surface) else {}
            return add_gradients(by_surface, {self.variance: by_log.sum() / self.variance.value})

        return noise, pullback
