"""A kernel on inputs that are stretched where the function varies quickly."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import legendre, polynomial

from emulate.gp.arrays import Array
from emulate.gp.derivatives.tangents import Tangents
from emulate.gp.kernels.base import Gradient
from emulate.gp.kernels.mapped import Mapped, PullMap
from emulate_support.compiling import inner, njit
from emulate_support.errors import InputError

REACH = 0.6  # Farther than this from the middle of the unit interval, the warp continues as a straight line.

# The warp has no closed form, so it is the integral of the polynomial that meets its slope at Chebyshev's nodes.
_NODES = np.cos(np.pi * (np.arange(16) + 0.5) / 16)
_INTEGRAL_FROM_SLOPES = REACH * polynomial.polyint(np.linalg.inv(polynomial.polyvander(_NODES, len(_NODES) - 1)))
TERMS = len(_INTEGRAL_FROM_SLOPES)
_SPAN_FROM_SLOPES = np.diff(polynomial.polyval([-0.5 / REACH, 0.5 / REACH], _INTEGRAL_FROM_SLOPES)).ravel()
_LOG_SLOPES = legendre.legvander(2 * REACH * _NODES, 4)[:, 1:] / 2


@dataclass(frozen=True, eq=False)
class Warped(Mapped):
    """A kernel with input warping: each input passes through its own smooth, increasing map w before `kernel` sees it.

        dw/dx is proportional to exp(sum_k rate_k P_k(2 x - 1) / 2)

    P_1, P_2, ... are Legendre polynomials, and w maps the unit interval onto an interval of length 1. Snoek et al.
    (2014) warp inputs in this way with another family of maps.

    Args:
        kernel: The kernel on the warped inputs.
        rates: A column per input, and up to four rows. With one row, w is exp(rate) times as steep at 1 as at 0.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> warped, derivatives = gp.Warped(gp.Matern52(), [1.0]).warp(np.array([[0.0], [1.0]]))
        >>> (derivatives[1] / derivatives[0]).round(3)
        array([2.718])
    """

    rates: Any

    def __post_init__(self) -> None:
        self._hold("rates", low=-10.0, high=10.0, positive=False)

    @property
    def coefficients(self) -> Array:
        """Each warp as a polynomial in (x - 1/2) / `REACH`, with a row for each power and a column for each input."""
        return _INTEGRAL_FROM_SLOPES @ self._node_slopes()[0]

    def warp(self, x: Array) -> tuple[Array, Array]:
        """Apply the warps.

        Args:
            x: Points in the unit cube, shape (points, inputs).

        Returns:
            The warped points, and the derivative of each entry with respect to that of `x`.
        """
        shape = np.atleast_2d(self.rates.value).shape
        if shape[1] != x.shape[1] or shape[0] > _LOG_SLOPES.shape[1]:
            raise InputError(f"Warped needs up to four rows of rates for {x.shape[1]} inputs, but has shape {shape}.")
        columns = np.ascontiguousarray(x.T, dtype=float)
        warped, slopes = np.empty((2, *columns.shape))
        _polynomials(columns, self.coefficients.T.copy(), warped, slopes)
        return warped.T, slopes.T

    def mapped(self, points: Array) -> tuple[Array, PullMap]:
        warped, by_input = self.warp(points)

        def pullback(inner: Gradient) -> Gradient:
            by_coefficient = np.empty((TERMS, points.shape[1]))
            _polynomials_pullback(np.ascontiguousarray(points.T), inner.points.T.copy(), by_coefficient)
            gradient = Gradient(inner.parameters, inner.points * by_input)
            return gradient.including({self.rates: self._by_rate(by_coefficient)})

        return warped, pullback

    def pushed(self, tangents: Tangents) -> tuple[Array, PullMap]:
        (warped, pull_points), count = self.mapped(tangents.points), tangents.count
        slopes = self.warp(tangents.points)[1][tangents.sites]

        def pullback(inner: Gradient) -> Gradient:
            gradient, by_direction = pull_points(Gradient(inner.parameters, inner.points[:count])), inner.points[count:]
            by_slope, scaled = tangents.summed(by_direction * tangents.directions), (tangents.points - 0.5) / REACH
            orders = np.arange(TERMS)
            powers = polynomial.polyvander(np.clip(scaled, -1.0, 1.0), orders[-1] - 1)
            by_coefficient = np.zeros((len(orders), scaled.shape[1]))
            by_coefficient[1:] = orders[1:, None] / REACH * np.einsum("ij,ijk->kj", by_slope, powers)
            second = (orders * (orders - 1) / REACH**2)[:, None] * self.coefficients
            curvatures = np.einsum("ijk,kj->ij", powers[..., :-1], second[2:]) * (np.abs(scaled) < 1)
            rows = np.concatenate([gradient.points + by_slope * curvatures, by_direction * slopes])
            return Gradient(gradient.parameters, rows).including({self.rates: self._by_rate(by_coefficient)})

        return np.concatenate([warped, tangents.directions * slopes]), pullback

    def _by_rate(self, by_coefficient: Array) -> Array:
        """The gradient for the rates, from that for the coefficients of the warps' polynomials."""
        node_slopes, basis = self._node_slopes()
        by_log_slope = node_slopes * (_INTEGRAL_FROM_SLOPES.T @ by_coefficient)
        rates = basis.T @ (by_log_slope - _SPAN_FROM_SLOPES[:, None] * node_slopes * by_log_slope.sum(axis=0))
        return rates.reshape(self.rates.value.shape)

    def _node_slopes(self) -> tuple[Array, Array]:
        """Each warp's slope at the nodes, and the Legendre polynomials there."""
        rates = np.atleast_2d(self.rates.value)
        basis = _LOG_SLOPES[:, : len(rates)]
        slopes = np.exp(basis @ rates)
        return slopes / (_SPAN_FROM_SLOPES @ slopes), basis


@inner(fastmath={"contract"})
def _within_and_beyond(x: float) -> tuple[float, float]:
    """(x - 1/2) / reach, split into its part within -1 to 1 and the rest."""
    t = (x - 0.5) * (1 / REACH)
    within = 1.0 if t > 1.0 else -1.0 if t < -1.0 else t
    return within, t - within


@inner(fastmath={"contract"})
def warp_at(x: float, coefficients: Array, row: int) -> tuple[float, float]:
    """The warp whose polynomial is in this `row` of the `coefficients`, and its slope."""
    (within, beyond), value, slope = _within_and_beyond(x), 0.0, 0.0
    for power in range(TERMS - 1, -1, -1):
        value, slope = value * within + coefficients[row, power], slope * within + value
    return value + slope * beyond, slope * (1 / REACH)


@njit(nogil=True)
def _polynomials(columns: Array, coefficients: Array, values: Array, slopes: Array) -> None:
    for column in range(len(columns)):
        for i in range(columns.shape[1]):
            values[column, i], slopes[column, i] = warp_at(columns[column, i], coefficients, column)


@njit(nogil=True, fastmath={"contract", "reassoc"})
def _polynomials_pullback(columns: Array, pulls: Array, by_coefficient: Array) -> None:
    """`pulls` comes as the gradient for the warped points, and is multiplied by each power in turn."""
    for column in range(len(columns)):
        for power in range(TERMS):
            total = 0.0
            for i in range(columns.shape[1]):
                within, beyond = _within_and_beyond(columns[column, i])
                total += pulls[column, i] * (within + power * beyond if power else 1.0)
                pulls[column, i] *= within if power else 1.0
            by_coefficient[power, column] = total
