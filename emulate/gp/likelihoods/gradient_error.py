"""How the gradients that a simulator reports differ from those of its values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from emulate.gp.arrays import Array, Mask
from emulate.gp.hyperparameters.parameters import Node
from emulate.gp.hyperparameters.priors import LogNormal


@dataclass(frozen=True, eq=False)
class GradientError(Node):
    """The error of observed gradients g, such as those of an adjoint solver that freezes part of the physics.

        g / factor = grad f + grad d + e,    d ~ GP(0, discrepancy * kernel)

    The errors e are independent and normal. For input j their variance is

        noise[0] (the mean of g^2 for input j) + noise[1]

    It does not grow with each entry's own size, as that would reward taking any gradients of varied size for noise.
    Like a model's nugget, these variances are shares of its overall variance, if it integrates that out.

    Args:
        noise: The two parts of the random error: relative to each input's derivatives, and absolute.
        discrepancy: The variance of the smooth error, as a share of the function's.
        factor: By how much the gradients are too large: one number, or one for each of their columns.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> gp.GradientError([0.01, 1e-12]).variances(np.array([[3.0]]), np.array([[True]]))[0].round(3)
        array([[0.09]])
    """

    noise: Any = (1e-3, 1e-4)
    discrepancy: Any = 1e-3
    factor: Any = 1.0

    def __post_init__(self) -> None:
        self._hold("noise", low=1e-13, high=1e3)
        self._hold("discrepancy", low=1e-10, high=1e2)
        self._hold("factor", low=0.25, high=4.0, prior=LogNormal(1.0, 0.1))

    def variances(self, gradients: Array, known: Mask) -> tuple[Array, Callable[[Array], tuple[Array, Array]]]:
        """The variance of each entry's random error.

        Args:
            gradients: The gradients, shape (runs, inputs), with zero for those that are not known.
            known: Which entries are known.

        Returns:
            An array like `gradients`, and its pullback, which gives the gradients for `noise` and for `gradients`.
        """
        (relative, absolute), counts = self.noise.value, np.maximum(known.sum(axis=0), 1)
        typical = (gradients**2).sum(axis=0) / counts

        def pullback(by_variance: Array) -> tuple[Array, Array]:
            by_input = by_variance.sum(axis=0)
            by_noise = np.array([by_input @ typical, by_input.sum()])
            return by_noise, 2 * gradients * relative * by_input / counts

        return np.broadcast_to(relative * typical + absolute, gradients.shape), pullback
