"""Kernels that depend on the scaled distance r alone, where r^2 = sum((dx_i / l_i)^2)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from emulate.gp.arrays import Array
from emulate.gp.derivatives.stationary import Expansion
from emulate.gp.derivatives.tangents import Tangents
from emulate.gp.kernels import profiles
from emulate.gp.kernels.base import Gradient, Kernel, Pullback, flat_derivatives, one_or_each, summed_for
from emulate.gp.linalg.pairs import Pairs
from emulate.gp.linalg.wide import WIDE_FROM, WideTriangle
from emulate_support.errors import InputError


@dataclass(frozen=True, eq=False)
class Radial(Kernel):
    """The base of stationary kernels that depend only on the scaled distance r. A subclass supplies `profile`.

        r^2 = sum(((x_i - z_i) / l_i)^2)

    A length scale for each input is known as automatic relevance determination (Rasmussen & Williams 2006, section
    5.1).

    Args:
        lengths: The length scale l: one for all inputs, or one for each.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> class InverseQuadratic(gp.Radial):
        ...     def profile(self, squared):
        ...         return 1 / (1 + squared), -1 / (1 + squared) ** 2
        >>> x = np.array([[0.0], [1.0]])
        >>> InverseQuadratic(1.0)(x)[0]
        array([1. , 0.5])
    """

    lengths: Any = 1.0

    def __post_init__(self) -> None:
        self._hold("lengths", low=1e-6, high=1e6)

    def profile(self, squared: Array) -> tuple[Array, Array]:
        """The correlation as a function of the squared distance.

        Args:
            squared: A flat array of r^2.

        Returns:
            The correlations k, and the derivatives dk/d(r^2).
        """
        raise NotImplementedError

    def evaluate(self, pairs: Pairs) -> tuple[Array, Pullback]:
        values, pullback = self.correlations(pairs, per_input=False)
        return values[0], pullback

    def triangle(self, x: Array) -> tuple[Array, Pullback]:
        return self.evaluate(WideTriangle.among(x)) if x.shape[1] >= WIDE_FROM else super().triangle(x)

    def derivatives(self, left: Tangents, right: Tangents) -> tuple[Array, Pullback]:
        if isinstance(self, Matern12) and not (left.directions.any() or right.directions.any()):
            return flat_derivatives(self, left, right)  # It serves for an input that only labels the points.
        if (order := self._differentiable_order()) is None:
            return super().derivatives(left, right)
        x, z = self._scaled(left), self._scaled(right)
        gaps = x.points[:, None] - z.points
        value, first, second, third = profiles.to_third_order(np.einsum("ijk,ijk->ij", gaps, gaps), order)
        expansion = Expansion(value, 2 * first, 4 * second, gaps, np.broadcast_to(2 * first[..., None], gaps.shape))

        def pullback(by_matrix: Array) -> Gradient:
            by, by_direction = expansion.pullback(x, by_matrix)
            by_squared = by.values * first + 2 * (by.first + by.h.sum(axis=2)) * second + 4 * by.second * third
            return self._scaled_pullback(x, by.g + 2 * by_squared[..., None] * gaps, by_direction)

        return expansion.matrix(x, z), pullback

    def _differentiable_order(self) -> int | None:
        """The profile's order in `profiles`, or None if its higher derivatives are not known."""
        if isinstance(self, Matern12):
            raise InputError(
                'A Matern 1/2 kernel has no derivatives. With gradients, use "matern32" or a smoother one.'
            )
        return ORDERS.get(type(self))

    def _scaled(self, tangents: Tangents) -> Tangents:
        """In units of the lengths."""
        return tangents.moved(tangents.rows / one_or_each(self.lengths, tangents.rows))

    def _scaled_pullback(self, scaled: Tangents, by_gap: Array, by_direction: Array) -> Gradient:
        """From the gradients for the `scaled` directions, and for the gaps between each two of the scaled points."""
        rows = np.concatenate([by_gap.sum(axis=1) - by_gap.sum(axis=0), by_direction]) / self.lengths.value
        return Gradient(summed_for(self.lengths, -np.einsum("ij,ij->j", rows, scaled.rows)), rows)

    def correlations(self, pairs: Pairs, per_input: bool) -> tuple[Array, Pullback]:
        """The profile at the distance between each pair of points.

        Args:
            pairs: The points, and which pairs of them are wanted.
            per_input: Whether to treat each input's part of the distance by itself.

        Returns:
            The correlations, shape (1, pairs) or (inputs, pairs), and their pullback.
        """
        lengths = one_or_each(self.lengths, pairs.points)
        scaled = pairs.moved(pairs.points / lengths)
        squared = scaled.squared_distances(per_input)
        shape = squared.shape
        values, slopes = self.profile(squared.ravel())

        def pullback(by_value: Array) -> Gradient:
            points = scaled.distance_pullback(by_value * slopes.reshape(shape)) / lengths
            return Gradient(summed_for(self.lengths, -np.einsum("ij,ij->j", points, scaled.points)), points)

        return values.reshape(shape), pullback


class Gaussian(Radial):
    """The Gaussian (squared exponential, RBF) kernel, for infinitely smooth functions.

        k = exp(-r^2 / 2)

    See Rasmussen & Williams 2006, equation 4.9. O'Hagan's (2006) correlation length delta is sqrt(2) l.

    Args:
        lengths: The length scale l: one for all inputs, or one for each.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.array([[0.0], [1.0]])
        >>> gp.Gaussian(1.0)(x)[0].round(3)
        array([1.   , 0.607])
    """

    def profile(self, squared: Array) -> tuple[Array, Array]:
        return profiles.with_derivatives(squared, profiles.GAUSSIAN)


class Matern12(Radial):
    """The Matern 1/2 (exponential) kernel, for functions that are continuous but nowhere differentiable.

        k = exp(-r)

    See Rasmussen & Williams 2006, section 4.2.1.

    Args:
        lengths: The length scale l: one for all inputs, or one for each.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.array([[0.0], [1.0]])
        >>> gp.Matern12(1.0)(x)[0].round(3)
        array([1.   , 0.368])
    """

    def profile(self, squared: Array) -> tuple[Array, Array]:
        return profiles.with_derivatives(squared, 1)


class Matern32(Radial):
    """The Matern 3/2 kernel, for functions that are once differentiable.

        k = (1 + sqrt(3) r) exp(-sqrt(3) r)

    See Rasmussen & Williams 2006, equation 4.17.

    Args:
        lengths: The length scale l: one for all inputs, or one for each.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.array([[0.0], [1.0]])
        >>> gp.Matern32(1.0)(x)[0].round(3)
        array([1.   , 0.483])
    """

    def profile(self, squared: Array) -> tuple[Array, Array]:
        return profiles.with_derivatives(squared, 3)


class Matern52(Radial):
    """The Matern 5/2 kernel, for functions that are twice differentiable.

        k = (1 + sqrt(5) r + 5 r^2 / 3) exp(-sqrt(5) r)

    See Rasmussen & Williams 2006, equation 4.17.

    Args:
        lengths: The length scale l: one for all inputs, or one for each.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.array([[0.0], [1.0]])
        >>> gp.Matern52(1.0)(x)[0].round(3)
        array([1.   , 0.524])
    """

    def profile(self, squared: Array) -> tuple[Array, Array]:
        return profiles.with_derivatives(squared, 5)


@dataclass(frozen=True, eq=False)
class RationalQuadratic(Radial):
    """The rational quadratic kernel, which is a mixture of Gaussian kernels of all length scales.

        k = (1 + r^2 / (2 a))^-a

    See Rasmussen & Williams 2006, equation 4.19.

    Args:
        lengths: The length scale l: one for all inputs, or one for each.
        power: The exponent a. As it grows, the kernel approaches the Gaussian.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.array([[0.0], [1.0]])
        >>> gp.RationalQuadratic(1.0, power=1.0)(x)[0].round(3)
        array([1.   , 0.667])
    """

    power: Any = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._hold("power", low=1e-3, high=1e4)

    def profile(self, squared: Array) -> tuple[Array, Array]:
        excess = squared / (2 * self.power.value)
        values = np.exp(np.maximum(-self.power.value * np.log1p(excess), -profiles.LARGEST_DECAY))
        return values, -0.5 * values / (1 + excess)

    def correlations(self, pairs: Pairs, per_input: bool) -> tuple[Array, Pullback]:
        values, pull_distances = super().correlations(pairs, per_input)

        def pullback(by_value: Array) -> Gradient:
            logs = np.log(values) / self.power.value
            return pull_distances(by_value).including({self.power: (by_value * values * (logs - np.expm1(logs))).sum()})

        return values, pullback


ORDERS: dict[type[Radial], int] = {Gaussian: profiles.GAUSSIAN, Matern12: 1, Matern32: 3, Matern52: 5}
