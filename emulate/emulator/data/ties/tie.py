"""Ties: relations between inputs that every run keeps to, such as shares that add up to 100."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Legendre

from emulate.gp.arrays import Array, Mask
from emulate.notices import listing

WIDEST_EXACT = 0.05  # a tie's `width`. Coarser rounding than this is as good as a variation of its own
_UNSEEN = 1e-3  # a `width` that a polynomial may leave of a smooth relation, or a solver of its own arithmetic
_LEAST_MARGIN = 0.01  # of the largest term's range, so that shares typed as 33.3 still add up to 100
_MARGIN = 0.5  # of the band's half width: a new point from the runs' own source may lie a little beyond them all
_STEPS = 4097  # at which a curve is tabulated to invert it


@dataclass(frozen=True, eq=False)
class Curve:
    """A polynomial in the input in `column`, or in its logarithm. Its domain is the range of the runs."""

    column: int
    log: bool
    polynomial: Legendre

    def __call__(self, values: Array) -> Array:
        return self.polynomial(np.log(np.maximum(values, 1e-300)) if self.log else values)

    @property
    def is_invertible(self) -> bool:
        steps = np.diff(self.polynomial.linspace(_STEPS)[1])
        return bool((steps > 0).all() or (steps < 0).all())

    def inverse(self, heights: Array) -> Array:
        """The input's value at each height. A straight line goes on beyond the runs, and any other curve stops."""
        if self.polynomial.degree() == 1:
            (low, high), (constant, slope) = self.polynomial.domain, self.polynomial.coef
            found = (low + high) / 2 + (heights - constant) / slope * (high - low) / 2
        else:
            at, table = np.real(self.polynomial.linspace(_STEPS))
            order = np.argsort(table)
            found = np.interp(heights, table[order], at[order])
        return np.exp(found) if self.log else found


@dataclass(frozen=True, eq=False)
class Lookup:
    """A number for each level of the input in `column`."""

    column: int
    heights: Array
    is_invertible = False

    def __call__(self, codes: Array) -> Array:
        return self.heights[codes.astype(int)]


@dataclass(frozen=True, eq=False)
class Tie:
    """In every run, the sum of the `terms`, each a function of one input, lies in a narrow band about zero.

    Methods take inputs as `Encoding.values` gives them.

    Attributes:
        terms: The first is that of the input that was regressed on the others.
        sizes: Each term's range over the runs.
        band: The least and the greatest sum among the runs.
        reach: The largest size of the sum for a run that is left out of the regression.
        rounding: For each term, the most by which rounding its input can have moved it.
        total: What the inputs add up to, if they are shares.
    """

    terms: tuple[Curve | Lookup, ...]
    sizes: Array
    band: tuple[float, float]
    reach: float
    rounding: Array
    total: float | None = None

    @property
    def columns(self) -> list[int]:
        return [term.column for term in self.terms]

    @property
    def is_exact(self) -> bool:
        """Whether the band is only rounding. If not, it matters however narrow it is, as a thin wall's thickness does.

        A regression on rounded values is itself a little off, which may widen the band by half.
        """
        is_rounding = self.band[1] - self.band[0] <= 1.5 * 2 * self.rounding.sum()
        return bool(self.width <= _UNSEEN or (is_rounding and self.width <= WIDEST_EXACT))

    @property
    def is_repeat(self) -> bool:
        """Whether the first input says all that the second does and no more, as the same quantity in other units."""
        return self.is_exact and len(self.terms) == 2 and all(term.is_invertible for term in self.terms)

    @property
    def width(self) -> float:
        """The band's width, over the range of the first term or of the largest share."""
        return float((self.band[1] - self.band[0]) / (self.sizes[0] if self.total is None else self.sizes.max()))

    @property
    def allowance(self) -> float:
        """The largest size of the sum at a point that keeps to the tie."""
        return float((1 + _MARGIN) * self.reach + _LEAST_MARGIN * self.sizes.max())

    def residual(self, values: Array) -> Array:
        return np.sum([term(values[:, term.column]) for term in self.terms], axis=0)

    def broken(self, values: Array) -> Mask:
        """Whether each point lies off the tie."""
        return np.abs(self.residual(values)) > self.allowance

    def describe(self, names: Sequence[Hashable]) -> str:
        """A clause such as "'a', 'b' and 'c' add up to 100"."""
        first, *others = (repr(names[column]) for column in self.columns)
        everyone = listing((repr(names[column]) for column in sorted(self.columns)), 12)
        if not self.is_exact:
            return f"{everyone} move together"
        if self.total is not None:
            return f"{everyone} add up to {self.total:.4g}"
        return f"{first} follows from {listing(others, 12)}"


def described(ties: Sequence[Tie], names: Sequence[Hashable], most: int = 4) -> str:
    """The clauses of several ties, the exact ones first."""
    clauses = [tie.describe(names) for tie in sorted(ties, key=lambda tie: not tie.is_exact)]
    return "; ".join(clauses[:most]) + f"; and {len(clauses) - most} more like these" * (len(clauses) > most)
