"""Inference that never holds the runs' covariance A: conjugate gradients, with traces from random probes.

After Gibbs & MacKay (1997) and Gardner et al. (2018). The preconditioner is Vecchia's sparse G, with G A G' near I.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np
from scipy.linalg import eigh_tridiagonal

from emulate.gp.arrays import Array, by_rows, row_blocks
from emulate.gp.compiled.covariances import covariances
from emulate.gp.hyperparameters.parameters import ParameterGradients, add_gradients
from emulate.gp.inference.exact import LeastSquares, noise_at
from emulate.gp.inference.interpolant import Interpolant
from emulate.gp.inference.neighbours.vecchia import Vecchia
from emulate.gp.linalg.pairs import TILE, Pairs
from emulate.gp.model import Evidence, Inference, Model
from emulate.threads import in_batches, serial_blas
from emulate_support.errors import InputError, whole_number
from emulate_support.progress import track

_LEAST_ROWS = 32  # With fewer rows of A at a time, preparing the points would cost more than the kernel's values.
_SOLVED_ENTRIES = 2**22  # The most points times runs in one batch of solves.


@dataclass(frozen=True, eq=False)
class ConjugateGradients(Inference):
    """What `Exact` gives, by preconditioned conjugate gradients, in memory proportional to the runs.

    Each iteration evaluates the kernel for every pair of runs. The log determinant and its gradients are estimated from
    random probe vectors, which are the same at every call (Gibbs & MacKay 1997; Gardner et al. 2018).

    Args:
        probes: The number of probe vectors.
        tolerance: The relative residual of a posterior's solves. The log marginal likelihood uses its square root.
        iterations: The most iterations of one solve.
        preconditioner: The `Vecchia` approximation that preconditions the solves.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.linspace(0, 1, 12)[:, None]
        >>> y = np.sin(6 * x)
        >>> posterior = gp.ConjugateGradients().posterior(gp.Model(gp.Matern52(0.3)), x, y)
        >>> posterior.mean(np.array([[0.25]])).round(1)
        array([[1.]])
    """

    probes: int = 16
    tolerance: float = 1e-7
    iterations: int = 1000
    preconditioner: Any = field(default_factory=Vecchia)

    def __post_init__(self) -> None:
        whole_number(self.probes, "probes")
        whole_number(self.iterations, "iterations")
        if not 0 < self.tolerance < 1:
            raise InputError(f"tolerance must lie between 0 and 1, not {self.tolerance!r}")

    @serial_blas
    def evidence(self, model: Model, x: Array, y: Array) -> Evidence:
        system, outputs = _System(model, x, self, self.tolerance**0.5), y.shape[1]
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (len(x), self.probes))
        fit, alpha, basis, solved, log_determinant = system.regression(y, probes)
        half_log_det = system.half_log_det + log_determinant / 2
        value, precision = fit.log_marginal_likelihood(half_log_det, model.integrate_variance)
        # As in `Regression.value_and_gradients`, with A^-1 = the mean over probes z of (A^-1 G^-1 z)(G' z)'.
        known = np.hstack([alpha * np.sqrt(precision), basis * outputs**0.5])
        left, right = np.hstack([known, -outputs / self.probes * solved]), np.hstack([known, system.unwhiten(probes)])
        return Evidence(value, system.pullback(left / 2, right), -alpha * precision)

    @serial_blas
    def posterior(self, model: Model, x: Array, y: Array) -> IterativePosterior:
        return IterativePosterior(_System(model, x, self, self.tolerance), y)

    def held(self, model: Model, x: Array) -> ConjugateGradients:
        return replace(self, preconditioner=self.preconditioner.held(model, x))


class _System:
    """Products with A and with G, and solves."""

    def __init__(self, model: Model, x: Array, settings: ConjugateGradients, tolerance: float) -> None:
        self.model, self.x = model, np.asfortranarray(x)
        self._tolerance, self._iterations = tolerance, settings.iterations
        self.noise, self._pull_noise = noise_at(model, x)
        self.white = model.white(model.kernel.diagonal(x))
        self._parts, self.half_log_det = settings.preconditioner.held(model, x).whitener(model, x, self.noise)

    def whiten(self, columns: Array) -> Array:
        """G times the columns."""
        return np.concatenate([w.T @ columns[rows] for rows, w in self._parts])

    def unwhiten(self, columns: Array) -> Array:
        """G' times the columns."""
        product, start = np.zeros(columns.shape), 0
        for rows, w in self._parts:
            product[rows] += w @ columns[start : start + w.shape[1]]
            start += w.shape[1]
        return product

    def times(self, columns: Array) -> Array:
        x, shape = self.x, (len(columns), columns.shape[1])
        entries = max(2**18, _LEAST_ROWS * len(x))
        with_runs = covariances(self.model.kernel, x)
        smooth = by_rows(lambda rows: with_runs(x[rows]) @ columns, shape, len(x), entries)
        return smooth + (self.white + self.noise)[:, None] * columns

    def pullback(self, left: Array, right: Array) -> ParameterGradients:
        """The gradients for the parameters, if dL/dA = left right'."""
        kernel, x, by_noise = self.model.kernel, self.x, np.einsum("ij,ij->i", left, right)

        def pull(rows: slice) -> ParameterGradients:
            return kernel.evaluate(Pairs.between(x[rows], x))[1]((left[rows] @ right.T).ravel()).parameters

        by_jitter = kernel.evaluate(Pairs.diagonal(x))[1](np.full(len(x), self.model.jitter * by_noise.mean()))
        gradients = add_gradients(by_jitter.parameters, self._pull_noise(by_noise))
        gradients = add_gradients(gradients, {self.model.roughness: by_noise.sum()} if self.model.roughness else {})
        return reduce(add_gradients, in_batches(pull, row_blocks(len(x), len(x), max(TILE, 8 * len(x)))), gradients)

    def regression(self, y: Array, probes: Array) -> tuple[LeastSquares, Array, Array, Array, float]:
        """The fit, A^-1 times its residuals, A^-1 H R^-1, A^-1 G^-1 `probes`, and their estimate of log |G A G'|."""
        # The preconditioner's own regression is subtracted first, so that the tolerance applies to what is left.
        approximate = LeastSquares(self.whiten(np.hstack([self.model.mean(self.x), y])), y.shape[1])
        solved, steps = self._solve_whitened(np.hstack([approximate.q, approximate.residuals, probes]))
        by_terms, by_outputs, by_probes = np.split(solved, np.cumsum([len(approximate.r), y.shape[1]]), axis=1)
        root = np.linalg.cholesky(approximate.q.T @ by_terms).T
        basis = by_terms @ np.linalg.inv(root)
        shift = basis.T @ approximate.residuals
        alpha = by_outputs - basis @ shift
        sum_of_squares = np.maximum(np.einsum("ij,ij->j", approximate.residuals, alpha), 0.0)
        summary = np.hstack([root @ approximate.r, root @ approximate.projection + shift])
        fit = LeastSquares(summary, y.shape[1], sum_of_squares, approximate.dof)
        logs = [_mean_log(*steps[:, :, -1 - probe].T) for probe in range(probes.shape[1])]
        solutions = self.unwhiten(alpha), self.unwhiten(basis), self.unwhiten(by_probes)
        return fit, *solutions, len(y) * sum(logs) / max(len(logs), 1)

    def solve(self, columns: Array) -> Array:
        return self.unwhiten(self._solve_whitened(self.whiten(columns))[0])

    def _solve_whitened(self, columns: Array) -> tuple[Array, Array]:
        """(G A G')^-1 times the columns, and for each iteration every column's step and ratio of squared residuals."""
        solved, residuals, directions = np.zeros(columns.shape), columns.copy(), columns.copy()
        squares = np.einsum("ij,ij->j", columns, columns)
        enough = self._tolerance**2 * squares
        history: list[Array] = []
        while len(active := np.flatnonzero(~(squares <= enough))):
            along = directions[:, active]
            product = self.whiten(self.times(self.unwhiten(along)))
            curvature = np.einsum("ij,ij->j", along, product)
            if len(history) == self._iterations or not (curvature > 0).all():
                raise np.linalg.LinAlgError(
                    f"Conjugate gradients had not converged after {len(history)} iterations. "
                    "Allow more, give the preconditioner more neighbours, or give the model more jitter."
                )
            step, ratio = record = np.zeros((2, len(squares)))
            step[active] = squares[active] / curvature
            solved[:, active] += step[active] * along
            residuals[:, active] -= step[active] * product
            ratio[active] = (residuals[:, active] ** 2).sum(axis=0) / squares[active]
            directions[:, active] = residuals[:, active] + ratio[active] * along
            squares *= ratio
            history.append(record)
        return solved, np.reshape(history, (len(history), 2, len(squares)))


def _mean_log(steps: Array, ratios: Array) -> float:
    """z' log(B) z / z'z by Lanczos quadrature, from the history of solving for z (Saad 2003, section 6.7.3)."""
    steps, ratios = steps[steps > 0], ratios[steps > 0][:-1]
    diagonal, beside = 1 / steps + np.r_[0.0, ratios / steps[:-1]], np.sqrt(ratios) / steps[:-1]
    # The default driver, which divides and conquers, now and then fails to converge on such a matrix.
    nodes, vectors = eigh_tridiagonal(diagonal, beside, lapack_driver="stev")
    return float(vectors[0] ** 2 @ np.log(nodes))


class IterativePosterior(Interpolant):
    """See `Posterior`. The mean is cheap. All else takes a solve for each point, and `leave_one_out` for each run."""

    def __init__(self, system: _System, y: Array) -> None:
        fit, weights, self._basis, _, _ = system.regression(y, np.empty((len(y), 0)))
        self.dof, self.variance = fit.dof_and_variance(system.model.integrate_variance)
        self._system, self.white, self._r_inverse = system, system.white, np.linalg.inv(fit.r)
        self.coefficient_covariance = self._r_inverse @ self._r_inverse.T
        super().__init__(system.model, system.x, y, system.noise, weights, self._r_inverse @ fit.projection)

    @serial_blas
    def predict(self, x: Array) -> tuple[Array, Array]:
        smooth = self.model.kernel.diagonal(x).copy()
        for rows in self._batches(len(x)):
            t, solved, added = self._solved(x[rows])
            smooth[rows] += (added**2).sum(axis=1) - (solved * (2 * t - self._system.times(solved))).sum(axis=0)
        return self.mean(x), (np.maximum(smooth, 0.0) + self.white) * (self._run_at(x) < 0)

    @serial_blas
    def covariance(self, x: Array, z: Array) -> Array:
        """That of the errors made with the solves as they are, so that it is sound at any tolerance."""
        t_x, solved_x, added_x = own = self._solved(x)
        t_z, solved_z, added_z = own if z is x else self._solved(z)
        explained = t_x.T @ solved_z + solved_x.T @ (t_z - self._system.times(solved_z))
        return self._at_coincidences(self.model.kernel(x, z) - explained + added_x @ added_z.T, x, z, self.white)

    @serial_blas
    def variance_gradient(self, x: Array) -> Array:
        gradient = np.empty(x.shape)
        for rows in self._batches(len(x)):
            _, solved, added = self._solved(x[rows])
            weights = solved.T + added @ self._basis.T
            gradient[rows] = self._error_gradient(x[rows], weights, added @ self._r_inverse.T)
        return gradient

    @serial_blas
    def leave_one_out(self) -> tuple[Array, Array]:
        precision = -(self._basis**2).sum(axis=1)
        for rows in self._batches(len(self.x)):
            units = np.eye(len(self.x), rows.stop - rows.start, -rows.start)
            precision[rows] += self._system.solve(units)[rows].diagonal()
        return self._left_out(precision)

    def _batches(self, count: int) -> Any:
        return track(row_blocks(count, len(self.x), _SOLVED_ENTRIES), "Solving")

    def _solved(self, x: Array) -> tuple[Array, Array, Array]:
        """The points' covariances t with the runs, A^-1 t, and a factor of what the unknown coefficients add."""
        t = self._with_runs(x).T
        return t, self._system.solve(t), self.model.mean(x) @ self._r_inverse - t.T @ self._basis
