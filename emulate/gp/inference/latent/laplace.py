"""Laplace's approximation (Rasmussen & Williams 2006, algorithms 3.1 to 3.4 and 5.1).

The mode is f = K alpha, W is minus the Hessian of the log likelihood there, and R = (K + W^-1)^-1.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import blas

from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import ParameterGradients
from emulate.gp.inference.covariance import run_covariance
from emulate.gp.inference.latent.approximation import (
    Approximation,
    LatentPosterior,
    PseudoObservations,
    with_mean_in_kernel,
)
from emulate.gp.inference.latent.softmax import SoftmaxCurvature, SoftmaxPosterior
from emulate.gp.likelihoods.links import Link
from emulate.gp.likelihoods.multiclass import Multiclass, Softmax
from emulate.gp.model import Model
from emulate_support.errors import InputError

_MOST_STEPS = 300


class Laplace(Approximation):
    """Laplace's approximation, for any log-concave `Link` (Rasmussen & Williams 2006, sections 3.4 and 3.5).

        p(f | y) is taken to be N(mode, (K^-1 + W)^-1)

    K is the prior covariance of the runs, and W is minus the Hessian of the log likelihood at the posterior's mode.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.linspace(0, 1, 12)[:, None]
        >>> y = (x > 0.5).astype(float)
        >>> posterior = gp.Laplace().posterior(gp.Model(gp.Gaussian(0.3), likelihood=gp.Logit()), x, y)
        >>> posterior.response(np.array([[0.1], [0.9]])).ravel() > 0.5
        array([False,  True])
    """

    def posterior(self, model: Model, x: Array, y: Array) -> Any:
        """Condition the model on the runs.

        Args:
            model: The model, at the hyperparameters to use.
            x: The runs' inputs, shape (runs, inputs).
            y: Their observations, shape (runs, 1).

        Returns:
            A `LatentPosterior`, or for `Softmax` a `SoftmaxPosterior`.
        """
        link, model = self._checked(model.likelihood, y), with_mean_in_kernel(model)
        _, alpha, f, curvature = _find_mode(run_covariance(model, x)[0], link, y, None)
        if isinstance(curvature, SoftmaxCurvature):
            return SoftmaxPosterior(model, x, alpha, curvature)
        return LatentPosterior(model, link, x, f + alpha / curvature.tau, curvature.tau)

    def _evaluate(
        self, model: Model, x: Array, y: Array, start: Array | None
    ) -> tuple[float, ParameterGradients, Array]:
        link = self._checked(model.likelihood, y)
        covariance, _, pullback = run_covariance(with_mean_in_kernel(model), x)
        log_joint, alpha, f, curvature = _find_mode(covariance, link, y, start)
        inverse, by_mode = curvature.determinant_gradients()
        # The mode moves with K, and the determinant with it: 2 dL/dK = alpha alpha' - R + alpha u' + u alpha'.
        u = by_mode - curvature.solve(blas.dsymm(1.0, covariance, by_mode))
        by_matrix = blas.dsyr2k(1.0, alpha, 0.5 * alpha + u, beta=-1.0, c=inverse, overwrite_c=True)
        return log_joint - 0.5 * curvature.log_determinant, pullback(by_matrix), f


class _Curvature(PseudoObservations):
    """For one function, where W is diagonal."""

    def __init__(self, covariance: Array, link: Link, y: Array, f: Array) -> None:
        second, self._third = link.curvature(y, f)
        super().__init__(covariance, second)

    def times(self, f: Array) -> Array:
        """W f."""
        return self.tau * f

    def newton(self, gradient: Array) -> Array:
        """(I + W K)^-1 times a gradient in f: the step in alpha."""
        return self.solve(gradient / self.tau)

    def determinant_gradients(self) -> tuple[Array, Array]:
        """The upper triangle of R, and the derivative of -log|I + K W| / 2 in the mode."""
        inverse = self.inverse()
        return inverse, -0.5 * (1 - inverse.diagonal()[:, None] / self.tau) * self._third / self.tau


def _find_mode(
    covariance: Array, link: Link, y: Array, start: Array | None
) -> tuple[float, Array, Array, _Curvature | SoftmaxCurvature]:
    """log p(y, f) at the mode, up to a constant, with, alpha, f and the curvature there. `start` is a guess at f."""
    if isinstance(link, Multiclass) and not isinstance(link, Softmax):
        raise InputError(f"{type(link).__name__} has no curvature for Laplace to use. Use Softmax.")

    def curvature_at(f: Array) -> _Curvature | SoftmaxCurvature:
        if isinstance(link, Softmax):
            return SoftmaxCurvature(covariance, link, f)
        return _Curvature(covariance, link, y, f)

    def log_joint_at(alpha: Array, f: Array) -> float:
        return float(link.log_density(y, f)[0].sum() - 0.5 * np.vdot(alpha, f))

    alpha: Array = np.zeros((len(y), link.functions(y)))
    f = alpha
    log_joint = log_joint_at(alpha, f)
    if start is not None:
        curvature = curvature_at(start)
        guess = curvature.newton(link.log_density(y, start)[1] + curvature.times(start))
        if (reached := log_joint_at(guess, values := blas.dsymm(1.0, covariance, guess))) > log_joint:
            alpha, f, log_joint = guess, values, reached
    for _ in range(_MOST_STEPS):
        curvature = curvature_at(f)
        gradient = link.log_density(y, f)[1] - alpha
        step = curvature.newton(gradient)
        move = blas.dsymm(1.0, covariance, step)
        if np.abs(move).max() < 1e-8:
            return log_joint, alpha, f, curvature
        if np.abs(move).max() > 1e-2:  # Nearer the mode the full step is best, and rounding would hide its gain.
            length = _line_search(lambda t: log_joint_at(alpha + t * step, f + t * move), log_joint)  # noqa: B023
            step, move = length * step, length * move
        alpha, f = alpha + step, f + move
        log_joint = log_joint_at(alpha, f)
    raise np.linalg.LinAlgError(f"Laplace found no mode in {_MOST_STEPS} steps. Bound the kernel's variance.")


def _line_search(log_joint_at: Callable[[float], float], log_joint: float) -> float:
    """The best step length among the powers of two. Trying longer steps saves iterations under a log link."""
    length, best = 1.0, log_joint_at(1.0)
    factor = 2.0 if best > log_joint and log_joint_at(2.0) > best else 0.5
    while ((trial := log_joint_at(length * factor)) > best or best < log_joint) and length > 1e-30:
        length, best = length * factor, trial
    return length
