"""Kernels and regression terms.

In `covariance(kernel, x, z)`, x is one point. Its partner z is x itself, or has a row for each of several points.
"""

from collections.abc import Callable

import numpy as np

from emulate import gp
from emulate.export.formulas.catalogue import Formulas
from emulate.export.graph.expression import Value, take
from emulate.export.graph.functions import MOST_DECAY, arcsin, polynomial, rational_decay
from emulate.gp.kernels.base import Product, Scaled, Sum
from emulate.gp.kernels.warped import REACH

_BUILT_IN_KERNEL = "Fit again with the default kernel, or with one made from those of emulate.gp."
covariance = Formulas("kernel", _BUILT_IN_KERNEL)
profile = Formulas("kernel", _BUILT_IN_KERNEL)
"""A radial kernel's correlation, from r^2."""
terms = Formulas("trend", 'Fit again with trend="auto", "linear" or "quadratic", or give its terms as further inputs.')
"""A regression mean's terms at points."""

_MATERN = {gp.Matern12: (1.0, [1.0]), gp.Matern32: (3**0.5, [1.0, 1.0]), gp.Matern52: (5**0.5, [1.0, 1.0, 1 / 3])}
"""With s = rate r, the correlation is exp(-s) times the polynomial in s that has these coefficients."""
_LARGEST_EXPONENT = 300.0  # products of exponentials stay finite, even for a point a third further out than this
_NEGLIGIBLE_GAP = 6.5  # exp(-6.5^2) is 4e-19


@terms.of(gp.Polynomial)
def _polynomial(mean: gp.Polynomial, x: Value) -> Value:
    """Terms of a lower degree are filled up with factors of one."""
    rows, count, degree = x.shape[:-1], x.shape[-1], max(map(len, mean.terms), default=0)
    if not degree:
        return np.ones((*rows, len(mean.terms)))
    factors = np.array([(*term, *[count] * (degree - len(term))) for term in mean.terms])
    return np.concatenate([x, np.ones((*rows, 1))], axis=-1)[..., factors].prod(axis=-1)


@profile.of(gp.Gaussian)
def _gaussian(_: gp.Gaussian, squared: Value) -> Value:
    return np.exp(-0.5 * squared)


@profile.of(*_MATERN)
def _matern(kernel: gp.Radial, squared: Value) -> Value:
    rate, coefficients = _MATERN[type(kernel)]
    scaled = rate * np.sqrt(squared)
    return polynomial(np.array(coefficients), scaled) * np.exp(-scaled)


@profile.of(gp.RationalQuadratic)
def _rational_quadratic(kernel: gp.RationalQuadratic, squared: Value) -> Value:
    return np.exp(-kernel.power.value * np.log1p(squared / (2 * kernel.power.value)))


@covariance.of(*profile.by_class)
def _radial(kernel: gp.Radial, x: Value, z: Value) -> Value:
    return profile(kernel, _squared_gaps(kernel, x, z).sum(axis=-1))


def _squared_gaps(kernel: gp.Radial, x: Value, z: Value) -> Value:
    return np.square((x - z) * (1 / kernel.lengths.value))


@covariance.of(gp.Anova)
def _anova(kernel: gp.Anova, x: Value, z: Value) -> Value:
    weights = kernel.weights.value
    return (1 - weights + weights * _by_input(kernel.factor, x, z)).prod(axis=-1)


def _by_input(factor: gp.Radial, x: Value, z: Value) -> Value:
    """Each input's own correlation. Calling exp for every run and input would take most of a prediction's time."""
    if type(factor) in _MATERN and isinstance(z, np.ndarray):
        rate, coefficients = _MATERN[type(factor)]
        here, there = x * (rate / factor.lengths.value), z * (rate / factor.lengths.value)
        if np.abs(there).max() <= _LARGEST_EXPONENT:
            here = np.clip(here, -4 / 3 * _LARGEST_EXPONENT, 4 / 3 * _LARGEST_EXPONENT)
            decay = np.minimum(np.exp(here) * np.exp(-there), np.exp(-here) * np.exp(there))  # exp(-|here - there|)
            return polynomial(np.array(coefficients), np.abs(here - there)) * decay
    if type(factor) is gp.Gaussian and isinstance(z, np.ndarray):
        here, there = x * (0.5**0.5 / factor.lengths.value), z * (0.5**0.5 / factor.lengths.value)
        if np.ptp(there, axis=0).max() + _NEGLIGIBLE_GAP <= np.sqrt(MOST_DECAY):
            here = np.clip(here, there.min(axis=0) - _NEGLIGIBLE_GAP, there.max(axis=0) + _NEGLIGIBLE_GAP)
            return rational_decay(np.square(here - there))
    return profile(factor, _squared_gaps(factor, x, z))


@covariance.of(gp.Periodic)
def _periodic(kernel: gp.Periodic, x: Value, z: Value) -> Value:
    sines = np.sin((x - z) * (np.pi / kernel.wavelengths.value)) / kernel.lengths.value
    return np.exp(-0.5 * np.square(sines).sum(axis=-1))


@covariance.of(gp.Gibbs)
def _gibbs(kernel: gp.Gibbs, x: Value, z: Value) -> Value:
    here, there = (kernel.lengths.value * np.exp(surface(kernel.surface, at)) * np.ones(len(x)) for at in (x, z))
    total = here * here + there * there
    return np.sqrt((2 * here * there / total).prod(axis=-1)) * np.exp(-(np.square(x - z) / total).sum(axis=-1))


def surface(part: gp.Surface, x: Value) -> Value:
    """Its functions at one point, or at each of several. A kernel is symmetric, so those can be the partners."""
    if x.ndim == 1:
        return covariance(part.kernel, x, part.centres) @ part.weights.value
    return sum(
        covariance(part.kernel, centre, x)[:, None] * weights
        for centre, weights in zip(part.centres, part.weights.value, strict=True)
    )


@covariance.of(gp.NeuralNetwork)
def _neural_network(kernel: gp.NeuralNetwork, x: Value, z: Value) -> Value:
    here, there = (kernel.length.value**2 + 1 + np.square(at).sum(axis=-1) for at in (x, z))
    return arcsin(np.clip((1 + (x * z).sum(axis=-1)) / np.sqrt(here * there), -1.0, 1.0))


@covariance.of(gp.Linear)
def _linear(kernel: gp.Linear, x: Value, z: Value) -> Value:
    return (kernel.variances.value * (x - kernel.origin) * (z - kernel.origin)).sum(axis=-1)


@covariance.of(gp.Constant)
def _constant(kernel: gp.Constant, _: Value, z: Value) -> Value:
    return np.full(z.shape[:-1], kernel.variance.value)


@covariance.of(gp.Levels)
def _levels(kernel: gp.Levels, x: Value, z: Value) -> Value:
    """The kernel's own matrix among the levels is looked up."""
    count = len(kernel.quirks.value)
    table = kernel(np.arange(count, dtype=float)[:, None] * np.ones(kernel.column + 1))
    return take(table.ravel(), count * x[kernel.column] + z[..., kernel.column])


@covariance.of(Sum)
def _sum(kernel: Sum, x: Value, z: Value) -> Value:
    return covariance(kernel.first, x, z) + covariance(kernel.second, x, z)


@covariance.of(Product)
def _product(kernel: Product, x: Value, z: Value) -> Value:
    return covariance(kernel.first, x, z) * covariance(kernel.second, x, z)


@covariance.of(Scaled)
def _scaled(kernel: Scaled, x: Value, z: Value) -> Value:
    return kernel.variance.value * covariance(kernel.kernel, x, z)


def _after(move: Callable[[Value], Value], kernel: gp.Kernel, x: Value, z: Value) -> Value:
    moved = move(x)
    return covariance(kernel, moved, moved if z is x else move(z))


@covariance.of(gp.Subset)
def _subset(kernel: gp.Subset, x: Value, z: Value) -> Value:
    return _after(lambda at: at[..., list(kernel.columns)], kernel.kernel, x, z)


@covariance.of(gp.Projected)
def _projected(kernel: gp.Projected, x: Value, z: Value) -> Value:
    return _after(lambda at: np.concatenate([at, at @ kernel.directions.value], axis=-1), kernel.kernel, x, z)


@covariance.of(gp.Terms)
def _of_terms(kernel: gp.Terms, x: Value, z: Value) -> Value:
    return _after(lambda at: terms(kernel.mean, at), kernel.kernel, x, z)


@covariance.of(gp.Warped)
def _warped(kernel: gp.Warped, x: Value, z: Value) -> Value:
    coefficients = kernel.coefficients
    end_slopes = np.polynomial.polynomial.polyval([-1.0, 1.0], np.polynomial.polynomial.polyder(coefficients)).T

    def warp(at: Value) -> Value:
        centred = (at - 0.5) * (1 / REACH)
        within = np.clip(centred, -1.0, 1.0)
        return polynomial(coefficients, within) + np.where(centred < 0, *end_slopes) * (centred - within)

    return _after(warp, kernel.kernel, x, z)
