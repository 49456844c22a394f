"""A Gaussian-process model, and the interface that every method of inference implements."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import Node, Objective, Parameter, ParameterGradients
from emulate.gp.kernels.base import Kernel
from emulate.gp.likelihoods.gaussian import KnownNoise, Likelihood, NoNoise
from emulate.gp.likelihoods.gradient_error import GradientError
from emulate.gp.means import Mean, Polynomial
from emulate_support.errors import InputError


@dataclass(frozen=True, eq=False)
class Model(Node):
    """A Gaussian-process model: a kernel, a regression mean and a likelihood.

        f(x) = h(x)' beta + g(x),    g ~ GP(0, kernel),    y ~ likelihood(f)

    The coefficients beta are integrated out (Rasmussen & Williams 2006, section 2.7). `jitter` and `roughness` add a
    nugget to the function itself. Unlike noise, the nugget takes the same value wherever inputs coincide, so the
    posterior still passes through the runs.

    Args:
        kernel: The covariance function.
        mean: The regression terms h. The default is an unknown constant.
        likelihood: How observations relate to the function. The default is no noise.
        roughness: The nugget: a variance, as a hyperparameter.
        jitter: A fixed part of the nugget that keeps factorisations stable, as a share of the kernel's mean variance.
        integrate_variance: Whether one unknown variance, with prior 1 / variance, multiplies the kernel, the nugget and
            the noise, and is integrated out. Predictions are then Student t, and otherwise Gaussian. It has no effect
            under a `Link`.
        gradient_error: How far observed gradients are off. `GradientEnhanced` uses gradients only if this is given.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.linspace(0, 1, 12)[:, None]
        >>> y = np.sin(6 * x)
        >>> model = gp.Model(gp.Matern52(0.3), mean=gp.Polynomial.of_degree(1, [0]))
        >>> gp.Exact().posterior(model, x, y).dof
        10.0
    """

    kernel: Kernel
    mean: Mean = field(default_factory=Polynomial)
    likelihood: Likelihood = field(default_factory=NoNoise)
    roughness: Parameter | None = None
    jitter: float = 1e-10
    integrate_variance: bool = True
    gradient_error: GradientError | None = None

    def __post_init__(self) -> None:
        if self.integrate_variance and isinstance(self.likelihood, KnownNoise):
            raise InputError(
                "Known noise cannot be multiplied by an unknown variance. "
                "Use Model(1.0 * kernel, ..., integrate_variance=False)."
            )

    def white(self, variances: Array) -> float:
        """The variance of the white term, which is the whole nugget: the jitter plus `roughness`.

        Args:
            variances: The kernel's variance at each run.

        Returns:
            The variance to add wherever two points coincide.
        """
        return float(self.jitter * variances.sum() / len(variances) + (self.roughness.value if self.roughness else 0.0))


class Evidence(NamedTuple):
    """The log marginal likelihood log p(y | x, hyperparameters), also called the evidence, with its gradients.

    Attributes:
        value: The log marginal likelihood.
        parameters: Its gradient with respect to the natural value of each `Parameter`.
        observations: Its gradient with respect to `y`, in the shape of `y`.
    """

    value: float
    parameters: ParameterGradients
    observations: Array


class Posterior(Protocol):
    """A Gaussian process conditioned on runs. Its outputs share one correlation, and each has its own `variance`.

    Output j's covariance between two points is `variance[j] * covariance(x, z)`. That is the covariance itself: the
    squared scale of the Student t is (dof - 2) / dof times it.

    Attributes:
        model: The model that was conditioned.
        x: The runs' inputs.
        variance: Each output's overall variance. It is 1 unless the model integrates the variance out.
        dof: The degrees of freedom of the Student t, or infinity for a Gaussian.
    """

    model: Model
    x: Array
    variance: Array
    dof: float
    coefficients: Array
    """The regression coefficients of the mean's terms, shape (terms, outputs)."""
    coefficient_covariance: Array
    """The coefficients' covariance. Like `covariance`, it is to be multiplied by an output's `variance`."""

    def mean(self, x: Array) -> Array:
        """The posterior mean.

        Args:
            x: Points, shape (points, inputs).

        Returns:
            An array of shape (points, outputs).
        """

    def predict(self, x: Array) -> tuple[Array, Array]:
        """The posterior mean and variance.

        Args:
            x: Points, shape (points, inputs).

        Returns:
            The mean, shape (points, outputs), and the diagonal of `covariance(x, x)`, shape (points,).
        """

    def covariance(self, x: Array, z: Array) -> Array:
        """The posterior covariance between two sets of points, before it is multiplied by an output's `variance`.

        Args:
            x: Points, shape (points, inputs).
            z: Other points, or the same ones.

        Returns:
            An array of shape (len(x), len(z)).
        """

    def mean_gradient(self, x: Array, mix: Array) -> Array:
        """The gradient of a weighted sum of the outputs' means with respect to the inputs, ignoring the nugget.

        Args:
            x: Points, shape (points, inputs).
            mix: A weight for each output, or a row of them for each point.

        Returns:
            An array of shape (points, inputs).
        """

    def variance_gradient(self, x: Array) -> Array:
        """The gradient of the diagonal of `covariance(x, x)` with respect to the inputs, ignoring the nugget.

        Args:
            x: Points, shape (points, inputs).

        Returns:
            An array of shape (points, inputs).
        """

    def leave_one_out(self) -> tuple[Array, Array]:
        """Predict each run from the others, at the same hyperparameters (Rasmussen & Williams 2006, section 5.4.2).

        Returns:
            The errors, shape (runs, outputs), and their variances divided by `variance`, shape (runs,).
        """


@dataclass(frozen=True, eq=False)
class Inference(Node):
    """The base of all methods of inference, which give a model's log marginal likelihood and its posterior.

    Its methods neither convert nor check their arrays.
    """

    def evidence(self, model: Model, x: Array, y: Array) -> Evidence:
        """The log marginal likelihood and its gradients.

        Args:
            model: The model, at the hyperparameters to use.
            x: The runs' inputs, shape (runs, inputs).
            y: Their outputs, shape (runs, outputs).

        Returns:
            The value, with its gradients for the hyperparameters and for `y`.
        """
        raise NotImplementedError

    def posterior(self, model: Model, x: Array, y: Array) -> Posterior:
        """Condition the model on the runs.

        Args:
            model: The model, at the hyperparameters to use.
            x: The runs' inputs, shape (runs, inputs).
            y: Their outputs, shape (runs, outputs).

        Returns:
            The posterior process.
        """
        raise NotImplementedError

    def objective(self, x: Array, y: Array) -> Objective[Model]:
        """The log marginal likelihood as a function of the model, for one call of `maximize`.

        The function may keep state: an iterative method starts from its last solution.

        Args:
            x: The runs' inputs, shape (runs, inputs).
            y: Their outputs, shape (runs, outputs).

        Returns:
            A function that takes a model, and gives the value and its gradients for the hyperparameters.
        """
        return held_from_start(lambda start: self.held(start, x), x, y)

    def through(self, slopes: Array) -> Inference:
        """This inference for a transform of the outputs. Only one that holds gradients is changed by it.

        Args:
            slopes: The transform's derivative at each run, shape (runs, 1).

        Returns:
            The inference to use with the transformed outputs.
        """
        return self

    def held(self, model: Model, x: Array) -> Inference:
        """This inference with its discrete choices frozen, so that `evidence` is smooth during one optimisation.

        An approximation may choose something, such as each run's neighbours, by looking at the model. Its log marginal
        likelihood jumps whenever that choice changes.

        Args:
            model: The model for which the choices are made.
            x: The runs' inputs, which later calls must repeat.

        Returns:
            An inference to ask for `evidence` only. It cannot be saved.
        """
        return self


def held_from_start(hold: Callable[[Model], Inference], x: Array, y: Array) -> Objective[Model]:
    """An objective that calls `hold` on the first model that it is given, and uses that inference from then on."""
    held: list[Inference] = []

    def evaluate(model: Model) -> tuple[float, ParameterGradients]:
        if not held:
            held.append(hold(model))
        return held[0].evidence(model, x, y)[:2]

    return evaluate
