"""What a kernel is, and the sums, products and multiples of kernels.

Gradients are found in reverse mode. Beside its values, a kernel gives a pullback (a vector-Jacobian product), which
turns the gradient of a loss with respect to those values into its gradients for the hyperparameters and the points.
Throughout the package, `by_x` names the gradient of the loss with respect to `x`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from emulate.gp.arrays import Array, by_rows
from emulate.gp.derivatives.product import product, product_pullback
from emulate.gp.derivatives.tangents import Tangents
from emulate.gp.hyperparameters.parameters import Node, Parameter, ParameterGradients, add_gradients
from emulate.gp.linalg.pairs import TILE, Pairs
from emulate.threads import in_batches, in_parallel
from emulate_support.errors import InputError

_KEPT_PAIRS = 2**21  # With more pairs than this, the pullback evaluates each tile again, to save memory.
DIFFERENCE_STEP = 1e-3  # Second differences over a shorter step would lose more to rounding than the jitter allows.


class Gradient(NamedTuple):
    """The derivatives of a loss with respect to a kernel's parameters and to the points that it was given."""

    parameters: ParameterGradients
    points: Array

    def plus(self, other: Gradient) -> Gradient:
        return Gradient(add_gradients(self.parameters, other.parameters), self.points + other.points)

    def including(self, more: ParameterGradients) -> Gradient:
        return Gradient(add_gradients(self.parameters, more), self.points)


Pullback: TypeAlias = Callable[[Array], Gradient]
"""Takes the derivative of a loss with respect to each of a kernel's values."""


@dataclass(frozen=True, eq=False)
class Kernel(Node):
    """The base of kernels (covariance functions). A subclass supplies `evaluate`.

    `kernel(x, z)` is a matrix of covariances. `a + b`, `a * b` and `variance * a` are kernels too (Rasmussen & Williams
    2006, section 4.2.4). A hyperparameter may be given as a plain starting value, or as a `Parameter`.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> kernel = 2.0 * gp.Matern52(0.3) + gp.Constant(1.0)
        >>> kernel(np.zeros((1, 1)))
        array([[3.]])
    """

    def evaluate(self, pairs: Pairs) -> tuple[Array, Pullback]:
        """The kernel's values, and a function that gives their gradients. Neither may change its argument.

        Args:
            pairs: The points, and which pairs of them are wanted.

        Returns:
            A value for each pair, and the pullback. That takes the gradient of a loss with respect to the values, and
                gives its gradients for the hyperparameters and the points.
        """
        raise NotImplementedError

    def __call__(self, x: Array, z: Array | None = None) -> Array:
        """The matrix of covariances between the rows of `x` and those of `z` (by default `x`)."""
        return self.against(x if z is None else z)(x)

    def against(self, z: Array) -> Callable[[Array], Array]:
        """Prepare for many covariances with the same points.

        Args:
            z: The fixed points, with a row each.

        Returns:
            `self(x, z)` as a function of `x`. It can be pickled.
        """
        return partial(_by_pairs, self, np.asfortranarray(z))

    def diagonal(self, x: Array) -> Array:
        return self.evaluate(Pairs.diagonal(x))[0]

    def triangle(self, x: Array) -> tuple[Array, Pullback]:
        """The covariances among some points, with each pair evaluated once.

        Args:
            x: Points, shape (points, inputs).

        Returns:
            The lower triangle of `self(x)`, row after row, and its pullback.
        """
        tiles = Pairs.triangle(x)
        ends = np.cumsum([tile.size for tile in tiles])
        places = [slice(end - tile.size, end) for tile, end in zip(tiles, ends, strict=True)]
        values = np.empty(ends[-1])

        def fill(number: int) -> Pullback | None:
            values[places[number]], pull_tile = self.evaluate(tiles[number])
            return pull_tile if len(values) <= _KEPT_PAIRS else None

        kept = in_parallel(fill, range(len(tiles)))

        def pullback(by_value: Array) -> Gradient:
            def pull(number: int) -> Gradient:
                return (kept[number] or self.evaluate(tiles[number])[1])(by_value[places[number]])

            return reduce(Gradient.plus, in_batches(pull, range(len(tiles))))

        return values, pullback

    def input_gradient(self, x: Array, z: Array, weights: Array) -> Array:
        """The gradient of a weighted sum of covariances with respect to the first point.

        Args:
            x: Points, shape (points, inputs).
            z: Other points.
            weights: A weight for each row of `x` and each row of `z`.

        Returns:
            An array like `x`, whose row i is the gradient of `weights[i] @ k(x[i], z)`.
        """
        weights = np.broadcast_to(weights, (len(x), len(z)))

        def block(rows: slice) -> Array:
            pullback = self.evaluate(Pairs.between(x[rows], z))[1]
            return pullback(weights[rows].ravel()).points[: len(x[rows])]

        return by_rows(block, (len(x), x.shape[1]), len(z), TILE)

    def derivatives(self, left: Tangents, right: Tangents) -> tuple[Array, Pullback]:
        """The covariances between values and directional derivatives of the process.

            cov(u . grad f(x), v . grad f(z)) = u' (d^2 k / dx dz) v

        See Rasmussen & Williams 2006, section 9.4. Unless a subclass gives them, they are taken by central
        differences, with a step that suits inputs of about unit range.

        Args:
            left: Points, and directions at them.
            right: Others, or the same ones.

        Returns:
            A matrix with a row for each row of `left` and a column for each row of `right`, and its pullback. That is
                only for `right` being `left`. It takes a symmetric matrix, and its `points` are like `left.rows`.
        """
        (x, down), (z, across) = left.stencil(DIFFERENCE_STEP), right.stencil(DIFFERENCE_STEP)

        def pullback(by_matrix: Array) -> Gradient:
            by_value = 2 * (down.T @ (down.T @ by_matrix).T)
            by_value[np.diag_indices(len(x))] /= 2
            gradient = self.triangle(x)[1](by_value[np.tril_indices(len(x))])
            return Gradient(gradient.parameters, left.stencil_pullback(DIFFERENCE_STEP, gradient.points))

        return down @ (across @ self(x, z).T).T, pullback

    def __add__(self, other: Kernel) -> Kernel:
        return Sum(self, other)

    def __mul__(self, other: Any) -> Kernel:
        return Product(self, other) if isinstance(other, Kernel) else Scaled(self, other)

    __rmul__ = __mul__


@dataclass(frozen=True, eq=False)
class Sum(Kernel):
    first: Kernel
    second: Kernel

    def evaluate(self, pairs: Pairs) -> tuple[Array, Pullback]:
        return self._added(*self.first.evaluate(pairs), *self.second.evaluate(pairs))

    def triangle(self, x: Array) -> tuple[Array, Pullback]:
        return self._added(*self.first.triangle(x), *self.second.triangle(x))

    def derivatives(self, left: Tangents, right: Tangents) -> tuple[Array, Pullback]:
        return self._added(*self.first.derivatives(left, right), *self.second.derivatives(left, right))

    @staticmethod
    def _added(first: Array, pull_first: Pullback, second: Array, pull_second: Pullback) -> tuple[Array, Pullback]:
        return first + second, lambda by_value: pull_first(by_value).plus(pull_second(by_value))


@dataclass(frozen=True, eq=False)
class Product(Kernel):
    first: Kernel
    second: Kernel

    def evaluate(self, pairs: Pairs) -> tuple[Array, Pullback]:
        (first, pull_first), (second, pull_second) = self.first.evaluate(pairs), self.second.evaluate(pairs)
        return first * second, lambda by_value: pull_first(by_value * second).plus(pull_second(by_value * first))

    def derivatives(self, left: Tangents, right: Tangents) -> tuple[Array, Pullback]:
        first, pull_first = self.first.derivatives(left, right)
        second, pull_second = self.second.derivatives(left, right)

        def pullback(by_matrix: Array) -> Gradient:
            by_first, by_second = (product_pullback(by_matrix, other, left) for other in (second, first))
            return pull_first(by_first).plus(pull_second(by_second))

        return product(first, second, left, right), pullback


@dataclass(frozen=True, eq=False)
class Scaled(Kernel):
    """A kernel with a variance in front."""

    kernel: Kernel
    variance: Any = 1.0

    def __post_init__(self) -> None:
        self._hold("variance")

    def evaluate(self, pairs: Pairs) -> tuple[Array, Pullback]:
        return self._scaled(*self.kernel.evaluate(pairs))

    def triangle(self, x: Array) -> tuple[Array, Pullback]:
        return self._scaled(*self.kernel.triangle(x))

    def derivatives(self, left: Tangents, right: Tangents) -> tuple[Array, Pullback]:
        return self._scaled(*self.kernel.derivatives(left, right))

    def _scaled(self, values: Array, pullback: Pullback) -> tuple[Array, Pullback]:
        variance = self.variance.value
        return variance * values, lambda by: pullback(variance * by).including({self.variance: np.vdot(by, values)})


@dataclass(frozen=True, eq=False)
class Constant(Kernel):
    """The constant kernel, k(x, z) = variance, which adds a random offset to the function.

    Args:
        variance: The variance of the offset.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> x = np.array([[0.0], [1.0]])
        >>> gp.Constant(2.0)(x)[0]
        array([2., 2.])
    """

    variance: Any = 1.0

    def __post_init__(self) -> None:
        self._hold("variance", low=1e-12, high=1e12)

    def evaluate(self, pairs: Pairs) -> tuple[Array, Pullback]:
        values = np.full(pairs.size, self.variance.value)
        return values, lambda by_value: Gradient({self.variance: by_value.sum()}, np.zeros(pairs.points.shape))

    def derivatives(self, left: Tangents, right: Tangents) -> tuple[Array, Pullback]:
        return flat_derivatives(self, left, right)


def flat_derivatives(kernel: Kernel, left: Tangents, right: Tangents) -> tuple[Array, Pullback]:
    """The `derivatives` of a kernel that no small move of a point changes."""
    values, pull_values = kernel.evaluate(Pairs.between(left.points, right.points))
    matrix, corner = np.zeros((len(left.rows), len(right.rows))), np.s_[: left.count, : right.count]
    matrix[corner] = values.reshape(left.count, right.count)
    return matrix, lambda by: Gradient(pull_values(by[corner].ravel()).parameters, np.zeros(left.rows.shape))


def _by_pairs(kernel: Kernel, z: Array, x: Array) -> Array:
    def block(rows: slice) -> Array:
        return kernel.evaluate(Pairs.between(x[rows], z))[0].reshape(rows.stop - rows.start, len(z))

    return by_rows(block, (len(x), len(z)), len(z), TILE)


def one_or_each(parameter: Parameter, points: Array) -> Array:
    """The value of a parameter that has one entry for all inputs, or one for each."""
    size, inputs = parameter.value.size, points.shape[1]
    if size != inputs and size != 1:
        raise InputError(f"A kernel parameter has {size} entries for {inputs} inputs. Give one, or one per input.")
    return parameter.value


def summed_for(parameter: Parameter, by_input: Array) -> ParameterGradients:
    """The pullback of `one_or_each`."""
    return {parameter: by_input if parameter.value.size > 1 else by_input.sum()}
