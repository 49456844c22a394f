"""The seam between models and ways of inferring them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import Node, Parameter, ParameterGradients
from emulate.gp.kernels import Kernel
from emulate.gp.likelihoods.gaussian import KnownNoise, Likelihood, NoNoise
from emulate.gp.means import Mean, Polynomial
from emulate_support.errors import InputError


@dataclass(frozen=True, eq=False)
class Model(Node):
    """Kernel + mean + likelihood.

    `jitter` (a share of the kernel's average variance) and `roughness` (a variance) make up a white term of the
    function itself. Unlike noise, it is present wherever inputs coincide, so the runs still come back exactly.

    With `integrate_variance`, one unknown variance with prior 1 / variance multiplies the kernel, the white term and
    the noise, and is integrated out: predictions are Student t. Without it they are Gaussian. It has no effect
    under a `Link`.
    """

    kernel: Kernel
    mean: Mean = field(default_factory=Polynomial)
    likelihood: Likelihood = field(default_factory=NoNoise)
    roughness: Parameter | None = None
    jitter: float = 1e-10
    integrate_variance: bool = True

    def __post_init__(self) -> None:
        if self.integrate_variance and isinstance(self.likelihood, KnownNoise):
            raise InputError(
                "Known noise cannot be multiplied by an unknown variance. "
                "Use Model(1.0 * kernel, ..., integrate_variance=False)."
            )

    def white(self, variances: Array) -> float:
        """The variance of the white term, given the kernel's `variances` at the runs."""
        return float(self.jitter * variances.sum() / len(variances) + (self.roughness.value if self.roughness else 0.0))


class Evidence(NamedTuple):
    """The log evidence, and its derivatives with respect to the model's parameters and to the observations."""

    value: float
    parameters: ParameterGradients
    observations: Array


class Posterior(Protocol):
    """A process given runs. Its outputs share one correlation, and each has its own entry in `variance`.

    Output j's covariance between two points is `variance[j] * covariance(x, z)`. That is the covariance itself:
    the squared scale of the Student t is (dof - 2) / dof times it.
    """

    model: Model
    x: Array
    variance: Array
    dof: float
    coefficients: Array
    """Of the mean's terms, shape (terms, outputs)."""
    coefficient_covariance: Array
    """Like `covariance`, it is to be multiplied by an output's `variance`."""

    def mean(self, x: Array) -> Array:
        """Shape (points, outputs)."""

    def predict(self, x: Array) -> tuple[Array, Array]:
        """The mean, and the diagonal of `covariance(x, x)`."""

    def covariance(self, x: Array, z: Array) -> Array:
        """Shape (len(x), len(z))."""

    def mean_gradient(self, x: Array, mix: Array) -> Array:
        """The gradient of the smooth part of a weighted sum of the outputs' means, shape (points, inputs).

        `mix` has a weight for each output, or a row of them for each point.
        """

    def variance_gradient(self, x: Array) -> Array:
        """The gradient of the smooth part of the diagonal of `covariance(x, x)`."""

    def leave_one_out(self) -> tuple[Array, Array]:
        """Each run's error when predicted from the others at these parameters, and its variance over `variance`."""


@dataclass(frozen=True, eq=False)
class Inference(Node):
    """Turns a model and data, `x` of shape (runs, inputs) and `y` of shape (runs, outputs), into answers."""

    def evidence(self, model: Model, x: Array, y: Array) -> Evidence:
        raise NotImplementedError

    def posterior(self, model: Model, x: Array, y: Array) -> Posterior:
        raise NotImplementedError

    def objective(self, x: Array, y: Array) -> Callable[[Model], tuple[float, ParameterGradients]]:
        """The evidence as `maximize` takes it, for one search: an iterative method goes on from its last solution."""
        return held_from_start(lambda start: self.held(start, x), x, y)

    def held(self, model: Model, x: Array) -> Inference:
        """An inference whose `evidence` at these `x` is smooth in the parameters and in `y`, for one search.

        What an approximation chooses by looking at the model, such as neighbours, is held as it is for `model`.
        Ask it for nothing but the evidence, and do not save it.
        """
        return self


def held_from_start(
    hold: Callable[[Model], Inference], x: Array, y: Array
) -> Callable[[Model], tuple[float, ParameterGradients]]:
    """The evidence by the inference that `hold` gives for the first model that is asked about."""
    held: list[Inference] = []

    def evidence(model: Model) -> tuple[float, ParameterGradients]:
        if not held:
            held.append(hold(model))
        return held[0].evidence(model, x, y)[:2]

    return evidence
