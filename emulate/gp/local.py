"""A posterior for many runs, made of exact posteriors that each see the runs in and around one cell."""

from collections.abc import Callable

import numpy as np

from emulate.gp.arrays import Array, Indices
from emulate.gp.exact import ExactPosterior, LeastSquares, Regression
from emulate.gp.model import Model
from emulate.gp.neighbours import Cells, kernel_scaling, nearest
from emulate.threads import in_parallel

_KEPT_BYTES = 2**27  # of cells' factors; the others are made again when they are needed


class LocalPosterior:
    """See `Posterior`. The cells share the coefficients and the variance, which `fit` estimated from all the runs.

    Given the coefficients, errors in different cells are independent. The mean steps at a cell's border, by about
    the size of its error there, and gradients are those within the cell.
    """

    def __init__(self, model: Model, x: Array, y: Array, noise: Array, fit: LeastSquares, size: int, border: int):
        self.model, self.x, self.y, self._noise, self._fit, self._border = model, x, y, noise, fit, border
        self.dof, self.variance = fit.spread(model.integrate_variance)
        r_inverse = np.linalg.inv(fit.r)
        self.coefficients, self.coefficient_covariance = r_inverse @ fit.projection, r_inverse @ r_inverse.T
        self.white = model.white(model.kernel.diagonal(x))
        self._scaling = kernel_scaling(model.kernel, x)
        points = x @ self._scaling
        self._cells, self._columns = Cells(points, size), points.T.copy()
        self._room = _KEPT_BYTES // (8 * (size + border) ** 2)
        self._kept: dict[int, ExactPosterior] = {}

    def mean(self, x: Array) -> Array:
        return self._by_cell(x, np.empty((len(x), self.y.shape[1])), ExactPosterior.mean)

    def predict(self, x: Array) -> tuple[Array, Array]:
        both = self._by_cell(x, np.empty((len(x), self.y.shape[1] + 1)), ExactPosterior.side_by_side)
        return both[:, :-1], both[:, -1]

    def covariance(self, x: Array, z: Array) -> Array:
        added = np.empty((len(x) + len(z), len(self.coefficients)))
        points, within = np.concatenate([x, z]), []
        for cell, rows in self._groups(points):
            posterior, left, right = self._posterior(cell), rows[rows < len(x)], rows[rows >= len(x)] - len(x)
            added[rows] = posterior.regression_factor(points[rows])
            within.append((np.ix_(left, right), posterior.covariance(x[left], z[right])))
        covariance = added[: len(x)] @ added[len(x) :].T
        for place, own in within:
            covariance[place] = own
        return covariance

    def mean_gradient(self, x: Array, output: int) -> Array:
        return self._by_cell(x, np.empty(x.shape), lambda posterior, x: posterior.mean_gradient(x, output))

    def variance_gradient(self, x: Array) -> Array:
        return self._by_cell(x, np.empty(x.shape), ExactPosterior.variance_gradient)

    def leave_one_out(self) -> tuple[Array, Array]:
        errors, shares = np.empty(self.y.shape), np.empty(len(self.x))
        parts = in_parallel(lambda cell: self._posterior(cell).leave_one_out(), range(len(self._cells.rows)))
        for rows, (error, share) in zip(self._cells.rows, parts, strict=True):
            errors[rows], shares[rows] = error[: len(rows)], share[: len(rows)]
        return errors, shares

    def _by_cell(self, x: Array, answers: Array, question: Callable[[ExactPosterior, Array], Array]) -> Array:
        def answer(group: tuple[int, Indices]) -> None:
            cell, rows = group
            answers[rows] = question(self._posterior(cell), x[rows])

        in_parallel(answer, self._groups(x))
        return answers

    def _groups(self, x: Array) -> list[tuple[int, Indices]]:
        """Each cell that holds any of the points, with their rows."""
        cells = self._cells.find(x @ self._scaling)
        order = np.argsort(cells, kind="stable")
        found, starts = np.unique(cells[order], return_index=True)
        return list(zip(found.tolist(), np.split(order, starts)[1:], strict=True))

    def _posterior(self, cell: int) -> ExactPosterior:
        """The cell's own runs come first in it."""
        if cell in self._kept:
            return self._kept[cell]
        own = self._cells.rows[cell]
        near = nearest(self._columns, self._columns[:, own].T, len(own) + self._border)
        rows = np.concatenate([own, np.setdiff1d(near, own)])
        x, y = self.x[rows], self.y[rows]
        posterior = ExactPosterior(self.model, x, y, Regression(self.model, x, y, self._noise[rows], whole=self._fit))
        if len(self._kept) < self._room:
            self._kept[cell] = posterior
        return posterior
