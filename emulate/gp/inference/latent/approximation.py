"""What Laplace and EP share: each replaces every observation by a Gaussian pseudo-observation of precision tau."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import lapack

from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import Objective, Parameter, ParameterGradients, free_parameters
from emulate.gp.inference.covariance import diagonal_of
from emulate.gp.inference.exact import ExactPosterior, Regression
from emulate.gp.kernels.linear import Linear, Terms
from emulate.gp.likelihoods.gaussian import Likelihood
from emulate.gp.likelihoods.links import Link
from emulate.gp.linalg.triangular import factorize
from emulate.gp.means import Polynomial
from emulate.gp.model import Evidence, Inference, Model
from emulate_support.errors import InputError

COEFFICIENT_VARIANCE = 100.0
"""The prior variance of the mean's coefficients. Under a flat prior, separable classes would have no posterior."""
LEAST_PRECISION = 1e-30

_COEFFICIENTS = Linear(Parameter(COEFFICIENT_VARIANCE, fixed=True))


def with_mean_in_kernel(model: Model) -> Model:
    """The same process with a zero mean and a known variance."""
    has_terms = not isinstance(model.mean, Polynomial) or model.mean.terms
    kernel = model.kernel + Terms(_COEFFICIENTS, model.mean) if has_terms else model.kernel
    return replace(model, kernel=kernel, mean=Polynomial(()), integrate_variance=False)


class Approximation(Inference):
    """An iterative method for a `Link`. It has no gradient with respect to the observations, and gives NaN for that."""

    def evidence(self, model: Model, x: Array, y: Array) -> Evidence:
        return Evidence(*self.objective(x, y)(model), np.full(y.shape, np.nan))

    def objective(self, x: Array, y: Array) -> Objective[Model]:
        last = None

        def evaluate(model: Model) -> tuple[float, ParameterGradients]:
            nonlocal last
            value, gradients, last = self._evaluate(model, x, y, last)
            return value, gradients

        return evaluate

    def _evaluate(self, model: Model, x: Array, y: Array, start: Any) -> tuple[float, ParameterGradients, Any]:
        """The log marginal likelihood, its gradients, and the solution, from which a similar model can `start`."""
        raise NotImplementedError

    def _checked(self, link: Likelihood, y: Array) -> Link:
        name = type(self).__name__
        if not isinstance(link, Link):
            raise InputError(f"{name} is for classes, counts and positive values. Otherwise use Exact.")
        if free_parameters(link):
            raise InputError(f"{name} cannot estimate the parameters of a likelihood. Fix them, or sample the model.")
        link.check(y)
        return link


class PseudoObservations:
    """Solves with K + diag(1 / tau), the covariance of Gaussian pseudo-observations whose precisions are `tau`.

    R is its inverse, and `log_determinant` is that of I + K diag(tau). Only the upper triangle of K is read.
    """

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
    """The `Posterior` of the latent function behind a `Link`, as `Laplace` and `EP` give it.

    It is an exact regression on Gaussian pseudo-observations (Rasmussen & Williams 2006, sections 3.4 and 3.6).

    Args:
        model: The model, with the mean's terms moved into its kernel, so that there are no separate coefficients.
        link: The likelihood of the real observations.
        x: The runs' inputs, shape (runs, inputs).
        y: The pseudo-observations, shape (runs, 1).
        tau: Their precisions, in the same shape.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.linspace(0, 1, 12)[:, None]
        >>> y = (x > 0.5).astype(float)
        >>> posterior = gp.EP().posterior(gp.Model(gp.Gaussian(0.3), likelihood=gp.Probit()), x, y)
        >>> posterior.response(np.array([[0.5]])).round(2)
        array([[0.5]])
    """

    def __init__(self, model: Model, link: Link, x: Array, y: Array, tau: Array) -> None:
        super().__init__(model, x, y, Regression(model, x, y, 1 / tau[:, 0]))
        self.link, self._tau = link, tau

    def response(self, x: Array) -> Array:
        """The mean of a new observation. For two classes, that is the probability of label 1.

        Args:
            x: Points, shape (points, inputs).

        Returns:
            An array of shape (points, 1).
        """
        mean, variance = self.predict(x)
        return self.link.response(mean, variance[:, None])

    def held_out(self) -> tuple[Array, Array]:
        """Approximate leave-one-out predictions, made by removing each run's pseudo-observation in turn.

        Returns:
            The latent function's mean and variance at each run (the cavity distributions), each of shape (runs, 1).
        """
        mean, variance = self.predict(self.x)
        variance = variance[:, None] / (1 - self._tau * variance[:, None])
        return mean - variance * self.weights, variance
