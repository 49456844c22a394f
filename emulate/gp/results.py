"""Predictions and draws, written once for a fitted model and a sampled one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from emulate.gp.arrays import Array, as_points
from emulate.gp.inference.covariance import normal_draws, run_covariance
from emulate.gp.inference.latent.one_against_rest import OneAgainstRestPosterior
from emulate.gp.inference.latent.softmax import SoftmaxPosterior
from emulate.gp.likelihoods.links import Link
from emulate.gp.mixture import mixture_moments
from emulate.gp.model import Model
from emulate_support.progress import working

_OF_CLASSES = (SoftmaxPosterior, OneAgainstRestPosterior)
_MEMBERS = 200  # A prediction averages over at most this many draws of the hyperparameters.


@dataclass(frozen=True, eq=False, repr=False)
class PosteriorMixture:
    """An equal mixture of posteriors: one for a fit, and one for each draw of the hyperparameters after sampling.

    Answers have a column per function. That axis is dropped if `y` was a vector and there is only one function.
    """

    x: Array
    y_is_vector: bool

    def members(self, count: int) -> Iterator[tuple[Model, Any]]:
        """The components of the mixture.

        Args:
            count: The most to give.

        Returns:
            Pairs of a model and its posterior.
        """
        raise NotImplementedError

    @working("Predicting")
    def predict(self, x: Any, *, noise: bool = False) -> tuple[Array, Array]:
        """The posterior mean and variance of the function.

        Args:
            x: Points, with a row each. For one input, a vector will do.
            noise: Whether to add the variance of a new run's Gaussian noise.

        Returns:
            The mean and the variance, each with a row per point.
        """
        x = as_points(x, self.x.shape[1])
        mean, variance = mixture_moments((1.0, *_predicted(*member, x, noise)) for member in self.members(_MEMBERS))
        return self._shaped(mean), self._shaped(variance)

    @working("Predicting")
    def response(self, x: Any) -> Array:
        """The mean of a new observation.

        Args:
            x: Points, with a row each. For one input, a vector will do.

        Returns:
            A row per point. For two classes it is the probability of label 1, and for more that of each class.
        """
        x = as_points(x, self.x.shape[1])
        return self._shaped(np.mean([_response(*member, x) for member in self.members(_MEMBERS)], axis=0))

    @working("Drawing")
    def draw(self, x: Any, count: int = 1, *, seed: Any = 0) -> Array:
        """Joint draws of the function from the posterior, without noise.

        Args:
            x: Points, with a row each. For one input, a vector will do.
            count: The number of draws.
            seed: A seed or a NumPy generator.

        Returns:
            An array of shape (count, points) or (count, points, functions).
        """
        x, rng = as_points(x, self.x.shape[1]), np.random.default_rng(seed)
        members = self.members(count)
        shares = np.array_split(np.arange(count), min(count, self._size()))
        draws = [_draw(member[1], x, len(share), rng) for member, share in zip(members, shares, strict=True)]
        return self._shaped(np.concatenate(draws))

    def _size(self) -> int:
        """How many members there are."""
        return 1

    def _shaped(self, answer: Array) -> Array:
        return answer[..., 0] if self.y_is_vector and answer.shape[-1] == 1 else answer


@working("Drawing")
def draw_prior(model: Model, x: Any, count: int = 1, *, seed: Any = 0) -> Array:
    """Draw functions from the prior at the model's present hyperparameters, leaving out the regression mean.

    Args:
        model: The model.
        x: Points, with a row each. For one input, a vector will do.
        count: The number of draws.
        seed: A seed or a NumPy generator.

    Returns:
        An array of shape (count, points).

    Examples:
        >>> from emulate import gp
        >>> gp.draw_prior(gp.Model(gp.Gaussian(0.2)), [0.0, 0.1, 0.5], count=4).shape
        (4, 3)
    """
    return normal_draws(run_covariance(model, as_points(x))[0], (count,), np.random.default_rng(seed))


def _predicted(model: Model, posterior: Any, x: Array, noise: bool) -> tuple[Array, Array]:
    mean, variance = _moments(posterior, x)
    if noise and not isinstance(model.likelihood, Link):
        variance = variance + np.outer(model.likelihood.evaluate(x)[0], posterior.variance)
    return mean, variance


def _moments(posterior: Any, x: Array) -> tuple[Array, Array]:
    if isinstance(posterior, _OF_CLASSES):
        mean, covariance = posterior.moments(x)
        return mean, np.einsum("pcc->pc", covariance)
    mean, share = posterior.predict(x)
    return mean, np.outer(share, posterior.variance)


def _response(model: Model, posterior: Any, x: Array) -> Array:
    if isinstance(posterior, _OF_CLASSES):
        return posterior.response(x)
    if isinstance(model.likelihood, Link):
        return model.likelihood.response(*_moments(posterior, x))
    return posterior.mean(x)


def _draw(posterior: Any, x: Array, count: int, rng: np.random.Generator) -> Array:
    if isinstance(posterior, _OF_CLASSES):
        return posterior.draw(x, count, rng)
    shape, dof = (count, len(posterior.variance)), posterior.dof
    variances = posterior.variance * ((dof - 2) / rng.chisquare(dof, shape) if np.isfinite(dof) else 1.0)
    return posterior.mean(x) + (np.sqrt(variances)[..., None] * normal_draws(posterior.covariance(x, x), shape, rng)).mT
