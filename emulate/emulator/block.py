"""A weighted set of posteriors under one output transform: the unit that emulators are made of."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from emulate.emulator.transforms import Transform
from emulate.gp.arrays import Array
from emulate.gp.exact import Exact
from emulate.gp.model import Inference, Model
from emulate.gp.parameters import Node


@dataclass(frozen=True, eq=False)
class Member(Node):
    """A fitted model and its weight. Its variance is multiplied by `widening`, for having been fitted to the runs."""

    model: Model
    weight: float = 1.0
    widening: float = 1.0


@dataclass(frozen=True, eq=False)
class Structure(Node):
    """All that fitting finds out about the output `columns` of one block. The heaviest member comes first."""

    columns: tuple[int, ...]
    transform: Transform
    members: tuple[Member, ...]
    inference: Inference = field(default_factory=Exact)


class Block:
    """A structure conditioned on runs. It answers on the modelled scale, with a column for each of its outputs.

    The members are pooled into the one Student t process that has their mixture's mean and covariance, so their
    disagreement widens the error bars, and quantiles, draws and the Mahalanobis distance keep their closed forms.
    """

    def __init__(self, structure: Structure, points: Array, outputs: Array) -> None:
        self.structure, self.transform = structure, structure.transform
        values = self.transform.forward(outputs[:, list(structure.columns)])
        self.posteriors = [structure.inference.posterior(member.model, points, values) for member in structure.members]
        self.dof = min(posterior.dof for posterior in self.posteriors)
        self._weights = np.array([member.weight for member in structure.members])
        # What each member's correlations are multiplied by in the pool, for each output.
        self._variances = np.array(
            [m.weight * m.widening * p.variance for m, p in zip(structure.members, self.posteriors, strict=True)]
        )

    def mean(self, points: Array) -> Array:
        return self._pool([posterior.mean(points) for posterior in self.posteriors])[0]

    def predict(self, points: Array, noise: bool) -> tuple[Array, Array]:
        """The mean and the variance, with or without a new run's noise."""
        means, shares = zip(*(posterior.predict(points) for posterior in self.posteriors), strict=True)
        mean, deviations = self._pool(list(means))
        variance = np.transpose(shares) @ self._variances + (deviations**2).sum(axis=0)
        return mean, variance + self.noise(points) if noise else variance

    def noise(self, points: Array) -> Array:
        """The variance of a new run's noise."""
        return np.transpose([p.model.likelihood.evaluate(points)[0] for p in self.posteriors]) @ self._variances

    def covariance(self, points: Array, others: Array, column: int) -> Array:
        """One output's covariance, without noise."""
        covariance = np.zeros((len(points), len(others)))
        for variance, posterior in zip(self._variances[:, column], self.posteriors, strict=True):
            covariance += variance * posterior.covariance(points, others)
        if len(self.posteriors) > 1:
            here, there = (self._pool([p.mean(at)[:, column] for p in self.posteriors])[1] for at in (points, others))
            covariance += here.T @ there
        return covariance

    def mean_gradient(self, points: Array, column: int) -> Array:
        return self._pool([posterior.mean_gradient(points, column) for posterior in self.posteriors])[0]

    def variance_gradient(self, points: Array, column: int) -> Array:
        """The gradient of one output's variance, without noise."""
        within = np.tensordot(self._variances[:, column], [p.variance_gradient(points) for p in self.posteriors], 1)
        deviations = self._pool([p.mean(points)[:, column] for p in self.posteriors])[1]
        slopes = self._pool([p.mean_gradient(points, column) for p in self.posteriors])[1]
        return within + 2 * np.einsum("mp,mpi->pi", deviations, slopes)

    def regression(self, points: Array) -> Array:
        """The part of the mean that the regression terms give."""
        return self._pool([p.model.mean(points) @ p.coefficients for p in self.posteriors])[0]

    def _pool(self, answers: list[Array]) -> tuple[Array, Array]:
        """The members' weighted mean, and each one's deviation from it times the root of its weight."""
        offsets = np.array(answers) - answers[0]  # so that members that agree, as at the runs, lose no digits
        weights = self._weights.reshape(-1, *[1] * answers[0].ndim)
        shift = (weights * offsets).sum(axis=0)
        return answers[0] + shift, np.sqrt(weights) * (offsets - shift)
