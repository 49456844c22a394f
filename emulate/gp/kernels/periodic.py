"""A kernel for functions that repeat."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from emulate.gp.arrays import Array
from emulate.gp.kernels import profiles
from emulate.gp.kernels.base import Gradient, Kernel, Pullback, one_or_each, summed_for
from emulate.gp.linalg.pairs import Pairs


@dataclass(frozen=True, eq=False)
class Periodic(Kernel):
    """The periodic kernel, for functions that repeat exactly.

        k = exp(-sum(sin^2(pi (x_i - z_i) / w_i) / l_i^2) / 2)

    It is equation 4.31 of Rasmussen & Williams (2006), whose length scale is 2 l.

    Args:
        lengths: The length scale l: one for all inputs, or one for each.
        wavelengths: The period w: one for all inputs, or one for each.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.array([[0.0], [1.0]])
        >>> gp.Periodic(1.0, wavelengths=0.5)(x)[0].round(3)
        array([1., 1.])
    """

    lengths: Any = 1.0
    wavelengths: Any = 1.0

    def __post_init__(self) -> None:
        self._hold("lengths", low=1e-6, high=1e6)
        self._hold("wavelengths", low=1e-12, high=1e12)

    def evaluate(self, pairs: Pairs) -> tuple[Array, Pullback]:
        # It is the Gaussian kernel on inputs that are each wound round a circle of diameter 1 / l.
        lengths, wavelengths = one_or_each(self.lengths, pairs.points), one_or_each(self.wavelengths, pairs.points)
        angles = 2 * np.pi / wavelengths * pairs.points
        across, up = np.cos(angles) / (2 * lengths), np.sin(angles) / (2 * lengths)
        wound = pairs.moved(np.hstack([across, up]))
        values, derivatives = profiles.with_derivatives(wound.squared_distances()[0], profiles.GAUSSIAN)

        def pullback(by_value: Array) -> Gradient:
            by_across, by_up = np.hsplit(wound.distance_pullback((by_value * derivatives)[None]), 2)
            by_angle = by_up * across - by_across * up
            parameters = summed_for(self.lengths, -(by_across * across + by_up * up).sum(axis=0) / lengths)
            by_wavelength = summed_for(self.wavelengths, -(by_angle * angles).sum(axis=0) / wavelengths)
            return Gradient(parameters, 2 * np.pi / wavelengths * by_angle).including(by_wavelength)

        return values, pullback
