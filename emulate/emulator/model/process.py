"""An ensemble's posteriors, averaged into one process."""

from collections.abc import Iterable, Sequence

import numpy as np

from emulate.emulator.model.structure import Ensemble
from emulate.gp.arrays import Array
from emulate.gp.likelihoods.gaussian import Likelihood, NoNoise
from emulate.gp.mixture import mixture_moments
from emulate.gp.model import Posterior

_TRUSTED_MARGIN = 0.05  # of an input's range


class Process:
    """The one Student t process that has the mean and covariance of the mixture of an ensemble's posteriors.

    The members' disagreement thus widens the error bars, while quantiles, draws and the Mahalanobis distance keep their
    closed forms. Answers have a column for each of the process's independent functions. Where a method takes
    `loadings`, it answers for the sum of those functions with these multipliers.
    """

    def __init__(self, ensemble: Ensemble, posteriors: Sequence[Posterior], likelihoods: Sequence[Likelihood]) -> None:
        """There is a posterior for each member, and a likelihood that gives the noise of a new run."""
        self.ensemble, self.posteriors, self._likelihoods = ensemble, posteriors, likelihoods
        self.dof = min(posterior.dof for posterior in posteriors)
        self.width = len(posteriors[0].variance)
        self._weights = [member.weight for member in ensemble.members]
        self._is_noisy = not isinstance(likelihoods[0], NoNoise)
        inputs = posteriors[0].x[:, : ensemble.extrapolation_inputs]
        self._box = inputs.min(axis=0) - _TRUSTED_MARGIN, inputs.max(axis=0) + _TRUSTED_MARGIN
        # For each member and function, what the member's correlations are multiplied by in the average.
        self._variances = np.array(self._weights)[:, None] * [posterior.variance for posterior in posteriors]

    def mean(self, points: Array) -> Array:
        return self._average(posterior.mean(points) for posterior in self.posteriors)

    def predict(self, points: Array, noise: bool) -> tuple[Array, Array]:
        """The mean and the variance, with or without a new run's noise."""
        mean, variance = self._mixture(posterior.predict(points) for posterior in self.posteriors)
        variance *= self.ensemble.variance_inflation
        if self.ensemble.extrapolation_inputs:
            variance += np.square(np.square(self._excess(points))).sum(axis=1, keepdims=True)
        return mean, variance + self.noise(points) if noise and self._is_noisy else variance

    def noise(self, points: Array) -> Array:
        """The variance of a new run's noise."""
        return np.transpose([likelihood.evaluate(points)[0] for likelihood in self._likelihoods]) @ self._variances

    def regression(self, points: Array) -> Array:
        """The part of the mean that the regression terms give."""
        return self._average(p.model.mean(points) @ p.coefficients for p in self.posteriors)

    def leave_one_out(self) -> tuple[Array, Array]:
        """Each run's error when it is predicted from the others, and that error's variance before any inflation."""
        return self._mixture(posterior.leave_one_out() for posterior in self.posteriors)

    def covariance(self, points: Array, others: Array, loadings: Array) -> Array:
        """Without noise."""
        covariance = np.zeros((len(points), len(others)))
        for variance, posterior in zip(self._variances @ loadings**2, self.posteriors, strict=True):
            covariance += variance * posterior.covariance(points, others)
        if len(self.posteriors) > 1:
            here = self._deviations(points) * loadings
            there = here if others is points else self._deviations(others) * loadings
            covariance += np.tensordot(here, there, ((0, 2), (0, 2)))
        covariance *= self.ensemble.variance_inflation
        covariance += loadings @ loadings * self._excess(points) ** 2 @ (self._excess(others) ** 2).T
        return covariance

    def mean_gradient(self, points: Array, loadings: Array) -> Array:
        return self._average(posterior.mean_gradient(points, loadings) for posterior in self.posteriors)

    def variance_gradient(self, points: Array, loadings: Array) -> Array:
        """Without noise."""
        own = [posterior.variance_gradient(points) for posterior in self.posteriors]
        gradient = np.tensordot(self._variances @ loadings**2, own, 1)
        if len(self.posteriors) > 1:
            # The weighted deviations add up to zero, so the gradient of the averaged mean drops out.
            for weight, deviation, p in zip(self._weights, self._deviations(points), self.posteriors, strict=True):
                gradient += p.mean_gradient(points, 2 * np.sqrt(weight) * deviation * loadings**2)
        gradient *= self.ensemble.variance_inflation
        gradient[:, : len(self._box[0])] += 4 * loadings @ loadings * self._excess(points) ** 3
        return gradient

    def _excess(self, points: Array) -> Array:
        """How far each point lies beyond the runs, in each input where that adds to the variance."""
        inputs = points[:, : len(self._box[0])]
        return inputs - np.clip(inputs, *self._box)

    def _deviations(self, points: Array) -> Array:
        """Each member's deviation from the averaged mean, times the root of its weight."""
        means = [posterior.mean(points) for posterior in self.posteriors]
        return np.sqrt(self._weights)[:, None, None] * (np.array(means) - self._average(means))

    def _average(self, answers: Iterable[Array]) -> Array:
        return mixture_moments((weight, answer, 0.0) for weight, answer in zip(self._weights, answers, strict=True))[0]

    def _mixture(self, forecasts: Iterable[tuple[Array, Array]]) -> tuple[Array, Array]:
        """Each forecast is a member's mean, and its variance as a share of the posterior's `variance`."""
        return mixture_moments(
            (weight, mean, share[:, None] * posterior.variance)
            for weight, (mean, share), posterior in zip(self._weights, forecasts, self.posteriors, strict=True)
        )
