"""What a likelihood is, and Gaussian noise: none, constant, known or heteroscedastic."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import (
    Node,
    ParameterGradients,
    ParameterPullback,
    add_gradients,
    free_parameters,
)
from emulate.gp.kernels.surface import Surface
from emulate.gp.linalg.sites import Groups
from emulate_support.errors import InputError


class Expectation(NamedTuple):
    """An expected log likelihood, and its derivatives."""

    value: float
    by_mean: Array
    by_variance: Array
    parameters: ParameterGradients


@dataclass(frozen=True, eq=False)
class Likelihood(Node):
    """The base of likelihoods p(y | f), which relate observations to the function. Subclass `Noise` or `Link`."""

    def evaluate(self, x: Array) -> tuple[Array, ParameterPullback]:
        """The variance of the Gaussian noise that is added to the function.

        Args:
            x: Points, shape (points, inputs).

        Returns:
            A variance for each point, and the pullback. That takes the gradient of a loss with respect to the
                variances, and gives its gradients for the hyperparameters.
        """
        return np.zeros(len(x)), lambda _: {}

    def functions(self, y: Array) -> int:
        """How many latent functions lie behind some observations.

        Args:
            y: The observations, with a row per run.

        Returns:
            The number of outputs, or for several classes the number of classes.
        """
        return y.shape[1]

    def expectation(self, x: Array, y: Array, mean: Array, variance: Array) -> Expectation:
        """The expected value of log p(y | f), where the entries of f are independent and normal.

        Args:
            x: The runs' inputs, shape (runs, inputs).
            y: Their outputs, shape (runs, outputs).
            mean: The mean of f, shape (runs, functions).
            variance: The variance of f, shape (runs,).

        Returns:
            The sum over the runs, with its gradients for the mean, the variance and the hyperparameters.
        """
        raise NotImplementedError


class Noise(Likelihood):
    """The base of independent Gaussian noise: y = f(x) + e, with e ~ N(0, variance(x)).

    A subclass supplies `evaluate`. If the model integrates an overall variance out, the noise is a share of that.
    """

    def expectation(self, x: Array, y: Array, mean: Array, variance: Array) -> Expectation:
        noise, pullback = self.evaluate(x)
        if not noise.all():
            raise InputError("Without noise, the function's values at the runs are known. Sample the parameters alone.")
        outputs = y.shape[1]
        squares = (((y - mean) ** 2).sum(axis=1) + outputs * variance) / noise
        value = -0.5 * (squares + outputs * np.log(2 * np.pi * noise)).sum()
        by_noise = 0.5 * (squares - outputs) / noise
        return Expectation(value, (y - mean) / noise[:, None], -0.5 * outputs / noise, pullback(by_noise))


class NoNoise(Noise):
    """The likelihood of a deterministic simulator, y = f(x). The posterior passes through the runs.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> gp.NoNoise().evaluate(np.zeros((2, 1)))[0]
        array([0., 0.])
    """


@dataclass(frozen=True, eq=False)
class ConstantNoise(Noise):
    """Homoscedastic Gaussian noise, which has the same variance everywhere.

    Args:
        variance: The noise variance, a hyperparameter.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> gp.ConstantNoise(0.1).evaluate(np.zeros((2, 1)))[0]
        array([0.1, 0.1])
    """

    variance: Any = 1e-2

    def __post_init__(self) -> None:
        self._hold("variance", low=1e-10, high=1e10)

    def evaluate(self, x: Array) -> tuple[Array, ParameterPullback]:
        return np.full(len(x), self.variance.value), lambda by_noise: {self.variance: by_noise.sum()}


@dataclass(frozen=True, eq=False)
class KnownNoise(Noise):
    """Gaussian noise with a known variance for each run. The model needs `integrate_variance=False`.

    At any other point, the variance is the mean of those at the nearest site.

    Args:
        points: The runs' inputs, shape (runs, inputs).
        variances: A noise variance for each run.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> gp.KnownNoise([[0.0], [1.0]], [0.1, 0.4]).evaluate(np.array([[0.9]]))[0]
        array([0.4])
    """

    points: Array
    variances: Any

    def __post_init__(self) -> None:
        points, variances = np.array(self.points, dtype=float), np.array(self.variances, dtype=float)
        if points.ndim != 2 or variances.shape != (len(points),):
            raise InputError(f"Give one noise variance per row of points, not {variances.shape} for {points.shape}.")
        if (bad := ~(np.isfinite(variances) & (variances >= 0))).any():
            raise InputError(f"The noise variance of row {bad.argmax()} is {variances[bad][0]}. Give zero or more.")
        object.__setattr__(self, "points", points)
        object.__setattr__(self, "variances", variances)

    def evaluate(self, x: Array) -> tuple[Array, ParameterPullback]:
        if np.array_equal(x, self.points):
            return self.variances, lambda _: {}
        groups = Groups(self.points)
        return (groups.sum(self.variances) / groups.counts)[KDTree(groups.points).query(x)[1]], lambda _: {}


@dataclass(frozen=True, eq=False)
class VaryingNoise(Noise):
    """Heteroscedastic Gaussian noise, whose variance at x is variance * exp(surface(x)).

    Args:
        variance: The noise variance where the surface is zero.
        surface: The log of the factor on that variance.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.array([[0.0], [1.0]])
        >>> gp.VaryingNoise(0.1, gp.Surface(gp.Gaussian(0.1), x[:1], [[1.0]])).evaluate(x)[0].round(3)
        array([0.272, 0.1  ])
    """

    variance: Any
    surface: Surface

    def __post_init__(self) -> None:
        self._hold("variance", low=1e-10, high=1e10)

    def evaluate(self, x: Array) -> tuple[Array, ParameterPullback]:
        logs, pull_logs = self.surface.evaluate(x)
        noise = self.variance.value * np.exp(logs[:, 0])

        def pullback(by_noise: Array) -> ParameterGradients:
            by_log = by_noise * noise
            by_surface = pull_logs(by_log[:, None]).parameters if free_parameters(self.surface) else {}
            return add_gradients(by_surface, {self.variance: by_log.sum() / self.variance.value})

        return noise, pullback
