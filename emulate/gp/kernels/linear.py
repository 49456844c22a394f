"""The kernels of regressions with random coefficients."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from emulate.gp.arrays import Array, Indices
from emulate.gp.derivatives.tangents import Tangents
from emulate.gp.kernels.base import Gradient, Kernel, Pullback, one_or_each, summed_for
from emulate.gp.kernels.mapped import Mapped, PullMap
from emulate.gp.linalg.pairs import Pairs
from emulate.gp.means import Mean
from emulate_support.compiling import njit


@dataclass(frozen=True, eq=False)
class Linear(Kernel):
    """The linear (dot product) kernel, which is a linear regression with normal priors on its coefficients.

        k = sum(a_i (x_i - origin) (z_i - origin))

    See Rasmussen & Williams 2006, section 4.2.2.

    Args:
        variances: The coefficients' prior variance a: one for all inputs, or one for each.
        origin: The point at which the function is zero. It is not fitted.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> gp.Linear(2.0)(np.array([[1.0], [3.0]]))[0]
        array([2., 6.])
    """

    variances: Any = 1.0
    origin: Any = 0.0

    def __post_init__(self) -> None:
        self._hold("variances", low=1e-12, high=1e12)

    def evaluate(self, pairs: Pairs) -> tuple[Array, Pullback]:
        variances = one_or_each(self.variances, pairs.points)
        columns = np.ascontiguousarray((pairs.points - self.origin).T)
        values = _products(columns * variances.reshape(-1, 1), columns, pairs.strips, pairs.size)

        def pullback(by_value: Array) -> Gradient:
            partners = _partners(columns, pairs.strips, by_value)
            by_variance = 0.5 * np.einsum("ij,ij->i", partners, columns)
            return Gradient(summed_for(self.variances, by_variance), partners.T * variances)

        return values, pullback

    def derivatives(self, left: Tangents, right: Tangents) -> tuple[Array, Pullback]:
        variances = one_or_each(self.variances, left.rows)
        x, z = (np.concatenate([side.points - self.origin, side.directions]) for side in (left, right))

        def pullback(by_matrix: Array) -> Gradient:
            partners = by_matrix @ x
            return Gradient(summed_for(self.variances, np.einsum("ij,ij->j", partners, x)), 2 * partners * variances)

        return x * variances @ z.T, pullback


@dataclass(frozen=True, eq=False)
class Terms(Mapped):
    """A kernel on the terms h of a regression mean: k(h(x), h(z)).

    With `Linear`, it gives their coefficients a normal prior (Rasmussen & Williams 2006, section 2.7).

    Args:
        kernel: The kernel k, which sees one input per term.
        mean: The terms h.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> gp.Terms(gp.Linear(1.0), gp.Polynomial(((0, 0),)))(np.array([[1.0], [3.0]]))[0]
        array([1., 9.])
    """

    mean: Mean

    def mapped(self, points: Array) -> tuple[Array, PullMap]:
        def pullback(inner: Gradient) -> Gradient:
            return Gradient(inner.parameters, self.mean.input_gradient(points, inner.points))

        return self.mean(points), pullback


@njit(nogil=True, fastmath={"contract"})
def _products(left: Array, right: Array, strips: Indices, size: int) -> Array:
    values, at = np.zeros(size), np.uintp(0)
    for strip in range(len(strips)):
        row, first, count = strips[strip, 0], strips[strip, 1], strips[strip, 2]
        for column in range(len(left)):
            here = left[column, row]
            for step in range(count):
                values[at + step] += here * right[column, first + step]
        at += count
    return values


@njit(nogil=True, fastmath={"contract", "reassoc"})
def _partners(columns: Array, strips: Indices, by_value: Array) -> Array:
    """For each point, the sum over its pairs of the gradient times the other point."""
    pulled, at = np.zeros(columns.shape), np.uintp(0)
    for strip in range(len(strips)):
        row, first, count = strips[strip, 0], strips[strip, 1], strips[strip, 2]
        for column in range(len(columns)):
            here, total = columns[column, row], 0.0
            for step in range(count):
                pulled[column, first + step] += by_value[at + step] * here
                total += by_value[at + step] * columns[column, first + step]
            pulled[column, row] += total
        at += count
    return pulled
