"""A weighted set of posteriors under one output transform: the unit that emulators are made of."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from emulate.emulator.data.noise import KnownRuns
from emulate.emulator.model.transforms import Transform
from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import Node
from emulate.gp.likelihoods.gaussian import NoNoise
from emulate.gp.model import Inference, Model

_TRUSTED_MARGIN = 0.05  # of an input's range


@dataclass(frozen=True, eq=False)
class Member(Node):
    model: Model
    weight: float = 1.0


@dataclass(frozen=True, eq=False)
class Ensemble(Node):
    """Fitted models, the heaviest first. Their pooled covariance, noise aside, is multiplied by `widening`.

    A structure that was chosen by the runs is untested beyond them, so a point that lies e outside their range in
    one of the first `doubted_inputs` columns gets a further error with standard deviation e^2.

    The first `draws` members are one model at parameters from Markov chains, of which there may be `complaints`.
    """

    members: tuple[Member, ...]
    widening: float = 1.0
    doubted_inputs: int = 0
    draws: int = 0
    complaints: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Structure(Node):
    """All that fitting finds out about the output `columns` of one block."""

    columns: tuple[int, ...]
    transform: Transform
    ensemble: Ensemble
    inference: Inference

    def conditioned(self, points: Array, outputs: Array, known: KnownRuns | None) -> Block:
        return Block(self, points, outputs, known)


class Block:
    """A structure conditioned on runs. It answers on the modelled scale, with a column for each of its outputs.

    The members are pooled into the one Student t process that has their mixture's mean and covariance, so their
    disagreement widens the error bars, and quantiles, draws and the Mahalanobis distance keep their closed forms.
    """

    def __init__(self, structure: Structure, points: Array, outputs: Array, known: KnownRuns | None = None) -> None:
        self.structure, self.transform = structure, structure.transform
        values = self.transform.forward(outputs[:, list(structure.columns)])
        members, self._widening = structure.ensemble.members, structure.ensemble.widening
        models = [member.model for member in members]
        self._likelihoods = [model.likelihood for model in models]
        if known and not models[0].integrate_variance:
            of_used, of_all = known.likelihoods(structure.columns[0], self.transform.column(0))
            models, self._likelihoods = [replace(model, likelihood=of_used) for model in models], [of_all] * len(models)
        self._is_noisy = not isinstance(self._likelihoods[0], NoNoise)
        self.posteriors = [structure.inference.posterior(model, points, values) for model in models]
        doubted = points[:, : structure.ensemble.doubted_inputs]
        self._box = doubted.min(axis=0) - _TRUSTED_MARGIN, doubted.max(axis=0) + _TRUSTED_MARGIN
        self.offset: Array = np.zeros(values.shape[1])  # this and the widths matter only in a `Field`
        self.widths: Array = np.ones(values.shape[1])
        self.dof = min(posterior.dof for posterior in self.posteriors)
        self._weights = np.array([member.weight for member in members])
        # What each member's correlations are multiplied by in the pool, for each output.
        self._variances = self._weights[:, None] * [posterior.variance for posterior in self.posteriors]

    def mean(self, points: Array) -> Array:
        means = [posterior.mean(points) for posterior in self.posteriors]
        return means[0] if len(means) == 1 else self._pool(means)[0]

    def predict(self, points: Array, noise: bool) -> tuple[Array, Array]:
        """The mean and the variance, with or without a new run's noise."""
        mean, variance = self._mixture([posterior.predict(points) for posterior in self.posteriors])
        if self._widening != 1:
            variance *= self._widening
        if self.structure.ensemble.doubted_inputs:
            variance += np.square(np.square(self._excess(points))).sum(axis=1, keepdims=True)
        return mean, variance + self.noise(points) if noise and self._is_noisy else variance

    def noise(self, points: Array) -> Array:
        """The variance of a new run's noise."""
        return np.transpose([likelihood.evaluate(points)[0] for likelihood in self._likelihoods]) @ self._variances

    def covariance(self, points: Array, others: Array, column: int) -> Array:
        """One output's covariance, without noise."""
        return reduce(np.add, (block._covariance(points, others, mix) for block, mix in self.error_sources(column)))

    def mean_gradient(self, points: Array, column: int) -> Array:
        slopes = (
            posterior.mean_gradient(points, weight * mix)
            for block, mix in self.sources(column)
            for weight, posterior in zip(block._weights, block.posteriors, strict=True)
        )
        return reduce(np.add, slopes)

    def variance_gradient(self, points: Array, column: int) -> Array:
        """The gradient of one output's variance, without noise."""
        return reduce(np.add, (block._variance_gradient(points, mix) for block, mix in self.error_sources(column)))

    def leave_one_out(self) -> tuple[Array, Array]:
        """Each run's error, and its variance, when it is predicted from the others at the fitted parameters."""
        return self._mixture([posterior.leave_one_out() for posterior in self.posteriors])

    def sources(self, column: int) -> list[tuple[Block, Array]]:
        """The blocks whose independent columns add up to one output, each with its columns' multipliers."""
        return [(self, (np.arange(len(self.structure.columns)) == column).astype(float))]

    def error_sources(self, column: int) -> list[tuple[Block, Array]]:
        """The same for the output's deviation from its mean."""
        return [(block, self.widths[column] * mix) for block, mix in self.sources(column)]

    def regression(self, points: Array) -> Array:
        """The part of the mean that the regression terms give."""
        return self._pool([p.model.mean(points) @ p.coefficients for p in self.posteriors])[0]

    def _covariance(self, points: Array, others: Array, mix: Array) -> Array:
        covariance = np.zeros((len(points), len(others)))
        for variance, posterior in zip(self._variances @ mix**2, self.posteriors, strict=True):
            covariance += variance * posterior.covariance(points, others)
        if len(self.posteriors) > 1:
            here = self._deviations(points) * mix
            covariance += np.tensordot(
                here, here if others is points else self._deviations(others) * mix, ((0, 2), (0, 2))
            )
        covariance *= self._widening
        covariance += mix @ mix * self._excess(points) ** 2 @ (self._excess(others) ** 2).T
        return covariance

    def _variance_gradient(self, points: Array, mix: Array) -> Array:
        gradient = np.tensordot(self._variances @ mix**2, [p.variance_gradient(points) for p in self.posteriors], 1)
        if len(self.posteriors) > 1:
            # The weighted deviations add up to zero, so the pooled mean's own gradient drops out.
            for weight, deviation, p in zip(self._weights, self._deviations(points), self.posteriors, strict=True):
                gradient += p.mean_gradient(points, 2 * np.sqrt(weight) * deviation * mix**2)
        gradient *= self._widening
        gradient[:, : len(self._box[0])] += 4 * mix @ mix * self._excess(points) ** 3
        return gradient

    def _deviations(self, points: Array) -> Array:
        return self._pool([posterior.mean(points) for posterior in self.posteriors])[1]

    def _excess(self, points: Array) -> Array:
        doubted = points[:, : len(self._box[0])]
        return doubted - np.clip(doubted, *self._box)

    def _mixture(self, forecasts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
        """The pool's mean and variance, from each member's mean and its variance over the posterior's `variance`."""
        if len(forecasts) == 1:
            return forecasts[0][0], forecasts[0][1][:, None].dot(self._variances)
        means, shares = zip(*forecasts, strict=True)
        mean, deviations = self._pool(list(means))
        return mean, np.transpose(shares) @ self._variances + (deviations**2).sum(axis=0)

    def _pool(self, answers: list[Array]) -> tuple[Array, Array]:
        """The members' weighted mean, and each one's deviation from it times the root of its weight."""
        offsets = np.array(answers) - answers[0]  # so that members that agree, as at the runs, lose no digits
        weights = self._weights.reshape(-1, *[1] * answers[0].ndim)
        shift = (weights * offsets).sum(axis=0)
        return answers[0] + shift, np.sqrt(weights) * (offsets - shift)
