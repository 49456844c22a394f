"""The covariances of derivatives under radial and ANOVA kernels, which share one form.

For each pair of points, the gradient of k(x, z) in x is `first` g, and its Hessian in x is `second` g g' + diag(h). So
along u at x and v at z (Rasmussen & Williams 2006, section 9.4),

    cov(f_u(x), f(z)) = first (u . g),    cov(f_u(x), f_v(z)) = -second (u . g) (v . g) - sum(u v h)

Only g and h, with an entry for each pair of points and input, are stored. No Hessian is ever built.
"""

from typing import NamedTuple

import numpy as np

from emulate.gp.arrays import Array, Indices
from emulate.gp.derivatives.tangents import Tangents
from emulate_support.compiling import njit

_compiled = njit(nogil=True, fastmath={"contract", "reassoc"})


class Expansion(NamedTuple):
    """A stationary kernel to second order at each pair of points. `g` and `h` have a last axis for the inputs."""

    values: Array
    first: Array
    second: Array
    g: Array
    h: Array

    def matrix(self, left: Tangents, right: Tangents) -> Array:
        """The covariance of each row of `left` with each row of `right`."""
        return _matrix(*self._arrays(), *_directions(left), *_directions(right))

    def pullback(self, tangents: Tangents, by_matrix: Array) -> tuple["Expansion", Array]:
        """From the gradient for the symmetric `matrix`, those for this expansion and for the directions."""
        *by_parts, by_direction = _pullback(
            np.ascontiguousarray(by_matrix), *self._arrays()[1:], *_directions(tangents)
        )
        return Expansion(by_matrix[: tangents.count, : tangents.count], *by_parts), by_direction

    def _arrays(self) -> list[Array]:
        return [np.ascontiguousarray(part) for part in self]


def _directions(tangents: Tangents) -> tuple[Array, Indices]:
    return np.ascontiguousarray(tangents.directions), tangents.starts


@_compiled
def _along(directions: Array, starts: Indices, g: Array, is_left: bool) -> Array:
    """u . g, with a row for each point of the other side and a column for each direction u."""
    along = np.empty((g.shape[1 if is_left else 0], len(directions)))
    for own in range(len(starts) - 1):
        for other in range(len(along)):
            i, j = (own, other) if is_left else (other, own)
            for a in range(starts[own], starts[own + 1]):
                total = 0.0
                for column in range(g.shape[2]):
                    total += directions[a, column] * g[i, j, column]
                along[other, a] = total
    return along


@_compiled
def _matrix(
    values: Array, first: Array, second: Array, g: Array, h: Array, u: Array, down: Indices, v: Array, across: Indices
) -> Array:
    rows, columns, inputs = g.shape
    matrix, bent = np.empty((rows + len(u), columns + len(v))), np.empty(inputs)
    p, q = _along(u, down, g, True), _along(v, across, g, False)
    for i in range(rows):
        for j in range(columns):
            matrix[i, j] = values[i, j]
            for b in range(across[j], across[j + 1]):
                matrix[i, columns + b] = -first[i, j] * q[i, b]
        for a in range(down[i], down[i + 1]):
            for j in range(columns):
                matrix[rows + a, j], outer = first[i, j] * p[j, a], second[i, j] * p[j, a]
                for column in range(inputs):
                    bent[column] = u[a, column] * h[i, j, column]
                for b in range(across[j], across[j + 1]):
                    total = outer * q[i, b]
                    for column in range(inputs):
                        total += bent[column] * v[b, column]
                    matrix[rows + a, columns + b] = -total
    return matrix


@_compiled
def _pullback(
    by_matrix: Array, first: Array, second: Array, g: Array, h: Array, u: Array, starts: Indices
) -> tuple[Array, Array, Array, Array, Array]:
    """By symmetry, each direction's part as a column equals its part as a row, which gives the factors of 2."""
    count, _, inputs = g.shape
    by_first, by_second, by_u = np.zeros_like(first), np.zeros_like(second), np.zeros_like(u)
    by_g, by_h, partner, p = np.zeros_like(g), np.zeros_like(h), np.empty(inputs), _along(u, starts, g, True)
    for i in range(count):
        for a in range(starts[i], starts[i + 1]):
            for j in range(count):
                partner[:], outer = 0.0, 0.0
                for b in range(starts[j], starts[j + 1]):
                    weight = by_matrix[count + a, count + b]
                    outer += weight * p[i, b]
                    for column in range(inputs):
                        partner[column] += weight * u[b, column]
                by_first[i, j] += 2 * by_matrix[count + a, j] * p[j, a]
                by_second[i, j] += outer * p[j, a]
                by_p = 2 * (by_matrix[count + a, j] * first[i, j] + outer * second[i, j])
                for column in range(inputs):
                    by_g[i, j, column] += by_p * u[a, column]
                    by_h[i, j, column] -= partner[column] * u[a, column]
                    by_u[a, column] += by_p * g[i, j, column] - 2 * partner[column] * h[i, j, column]
    return by_first, by_second, by_g, by_h, by_u
