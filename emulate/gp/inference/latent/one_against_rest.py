"""Several classes, as a two-class problem for each: that class against the rest."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import ParameterGradients, add_gradients
from emulate.gp.inference.covariance import normal_draws
from emulate.gp.inference.latent.approximation import Approximation, LatentPosterior
from emulate.gp.inference.latent.ep import EP
from emulate.gp.likelihoods.links import Logit, Probit
from emulate.gp.model import Model
from emulate_support.errors import InputError


@dataclass(frozen=True, eq=False)
class OneAgainstRest(Approximation):
    """For a `Probit` or `Logit` model and labels 0, 1, 2, ... The classes share the parameters; their evidences add."""

    binary: Approximation = field(default_factory=EP)

    def objective(self, x: Array, y: Array) -> Callable[[Model], tuple[float, ParameterGradients]]:
        objectives = [self.binary.objective(x, labels) for labels in _contrasts(y)]

        def evidence(model: Model) -> tuple[float, ParameterGradients]:
            _require_binary(model)
            values, slopes = zip(*(objective(model) for objective in objectives), strict=True)
            return sum(values), reduce(add_gradients, slopes)

        return evidence

    def posterior(self, model: Model, x: Array, y: Array) -> Any:
        """A `ContrastPosterior`."""
        _require_binary(model)
        return ContrastPosterior([self.binary.posterior(model, x, labels) for labels in _contrasts(y)])


class ContrastPosterior:
    """It answers as a `SoftmaxPosterior` does. `parts` holds each class's own posterior."""

    def __init__(self, parts: list[Any]) -> None:
        self.parts: list[LatentPosterior] = parts

    def moments(self, x: Array) -> tuple[Array, Array]:
        means, variances = zip(*(part.predict(x) for part in self.parts), strict=True)
        return np.hstack(means), np.transpose(variances)[:, :, None] * np.eye(len(self.parts))

    def response(self, x: Array) -> Array:
        chances = np.hstack([part.response(x) for part in self.parts]) + 1e-300
        return chances / chances.sum(axis=1, keepdims=True)

    def draw(self, x: Array, count: int, rng: np.random.Generator) -> Array:
        return np.dstack([part.mean(x).T + normal_draws(part.covariance(x, x), (count,), rng) for part in self.parts])


def _contrasts(y: Array) -> list[Array]:
    labels = np.unique(y)
    if y.shape[1] != 1 or not np.array_equal(labels, np.arange(len(labels))):
        raise InputError("OneAgainstRest needs one column of labels 0, 1, 2, ... with none skipped. Renumber them.")
    return [1.0 * (y == label) for label in labels]


def _require_binary(model: Model) -> None:
    if not isinstance(model.likelihood, Probit | Logit):
        raise InputError("OneAgainstRest compares two classes at a time. Give the model likelihood=Probit().")
