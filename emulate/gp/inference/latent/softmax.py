"""Laplace's approximation for several classes, where W = diag(p) - p p' couples the functions at each run.

With E_c = (K + diag(1 / p_c))^-1 and S their sum, R has blocks E_c [c = d] - E_c S^-1 E_d: the cost grows with the
number of classes, not with its cube (Rasmussen & Williams 2006, section 3.5).
"""

import numpy as np
from scipy import special
from scipy.linalg import blas, lapack

from emulate.gp.arrays import Array, row_blocks
from emulate.gp.inference.covariance import normal_draws, run_covariance
from emulate.gp.inference.latent.approximation import LEAST_PRECISION, PseudoObservations
from emulate.gp.likelihoods.multiclass import Softmax
from emulate.gp.linalg.triangular import factorize
from emulate.gp.model import Model


class SoftmaxCurvature:
    def __init__(self, covariance: Array, link: Softmax, f: Array) -> None:
        self.link, self._covariance, self._chances = link, _symmetric(covariance), special.softmax(f, axis=1)
        self._inverses, self.log_determinant = [], 0.0
        for chances in self._chances.T:
            alone = PseudoObservations(covariance, chances[:, None])
            self._inverses.append(_symmetric(alone.inverse()))
            self.log_determinant += alone.log_determinant
        self._upper = factorize(np.sum(self._inverses, axis=0))
        self.log_determinant += 2 * np.log(self._upper.diagonal()).sum()

    def solve(self, vectors: Array) -> Array:
        """R times a column per class."""
        apart = np.column_stack([inverse @ column for inverse, column in zip(self._inverses, vectors.T, strict=True)])
        shared = lapack.dpotrs(self._upper, apart.sum(axis=1))[0]
        return apart - np.column_stack([inverse @ shared for inverse in self._inverses])

    def times(self, f: Array) -> Array:
        """W f."""
        return self._chances * (f - (self._chances * f).sum(axis=1, keepdims=True))

    def newton(self, gradient: Array) -> Array:
        """(I + W K)^-1 times a gradient in f whose rows sum to zero: the step in alpha."""
        return self.solve(gradient / np.maximum(self._chances, LEAST_PRECISION))

    def determinant_gradients(self) -> tuple[Array, Array]:
        """The sum of R's diagonal blocks, and the derivative of -log|I + K W| / 2 in the mode."""
        total = np.sum(self._inverses, axis=0)
        for inverse in self._inverses:
            shared = blas.dtrsm(1.0, self._upper, inverse, trans_a=True)
            total -= shared.T @ shared
        between = self.covariance_between_classes(self._covariance, self._covariance.diagonal())
        by_chance = np.einsum("icc->ic", between) - 2 * np.einsum("icd,id->ic", between, self._chances)
        return total, -0.5 * self.times(by_chance)

    def covariance_between_classes(self, t: Array, prior_variance: Array) -> Array:
        """Shape (points, classes, classes), for points whose covariances with the runs are the rows of `t`."""
        apart, shared = self.factors(t)
        own = prior_variance[:, None] - np.einsum("cpr,pr->pc", apart, t)
        return shared @ shared.mT + own[:, :, None] * np.eye(len(apart))

    def factors(self, t: Array) -> tuple[Array, Array]:
        """t E_c, shape (classes, points, runs), and a factor of t E_c S^-1 E_d t', shape (points, classes, runs)."""
        apart = np.array([t @ inverse for inverse in self._inverses])
        return apart, np.stack([blas.dtrsm(1.0, self._upper, part.T, trans_a=True).T for part in apart], axis=1)


class SoftmaxPosterior:
    """The posterior that `Laplace` gives under `Softmax` (Rasmussen & Williams 2006, section 3.5).

    The classes' latent functions are correlated with each other, so this is not a `Posterior`.

    Args:
        model: The model, with the mean's terms moved into its kernel.
        x: The runs' inputs, shape (runs, inputs).
        alpha: K^-1 times the mode, with a column per class.
        curvature: The factorised Hessian at the mode.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.linspace(0, 1, 12)
        >>> labels = np.repeat([0, 1, 2], 4)
        >>> model = gp.Model(gp.Gaussian(0.2), likelihood=gp.Softmax(3))
        >>> posterior = gp.Laplace().posterior(model, x[:, None], labels[:, None])
        >>> posterior.response(np.array([[0.1], [0.5], [0.9]])).argmax(axis=1)
        array([0, 1, 2])
    """

    def __init__(self, model: Model, x: Array, alpha: Array, curvature: SoftmaxCurvature) -> None:
        self.model, self.x, self.link, self._alpha, self._curvature = model, x, curvature.link, alpha, curvature

    def moments(self, x: Array) -> tuple[Array, Array]:
        """The latent functions' means, and their covariances with each other at each point.

        Args:
            x: Points, shape (points, inputs).

        Returns:
            Arrays of shape (points, classes) and (points, classes, classes).
        """
        kernel, classes = self.model.kernel, self.link.classes
        mean, covariance = np.empty((len(x), classes)), np.empty((len(x), classes, classes))
        white = self.model.roughness.value if self.model.roughness else 0.0
        for rows in row_blocks(len(x), len(self.x)):
            t = kernel(x[rows], self.x)
            mean[rows] = t @ self._alpha
            covariance[rows] = self._curvature.covariance_between_classes(t, kernel.diagonal(x[rows]) + white)
        return mean, covariance

    def response(self, x: Array) -> Array:
        """The probability of each class.

        Args:
            x: Points, shape (points, inputs).

        Returns:
            An array of shape (points, classes).
        """
        return self.link.correlated_response(*self.moments(x))

    def draw(self, x: Array, count: int, rng: np.random.Generator) -> Array:
        """Joint draws of the latent functions.

        Args:
            x: Points, shape (points, inputs).
            count: The number of draws.
            rng: The source of random numbers.

        Returns:
            An array of shape (count, points, classes).
        """
        t, prior = self.model.kernel(x, self.x), run_covariance(self.model, x)[0]
        apart, shared = self._curvature.factors(t)
        own = np.stack([normal_draws(prior - part @ t.T, (count,), rng) for part in apart], axis=2)
        return t @ self._alpha + own + np.tensordot(rng.standard_normal((count, len(self.x))), shared, (1, 2))


def _symmetric(upper: Array) -> Array:
    return np.where(np.tri(len(upper), dtype=bool), upper.T, upper)
