"""What Laplace and EP share: each stands a Gaussian observation of precision tau in for every real one."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import lapack

from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import Parameter, ParameterGradients, free_parameters
from emulate.gp.inference.covariance import diagonal_of
from emulate.gp.inference.exact import ExactPosterior, Regression
from emulate.gp.kernels import Linear, Terms
from emulate.gp.likelihoods.gaussian import Likelihood
from emulate.gp.likelihoods.links import Link
from emulate.gp.linalg.triangular import factorize
from emulate.gp.means import Polynomial
from emulate.gp.model import Evidence, Inference, Model
from emulate_support.errors import InputError

COEFFICIENT_VARIANCE = 100.0
"""Of the normal prior on the mean's coefficients. Under a flat one, separable classes would have no posterior."""
LEAST_PRECISION = 1e-30

_COEFFICIENTS = Linear(Parameter(COEFFICIENT_VARIANCE, fixed=True))


def with_mean_in_kernel(model: Model) -> Model:
    """The same process with a zero mean and a known variance."""
    has_terms = not isinstance(model.mean, Polynomial) or model.mean.terms
    kernel = model.kernel + Terms(_COEFFICIENTS, model.mean) if has_terms else model.kernel
    return replace(model, kernel=kernel, mean=Polynomial(()), integrate_variance=False)


class Approximation(Inference):
    """An iterative method for a `Link`. Its evidence has no derivative in the observations, and gives NaN for it."""

    def evidence(self, model: Model, x: Array, y: Array) -> Evidence:
        return Evidence(*self.objective(x, y)(model), np.full(y.shape, np.nan))

    def objective(self, x: Array, y: Array) -> Callable[[Model], tuple[float, ParameterGradients]]:
        last = None

        def evidence(model: Model) -> tuple[float, ParameterGradients]:
            nonlocal last
            value, slopes, last = self._evidence(model, x, y, last)
            return value, slopes

        return evidence

    def _evidence(self, model: Model, x: Array, y: Array, start: Any) -> tuple[float, ParameterGradients, Any]:
        """The log evidence, its slopes, and the solution, which can be the `start` at nearby parameters."""
        raise NotImplementedError

    def _checked(self, link: Likelihood, y: Array) -> Link:
        name = type(self).__name__
        if not isinstance(link, Link):
            raise InputError(f"{name} is for classes, counts and positive values. Otherwise use Exact.")
        if free_parameters(link):
            raise InputError(f"{name} cannot estimate the parameters of a likelihood. Fix them, or sample the model.")
        link.check(y)
        return link


class StandIns:
    """R = (K + diag(1 / tau))^-1, from the upper triangle of K. `log_determinant` is that of I + K diag(tau)."""

    def __init__(self, covariance: Array, tau: Array) -> None:
        self.tau = np.maximum(tau, LEAST_PRECISION)
        matrix = covariance.copy(order="F")
        diagonal_of(matrix)[:] += 1 / self.tau[:, 0]
        self.upper = factorize(matrix)
        self.log_determinant = np.log(self.upper.diagonal() ** 2 * self.tau[:, 0]).sum()

    def solve(self, vectors: Array) -> Array:
        return lapack.dpotrs(self.upper, vectors)[0]

    def inverse(self) -> Array:
        """The upper triangle of R."""
        return lapack.dpotri(self.upper)[0]


class LatentPosterior(ExactPosterior):
    """The function behind a `Link`: a regression on the stand-in observations `y`, whose precisions are `tau`.

    `model` has the mean's terms in its kernel, so there are no separate coefficients.
    """

    def __init__(self, model: Model, link: Link, x: Array, y: Array, tau: Array) -> None:
        super().__init__(model, x, y, Regression(model, x, y, 1 / tau[:, 0]))
        self.link, self._tau = link, tau

    def response(self, x: Array) -> Array:
        """The mean of a new observation, shape (points, 1). For two classes that is the chance of label 1."""
        mean, variance = self.predict(x)
        return self.link.response(mean, variance[:, None])

    def held_out(self) -> tuple[Array, Array]:
        """The function's mean and variance at each run, approximately as if that run had been left out."""
        mean, variance = self.predict(self.x)
        variance = variance[:, None] / (1 - self._tau * variance[:, None])
        return mean - variance * self.weights, variance
