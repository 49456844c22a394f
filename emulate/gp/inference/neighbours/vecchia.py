"""Inference for many runs, from the runs near each other: time and memory grow in proportion to their number.

The likelihood is Vecchia's (1988) product of conditionals. Nearness is measured in inputs scaled by the kernel
(Katzfuss, Guinness & Lawrence 2022), and runs are conditioned a compact block at a time (Stein, Chi & Welty 2004).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from emulate.gp.arrays import Array, Indices
from emulate.gp.hyperparameters.parameters import Objective, ParameterGradients, ParameterPullback, add_gradients
from emulate.gp.inference.covariance import factored_covariance
from emulate.gp.inference.exact import LeastSquares, noise_at
from emulate.gp.inference.neighbours.cells import Cells, kernel_scaling, nearest
from emulate.gp.inference.neighbours.local import LocalPosterior
from emulate.gp.linalg.triangular import solve_in_place
from emulate.gp.model import Evidence, Inference, Model, held_from_start
from emulate.threads import in_batches, in_parallel, serial_blas
from emulate_support.errors import whole_number


class _Block(NamedTuple):
    """The runs `rows[given:]`, conditioned on the runs `rows[:given]`."""

    rows: Indices
    given: int

    def factor(self, model: Model, x: Array, noise: Array) -> tuple[Array, float, ParameterPullback]:
        """U for all its rows, its own runs' share of log |U|, and the pullback of their covariance."""
        upper, _, pullback = factored_covariance(model, x[self.rows], noise[self.rows])
        return upper, np.log(upper.diagonal()[self.given :]).sum(), pullback

    def whitener(self, upper: Array) -> Array:
        """Its own runs' columns of U^-1."""
        return solve_in_place(upper, np.eye(len(upper), len(upper) - self.given, -self.given, order="F"))


@dataclass(frozen=True, eq=False)
class Vecchia(Inference):
    """Vecchia's (1988) nearest-neighbour approximation, whose time and memory grow in proportion to the runs.

        p(y) = prod(p(y_b | the earlier runs nearest to b)), over blocks b of runs

    The posterior cuts space into cells, and predicts in each from the runs in and around it. Both are exact if they
    take in every run.

    Which runs are neighbours depends on the kernel, so `evidence` has small jumps. Optimise with `objective`, or with
    `held(start, x).evidence`, which keep the neighbours fixed. Start from a model that knows roughly which inputs
    matter, such as a fit to a few hundred runs.

    Args:
        block: The number of runs in a block.
        neighbours: The number of earlier runs on which a block is conditioned.
        cell: The number of runs in a cell of the posterior.
        border: The number of runs around a cell that it also uses.
        searched: `objective` uses a random sample of at most this many runs. `evidence` and `posterior` use all.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.linspace(0, 1, 12)[:, None]
        >>> y = np.sin(6 * x)
        >>> posterior = gp.Vecchia(cell=4, border=4).posterior(gp.Model(gp.Matern52(0.3)), x, y)
        >>> posterior.mean(np.array([[0.25]])).round(1)
        array([[1.]])
    """

    block: int = 64
    neighbours: int = 128
    cell: int = 128
    border: int = 512
    searched: int = 10_000

    def __post_init__(self) -> None:
        for name in ("block", "neighbours", "cell", "border", "searched"):
            whole_number(getattr(self, name), name)

    def evidence(self, model: Model, x: Array, y: Array) -> Evidence:
        return self.held(model, x).evidence(model, x, y)

    @serial_blas
    def posterior(self, model: Model, x: Array, y: Array) -> LocalPosterior:
        noise = noise_at(model, x)[0]
        fit = self.held(model, x).regression(model, x, np.hstack([model.mean(x), y]), noise, y.shape[1])[0]
        return LocalPosterior(model, x, y, noise, fit, self.cell, self.border)

    def objective(self, x: Array, y: Array) -> Objective[Model]:
        return held_from_start(lambda start: self._conditionals(start, x, self.searched), x, y)

    def held(self, model: Model, x: Array) -> _Conditionals:
        return self._conditionals(model, x, len(x))

    def _conditionals(self, model: Model, x: Array, count: int) -> _Conditionals:
        """Order the runs at random, in batches that each quadruple their number, so that blocks span all scales."""
        rng = np.random.default_rng(0)
        order = rng.permutation(len(x))[:count]
        points = x[order] @ kernel_scaling(model.kernel, x)
        start = min(self.block + self.neighbours, len(order))
        blocks, columns = [_Block(order[:start].copy(), 0)], points.T.copy()
        while start < len(order):
            wave = slice(start, 4 * start)
            runs, places = order[wave].copy(), points[wave]
            for rows in Cells(places, self.block).rows:
                near = nearest(columns[:, :start], places[rows], self.neighbours)
                blocks.append(_Block(np.concatenate([order[near], runs[rows]]), len(near)))
                order[start : start + len(rows)], columns[:, start : start + len(rows)] = runs[rows], places[rows].T
                start += len(rows)
        return _Conditionals(tuple(blocks))


@dataclass(frozen=True, eq=False)
class _Conditionals(Inference):
    """Vecchia's likelihood for one fixed choice of blocks and neighbours."""

    blocks: tuple[_Block, ...]

    def regression(self, model: Model, x: Array, data: Array, noise: Array, outputs: int) -> tuple[LeastSquares, float]:
        """Regress the last `outputs` columns of `data` on the others. Also give half the log determinant."""

        def whiten(block: _Block) -> tuple[Array, float]:
            upper, half_log_det, _ = block.factor(model, x, noise)
            return blas.dtrsm(1.0, upper, data[block.rows], trans_a=True)[block.given :], half_log_det

        whitened, logs = zip(*in_parallel(whiten, self.blocks), strict=True)
        return LeastSquares(np.concatenate(whitened), outputs), sum(logs)

    def whitener(self, model: Model, x: Array, noise: Array) -> tuple[tuple[tuple[Indices, Array], ...], float]:
        """The sparse G for which G'G stands in for the inverse covariance, and -log |G|.

        For each block, it has the columns `rows` of that block's rows of G, transposed.
        """

        def part(block: _Block) -> tuple[tuple[Indices, Array], float]:
            upper, half_log_det, _ = block.factor(model, x, noise)
            return (block.rows, block.whitener(upper)), half_log_det

        parts, logs = zip(*in_parallel(part, self.blocks), strict=True)
        return parts, sum(logs)

    @serial_blas
    def evidence(self, model: Model, x: Array, y: Array) -> Evidence:
        (noise, pull_noise), terms, outputs = noise_at(model, x), model.mean(x), y.shape[1]
        fit, half_log_det = self.regression(model, x, np.hstack([terms, y]), noise, outputs)
        value, precision = fit.log_marginal_likelihood(half_log_det, model.integrate_variance)
        # To first order, the likelihood is that of these columns with no mean and unit variance.
        basis = terms @ np.linalg.inv(fit.r)
        columns = np.hstack([(y - basis @ fit.projection) * np.sqrt(precision), basis * outputs**0.5])

        def pull(block: _Block) -> tuple[ParameterGradients, Array, Array]:
            """2 dL/dA = c c' + a c' + c a' - outputs W W', where W holds the block's own columns of U^-1."""
            upper, _, pullback = block.factor(model, x, noise)
            whitened, w = blas.dtrsm(1.0, upper, columns[block.rows], trans_a=True), block.whitener(upper)
            c = w @ whitened[block.given :]
            a = blas.dtrsm(1.0, upper, whitened) - c
            by_matrix = blas.dsyr2k(1.0, a + c / 2, c, beta=-outputs, c=blas.dsyrk(1.0, w), overwrite_c=True)
            return pullback(by_matrix), 0.5 * by_matrix.diagonal(), c[:, :outputs]

        gradients: ParameterGradients = {}
        by_noise, by_y = np.zeros(len(x)), np.zeros(y.shape)
        for block, (own, own_noise, alpha) in zip(self.blocks, in_batches(pull, self.blocks), strict=True):
            gradients = add_gradients(gradients, own)
            by_noise[block.rows] += own_noise
            by_y[block.rows] -= alpha
        return Evidence(value, add_gradients(gradients, pull_noise(by_noise)), by_y * np.sqrt(precision))
