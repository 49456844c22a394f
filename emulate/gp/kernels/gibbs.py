"""A Gaussian kernel whose lengths vary from place to place (Gibbs 1997)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from emulate.gp.arrays import Array, Indices
from emulate.gp.kernels import profiles
from emulate.gp.kernels.base import Gradient, Kernel, Pullback, one_or_each, summed_for
from emulate.gp.kernels.surface import Surface
from emulate.gp.linalg.pairs import Pairs
from emulate_support.compiling import njit


@dataclass(frozen=True, eq=False)
class Gibbs(Kernel):
    """A non-stationary Gaussian kernel, whose length scales vary from place to place.

        k = prod(sqrt(2 l_i(x) l_i(z) / S_i)) exp(-sum((x_i - z_i)^2 / S_i)),    S_i = l_i(x)^2 + l_i(z)^2

    Here l(x) = lengths exp(surface(x)). See Gibbs (1997), or Rasmussen & Williams 2006, equation 4.32.

    Args:
        lengths: The length scale where the surface is zero: one for all inputs, or one for each.
        surface: The log of the factor on the length scales: one function for all inputs, or one for each.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.array([[0.0], [1.0]])
        >>> gp.Gibbs(1.0, gp.Surface.over(x, 2))(x)[0].round(3)
        array([1.   , 0.607])
    """

    lengths: Any
    surface: Surface

    def __post_init__(self) -> None:
        self._hold("lengths", low=1e-6, high=1e6)

    def evaluate(self, pairs: Pairs) -> tuple[Array, Pullback]:
        typical = one_or_each(self.lengths, pairs.points)
        logs, pull_logs = self.surface.evaluate(pairs.points)
        columns = np.ascontiguousarray(pairs.points.T)
        lengths = np.broadcast_to(typical * np.exp(logs), pairs.points.shape).T.copy()
        overlaps, squared = _overlaps_and_distances(columns, lengths, pairs.strips, pairs.size)
        values = np.sqrt(overlaps) * profiles.with_derivatives(squared, profiles.GAUSSIAN)[0]

        def pullback(by_value: Array) -> Gradient:
            by_column, by_log = _pullback(columns, lengths, pairs.strips, by_value * values)
            by_surface = by_log.T if logs.shape[1] > 1 else by_log.sum(axis=0)[:, None]
            direct = Gradient(summed_for(self.lengths, by_log.sum(axis=1) / typical), by_column.T)
            return direct.plus(pull_logs(by_surface))

        return values, pullback


@njit(nogil=True, fastmath={"contract"}, error_model="numpy")
def _overlaps_and_distances(columns: Array, lengths: Array, strips: Indices, size: int) -> tuple[Array, Array]:
    overlaps, squared, at = np.ones(size), np.zeros(size), np.uintp(0)
    for strip in range(len(strips)):
        row, first, count = strips[strip, 0], strips[strip, 1], strips[strip, 2]
        for column in range(len(columns)):
            here, own = columns[column, row], lengths[column, row]
            for step in range(count):
                gap, other = here - columns[column, first + step], lengths[column, first + step]
                inverse = 2 / (own * own + other * other)
                overlaps[at + step] *= own * other * inverse
                squared[at + step] += gap * gap * inverse
        at += count
    return overlaps, squared


@njit(nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy")
def _pullback(columns: Array, lengths: Array, strips: Indices, by_log_value: Array) -> tuple[Array, Array]:
    """The derivatives with respect to the points at fixed lengths, and to the logarithms of their lengths."""
    by_column, by_log, at = np.zeros_like(columns), np.zeros_like(columns), np.uintp(0)
    for strip in range(len(strips)):
        row, first, count = strips[strip, 0], strips[strip, 1], strips[strip, 2]
        for column in range(len(columns)):
            here, own, by_here, by_own = columns[column, row], lengths[column, row], 0.0, 0.0
            for step in range(count):
                gap, other = here - columns[column, first + step], lengths[column, first + step]
                inverse, by_pair = 1 / (own * own + other * other), by_log_value[at + step]
                pull, stretch = 2 * by_pair * gap * inverse, by_pair * inverse * (2 * gap * gap * inverse - 1)
                by_here -= pull
                by_own += 0.5 * by_pair + stretch * own * own
                by_column[column, first + step] += pull
                by_log[column, first + step] += 0.5 * by_pair + stretch * other * other
            by_column[column, row] += by_here
            by_log[column, row] += by_own
        at += count
    return by_column, by_log
