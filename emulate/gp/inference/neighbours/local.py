"""A posterior for many runs, made of exact posteriors that each see the runs in and around one cell."""

import threading
import weakref
from collections import deque
from collections.abc import Callable

import numpy as np

from emulate.gp.arrays import Array, Indices
from emulate.gp.inference.exact import ExactPosterior, LeastSquares, Regression
from emulate.gp.inference.interpolant import Interpolant
from emulate.gp.inference.neighbours.cells import Cells, kernel_scaling, nearest
from emulate.gp.model import Model
from emulate.threads import in_parallel, serial_blas

_KEPT_BYTES = 3 * 2**28  # All posteriors together keep this much of their cells' factors, and remake the rest.
_kept: deque[tuple[weakref.ref["LocalPosterior"], int, int]] = deque()  # owner, cell and bytes, the oldest first
_keeping = threading.Lock()


class LocalPosterior:
    """See `Posterior`. The cells share the coefficients and the variance, which `fit` estimated from all the runs.

    Given the coefficients, errors in different cells are independent. The mean steps at a cell's border, by about
    the size of its error there, and gradients are those within the cell.
    """

    def __init__(self, model: Model, x: Array, y: Array, noise: Array, fit: LeastSquares, size: int, border: int):
        self.model, self.x, self.y, self.noise, self.fit, self.border = model, x, y, noise, fit, border
        self.dof, self.variance = fit.dof_and_variance(model.integrate_variance)
        r_inverse = np.linalg.inv(fit.r)
        self.coefficients, self.coefficient_covariance = r_inverse @ fit.projection, r_inverse @ r_inverse.T
        self.white = model.white(model.kernel.diagonal(x))
        self.scaling = kernel_scaling(model.kernel, x)
        points = x @ self.scaling
        self.cells, self._columns = Cells(points, size), points.T.copy()
        self._weights: dict[int, tuple[Indices, Array]] = {}
        self._posteriors: dict[int, ExactPosterior] = {}

    def mean(self, x: Array) -> Array:
        return self._by_cell(x, self.y.shape[1], lambda cell, at: self._interpolant(cell).mean(x[at]))

    def predict(self, x: Array) -> tuple[Array, Array]:
        both = self._by_cell(x, self.y.shape[1] + 1, lambda cell, at: self.posterior_of(cell).means_and_variance(x[at]))
        return both[:, :-1], both[:, -1]

    @serial_blas
    def covariance(self, x: Array, z: Array) -> Array:
        added = np.empty((len(x) + len(z), len(self.coefficients)))
        points = np.concatenate([x, z])

        def within(group: tuple[int, Indices]) -> tuple[tuple[Indices, ...], Array]:
            cell, rows = group
            posterior, left, right = self.posterior_of(cell), rows[rows < len(x)], rows[rows >= len(x)] - len(x)
            added[rows] = posterior.regression_factor(points[rows])
            return np.ix_(left, right), posterior.covariance(x[left], z[right])

        parts = in_parallel(within, self._groups(points))
        covariance = added[: len(x)] @ added[len(x) :].T
        for place, own in parts:
            covariance[place] = own
        return covariance

    def mean_gradient(self, x: Array, mix: Array) -> Array:
        mix = np.broadcast_to(mix, (len(x), self.y.shape[1]))
        return self._by_cell(x, x.shape[1], lambda cell, at: self._interpolant(cell).mean_gradient(x[at], mix[at]))

    def variance_gradient(self, x: Array) -> Array:
        return self._by_cell(x, x.shape[1], lambda cell, at: self.posterior_of(cell).variance_gradient(x[at]))

    def leave_one_out(self) -> tuple[Array, Array]:
        errors, shares = np.empty(self.y.shape), np.empty(len(self.x))

        def fill(cell: int) -> None:
            rows = self.cells.rows[cell]
            errors[rows], shares[rows] = (part[: len(rows)] for part in self.posterior_of(cell).leave_one_out())

        in_parallel(fill, range(len(self.cells.rows)))
        return errors, shares

    def _by_cell(self, x: Array, width: int, question: Callable[[int, Indices], Array]) -> Array:
        """The `question` takes a cell, and the rows of `x` that lie in it."""
        answers = np.empty((len(x), width))

        def answer(group: tuple[int, Indices]) -> None:
            cell, rows = group
            answers[rows] = question(cell, rows)

        in_parallel(answer, self._groups(x))
        return answers

    def _groups(self, x: Array) -> list[tuple[int, Indices]]:
        """Each cell that holds any of the points, with their rows."""
        cells = self.cells.find(x @ self.scaling)
        order = np.argsort(cells, kind="stable")
        found, starts = np.unique(cells[order], return_index=True)
        return list(zip(found.tolist(), np.split(order, starts)[1:], strict=True))

    def _regression(self, cell: int) -> tuple[Indices, Regression]:
        """On the runs that a cell sees, its own first."""
        own = self.cells.rows[cell]
        near = nearest(self._columns, self._columns[:, own].T, len(own) + self.border)
        rows = np.concatenate([own, np.setdiff1d(near, own)])
        fit = Regression(self.model, self.x[rows], self.y[rows], self.noise[rows], whole=self.fit)
        self._weights[cell] = rows, fit.solve(fit.residuals)
        return rows, fit

    def rows_and_weights(self, cell: int) -> tuple[Indices, Array]:
        """The runs that a cell sees, and the weights of their covariances in its mean."""
        if cell not in self._weights:
            self._regression(cell)
        return self._weights[cell]

    def _interpolant(self, cell: int) -> Interpolant:
        if posterior := self._posteriors.get(cell):
            return posterior
        rows, weights = self.rows_and_weights(cell)
        return Interpolant(self.model, self.x[rows], self.y[rows], self.noise[rows], weights, self.coefficients)

    def posterior_of(self, cell: int) -> ExactPosterior:
        if posterior := self._posteriors.get(cell):
            return posterior
        rows, fit = self._regression(cell)
        posterior = self._posteriors[cell] = ExactPosterior(self.model, self.x[rows], self.y[rows], fit)
        with _keeping:
            _kept.append((weakref.ref(self), cell, fit.upper.nbytes))
            while sum(size for *_, size in _kept) > _KEPT_BYTES:
                reference, oldest, _ = _kept.popleft()
                if owner := reference():
                    owner._posteriors.pop(oldest, None)
        return posterior
