"""Likelihoods for observations that are not the function plus Gaussian noise: classes, counts and positive values."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import pi
from typing import Any, ClassVar

import numpy as np
from scipy import special

from emulate.gp.arrays import Array, Mask
from emulate.gp.hyperparameters.differences import parameter_gradients
from emulate.gp.likelihoods.gaussian import Expectation, Likelihood
from emulate_support.errors import InputError

_LARGEST_EXPONENT = 200.0


class Link(Likelihood):
    """The base of non-Gaussian likelihoods: a density of one observation, given one value f of a latent function.

    A subclass supplies `log_density`, which is enough for sampling and EP, and for Laplace also `curvature`. Laplace
    and EP need the log density to be concave in f.
    """

    def log_density(self, y: Array, f: Array) -> tuple[Array, Array]:
        """The log likelihood of each observation.

        Args:
            y: The observations, shape (runs, 1).
            f: Latent values, against which `y` broadcasts.

        Returns:
            log p(y | f), and its derivative with respect to f.
        """
        raise NotImplementedError

    def curvature(self, y: Array, f: Array) -> tuple[Array, Array]:
        """The higher derivatives that Laplace's approximation needs.

        Args:
            y: The observations, shape (runs, 1).
            f: Latent values, in the same shape.

        Returns:
            Minus the second and minus the third derivative of log p(y | f) with respect to f.
        """
        raise NotImplementedError

    def response(self, mean: Array, variance: Array) -> Array:
        """The mean of a new observation, where f is normal.

        Args:
            mean: The mean of f, shape (points, functions).
            variance: The variance of f, in the same shape.

        Returns:
            An array in that shape too.
        """
        raise NotImplementedError

    def check(self, y: Array) -> None:
        """Refuse observations that this likelihood cannot have made.

        Args:
            y: The observations, with a row per run.

        Raises:
            InputError: It says which observation is impossible.
        """
        if y.shape[1] != 1:
            raise InputError(f"{type(self).__name__} takes one column of observations, not {y.shape[1]}.")

    def expectation(self, x: Array, y: Array, mean: Array, variance: Array) -> Expectation:
        nodes, weights = normal_nodes(20 if variance.any() else 1)
        sd = np.sqrt(variance)
        f = mean + sd[:, None] * nodes
        values, gradients = self.log_density(y, f)
        parameters = parameter_gradients(self, lambda link: link.log_density(y, f)[0].sum(axis=0), weights)
        by_variance = gradients @ (weights * nodes) / (2 * sd + 1e-150)
        return Expectation(values.sum(axis=0) @ weights, gradients @ weights[:, None], by_variance, parameters)

    def predictive(self, y: Array, mean: Array, variance: Array) -> tuple[Array, Array, Array]:
        """The log of the integral of p(y | f) N(f | mean, variance) over f, with which EP matches moments.

        The integrand can be skewed and far narrower than the normal, so bisection first finds the range to integrate.

        Args:
            y: The observations, shape (runs, 1).
            mean: The mean of f, in the same shape.
            variance: The variance of f, in the same shape.

        Returns:
            The log density, its derivative with respect to the mean, and minus its second derivative.
        """

        def integrand(f: Array) -> tuple[Array, Array]:
            value, gradient = self.log_density(y, f)
            return value - 0.5 * (f - mean) ** 2 / variance, gradient - (f - mean) / variance

        def bisect(inside: Array, outside: Array, is_inside: Callable[[Array], Mask]) -> Array:
            for _ in range(32):
                middle = 0.5 * (inside + outside)
                passed = is_inside(middle)
                inside, outside = np.where(passed, middle, inside), np.where(passed, outside, middle)
            return outside

        reach = np.minimum(variance * np.abs(self.log_density(y, mean)[1]), np.abs(mean) + _LARGEST_EXPONENT)
        mode = bisect(mean - reach, mean + reach, lambda f: integrand(f)[1] > 0)
        highest = integrand(mode)[0]
        ends = bisect(mode, mode + np.sqrt(variance) * [-8, 8], lambda f: integrand(f)[0] > highest - 30)
        f = np.linspace(ends[:, 0], ends[:, 1], 129, axis=1)
        weights = np.exp(integrand(f)[0] - highest)
        total = weights.sum(axis=1, keepdims=True)
        centre = (weights * f).sum(axis=1, keepdims=True) / total
        spread = (weights * (f - centre) ** 2).sum(axis=1, keepdims=True) / total
        value = highest + np.log(total * np.diff(ends) / 128 / np.sqrt(2 * pi * variance))
        return value, (centre - mean) / variance, (variance - spread) / variance**2

    def _require(self, allowed: Mask, y: Array, what: str) -> None:
        if not allowed.all():
            row = int(allowed.argmin())
            raise InputError(f"Row {row} is {y[row, 0]:g}, but {type(self).__name__} needs {what}.")


class _Binary(Link):
    """Labels are 0 and 1, or -1 and 1. The chance of a 1 is a weighted sum of probits Phi(f / sd)."""

    _variances: ClassVar[Array]
    _log_weights: ClassVar[Array]

    def check(self, y: Array) -> None:
        super().check(y)
        self._require((y == 1) | (y == (-1 if (y == -1).any() else 0)), y, "labels 0 and 1, or -1 and 1")

    def response(self, mean: Array, variance: Array) -> Array:
        return special.ndtr(mean / np.sqrt(variance + self._variances)) @ np.exp(self._log_weights)[:, None]

    def predictive(self, y: Array, mean: Array, variance: Array) -> tuple[Array, Array, Array]:
        scale = _sign(y) / np.sqrt(variance + self._variances)
        z = scale * mean
        logs, hazard = special.log_ndtr(z) + self._log_weights, _hazard(z)
        value = np.logaddexp.reduce(logs, axis=1, keepdims=True)
        pulls = np.exp(logs - value) * hazard * scale
        gradient = pulls.sum(axis=1, keepdims=True)
        return value, gradient, gradient**2 + (pulls * scale * z).sum(axis=1, keepdims=True)


class Probit(_Binary):
    """Two classes, with p(y = 1 | f) = Phi(f), the normal distribution function (Rasmussen & Williams 2006, chapter 3).

    Labels are 0 and 1, or -1 and 1.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> gp.Probit().response(np.ones((1, 1)), np.zeros((1, 1))).round(3)
        array([[0.841]])
    """

    _variances, _log_weights = np.ones(1), np.zeros(1)

    def log_density(self, y: Array, f: Array) -> tuple[Array, Array]:
        sign = _sign(y)
        return special.log_ndtr(sign * f), sign * _hazard(sign * f)

    def curvature(self, y: Array, f: Array) -> tuple[Array, Array]:
        z = _sign(y) * f
        hazard = _hazard(z)
        second = hazard * (hazard + z)
        return second, _sign(y) * (hazard - second * (2 * hazard + z))


def _logistic_mixture() -> tuple[Array, Array]:
    """A logistic variable is normal with sd twice a Kolmogorov variable (Stefanski 1991): nodes for that mixture."""
    nodes = np.geomspace(0.24, 6.0, 30)
    weights = special.kolmogorov(nodes * (1 - 1e-5)) - special.kolmogorov(nodes * (1 + 1e-5))
    return 4 * nodes**2, np.log(weights / weights.sum())


class Logit(_Binary):
    """Two classes, with p(y = 1 | f) = 1 / (1 + exp(-f)) (Rasmussen & Williams 2006, chapter 3).

    Labels are 0 and 1, or -1 and 1.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> gp.Logit().response(np.ones((1, 1)), np.zeros((1, 1))).round(3)
        array([[0.731]])
    """

    _variances, _log_weights = _logistic_mixture()

    def log_density(self, y: Array, f: Array) -> tuple[Array, Array]:
        sign = _sign(y)
        return special.log_expit(sign * f), sign * special.expit(-sign * f)

    def curvature(self, y: Array, f: Array) -> tuple[Array, Array]:
        second = special.expit(f) * special.expit(-f)
        return second, -second * np.tanh(f / 2)


class _Logarithmic(Link):
    """The function is the logarithm of the observations' mean."""

    def response(self, mean: Array, variance: Array) -> Array:
        return np.exp(mean + variance / 2)


class Poisson(_Logarithmic):
    """Counts with a log link: y ~ Poisson(exp(f)).

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> gp.Poisson().response(np.ones((1, 1)), np.zeros((1, 1))).round(3)
        array([[2.718]])
    """

    def check(self, y: Array) -> None:
        super().check(y)
        self._require((y >= 0) & (y == np.rint(y)), y, "whole numbers from 0 up")

    def log_density(self, y: Array, f: Array) -> tuple[Array, Array]:
        rate = _exp(f)
        return y * f - rate - special.gammaln(y + 1), y - rate

    def curvature(self, y: Array, f: Array) -> tuple[Array, Array]:
        return _exp(f), _exp(f)


@dataclass(frozen=True, eq=False)
class Exponential(_Logarithmic):
    """Positive values with a log link: y is exponential, or more generally gamma, with mean exp(f).

    Args:
        shape: The gamma distribution's shape, for all runs or for each. It is not fitted.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> gp.Exponential().log_density(np.array([[2.0]]), np.zeros((1, 1)))[0].round(3)
        array([[-2.]])
    """

    shape: Any = 1.0

    def check(self, y: Array) -> None:
        super().check(y)
        self._require(y > 0, y, "positive values")

    def log_density(self, y: Array, f: Array) -> tuple[Array, Array]:
        shape, ratio = np.reshape(self.shape, (-1, 1)), self.curvature(y, f)[0]
        return shape * (np.log(shape * y) - f) - ratio - np.log(y) - special.gammaln(shape), ratio - shape

    def curvature(self, y: Array, f: Array) -> tuple[Array, Array]:
        second = np.reshape(self.shape, (-1, 1)) * y * _exp(-f)
        return second, -second


@cache
def normal_nodes(count: int) -> tuple[Array, Array]:
    """The nodes and weights of Gauss-Hermite quadrature for a standard normal."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    return nodes, weights / weights.sum()


def _sign(y: Array) -> Array:
    return np.where(y > 0, 1.0, -1.0)


def _hazard(z: Array) -> Array:
    """phi(z) / Phi(z), accurate in both tails."""
    return (2 / pi) ** 0.5 / special.erfcx(-(0.5**0.5) * z)


def _exp(f: Array) -> Array:
    return np.exp(np.minimum(f, _LARGEST_EXPONENT))
