"""Exact inference from the runs' values and gradients, which is known as gradient-enhanced kriging."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.linalg import blas

from emulate.gp.arrays import Array, Indices, by_rows
from emulate.gp.compiled.covariances import Covariances
from emulate.gp.derivatives.directions import directions_for
from emulate.gp.derivatives.tangents import Tangents
from emulate.gp.hyperparameters.parameters import ParameterGradients, add_gradients
from emulate.gp.inference.covariance import diagonal_of
from emulate.gp.inference.exact import Exact, ExactPosterior, LeastSquares, Regression, noise_at
from emulate.gp.kernels.base import Kernel, summed_for
from emulate.gp.kernels.mapped import Mapped
from emulate.gp.kernels.radial import Matern12, Radial
from emulate.gp.linalg.triangular import factorize, multiply_in_place
from emulate.gp.model import Evidence, Inference, Model, Posterior
from emulate.threads import serial_blas
from emulate_support.errors import InputError

_JITTER_RATIO = 100.0  # A derivative's jitter is that of a difference of values over a tenth of the unit range.


@dataclass(frozen=True, eq=False)
class GradientEnhanced(Inference):
    """Exact inference for one output, from its values and its gradients at the runs.

    Derivatives of a Gaussian process are jointly normal with its values (Rasmussen & Williams 2006, section 9.4). So
    this is `Exact` with a further row for each derivative, whose covariances come from `Kernel.derivatives` and the
    model's `gradient_error`. Its time is cubic in the number of rows.

    Args:
        gradients: A row for each run, and a column for each input, or for each of the first few. NaN is unknown.
        most: With more known entries than this, each gradient is projected onto the leading principal directions of
            all the gradients (their active subspace), as many of them as this number allows.
        otherwise: The inference for a model that has no `gradient_error`, and so ignores the gradients.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.linspace(0, 1, 5)[:, None]
        >>> model = gp.Model(gp.Gaussian(0.3), gradient_error=gp.GradientError())
        >>> fit = gp.fit(model, x, np.sin(6 * x[:, 0]), gp.GradientEnhanced(6 * np.cos(6 * x)))
        >>> fit.predict([0.1])[0].round(2), np.sin(0.6).round(2).item()
        (array([0.56]), 0.56)
    """

    gradients: Array
    most: int = 2000
    otherwise: Inference = field(default_factory=Exact)

    @cached_property
    def observed(self) -> tuple[Indices, Array]:
        """The run and the direction of each derivative that is used."""
        return directions_for(self.gradients, self.most)

    def through(self, slopes: Array) -> GradientEnhanced:
        # The directions are kept, so that the marginal likelihoods under different transforms are of the same data.
        return self._copy_with({"observed": self.observed, "gradients": self.gradients * slopes})

    def held(self, model: Model, x: Array) -> Inference:
        return self if self._applies_to(model) else self.otherwise.held(model, x)

    def evidence(self, model: Model, x: Array, y: Array) -> Evidence:
        if not self._applies_to(model):
            return self.otherwise.evidence(model, x, y)
        return self.evidence_and_pull(model, x, y)[0]

    @serial_blas
    def evidence_and_pull(self, model: Model, x: Array, y: Array) -> tuple[Evidence, Array]:
        """The log marginal likelihood, with what a transform of the outputs needs to be fitted by it.

        Args:
            model: The model, which must have a `gradient_error`.
            x: The runs' inputs, shape (runs, inputs).
            y: Their outputs, shape (runs, 1).

        Returns:
            The `evidence`, and its derivative with respect to the log of a factor on each run's gradient.
        """
        return _JointRegression(model, x, y, self).evidence()

    @serial_blas
    def posterior(self, model: Model, x: Array, y: Array) -> Posterior:
        if not self._applies_to(model):
            return self.otherwise.posterior(model, x, y)
        return GradientPosterior(model, x, y, self)

    def _applies_to(self, model: Model) -> bool:
        return model.gradient_error is not None and len(self.observed[0]) > 0


class _JointRegression(Regression):
    """The regression whose rows are the values and then the derivatives."""

    def __init__(self, model: Model, x: Array, y: Array, inference: GradientEnhanced) -> None:
        (sites, directions), (runs, inputs) = inference.observed, inference.gradients.shape
        if y.shape != (runs, 1) or inputs > x.shape[1]:
            raise InputError(
                f"Gradients of shape {runs, inputs} do not suit inputs {x.shape} and one output {y.shape}."
            )
        assert model.gradient_error
        self.model, self._error, self._directions = model, model.gradient_error, directions
        self.tangents = Tangents.of(x, sites, np.pad(directions, ((0, 0), (0, x.shape[1] - inputs))))
        known = np.isfinite(inference.gradients)
        self._gradients = np.where(known, inference.gradients, 0.0) / self._error.factor.value
        variances, self._pull_variances = self._error.variances(self._gradients, known)
        self.derivatives = np.einsum("ij,ij->i", directions, self._gradients[sites])
        self.derivative_noise = np.einsum("ij,ij->i", directions**2, variances[sites])
        self.noise, self._pull_noise = noise_at(model, x)
        self._prior, self._pull_kernel = model.kernel.derivatives(self.tangents, self.tangents)
        matrix, prior_variances = np.tril(self._prior).T, self._prior.diagonal()[:runs]
        self.white, jitter = model.white(prior_variances), _JITTER_RATIO * model.jitter * prior_variances.mean()
        matrix[runs:, runs:] *= 1 + self._error.discrepancy.value
        diagonal_of(matrix)[:] += np.concatenate([self.white + self.noise, jitter + self.derivative_noise])
        self.upper = factorize(matrix)
        columns = np.column_stack([terms_of(model, self.tangents), np.concatenate([y[:, 0], self.derivatives])])
        LeastSquares.__init__(self, blas.dtrsm(1.0, self.upper, columns, trans_a=True), 1)

    def evidence(self) -> tuple[Evidence, Array]:
        runs, error, summed = self.tangents.count, self._error, self.tangents.summed
        value, parameters, by_noise, alpha, precision = self.value_and_gradients()
        by_observation, weights = -alpha * precision, self._directions**2
        by_size, by_gradient = self._pull_variances(summed(by_noise[runs:, None] * weights))
        by_log = (by_gradient + summed(by_observation[runs:] * self._directions)) * self._gradients
        # The density is that of the gradients as they were given, so dividing them by the factor has a Jacobian.
        counts, factor = weights.sum(axis=0), error.factor.value
        by_factor = summed_for(error.factor, -(by_log.sum(axis=0) + counts) / factor)
        parameters = add_gradients(parameters, self._pull_noise(by_noise[:runs])) | by_factor | {error.noise: by_size}
        return Evidence(value - (counts * np.log(factor)).sum(), parameters, by_observation[:runs]), by_log.sum(axis=1)

    def _pullback(self, upper: Array) -> ParameterGradients:
        """From the upper triangle of 2 dL/dA, under which lie zeros."""
        runs, model, discrepancy = self.tangents.count, self.model, self._error.discrepancy
        by_matrix, by_diagonal = upper.T + upper, 0.5 * upper.diagonal()
        by_matrix *= 0.5
        diagonal_of(by_matrix)[:] = by_diagonal
        by_white, by_jitter = by_diagonal[:runs].sum(), _JITTER_RATIO * by_diagonal[runs:].sum()
        own = {discrepancy: np.einsum("ij,ij->", by_matrix[runs:, runs:], self._prior[runs:, runs:])}
        by_matrix[runs:, runs:] *= 1 + discrepancy.value
        diagonal_of(by_matrix)[:runs] += model.jitter / runs * (by_white + by_jitter)
        own |= {model.roughness: by_white} if model.roughness else {}
        return add_gradients(self._pull_kernel(by_matrix).parameters, own)


def terms_of(model: Model, tangents: Tangents) -> Array:
    """The regression terms at the points, and then their derivatives along the directions."""
    terms, points = model.mean(tangents.points), tangents.points
    gradients = (model.mean.input_gradient(points, np.broadcast_to(one, terms.shape)) for one in np.eye(terms.shape[1]))
    along = [np.einsum("ij,ij->i", gradient[tangents.sites], tangents.directions) for gradient in gradients]
    return np.concatenate([terms, np.reshape(along, (terms.shape[1], len(tangents.sites))).T])


def differenced_parts(kernel: Kernel) -> list[Kernel]:
    """The parts of a kernel whose `derivatives` are taken by central differences."""
    is_differenced = (
        type(kernel).derivatives is Kernel.derivatives
        or (isinstance(kernel, Mapped) and type(kernel).pushed is Mapped.pushed)
        or (isinstance(kernel, Radial) and not isinstance(kernel, Matern12) and kernel._differentiable_order() is None)
    )
    inner = (part for part in vars(kernel).values() if isinstance(part, Kernel))
    return [kernel] if is_differenced else [found for part in inner for found in differenced_parts(part)]


class GradientPosterior(ExactPosterior):
    """The `Posterior` that `GradientEnhanced` gives. It is `ExactPosterior` with a longer vector t.

        t = (k(x, x_1), ..., k(x, x_n), v_1 . dk(x, z)/dz at z = x_s1, ..., v_m . dk(x, z)/dz at z = x_sm)

    The directions v and their runs s are in `tangents`, and `weights` and the factor have a row for each entry of t.
    A run that is left out takes its gradient with it.

    Args:
        model: The model, which must have a `gradient_error`.
        x: The runs' inputs, shape (runs, inputs).
        y: Their outputs, shape (runs, 1).
        inference: It holds the gradients.

    Attributes:
        tangents: The runs, and the directions of their derivatives.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.linspace(0, 1, 5)[:, None]
        >>> model = gp.Model(gp.Gaussian(0.3), gradient_error=gp.GradientError())
        >>> gp.GradientPosterior(model, x, x**2, gp.GradientEnhanced(2 * x)).weights.shape
        (10, 1)
    """

    def __init__(self, model: Model, x: Array, y: Array, inference: GradientEnhanced) -> None:
        fit = _JointRegression(model, x, y, inference)
        super().__init__(model, x, y, fit)
        self.tangents = fit.tangents
        self._with_runs = Covariances(self._covariances, model.kernel.diagonal, self.weights)
        self._derivatives, self._derivative_noise = fit.derivatives, fit.derivative_noise
        # In the mean, each run's directions add up to one, which spares most of the work when there are many inputs.
        runs = len(x)
        self.summed = Tangents.of(
            x, np.arange(runs), fit.tangents.summed(self.weights[runs:] * fit.tangents.directions)
        )
        self._summed_weights = np.concatenate([self.weights[:runs], np.ones((runs, 1))])
        if differenced_parts(model.kernel):  # Differences are not linear in their directions, so those cannot be added.
            self.summed, self._summed_weights = fit.tangents, self.weights

    def mean(self, x: Array) -> Array:
        def block(rows: slice) -> Array:
            t = self.model.kernel.derivatives(Tangents.values_at(x[rows]), self.summed)[0]
            smooth, run = t @ self._summed_weights + self.model.mean(x[rows]) @ self.coefficients, self._run_at(x[rows])
            return np.where(run[:, None] < 0, smooth, self.y[run])

        return by_rows(block, (len(x), 1), self.x.size)

    def mean_gradient(self, x: Array, mix: Array) -> Array:
        def block(rows: slice) -> Array:
            regression = self.model.mean.input_gradient(x[rows], self.coefficients.T)
            return self._gradients(x[rows], self.summed) @ self._summed_weights[:, 0] + regression

        return mix * by_rows(block, (len(x), x.shape[1]), self.x.size)

    def variance_gradient(self, x: Array) -> Array:
        def block(rows: slice) -> Array:
            explained, added = self._factors(x[rows])
            weights = multiply_in_place(explained + added @ self.q.T, self.upper_inverse, transposed=True)
            apart = self._error_gradient(x[rows], np.zeros(len(self.x)), added @ self.r_inverse.T)
            return apart - 2 * np.einsum("pir,pr->pi", self._gradients(x[rows], self.tangents), weights)

        return by_rows(block, (len(x), x.shape[1]), self.tangents.rows.size)

    def leave_one_out(self) -> tuple[Array, Array]:
        errors, variances = self._left_out_runs
        return errors[:, None].copy(), variances.copy()

    def relative_error(self) -> float:
        """How far the gradients seem to be off.

        Returns:
            The root-mean-square error of the observed derivatives, as a share of their root-mean-square size.
        """
        assert self.model.gradient_error
        runs, noise = len(self.x), self._derivative_noise
        factor, directions = self.model.gradient_error.factor.value, self.tangents.directions
        factors = directions[:, : factor.size] ** 2 @ factor if factor.size > 1 else factor
        residual = self.model.kernel.derivatives(self.tangents, self.summed)[0] @ self._summed_weights
        fitted = (residual + terms_of(self.model, self.tangents) @ self.coefficients)[runs:, 0]
        smooth = factors * (self._derivatives - noise * self.weights[runs:, 0]) - fitted
        error = np.mean(smooth**2 + factors**2 * noise * self.variance)
        return float(np.sqrt(error / (np.mean((factors * self._derivatives) ** 2) + 1e-300)))

    @cached_property
    def _left_out_runs(self) -> tuple[Array, Array]:
        """With P the precision of all the rows, a run's rows B have the errors P_BB^-1 (P y)_B and variance P_BB^-1."""
        runs, starts = len(self.x), self.tangents.starts
        errors, variances = np.empty((2, runs))
        for run in range(runs):
            rows = np.r_[run, runs + starts[run] : runs + starts[run + 1]]
            root = self.upper_inverse[rows]
            root = root - root @ self.q @ self.q.T
            precision = root @ root.T
            diagonal_of(precision)[:] += (
                1e-14 * precision.diagonal() + 1e-30
            )  # A run may alone determine a coefficient.
            first = np.linalg.solve(precision, np.eye(len(rows))[0])
            errors[run], variances[run] = first @ self.weights[rows, 0], first[0]
        return errors, variances

    def _covariances(self, x: Array) -> Array:
        def block(rows: slice) -> Array:
            return self.model.kernel.derivatives(Tangents.values_at(x[rows]), self.tangents)[0]

        return by_rows(block, (len(x), len(self.tangents.rows)), self.x.size)

    def _gradients(self, x: Array, others: Tangents) -> Array:
        """The gradient at each point of its covariance with each row of `others`: shape (points, inputs, rows)."""
        matrix = self.model.kernel.derivatives(Tangents.gradients_at(x), others)[0]
        return matrix[len(x) :].reshape(*x.shape, len(others.rows))
