"""An ensemble's members, averaged into one process."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np

from emulate.emulator.model.blind_spots import BlindSpotProcess
from emulate.emulator.model.ensemble.compiled_mean import compiled_mean
from emulate.emulator.model.ensemble.members import Predictor
from emulate.emulator.model.ensemble.memory import recalled, remembered, remembering
from emulate.emulator.model.structure import Ensemble
from emulate.gp.arrays import Array
from emulate.gp.likelihoods.gaussian import Likelihood, NoNoise
from emulate.gp.mixture import mixture_moments


class Process:
    """The one Student t process that has the mean and covariance of the mixture of an ensemble's members.

    The members' disagreement thus widens the error bars, while quantiles, draws and the Mahalanobis distance keep their
    closed forms. Answers have a column for each of the process's independent functions. Where a method takes
    `loadings`, it answers for the sum of those functions with these multipliers.
    """

    def __init__(
        self, ensemble: Ensemble, members: Sequence[Predictor], likelihoods: Sequence[Likelihood], points: Array
    ) -> None:
        """The members were conditioned on runs at `points`. Each has a likelihood that gives a new run's noise."""
        self.ensemble, self.members, self.likelihoods = ensemble, members, likelihoods
        self.posteriors = [member.posterior for member in members]
        self.dof = min(posterior.dof for posterior in self.posteriors)
        self.width = len(self.posteriors[0].variance)
        self._weights = np.array([member.weight for member in ensemble.members])
        self._is_noisy = not isinstance(likelihoods[0], NoNoise)
        self.blind_spots = ensemble.blind_spots and BlindSpotProcess(ensemble.blind_spots, points)

    def heaviest(self) -> Process:
        """The process of the heaviest member alone."""
        ensemble = Ensemble(self.ensemble.members[:1])
        return Process(ensemble, self.members[:1], self.likelihoods[:1], self.posteriors[0].x)

    def mean(self, points: Array) -> Array:
        if known := recalled(self, points):
            return known[0]
        if self._compiled_mean:
            return self._compiled_mean(points)
        return self.average(member.mean(points) for member in self.members)

    def predict(self, points: Array, noise: bool) -> tuple[Array, Array]:
        """The mean and the variance, with or without a new run's noise."""
        forecasts = [member.predict(points) for member in self.members]
        mean, variance = remembered(self, points, self.mixture(forecasts))
        variance = self.ensemble.variance_inflation * variance
        if self.blind_spots:
            variance += self.blind_spots.variance(points)[:, None]
            variance *= forecasts[0][1] > 0  # at a noise-free run, all that would be left is rounding error
        return mean, variance + self.noise(points) if noise and self._is_noisy else variance

    def noise(self, points: Array) -> Array:
        """The variance of a new run's noise."""
        pairs = zip(self.likelihoods, self.posteriors, strict=True)
        return self.average(np.outer(likelihood.evaluate(points)[0], p.variance) for likelihood, p in pairs)

    def regression(self, points: Array) -> Array:
        """The part of the mean that the regression terms give."""
        return self.average(member.regression(points) for member in self.members)

    def leave_one_out(self) -> tuple[Array, Array]:
        """Each run's error when it is predicted from the others, and that error's variance before any inflation."""
        return self.mixture(member.leave_one_out() for member in self.members)

    def covariance(self, points: Array, others: Array, loadings: Array) -> Array:
        """Without noise."""
        covariance = np.zeros((len(points), len(others)))
        with remembering():
            for weight, member in zip(self._weights, self.members, strict=True):
                covariance += weight * member.covariance(points, others, loadings)
            if len(self.members) > 1:
                here = self._deviations(points) * loadings
                there = here if others is points else self._deviations(others) * loadings
                covariance += np.tensordot(here, there, ((0, 2), (0, 2)))
        covariance *= self.ensemble.variance_inflation
        if self.blind_spots:
            covariance += loadings @ loadings * self.blind_spots.covariance(points, others)
        return covariance

    def mean_gradient(self, points: Array, loadings: Array) -> Array:
        return self.average(member.mean_gradient(points, loadings) for member in self.members)

    def variance_gradient(self, points: Array, loadings: Array) -> Array:
        """Without noise."""
        gradient = self.average(member.variance_gradient(points, loadings) for member in self.members)
        if len(self.members) > 1:
            # The weighted deviations add up to zero, so the gradient of the averaged mean drops out.
            for weight, deviation, member in zip(self._weights, self._deviations(points), self.members, strict=True):
                gradient += member.mean_gradient(points, 2 * np.sqrt(weight) * deviation * loadings**2)
        gradient *= self.ensemble.variance_inflation
        if self.blind_spots:
            gradient += loadings @ loadings * self.blind_spots.variance_gradient(points)
        return gradient

    @cached_property
    def _compiled_mean(self) -> Callable[[Array], Array] | None:
        return compiled_mean(self.members, self._weights)

    def _deviations(self, points: Array) -> Array:
        """Each member's deviation from the averaged mean, times the root of its weight."""
        means = [member.mean(points) for member in self.members]
        return np.sqrt(self._weights)[:, None, None] * (np.array(means) - self.average(means))

    def average(self, answers: Iterable[Array]) -> Array:
        return self.mixture((answer, 0.0) for answer in answers)[0]

    def mixture(self, forecasts: Iterable[tuple[Array, Array | float]]) -> tuple[Array, Array]:
        return mixture_moments((weight, *each) for weight, each in zip(self._weights, forecasts, strict=True))
