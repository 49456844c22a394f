"""Exact inference under Gaussian noise or none, with flat priors on the regression coefficients.

The notation is O'Hagan's (2006): A is the covariance of the runs, H their regression terms, t a new point's
covariances with them. Here A = U'U and U^-T H = QR.
"""

from math import lgamma, log, pi

import numpy as np
from scipy.linalg import blas

from emulate.gp.arrays import Array, Indices, by_rows
from emulate.gp.compiled.covariances import covariances
from emulate.gp.hyperparameters.parameters import ParameterGradients, ParameterPullback, add_gradients
from emulate.gp.inference.covariance import factored_covariance
from emulate.gp.inference.interpolant import Interpolant
from emulate.gp.likelihoods.gaussian import Noise
from emulate.gp.linalg.triangular import invert_factor, invert_from_factor, multiply_in_place
from emulate.gp.model import Evidence, Inference, Model
from emulate.threads import serial_blas
from emulate_support.compiling import njit
from emulate_support.errors import InputError

_WIDEST = 1024  # Blocks of points stop shrinking at this many runs, because products with thin blocks are slow.


class Exact(Inference):
    """Exact inference under Gaussian noise or none, by Cholesky factorisation. Its time is cubic in the runs.

    Let A be the covariance of the n runs, H their q regression terms, and S the generalised residual sum of squares.
    With the coefficients and the variance integrated out (O'Hagan 2006), the log marginal likelihood is

        -log|A| / 2 - log|H' A^-1 H| / 2 - (n - q) log(S) / 2 + a constant

    With a known variance, -S / 2 replaces the third term (Rasmussen & Williams 2006, section 2.7). This is the
    restricted likelihood (REML), so it compares only models that have the same mean.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.linspace(0, 1, 12)[:, None]
        >>> y = np.sin(6 * x)
        >>> posterior = gp.Exact().posterior(gp.Model(gp.Matern52(0.3)), x, y)
        >>> np.array_equal(posterior.mean(x), y)
        True
    """

    @serial_blas
    def evidence(self, model: Model, x: Array, y: Array) -> Evidence:
        noise, pull_noise = noise_at(model, x)
        value, gradients, by_noise, alpha, precision = Regression(model, x, y, noise).value_and_gradients()
        return Evidence(value, add_gradients(gradients, pull_noise(by_noise)), -alpha * precision)

    @serial_blas
    def posterior(self, model: Model, x: Array, y: Array) -> "ExactPosterior":
        return ExactPosterior(model, x, y)


def noise_at(model: Model, x: Array) -> tuple[Array, ParameterPullback]:
    if not isinstance(model.likelihood, Noise):
        raise InputError(f"{type(model.likelihood).__name__} observations have no exact posterior. Use Laplace or EP.")
    return model.likelihood.evaluate(x)


class LeastSquares:
    """The regression of the last `outputs` columns of `whitened` on the others, which equal QR.

    If the rows are means of replicates, `scatter` is the replicates' sum of squares about those means, and `repeats` is
    the number of degrees of freedom that they add.
    """

    def __init__(self, whitened: Array, outputs: int, scatter: Array | float = 0.0, repeats: int = 0) -> None:
        runs, count = len(whitened), whitened.shape[1] - outputs
        if runs + repeats <= count or runs < count:
            raise InputError(f"The mean has {count} terms for {runs} distinct runs. Give more runs, or fewer terms.")
        self.q, self.r = _qr(whitened[:, :count])
        self.projection = self.q.T @ whitened[:, count:]
        self.residuals = whitened[:, count:] - self.q @ self.projection
        # An output that the mean fits exactly has no residuals, and its likelihood would be infinite.
        self.sum_of_squares = np.einsum("ij,ij->j", self.residuals, self.residuals) + (scatter + 1e-30)
        self.dof = runs + repeats - count

    def log_marginal_likelihood(self, half_log_det: float, integrate_variance: bool) -> tuple[float, Array]:
        """Its value and each output's precision, given half the log determinant of the runs' covariance."""
        outputs, dof = len(self.sum_of_squares), self.dof
        value = -outputs * (half_log_det + np.log(np.abs(self.r.diagonal())).sum())
        if integrate_variance:
            value = value + outputs * lgamma(dof / 2) - dof / 2 * np.log(pi * self.sum_of_squares).sum()
            return float(value), dof / self.sum_of_squares
        return float(value - 0.5 * (outputs * dof * log(2 * pi) + self.sum_of_squares.sum())), np.ones(outputs)

    def dof_and_variance(self, integrate_variance: bool) -> tuple[float, Array]:
        """A posterior's `dof` and `variance`."""
        if not integrate_variance:
            return np.inf, np.ones(len(self.sum_of_squares))
        if self.dof <= 2:
            raise InputError(
                f"{self.dof + len(self.r)} runs leave {self.dof} degrees of freedom, too few for a finite variance."
            )
        return float(self.dof), self.sum_of_squares / (self.dof - 2)


class Regression(LeastSquares):
    """Generalised least squares of `y` on the mean's terms, which the marginal likelihood and the posterior share.

    If these runs are part of a larger set, the coefficients and the sum of squares are those of the `whole`.
    """

    def __init__(
        self,
        model: Model,
        x: Array,
        y: Array,
        noise: Array,
        scatter: Array | float = 0.0,
        repeats: int = 0,
        whole: LeastSquares | None = None,
    ) -> None:
        self.model, self.noise = model, noise
        self.upper, self.white, self._pullback = factored_covariance(model, x, noise)
        whitened = blas.dtrsm(1.0, self.upper, np.concatenate([model.mean(x), y], axis=1), trans_a=True)
        if whole is None:
            super().__init__(whitened, y.shape[1], scatter, repeats)
        else:
            self.r, self.projection = whole.r, whole.projection
            self.sum_of_squares, self.dof = whole.sum_of_squares, whole.dof
            self.q = whitened[:, : len(self.r)] @ np.linalg.inv(self.r)
            self.residuals = whitened[:, len(self.r) :] - self.q @ self.projection

    def solve(self, whitened: Array) -> Array:
        return blas.dtrsm(1.0, self.upper, whitened)

    def release(self) -> None:
        """Free the matrices, keeping what `LeastSquares` holds."""
        del self.upper, self._pullback

    def value_and_gradients(self) -> tuple[float, ParameterGradients, Array, Array, Array]:
        """The log marginal likelihood, its gradients, alpha = A^-1 (y - H beta), and each output's precision.

        The gradients are those for the kernel's hyperparameters and for each run's noise variance. This overwrites the
        Cholesky factor, so it must be the last use of the regression.
        """
        outputs = len(self.sum_of_squares)
        half_log_det = np.log(self.upper.diagonal()).sum()
        value, precision = self.log_marginal_likelihood(half_log_det, self.model.integrate_variance)
        # 2 dL/dA = sum over outputs of (precision alpha alpha' - A^-1 + U^-1 Q Q' U^-T)
        solved = self.solve(np.concatenate([self.residuals, self.q * outputs**0.5], axis=1))
        alpha = solved[:, :outputs].copy()
        solved[:, :outputs] *= np.sqrt(precision)
        inverse = invert_from_factor(self.upper)
        by_matrix = blas.dsyrk(1.0, solved, beta=-outputs, c=inverse, overwrite_c=True)
        return value, self._pullback(by_matrix), 0.5 * by_matrix.diagonal(), alpha, precision


def _qr(matrix: Array) -> tuple[Array, Array]:
    """The reduced QR factorisation.

    A single column is normalised directly. That saves only a tenth of a small fit's time, but LAPACK would round
    differently, and the search for hyperparameters amplifies rounding.
    """
    if matrix.shape[1] > 1:
        return np.linalg.qr(matrix)
    norm = np.sqrt(matrix.T @ matrix)
    return matrix / norm.diagonal(), norm


class ExactPosterior(Interpolant):
    """The `Posterior` that `Exact` gives, which is the universal kriging predictor (O'Hagan 2006).

        m(x) = h' beta + t' A^-1 (y - H beta)
        c(x, z) = k(x, z) - t_x' A^-1 t_z + u_x' (H' A^-1 H)^-1 u_z,    u = h - H' A^-1 t

    Here h holds a point's regression terms, and t its covariances with the runs. `Exact` defines A and H.

    Args:
        model: The model, at the hyperparameters to use.
        x: The runs' inputs, shape (runs, inputs).
        y: Their outputs, shape (runs, outputs).
        fit: The factorised regression on these runs, if it has been made already.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.linspace(0, 1, 12)[:, None]
        >>> y = np.sin(6 * x)
        >>> gp.ExactPosterior(gp.Model(gp.Matern52(0.3)), x, y).predict(x[:2])[1]
        array([0., 0.])
    """

    def __init__(self, model: Model, x: Array, y: Array, fit: Regression | None = None) -> None:
        fit = fit or Regression(model, x, y, noise_at(model, x)[0])
        self.dof, self.variance = fit.dof_and_variance(model.integrate_variance)
        self.white, self.q, self.r_inverse = fit.white, fit.q, np.linalg.inv(fit.r)
        self.coefficient_covariance = self.r_inverse @ self.r_inverse.T
        super().__init__(model, x, y, fit.noise, fit.solve(fit.residuals), self.r_inverse @ fit.projection)
        # Multiplying by a triangular inverse is faster than solving, and the jitter bounds its rounding error.
        self.upper_inverse = invert_factor(fit.upper)

    def predict(self, x: Array) -> tuple[Array, Array]:
        both = self.means_and_variance(x)
        return both[:, :-1], both[:, -1]

    def means_and_variance(self, x: Array) -> Array:
        """The answers of `predict` as one array.

        Args:
            x: Points, shape (points, inputs).

        Returns:
            A row per point, with a column for each output's mean and a last one for the variance.
        """

        def block(rows: slice) -> Array:
            points = x[rows]
            t, prior, residual = self._with_runs.parts(points)
            terms, run = self.model.mean(points), self._run_at(points)
            mean = self._mean(residual, terms, run)
            return _with_variances(mean, prior, *self._factors_from(t, terms), self.white, run)

        return by_rows(block, (len(x), self.y.shape[1] + 1), min(len(self.x), _WIDEST))

    def covariance(self, x: Array, z: Array) -> Array:
        explained_x, added_x = self._factors(x)
        explained_z, added_z = (explained_x, added_x) if z is x else self._factors(z)
        smooth = covariances(self.model.kernel, z)(x) - explained_x @ explained_z.T + added_x @ added_z.T
        return self._at_coincidences(smooth, x, z, self.white)

    def variance_gradient(self, x: Array) -> Array:
        def block(rows: slice) -> Array:
            explained, added = self._factors(x[rows])
            weights = multiply_in_place(explained + added @ self.q.T, self.upper_inverse, transposed=True)
            return self._error_gradient(x[rows], weights, added @ self.r_inverse.T)

        return by_rows(block, (len(x), x.shape[1]), min(len(self.x), _WIDEST))

    def leave_one_out(self) -> tuple[Array, Array]:
        return self._left_out(_squared_rows(self.upper_inverse) - _squared_rows(self.upper_inverse @ self.q))

    def regression_factor(self, x: Array) -> Array:
        """A factor of the covariance that comes from not knowing the regression coefficients.

        Args:
            x: Points, shape (points, inputs).

        Returns:
            F, shape (points, terms), where FF' is that part of `covariance(x, x)`.
        """
        return self._factors(x)[1] * (self._run_at(x) < 0)[:, None]

    def _factors(self, x: Array) -> tuple[Array, Array]:
        """Factors of the variance that the runs explain, and of what the unknown coefficients add."""
        return self._factors_from(self._with_runs(x), self.model.mean(x))

    def _factors_from(self, t: Array, terms: Array) -> tuple[Array, Array]:
        """It overwrites `t`."""
        explained = multiply_in_place(np.ascontiguousarray(t), self.upper_inverse)
        return explained, terms.dot(self.r_inverse) - explained.dot(self.q)


def _squared_rows(matrix: Array) -> Array:
    return np.einsum("ij,ij->i", matrix, matrix)


# With NumPy calls in place of this loop, a one-point prediction with a named kernel takes 1.3 times as long.
@njit(nogil=True, fastmath={"contract", "reassoc"})
def _with_variances(mean: Array, prior: Array, explained: Array, added: Array, white: float, run: Indices) -> Array:
    both = np.empty((len(mean), mean.shape[1] + 1))
    for row in range(len(mean)):
        less, more = 0.0, 0.0
        for column in range(explained.shape[1]):
            less += explained[row, column] ** 2
        for column in range(added.shape[1]):
            more += added[row, column] ** 2
        for column in range(mean.shape[1]):
            both[row, column] = mean[row, column]
        both[row, -1] = max(prior[row] - less + more, 0.0) + white if run[row] < 0 else 0.0
    return both
