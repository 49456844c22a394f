"""A sparse polynomial chaos expansion of an emulator's prediction, to serve as a control variate.

Its variance splits among the inputs in closed form, so only the small residual has to be sampled.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import ndtr

from designs.inputs import Distribution, Fixed, Input, Integer
from emulate.analysis.inputs.distributions import DeclaredInputs, sobol_points
from emulate.gp.arrays import Array, Indices, Mask

Function: TypeAlias = Callable[[Array], Array]
"""From encoded points to a column of values for each output."""

_CELLS = 8192
_DEGREE = 18
_PILOT = 4096
_NEW_TERMS = (40, 60, 80, 100, 120)  # at most, in each round
_PARENTS = 80


class Grid:
    """Independent inputs, each cut into cells so fine that a point is just a row of cell numbers.

    The factors are functions of one input each, orthonormal under its distribution. Factor 0 is the constant 1.
    """

    def __init__(self, inputs: DeclaredInputs) -> None:
        self._active, self.count = inputs.encoding.active, inputs.count
        repeats = inputs.repeats  # such an input has one cell of its own, and takes its value from its source's cell
        self._sources = np.array([repeats.get(column, column) for column in self._active])
        self.edges = [_edges(Fixed(0) if at in repeats else item) for at, item in enumerate(inputs.space.inputs)]
        self.middles = [(edges[1:] + edges[:-1]) / 2 for edges in self.edges]
        longest = max(map(len, self.middles))
        self.encoded = np.zeros((longest, self.count))
        self.encoded[:, self._active] = inputs.points(np.column_stack([np.resize(m, longest) for m in self.middles]))
        self._factors = [_factors(edges, self.encoded[: len(edges) - 1, i]) for i, edges in enumerate(self.edges)]
        self.owners = np.r_[-1, np.repeat(np.arange(self.count), list(map(len, self._factors)))]

    def draw(self, count: int, rng: np.random.Generator, copies: int = 1) -> Indices:
        """Shape (copies, count, inputs)."""
        unit = sobol_points(count, copies * self.count, rng)
        cells = [np.searchsorted(edges, u) - 1 for edges, u in zip(self.edges * copies, unit.T, strict=True)]
        return np.reshape(cells, (copies, self.count, count)).swapaxes(1, 2)

    def points(self, cells: Indices) -> Array:
        return self.encoded[cells[:, self._sources], self._active]

    def factors(self, cells: Indices) -> Array:
        """Shape (factors, points)."""
        return np.vstack([np.ones(len(cells)), *(f[:, c] for f, c in zip(self._factors, cells.T, strict=True))])


class Expansion:
    """Products of a grid's factors that approximate `function`.

    The terms are chosen greedily. Each round multiplies the largest terms so far by one more factor.
    """

    def __init__(self, grid: Grid, function: Function, rng: np.random.Generator) -> None:
        self.grid, self.pilot = grid, grid.draw(_PILOT, rng)[0]
        self._function, self._values = function, function(grid.points(self.pilot))
        values = self._values - self._values[0]
        values /= values.std(axis=0) + 1e-300
        factors = grid.factors(self.pilot)
        lowest = np.unique(grid.owners, return_index=True)[1][1:]
        self._terms: list[tuple[int, ...]] = [(), *((int(factor),) for factor in lowest)]
        for most in (*_NEW_TERMS, 0):
            self._basis = self._products(factors)
            self._gram = cho_factor(self._basis @ self._basis.T + 1e-9 * np.eye(len(self._basis)))
            coefficients = cho_solve(self._gram, self._basis @ values)
            if not (new := most and self._promising(factors, coefficients, values, most)):
                break
            self._terms += new

    @property
    def support(self) -> Mask:
        """Which inputs each term depends on."""
        return np.array([np.isin(np.arange(self.grid.count), self.grid.owners[list(term)]) for term in self._terms])

    def basis(self, cells: Indices) -> Array:
        """Shape (terms, points)."""
        return self._products(self.grid.factors(cells))

    def fit(self, function: Function) -> Array:
        """The terms' coefficients for this or a related function, of shape (terms, outputs)."""
        values = self._values if function is self._function else function(self.grid.points(self.pilot))
        coefficients = cho_solve(self._gram, self._basis @ (values - values[0]))  # an offset would cost digits
        coefficients[0] += values[0]
        return coefficients

    def _products(self, factors: Array) -> Array:
        basis = np.ones((len(self._terms), factors.shape[1]))
        for row, term in zip(basis, self._terms, strict=True):
            for factor in term:
                row *= factors[factor]
        return basis

    def _promising(self, factors: Array, coefficients: Array, values: Array, most: int) -> list[tuple[int, ...]]:
        residuals = values - self._basis.T @ coefficients
        leading = residuals @ np.linalg.eigh(residuals.T @ residuals)[1][:, -3:]
        if leading.var(axis=0).sum() < 1e-10:
            return []
        largest = np.argsort(-(coefficients**2).sum(axis=1))[:_PARENTS]
        parents = np.union1d(largest, np.arange(len(set(self.grid.owners))))
        gains = sum(((self._basis[parents] * residual) @ factors.T / _PILOT) ** 2 for residual in leading.T)
        gains = np.where(self.support[parents][:, self.grid.owners] | (self.grid.owners < 0), 0.0, gains)
        by_chance = 8 * leading.var(axis=0).max() / _PILOT
        best = np.argsort(-gains, axis=None)[: min(4 * most, np.count_nonzero(gains > by_chance))]
        pairs = zip(*np.unravel_index(best, gains.shape), strict=True)
        new = dict.fromkeys(tuple(sorted((*self._terms[parents[row]], int(factor)))) for row, factor in pairs)
        known = set(self._terms)
        return [term for term in new if term not in known][:most]


def _edges(item: Input) -> Array:
    """The probabilities between cells: exact for a discrete input, and otherwise finest in the tails."""
    fine = np.r_[0.0, ndtr(np.linspace(-5.5, 5.5, _CELLS - 1)), 1.0]
    if isinstance(item, Distribution) and item.kind == "integer":
        return np.unique(np.r_[0.0, item.distribution.cdf(item.from_unit(fine[1:-1])), 1.0])
    levels = int(item.high - item.low) + 1 if isinstance(item, Integer) else len(item.levels) or item.kind == "fixed"
    return np.linspace(0.0, 1.0, levels + 1) if 0 < levels <= _CELLS else fine


def _factors(edges: Array, encoded: Array) -> Array:
    """Polynomials in the probability, after two in the input itself. All are bounded, whatever its tails are."""
    weights, middles = np.diff(edges), (edges[1:] + edges[:-1]) / 2
    held = encoded[np.clip(np.arange(len(encoded)), *np.searchsorted(edges, [1e-4, 1 - 1e-4]) - 1)]
    held = (held - weights @ held) / (np.ptp(held) or 1.0)
    polynomials = np.polynomial.legendre.legvander(2 * middles - 1, _DEGREE).T
    factors = polynomials[:1]
    for candidate in (held, held**2, *polynomials[1:]):
        new = candidate
        for _ in range(2):  # Gram-Schmidt needs a second pass to be orthogonal to rounding error
            new = new - factors @ (weights * new) @ factors
        if weights @ new**2 > 1e-6 * (weights @ candidate**2):
            factors = np.vstack([factors, new / np.sqrt(weights @ new**2)])
    return factors[1:]
