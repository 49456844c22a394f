"""Several classes, as a two-class problem for each: that class against the rest."""

from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import Objective, ParameterGradients, add_gradients
from emulate.gp.inference.covariance import normal_draws
from emulate.gp.inference.latent.approximation import Approximation, LatentPosterior
from emulate.gp.inference.latent.ep import EP
from emulate.gp.likelihoods.links import Logit, Probit
from emulate.gp.model import Model
from emulate_support.errors import InputError


@dataclass(frozen=True, eq=False)
class OneAgainstRest(Approximation):
    """Classification with labels 0, 1, 2, ..., as a two-class problem for each class against all the others.

    The model's likelihood is `Probit` or `Logit`. The problems share the hyperparameters, and their log marginal
    likelihoods are added.

    Args:
        binary: The method of inference for each two-class problem.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.linspace(0, 1, 12)
        >>> labels = np.repeat([0, 1, 2], 4)
        >>> model = gp.Model(gp.Gaussian(gp.Parameter(0.2, fixed=True)), likelihood=gp.Probit())
        >>> gp.fit(model, x, labels, gp.OneAgainstRest()).response([0.1, 0.5, 0.9]).argmax(axis=1)
        array([0, 1, 2])
    """

    binary: Approximation = field(default_factory=EP)

    def objective(self, x: Array, y: Array) -> Objective[Model]:
        objectives = [self.binary.objective(x, labels) for labels in _binary_labels(y)]

        def evaluate(model: Model) -> tuple[float, ParameterGradients]:
            _require_binary(model)
            values, gradients = zip(*(objective(model) for objective in objectives), strict=True)
            return sum(values), reduce(add_gradients, gradients)

        return evaluate

    def posterior(self, model: Model, x: Array, y: Array) -> Any:
        """Condition the model on the runs.

        Args:
            model: The model, at the hyperparameters to use.
            x: The runs' inputs, shape (runs, inputs).
            y: Their labels, shape (runs, 1).

        Returns:
            An object with the methods of `SoftmaxPosterior`, whose `parts` holds a `LatentPosterior` for each class.
        """
        _require_binary(model)
        return OneAgainstRestPosterior([self.binary.posterior(model, x, labels) for labels in _binary_labels(y)])


class OneAgainstRestPosterior:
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


def _binary_labels(y: Array) -> list[Array]:
    labels = np.unique(y)
    if y.shape[1] != 1 or not np.array_equal(labels, np.arange(len(labels))):
        raise InputError("OneAgainstRest needs one column of labels 0, 1, 2, ... with none skipped. Renumber them.")
    return [1.0 * (y == label) for label in labels]


def _require_binary(model: Model) -> None:
    if not isinstance(model.likelihood, Probit | Logit):
        raise InputError("OneAgainstRest compares two classes at a time. Give the model likelihood=Probit().")
