"""A kernel that learns how far the inputs act separately."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from emulate.gp.arrays import Array, Indices
from emulate.gp.derivatives.stationary import Expansion
from emulate.gp.derivatives.tangents import Tangents
from emulate.gp.kernels.base import Gradient, Kernel, Pullback, one_or_each, summed_for
from emulate.gp.kernels.profiles import exp_minus, to_third_order
from emulate.gp.kernels.radial import Gaussian, Matern12, Matern32, Matern52, Radial
from emulate.gp.linalg.pairs import Pairs
from emulate_support.compiling import inner, njit
from emulate_support.errors import InputError

# With r = rate |dx| / l, a Matern factor is (1 + a r + b r^2) exp(-r) and has the form (a, b). A Gaussian is exp(-r^2).
Form: TypeAlias = tuple[float, float] | None
FORMS: dict[type[Radial], tuple[float, Form]] = {
    Gaussian: (0.5**0.5, None),
    Matern12: (1.0, (0.0, 0.0)),
    Matern32: (3**0.5, (1.0, 0.0)),
    Matern52: (5**0.5, (1.0, 1 / 3)),
}
LARGEST_EXPONENT = 300.0


@dataclass(frozen=True, eq=False)
class Anova(Kernel):
    """An ANOVA kernel, which learns how far the inputs act separately and how far they interact.

        k = prod(1 - w_i + w_i c((x_i - z_i) / l_i))

    Small weights make the function a sum of effects of single inputs. Weights of 1 give a tensor product kernel, in
    which all inputs interact (Rasmussen & Williams 2006, section 4.2.4).

    Args:
        factor: The one-dimensional correlation c, with its length scales l.
        weights: A weight w for each input, above 0 and at most 1.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> gp.Anova(gp.Gaussian(0.1), [0.5, 0.5])(np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 1.0]]))[0].round(3)
        array([1.  , 0.5 , 0.25])
    """

    factor: Radial
    weights: Any

    def __post_init__(self) -> None:
        self._hold("weights", low=1e-8, high=1.0)

    def evaluate(self, pairs: Pairs) -> tuple[Array, Pullback]:
        inputs, weights = pairs.points.shape[1], self.weights.value
        if weights.shape != (inputs,):
            raise InputError(f"Anova needs a weight for each of the {inputs} inputs, but has {weights.size}.")
        if type(self.factor) not in FORMS:
            return self._of_any_profile(pairs)
        rate, form = FORMS[type(self.factor)]
        lengths = one_or_each(self.factor.lengths, pairs.points) / rate
        columns = np.ascontiguousarray((pairs.points / lengths).T)
        if np.abs(columns).max(initial=0.0) > LARGEST_EXPONENT:
            return self._of_any_profile(pairs)
        rises = np.exp(columns)
        given = columns, rises, 1 / rises, form, weights, pairs.strips
        values = _fused_product(*given, pairs.size)

        def pullback(by_value: Array) -> Gradient:
            by_column, by_weight = _fused_pullback(*given, by_value * values)
            by_column *= weights[:, None]
            by_length = -np.einsum("ij,ij->i", by_column, columns) / self.factor.lengths.value
            gradient = Gradient(summed_for(self.factor.lengths, by_length), by_column.T / lengths)
            return gradient.including({self.weights: by_weight})

        return values, pullback

    def derivatives(self, left: Tangents, right: Tangents) -> tuple[Array, Pullback]:
        if (order := self.factor._differentiable_order()) is None:
            return super().derivatives(left, right)
        x, z, weights = self.factor._scaled(left), self.factor._scaled(right), self.weights.value
        gaps = x.points[:, None] - z.points
        squares = gaps**2
        correlations, first, second, third = to_third_order(squares, order)
        factors = 1 - weights + weights * correlations
        shares, values = weights / factors, factors.prod(axis=2)
        # These are the first two derivatives of each factor, over the factor. Those of its log are g and bend - g^2.
        g, bend = 2 * shares * first * gaps, shares * (2 * first + 4 * second * squares)
        curvature = bend - g**2
        expansion = Expansion(values, values, values, g, values[..., None] * curvature)

        def pullback(by_matrix: Array) -> Gradient:
            by, by_direction = expansion.pullback(x, by_matrix)
            by_log = values * (by.values + by.first + by.second + np.einsum("ijk,ijk->ij", by.h, curvature))
            by_bend = by.h * values[..., None]
            by_g = by.g - 2 * g * by_bend
            by_log_share = by_g * g + by_bend * bend
            by_log_factor = by_log[..., None] - by_log_share
            by_gap = by_log_factor * g + by_g * bend + by_bend * shares * gaps * (12 * second + 8 * third * squares)
            by_weight = (by_log_factor * (correlations - 1) / factors + by_log_share / weights).sum(axis=(0, 1))
            return self.factor._scaled_pullback(x, by_gap, by_direction).including({self.weights: by_weight})

        return expansion.matrix(x, z), pullback

    def _of_any_profile(self, pairs: Pairs) -> tuple[Array, Pullback]:
        """The general way. Its arrays have inputs x pairs entries, so the pullback remakes them to save memory."""
        weights = self.weights.value
        correlations = self.factor.correlations(pairs, per_input=True)[0]
        values = _product(correlations, weights)

        def pullback(by_value: Array) -> Gradient:
            correlations, pull_correlations = self.factor.correlations(pairs, per_input=True)
            by_correlation, by_weight = _product_pullback(correlations, weights, by_value * values)
            return pull_correlations(by_correlation).including({self.weights: by_weight})

        return values, pullback


@inner(fastmath={"contract", "nnan", "nsz"})
def factor_at(gap: float, ratio: float, inverse: float, form: Form) -> tuple[float, float]:
    """One input's correlation and its derivative. `ratio` is exp(gap) and `inverse` exp(-gap), which saves an exp."""
    if form is None:
        value = exp_minus(gap * gap)
        return value, -2 * gap * value
    (a, b), r, decay = form, abs(gap), min(ratio, inverse)
    sign = 1.0 if gap > 0 else -1.0 if gap < 0 else 0.0
    return (1 + r * (a + b * r)) * decay, ((a - 1) * sign + gap * (2 * b - a - b * r)) * decay


@njit(nogil=True, fastmath={"contract"})
def _fused_product(
    columns: Array, rises: Array, falls: Array, form: Form, weights: Array, strips: Indices, size: int
) -> Array:
    """`rises` is exp(`columns`), and `falls` its inverse."""
    values = np.ones(size)
    for column in range(len(columns)):
        at, weight = np.uintp(0), weights[column]
        for strip in range(len(strips)):
            row, first, count = strips[strip, 0], strips[strip, 1], strips[strip, 2]
            here, rise, fall = columns[column, row], rises[column, row], falls[column, row]
            for step in range(count):
                to = column, first + step
                correlation = factor_at(here - columns[to], rise * falls[to], fall * rises[to], form)[0]
                values[at + step] *= 1 - weight + weight * correlation
            at += count
    return values


@njit(nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy")
def _fused_pullback(
    columns: Array, rises: Array, falls: Array, form: Form, weights: Array, strips: Indices, by_log_value: Array
) -> tuple[Array, Array]:
    by_column, by_weight = np.zeros(columns.shape), np.zeros(weights.shape)
    for column in range(len(columns)):
        at, weight, rest = np.uintp(0), weights[column], max(1 - weights[column], 1e-100)
        for strip in range(len(strips)):
            row, first, count = strips[strip, 0], strips[strip, 1], strips[strip, 2]
            here, rise, fall = columns[column, row], rises[column, row], falls[column, row]
            for_point, for_weight = 0.0, 0.0
            for step in range(count):
                to = column, first + step
                correlation, derivative = factor_at(here - columns[to], rise * falls[to], fall * rises[to], form)
                by_factor = by_log_value[at + step] / (rest + weight * correlation)
                by_column[to] -= by_factor * derivative
                for_point += by_factor * derivative
                for_weight += by_factor * (correlation - 1)
            by_column[column, row] += for_point
            by_weight[column] += for_weight
            at += count
    return by_column, by_weight


@njit(nogil=True, fastmath={"contract"})
def _product(correlations: Array, weights: Array) -> Array:
    values = np.ones(correlations.shape[1])
    for column in range(len(correlations)):
        weight = weights[column]
        for pair in range(len(values)):
            values[pair] *= 1 - weight + weight * correlations[column, pair]
    return values


@njit(nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy")
def _product_pullback(correlations: Array, weights: Array, by_log_value: Array) -> tuple[Array, Array]:
    by_correlation, by_weight = np.empty_like(correlations), np.empty_like(weights)
    for column in range(len(correlations)):
        weight, total = weights[column], 0.0
        for pair in range(len(by_log_value)):
            correlation = correlations[column, pair]
            by_factor = by_log_value[pair] / max(1 - weight + weight * correlation, 1e-100)
            by_correlation[column, pair] = weight * by_factor
            total += by_factor * (correlation - 1)
        by_weight[column] = total
    return by_correlation, by_weight
