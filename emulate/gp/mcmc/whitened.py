"""A model together with its function's values, for sampling under any likelihood (Hensman et al. 2015).

The values at some points are U'v, where U'U is their covariance. The whitened values v are standard normal whatever the
hyperparameters are. Sampling v avoids the strong prior dependence between the values and the hyperparameters.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import blas

from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import Node, Parameter, ParameterGradients, add_gradients
from emulate.gp.hyperparameters.priors import Normal
from emulate.gp.inference.covariance import diagonal_of, run_covariance
from emulate.gp.inference.exact import ExactPosterior
from emulate.gp.inference.latent.approximation import with_mean_in_kernel
from emulate.gp.likelihoods.gaussian import NoNoise
from emulate.gp.linalg.pairs import Pairs
from emulate.gp.linalg.triangular import factorize
from emulate.gp.model import Model


@dataclass(frozen=True, eq=False)
class Whitened(Node):
    """`whitened` has a row for each of the `points`, which are the runs, and a column per function."""

    model: Model
    points: Array
    whitened: Parameter

    @classmethod
    def at(cls, model: Model, points: Array, functions: int) -> Whitened:
        return cls(model, points, Parameter(np.zeros((len(points), functions)), prior=Normal(), positive=False))

    def log_likelihood(self, x: Array, y: Array) -> tuple[float, ParameterGradients]:
        covariance, _, pullback = run_covariance(with_mean_in_kernel(self.model), self.points)
        upper, v = factorize(covariance), self.whitened.value
        expected = self.model.likelihood.expectation(x, y, blas.dtrmm(1.0, upper, v, trans_a=True), np.zeros(len(x)))
        by_v = blas.dtrmm(1.0, upper, expected.by_mean)
        gradients = pullback(_cholesky_pullback(upper, by_v @ v.T))
        return expected.value, add_gradients(gradients, expected.parameters | {self.whitened: by_v})

    def posterior(self) -> ExactPosterior:
        """The function elsewhere, given these values."""
        model = replace(with_mean_in_kernel(self.model), likelihood=NoNoise())
        upper = factorize(run_covariance(model, self.points)[0])
        return ExactPosterior(model, self.points, blas.dtrmm(1.0, upper, self.whitened.value, trans_a=True))


class Sparse(Whitened):
    """The `points` are inducing points, and the log likelihood is averaged over the function given its values there."""

    def log_likelihood(self, x: Array, y: Array) -> tuple[float, ParameterGradients]:
        model, v = with_mean_in_kernel(self.model), self.whitened.value
        covariance, white, pullback = run_covariance(model, self.points)
        upper, count, runs = factorize(covariance), len(v), np.arange(len(x))
        # Each run with every inducing point, and then each with itself.
        first, lengths = np.concatenate([np.full(len(x), len(x)), runs]), np.repeat([count, 1], len(x))
        pairs = Pairs.of(np.concatenate([x, self.points]), np.concatenate([runs, runs]), first, lengths)
        values, pull_values = model.kernel.evaluate(pairs)
        loadings = blas.dtrsm(1.0, upper, values[: -len(x)].reshape(-1, count).T, trans_a=True)
        variance = np.maximum(values[-len(x) :] - np.einsum("ij,ij->j", loadings, loadings), 0.0) + white
        expected = model.likelihood.expectation(x, y, loadings.T @ v, variance)
        by_loadings = v @ expected.by_mean.T - 2 * loadings * expected.by_variance
        by_values = np.concatenate([blas.dtrsm(1.0, upper, by_loadings).T.ravel(), expected.by_variance])
        by_covariance = _cholesky_pullback(upper, -by_loadings @ loadings.T)
        diagonal_of(by_covariance)[:] += 2 * model.jitter / count * expected.by_variance.sum()
        gradients = add_gradients(pull_values(by_values).parameters, pullback(by_covariance))
        direct = {model.roughness: expected.by_variance.sum()} if model.roughness else {}
        direct[self.whitened] = loadings @ expected.by_mean
        return expected.value, add_gradients(gradients, expected.parameters | direct)


def _cholesky_pullback(upper: Array, product: Array) -> Array:
    """2 dL/dK for K = U'U, from U (dL/dU)' (Murray 2016). Only the lower triangle of that `product` counts."""
    symmetric = np.where(np.tri(len(upper), dtype=bool), product, product.T)
    return blas.dtrsm(1.0, upper, blas.dtrsm(1.0, upper, symmetric), side=1, trans_a=True)
