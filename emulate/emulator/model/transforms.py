"""Increasing maps from an output to the scale on which it is modelled."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numba.extending import register_jitable
from scipy.special import boxcox, ndtr, stdtrit

from emulate.emulator.data.gaps import spans
from emulate.gp.arrays import Array, Indices, Mask, row_blocks
from emulate.gp.hyperparameters.parameters import Node

NORMAL_SCORES = np.linspace(-6.0, 6.0, 41)
"""The quadrature nodes for an output's moments. Even steps suit the kink that a bound makes."""
SCORE_WEIGHTS = np.exp(-(NORMAL_SCORES**2) / 2) / np.exp(-(NORMAL_SCORES**2) / 2).sum()


@dataclass(frozen=True, eq=False)
class BoxCox(Node):
    """The transform of Box and Cox (1964): (v^power - 1) / power, or log v, of v = (y - origin) / unit.

    It is mirrored if `unit` is negative, and continued linearly below v = `floor` and above `ceiling`. So every output
    has an image, and a Student t on the transformed scale has a finite mean and variance on the original one. Above
    the ceiling the slope is at least `least_slope`, because inverting a nearly flat transform magnifies errors vastly.
    """

    origin: float
    unit: float
    power: float
    floor: float
    ceiling: float
    least_slope: float = 0.0

    def forward(self, y: Array) -> Array:
        v = (y - self.origin) / self.unit
        held = np.clip(v, self.floor, self.ceiling)
        return np.sign(self.unit) * (boxcox(held, self.power) + self._slopes_beyond(v < held) * (v - held))

    def inverse(self, z: Array) -> Array:
        return box_cox_inverse(z, self.inverse_terms)

    @cached_property
    def inverse_terms(self) -> tuple[float, ...]:
        ends, slopes = boxcox([self.floor, self.ceiling], self.power), self._slopes_beyond(np.array([True, False]))
        return self.origin, self.unit, self.power, *ends.tolist(), *slopes.tolist()

    def slope(self, y: Array) -> Array:
        v = (y - self.origin) / self.unit
        held = np.clip(v, self.floor, self.ceiling)
        return np.where(v == held, held ** (self.power - 1), self._slopes_beyond(v < held)) / abs(self.unit)

    def _slopes_beyond(self, is_below: Mask) -> Array:
        return np.where(
            is_below, self.floor ** (self.power - 1), max(self.ceiling ** (self.power - 1), self.least_slope)
        )

    def describe(self, output: Any) -> str:
        if self.unit > 0:
            argument = (
                f"{output} {'-' if self.origin > 0 else '+'} {abs(self.origin):.4g}" if self.origin else f"{output}"
            )
        else:
            argument = f"{self.origin:.4g} - {output}" if self.origin else f"-{output}"
        return f"the Box-Cox power {self.power:.2g} of ({argument})" if self.power else f"log({argument})"


@register_jitable
def box_cox_inverse(z: Any, terms: tuple[float, ...]) -> Any:
    """It takes an array, or in compiled code a number."""
    origin, unit, power, low, high, slope_below, slope_above = terms
    z = z if unit > 0 else -z
    held = np.minimum(np.maximum(z, low), high)
    v = np.exp(np.log1p(np.maximum(power * held, 1e-16 - 1)) / power if power else held)
    beyond = z - held
    return origin + unit * (v + np.minimum(beyond, 0.0) / slope_below + np.maximum(beyond, 0.0) / slope_above)


@dataclass(frozen=True, eq=False)
class OutputTransform(Node):
    """An optional `box_cox`, then a shift and scaling to about unit size. The inverse is clipped to the bounds."""

    centre: Any
    spread: Any
    box_cox: BoxCox | None = None
    low: float = -np.inf
    high: float = np.inf

    @classmethod
    def of(cls, y: Array, box_cox: BoxCox | None = None, low: float = -np.inf, high: float = np.inf) -> OutputTransform:
        """Maps each column of `y` onto -1 to 1."""
        z = box_cox.forward(y) if box_cox else y
        half_range = spans(z) / 2
        centre = np.nanmin(z, axis=0) + half_range
        return cls(centre, np.where(half_range > 0, half_range, np.abs(centre) + (centre == 0)), box_cox, low, high)

    @property
    def is_linear(self) -> bool:
        return self.box_cox is None and self.low == -np.inf and self.high == np.inf

    def column(self, position: int | Indices) -> OutputTransform:
        return self._copy_with({"centre": self.centre[position], "spread": self.spread[position]})

    def then(self, later: OutputTransform) -> OutputTransform:
        """For one output, this linear transform followed by one that has a `box_cox`, as a single transform."""
        assert later.box_cox and not self.box_cox
        origin, unit = self.centre + self.spread * later.box_cox.origin, self.spread * later.box_cox.unit
        return replace(later.column(0), box_cox=replace(later.box_cox, origin=float(origin), unit=float(unit)))

    def forward(self, y: Array) -> Array:
        return ((self.box_cox.forward(y) if self.box_cox else y) - self.centre) / self.spread

    def inverse(self, z: Array) -> Array:
        y = self.centre + self.spread * z
        # Not clipping without need saves 22% of a field's mean at 1,000 points.
        return y if self.is_linear else np.clip(self.box_cox.inverse(y) if self.box_cox else y, self.low, self.high)

    def slope(self, y: Array) -> Array:
        """The derivative of `forward`."""
        return (self.box_cox.slope(y) if self.box_cox else np.ones_like(y)) / self.spread

    def moments(self, mean: Array, sd: Array, dof: float) -> tuple[Array, Array]:
        """The output's mean and standard deviation, from those of a Student t on the modelled scale."""
        if self.is_linear:
            return self.inverse(mean), self.spread * sd
        moments = np.empty((2, *mean.shape))
        for rows in row_blocks(len(mean), len(NORMAL_SCORES) * mean[:1].size, 2**15):
            median = self.inverse(mean[rows])
            offsets = self.at_scores(mean[rows], sd[rows], dof) - median
            shift = np.tensordot(SCORE_WEIGHTS, offsets, 1)
            moments[:, rows] = median + shift, np.sqrt(np.tensordot(SCORE_WEIGHTS, (offsets - shift) ** 2, 1))
        return np.clip(moments[0], self.low, self.high), moments[1]

    def at_scores(self, mean: Array, sd: Array, dof: float) -> Array:
        """The output's quantiles that match `NORMAL_SCORES`, along a new first axis."""
        return self.inverse(mean + np.multiply.outer(unit_nodes(dof), sd))


def unit_quantile(probability: Any, dof: float) -> Array:
    """Quantiles of a Student t scaled to variance 1, which is normal if `dof` is infinite."""
    return stdtrit(dof, probability) * np.sqrt(1 - 2 / dof)


@lru_cache
def unit_nodes(dof: float) -> Array:
    nodes = -np.sign(NORMAL_SCORES) * unit_quantile(ndtr(-np.abs(NORMAL_SCORES)), dof)
    return nodes / np.sqrt(SCORE_WEIGHTS @ nodes**2)  # makes up for the tails that the grid leaves out
