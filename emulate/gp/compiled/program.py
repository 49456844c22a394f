"""Writing kernels as steps for the `machine`."""

from collections.abc import Sequence

import numpy as np

from emulate.gp.arrays import Array, Indices
from emulate.gp.compiled import machine as m
from emulate.gp.kernels.anova import FORMS, LARGEST_EXPONENT, Anova
from emulate.gp.kernels.base import Constant, Kernel, Product, Scaled, Sum, one_or_each
from emulate.gp.kernels.levels import Levels
from emulate.gp.kernels.linear import Linear
from emulate.gp.kernels.mapped import Projected, Subset
from emulate.gp.kernels.radial import ORDERS, Radial
from emulate.gp.kernels.warped import TERMS, Warped

_LANES = 8  # Rows are padded to whole vectors, since a leftover run would cost as much as this many.


class NoSteps(Exception):
    """The machine has no steps for some part of a kernel. That includes any subclass, which may do anything."""


class Program:
    """The steps for covariances with the runs `z`, as they are written."""

    def __init__(self, z: Array) -> None:
        self.z, self.features, self.layers = z, z.shape[1], 1
        self._steps: list[tuple[int, int, int, int]] = []
        self._numbers: list[Sequence[float]] = []
        self._rows: list[Array] = []

    def add(self, kernel: Kernel) -> None:
        """The steps that leave this kernel's covariances in the first layer."""
        self._write(kernel, 0, list(range(self.z.shape[1])), self.z)

    def add_sum(self, weights: Array, column: int) -> None:
        self._step(m.SUM, 0, column, rows=[weights])

    def arrays(self) -> tuple[Indices, Array, Array, tuple[int, int]]:
        """The machine's steps, numbers, table and sizes."""
        numbers, table = (
            np.zeros((len(self._steps), TERMS)),
            np.zeros((len(self._rows), -(-len(self.z) // _LANES) * _LANES)),
        )
        for row, own in zip(numbers, self._numbers, strict=True):
            row[: len(own)] = own
        table[:, : len(self.z)] = np.reshape(self._rows, (len(table), len(self.z)))
        return np.array(self._steps, np.intp), numbers, table, (self.features, self.layers)

    def _write(self, kernel: Kernel, layer: int, features: list[int], z: Array) -> None:
        """The kernel sees these `features` of the points, and the runs have the values `z` in them."""
        self.layers = max(self.layers, layer + 1)
        if type(kernel) is Sum or type(kernel) is Product:
            self._write(kernel.first, layer, features, z)
            self._write(kernel.second, layer + 1, features, z)
            self._step(m.ADD if type(kernel) is Sum else m.MULTIPLY, layer)
        elif type(kernel) is Scaled:
            self._write(Product(kernel.kernel, Constant(kernel.variance)), layer, features, z)
        elif type(kernel) is Constant:
            self._step(m.FILL, layer, numbers=[kernel.variance.value.item()])
        elif type(kernel) is Subset or type(kernel) is Projected or type(kernel) is Warped:
            moved = kernel.mapped(z)[0]
            self._write(kernel.kernel, layer, self._mapped(kernel, features), moved)
        elif isinstance(kernel, Radial) and type(kernel) in ORDERS:
            self._step(m.FILL, layer)
            for feature, column, length in zip(features, z.T, _each(one_or_each(kernel.lengths, z), z), strict=True):
                self._step(m.DISTANCE, layer, feature, [length], [column / length])
            self._step(m.PROFILE, layer, ORDERS[type(kernel)])
        elif type(kernel) is Anova and type(kernel.factor) in FORMS:
            self._anova(kernel, layer, features, z)
        elif type(kernel) is Linear:
            self._step(m.FILL, layer)
            each = zip(features, z.T, _each(one_or_each(kernel.variances, z), z), _each(kernel.origin, z), strict=True)
            for feature, column, variance, origin in each:
                self._step(m.LINEAR, layer, feature, [variance, origin], [column - origin])
        elif type(kernel) is Levels:
            count = len(kernel.quirks.value)
            self._step(m.FILL, layer, numbers=[1.0])
            rows = kernel(np.tile(np.arange(count, dtype=float)[:, None], z.shape[1]), z)
            self._step(m.LEVEL, layer, features[kernel.column], [count], list(rows))
        else:
            raise NoSteps

    def _mapped(self, kernel: Subset | Projected | Warped, features: list[int]) -> list[int]:
        """The features that the inner kernel sees."""
        if isinstance(kernel, Subset):
            return [features[column] for column in kernel.columns]
        columns = (kernel.coefficients if isinstance(kernel, Warped) else kernel.directions.value).T
        new = list(range(self.features, self.features + len(columns)))
        self.features += len(new)
        if isinstance(kernel, Warped):
            for target, source, coefficients in zip(new, features, columns, strict=True):
                self._step(m.WARP, target, source, coefficients)
            return new
        for target, direction in zip(new, columns, strict=True):
            for source, share in zip(features, direction, strict=True):
                self._step(m.COMBINE, target, source, [share])
        return features + new

    def _anova(self, kernel: Anova, layer: int, features: list[int], z: Array) -> None:
        rate, form = FORMS[type(kernel.factor)]
        lengths = _each(one_or_each(kernel.factor.lengths, z), z) / rate
        # The machine holds a point at the largest exponent, which does no harm only if that is far beyond every run.
        if form and np.abs(z / lengths).max(initial=0.0) > LARGEST_EXPONENT / 2:
            raise NoSteps
        self._step(m.FILL, layer, numbers=[1.0])
        for feature, column, length, weight in zip(
            features, (z / lengths).T, lengths, kernel.weights.value, strict=True
        ):
            if form:
                rows = [column, np.exp(column), np.exp(-column)]
                self._step(m.MATERN_FACTOR, layer, feature, [length, weight, *form], rows)
            else:
                self._step(m.GAUSSIAN_FACTOR, layer, feature, [length, weight], [column])

    def _step(
        self, operation: int, target: int, source: int = 0, numbers: Sequence[float] = (), rows: Sequence[Array] = ()
    ) -> None:
        self._steps.append((operation, target, source, len(self._rows)))
        self._numbers.append(numbers)
        self._rows += rows


def _each(values: Array, z: Array) -> Array:
    """One value for each input."""
    return np.broadcast_to(np.ravel(values), z.shape[1])
