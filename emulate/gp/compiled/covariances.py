"""The covariances of any points with some fixed runs, and their weighted sums."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from emulate.gp.arrays import LARGE_BLOCK, Array, by_rows
from emulate.gp.compiled import machine
from emulate.gp.compiled.program import NoSteps, Program
from emulate.gp.kernels.base import Kernel
from emulate_support.errors import InputError

_NO_PAIRS, _NO_POINTS = np.empty((0, 0)), np.empty(0)


def covariances(kernel: Kernel, z: Array, weights: Array | None = None) -> Covariances:
    """With the runs `z`, which have a row of `weights` each. They are compiled unless the kernel has no steps."""
    weights = np.empty((len(z), 0)) if weights is None else weights
    return Compiled.of([kernel], z, weights) or Covariances(kernel.against(z), kernel.diagonal, weights)


class Covariances:
    """`matrix` gives a row of covariances for each point, and `diagonal` each point's own variance."""

    def __init__(self, matrix: Callable[[Array], Array], diagonal: Callable[[Array], Array], weights: Array) -> None:
        self._matrix, self._diagonal, self._weights = matrix, diagonal, weights

    def __call__(self, x: Array) -> Array:
        return self._matrix(x)

    def sums(self, x: Array) -> Array:
        """The matrix times the weights."""
        return self(x).dot(self._weights)

    def parts(self, x: Array) -> tuple[Array, Array, Array]:
        """The matrix, the diagonal and the sums."""
        matrix = self(x)
        return matrix, self._diagonal(x), matrix.dot(self._weights)


class Compiled(Covariances):
    """Where each kernel has one column of weights, the machine makes the sums too, and no matrix need be stored."""

    def __init__(self, kernels: Sequence[Kernel], z: Array, weights: Array) -> None:
        program, self._weights, self._inputs = Program(z), weights, z.shape[1]
        self._summed = len(kernels) if weights.shape[1] == len(kernels) else 0
        for column, kernel in enumerate(kernels):
            program.add(kernel)
            if self._summed:
                program.add_sum(weights[:, column], column)
        self._arrays = program.arrays()

    @classmethod
    def of(cls, kernels: Sequence[Kernel], z: Array, weights: Array) -> Compiled | None:
        try:
            return cls(kernels, z, weights) if len(z) else None
        except NoSteps:
            return None

    def __call__(self, x: Array) -> Array:
        runs = len(self._weights)
        return by_rows(lambda rows: self._stored(x[rows])[0], (len(x), runs), runs, LARGE_BLOCK)

    def sums(self, x: Array) -> Array:
        return self._run(x, _NO_PAIRS, _NO_POINTS) if self._summed else super().sums(x)

    def parts(self, x: Array) -> tuple[Array, Array, Array]:
        matrix, diagonal, sums = self._stored(x)
        return matrix, diagonal, sums if self._summed else matrix.dot(self._weights)

    def _stored(self, x: Array) -> tuple[Array, Array, Array]:
        matrix, diagonal = np.empty((len(x), len(self._weights))), np.empty(len(x))
        return matrix, diagonal, self._run(x, matrix, diagonal)

    def _run(self, x: Array, matrix: Array, diagonal: Array) -> Array:
        if x.shape[1] != self._inputs:
            raise InputError(f"Points with {x.shape[1]} inputs cannot be compared with points with {self._inputs}.")
        sums = np.empty((len(x), self._summed))
        machine.run(np.ascontiguousarray(x, dtype=float), *self._arrays, sums, matrix, diagonal)
        return sums
