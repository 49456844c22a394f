"""Likelihoods for several classes. Each class has its own function, and all share the kernel."""

from dataclasses import dataclass
from functools import cache
from math import log, pi

import numpy as np
from scipy import special

from emulate.gp.arrays import Array, Mask, row_blocks
from emulate.gp.likelihoods.gaussian import Expectation
from emulate.gp.likelihoods.links import Link, normal_nodes
from emulate_support.errors import InputError


@dataclass(frozen=True, eq=False)
class Multiclass(Link):
    """Labels are 0, 1, ..., `classes` - 1, in one column. The function values have a column per class."""

    classes: int

    def functions(self, y: Array) -> int:
        return self.classes

    def check(self, y: Array) -> None:
        super().check(y)
        if self.classes < 2:
            raise InputError(f"{type(self).__name__} needs two classes or more, not {self.classes}.")
        self._require(np.isin(y, range(self.classes)), y, f"labels from 0 to {self.classes - 1}")

    def _chosen(self, y: Array) -> Mask:
        return y == np.arange(self.classes)


class Softmax(Multiclass):
    """Several classes, with p(y = c | f) = exp(f_c) / sum(exp(f)) (Rasmussen & Williams 2006, section 3.5).

    Each class has its own latent function. Averages over f use a fixed set of quasi-random points.

    Args:
        classes: The number of classes. Labels run from 0 to one less than this.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> gp.Softmax(4).response(np.zeros((1, 4)), np.zeros((1, 4)))
        array([[0.25, 0.25, 0.25, 0.25]])
    """

    def log_density(self, y: Array, f: Array) -> tuple[Array, Array]:
        logs, chosen = special.log_softmax(f, axis=-1), self._chosen(y)
        return (logs * chosen).sum(axis=-1), chosen - np.exp(logs)

    def response(self, mean: Array, variance: Array) -> Array:
        return self.correlated_response(mean, variance[:, :, None] * np.eye(self.classes), 128)

    def correlated_response(self, mean: Array, covariance: Array, count: int = 2048) -> Array:
        """The probability of each class, where the latent functions are jointly normal.

        Args:
            mean: Their means, shape (points, classes).
            covariance: Their covariances at each point, shape (points, classes, classes).
            count: About how many quasi-random points to average over.

        Returns:
            An array of shape (points, classes).
        """
        nodes, chances = _normal_points(self.classes, count), np.empty(mean.shape)
        for rows in row_blocks(len(mean), nodes.size):
            spreads, axes = np.linalg.eigh(covariance[rows])
            root = axes * np.sqrt(np.maximum(spreads, 0.0))[:, None] @ axes.mT  # symmetric, so smooth in the inputs
            chances[rows] = special.softmax(mean[rows, :, None] + root @ nodes.T, axis=1).mean(axis=2)
        return chances

    def expectation(self, x: Array, y: Array, mean: Array, variance: Array) -> Expectation:
        nodes = _normal_points(self.classes, 64)[:, None] if variance.any() else np.zeros((1, 1, 1))
        sd = np.sqrt(variance)
        values, gradients = self.log_density(y, mean + sd[:, None] * nodes)
        by_variance = (gradients * nodes).mean(axis=0).sum(axis=1) / (2 * sd + 1e-150)
        return Expectation(values.mean(axis=0).sum(), gradients.mean(axis=0), by_variance, {})


@dataclass(frozen=True, eq=False)
class RobustMax(Multiclass):
    """Several classes, where the label is that of the largest latent function, apart from occasional errors.

        p(y = c | f) = 1 - error if f_c is the largest, and otherwise error / (classes - 1)

    That is a step in f, so only `sample` with inducing points can use it, as it averages over f (Hensman et al. 2015).

    Args:
        classes: The number of classes. Labels run from 0 to one less than this.
        error: The share of labels that are wrong.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> gp.RobustMax(3, error=0.1).response(np.array([[5.0, 0.0, 0.0]]), np.full((1, 3), 0.01)).round(2)
        array([[0.9 , 0.05, 0.05]])
    """

    error: float = 1e-3

    def response(self, mean: Array, variance: Array) -> Array:
        sd = np.sqrt(variance[:, 0]) + 1e-150
        wins = np.column_stack([self._wins(chosen, mean, sd)[0] for chosen in np.eye(self.classes, dtype=bool)])
        wins /= wins.sum(axis=1, keepdims=True)
        return (1 - self.error) * wins + (1 - wins) * self.error / (self.classes - 1)

    def expectation(self, x: Array, y: Array, mean: Array, variance: Array) -> Expectation:
        if not variance.any():
            raise InputError("RobustMax has no gradient at known values. Give inducing points, or use Softmax.")
        sd, wrong = np.sqrt(variance) + 1e-150, log(self.error / (self.classes - 1))
        gain = log(1 - self.error) - wrong
        wins, by_mean = self._wins(self._chosen(y), mean, sd)
        by_variance = -0.5 * (by_mean * mean).sum(axis=1) / sd**2  # the chance depends on mean / sd alone
        return Expectation(gain * wins.sum() + wrong * len(y), gain * by_mean, gain * by_variance, {})

    def _wins(self, chosen: Mask, mean: Array, sd: Array) -> tuple[Array, Array]:
        """The chance that the chosen function is the largest, and its derivatives in the means."""
        nodes, weights = normal_nodes(20)
        leads = np.clip(((mean * chosen).sum(axis=1, keepdims=True) - mean) / sd[:, None], -20, 20)
        z = np.where(chosen, 20.0, leads)[:, :, None] + nodes
        beaten = special.ndtr(z)
        all_beaten = beaten.prod(axis=1, keepdims=True)
        by_lead = (all_beaten * np.exp(-0.5 * z * z) / beaten) @ weights / ((2 * pi) ** 0.5 * sd[:, None])
        return all_beaten[:, 0] @ weights, chosen * by_lead.sum(axis=1, keepdims=True) - by_lead


@cache
def _normal_points(dimensions: int, count: int) -> Array:
    """Evenly spread points whose mean and covariance are exactly a standard normal's."""
    from scipy.stats import qmc

    half = special.ndtri(qmc.Sobol(dimensions, rng=0).random_base2(int(np.log2(max(count // 2, 4 * dimensions)))))
    half = np.linalg.solve(np.linalg.cholesky(half.T @ half / len(half)), half.T).T
    return np.concatenate([half, -half])
