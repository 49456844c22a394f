"""Splitting an output's variance among its inputs: Sobol' indices, or Shapley effects for dependent inputs.

Both estimate a list of effects, each a quadratic form in the function. The first effect is the whole variance.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import TypeAlias

import numpy as np

from emulate.analysis.inputs.distributions import MOST_REPLICATES
from emulate.analysis.scope import Scope
from emulate.analysis.sensitivity.expansion import Expansion, Function, Grid
from emulate.emulator.model.draws.paths import BlockPaths
from emulate.emulator.model.ensemble.memory import remembering
from emulate.gp.arrays import Array, Indices, Mask
from emulate_support.progress import track

InnerProduct: TypeAlias = Callable[[Array, Array], Array]
"""Multiplies two arrays whose last axis is the outputs, and sums over the first axis."""

_SINGLES = 2048  # points in one replicate
_PATH_POINTS = 1024, 4096  # the fewest and most single points at which paths are evaluated
_DESIGN_POINTS = 3000  # about as many in one pick-freeze design
_SEQUENCE_POINTS = 10_000


def each_output(left: Array, right: Array) -> Array:
    return np.einsum("r...,r...->...", left, right)


def every_pair(left: Array, right: Array) -> Array:
    """A matrix across the outputs, from which the effect on any linear combination of them follows."""
    return np.moveaxis(left, 0, -1) @ np.moveaxis(right, 0, -2)


class Estimator(ABC):
    """Estimates effects on the `columns` of one block. `sets` has a row for each input, then one for each group."""

    def __init__(self, scope: Scope, sets: Mask, paths: BlockPaths, columns: Indices) -> None:
        self._scope, self._sets, self._paths, self._columns = scope, sets, paths, columns
        self.central, self.effect_count = partial(paths.central, columns=columns), 1 + len(sets)
        # The paths' errors vary on the scale of the runs' spacing, so fewer runs need fewer points to average them.
        self._path_points = int(np.clip(2 ** round(np.log2(16 * len(paths.block.points))), *_PATH_POINTS))

    @abstractmethod
    def replicates(self, function: Function, product: InnerProduct) -> Iterator[Array]:
        """Independent, unbiased estimates of the effects. Every call uses the same points."""

    @abstractmethod
    def changes(self) -> Array:
        """The change in the effects from the median prediction to each path, as a linear and a quadratic part.

        The shape is (2, effects, draws, columns).
        """

    def _errors(self, points: Array) -> tuple[Array, Array]:
        """The median prediction with an axis for the draws, and the paths' deviations from it."""
        with remembering():
            draws, central = self._paths.draws(points, self._columns), self.central(points)[:, None]
        return central, draws - central


class Sobol(Estimator):
    """The effects are the variance, each set's first-order part, each set's total part, and each pair's interaction.

    The function is split into an expansion g and a residual r. An effect is then the sum of three parts: the effect of
    g, which is known; twice the mean product of r with the terms of g that count in the effect; and the effect of r,
    which is small and is found by the pick-freeze method.
    """

    def __init__(self, scope: Scope, sets: Mask, paths: BlockPaths, columns: Indices, grid: Grid) -> None:
        super().__init__(scope, sets, paths, columns)
        self._grid, self._expansion = grid, Expansion(grid, self.central, scope.rng(2))
        support = self._expansion.support
        varies, (first, second) = support.any(axis=1), np.triu_indices(grid.count, 1)
        pairs = support[:, first] & support[:, second] & (support.sum(axis=1) == 2)[:, None]
        self._members = np.vstack([varies, varies & ~(~sets @ support.T), sets @ support.T, pairs.T])
        self._rows, self.effect_count = _rows_for(_DESIGN_POINTS, 2 * len(sets) + 2), len(self._members)

    def replicates(self, function: Function, product: InnerProduct) -> Iterator[Array]:
        coefficients = self._expansion.fit(function)
        for replicate in track(range(MOST_REPLICATES), "Integrating, at most"):
            rng = self._scope.rng(3, replicate)
            singles, design = self._grid.draw(_SINGLES, rng)[0], self._design(rng)
            cells = np.vstack([singles, design.reshape(-1, self._grid.count)])
            basis = self._expansion.basis(cells)
            residuals = function(self._grid.points(cells)) - basis.T @ coefficients
            corrected = coefficients + 2 * basis[:, :_SINGLES] @ residuals[:_SINGLES] / _SINGLES
            known = np.array([product(coefficients[terms], corrected[terms]) for terms in self._members])
            yield known + self._pick_freeze(residuals[_SINGLES:], product)

    def changes(self) -> Array:
        coefficients, rng = self._expansion.fit(self.central), self._scope.rng(4)
        singles, design = self._grid.draw(self._path_points, rng)[0], self._design(rng)

        def on_expansion(rows: slice) -> Array:
            errors = self._errors(self._grid.points(singles[rows]))[1]
            shifts = np.tensordot(self._expansion.basis(singles[rows]), errors, 1) / len(singles)
            linear = np.tensordot(self._members, 2 * coefficients[:, None] * shifts, 1)
            return np.array([linear, np.zeros_like(linear)])

        def on_residual(rows: slice) -> Array:
            cells = design[rows].reshape(-1, self._grid.count)
            central, errors = self._errors(self._grid.points(cells))
            residuals = central - (self._expansion.basis(cells).T @ coefficients)[:, None]
            return _linear_and_quadratic(partial(self._pick_freeze, product=each_output), residuals, errors)

        batches = partial(self._paths.batches, columns=self._columns)
        steps = [partial(on_expansion, rows) for rows in batches(len(singles))]
        steps += [partial(on_residual, rows) for rows in batches(len(design), points_per_row=design.shape[1])]
        return reduce(np.add, (step() for step in track(steps, "Intervals")))

    def _design(self, rng: np.random.Generator) -> Indices:
        """For each row, points A and B, each followed by itself with one set of inputs taken from the other."""
        a, b = self._grid.draw(self._rows, rng, copies=2)[:, :, None]
        swapped = np.vstack([np.zeros(self._grid.count, dtype=bool), self._sets])
        return np.concatenate([np.where(swapped, b, a), np.where(swapped, a, b)], axis=1)

    def _pick_freeze(self, values: Array, product: InnerProduct) -> Array:
        """Products of differences (Owen 2013), whose error vanishes with the effect and which ignore an offset."""
        a, b = values.reshape(-1, 2, len(self._sets) + 1, *values.shape[1:]).swapaxes(0, 1)
        from_a, from_b, inputs = a[:, 1:] - a[:, :1], b[:, 1:] - b[:, :1], self._grid.count
        effects = [
            product(a - b, a - b).mean(axis=0, keepdims=True),
            -product(from_a, from_b),
            (product(from_a, from_a) + product(from_b, from_b)) / 2,
            *(
                product(from_a[:, [i]], from_b[:, i + 1 : inputs]) + product(from_b[:, [i]], from_a[:, i + 1 : inputs])
                for i in range(inputs - 1)
            ),
        ]
        return np.concatenate(effects) / (2 * self._rows)


class Shapley(Estimator):
    """The effects are the variance and each set's Shapley effect, by random orders (Song, Nelson & Staum 2016)."""

    def replicates(self, function: Function, product: InnerProduct) -> Iterator[Array]:
        for replicate in track(range(MOST_REPLICATES), "Integrating, at most"):
            points, orders = self._sequences(_SEQUENCE_POINTS, self._scope.rng(3, replicate), replicate)
            yield self._effects(function(np.concatenate(points)), orders, product) / len(orders)

    def changes(self) -> Array:
        points, orders = self._sequences(min(_SEQUENCE_POINTS, 5 * self._path_points), self._scope.rng(4), None)
        sums = []
        for rows in track(self._paths.batches(len(orders), self._columns, len(points)), "Intervals"):
            effects = partial(self._effects, orders=orders[rows], product=each_output)
            sums.append(_linear_and_quadratic(effects, *self._errors(np.concatenate(points[:, rows]))))
        return np.sum(sums, axis=0) / len(orders)

    def _sequences(self, points: int, rng: np.random.Generator, replicate: int | None) -> tuple[Array, Indices]:
        inputs = self._scope.inputs
        unit, orders = inputs.sequences(_rows_for(points, inputs.count + 1), rng, replicate)
        return inputs.points(np.concatenate(unit)).reshape(*unit.shape[:2], -1), orders

    def _effects(self, values: Array, orders: Indices, product: InnerProduct) -> Array:
        """Half the mean square gap to a sequence's last point is the variance that the shared inputs do not explain."""
        values = values.reshape(-1, len(orders), *values.shape[1:])
        gaps, steps, sequences = values - values[-1], np.argsort(orders), np.arange(len(orders))[:, None]
        before, after = gaps[steps, sequences], gaps[steps + 1, sequences]
        summed = np.vstack([np.ones(orders.shape[1]), self._sets])
        return np.tensordot(summed, product(before - after, before + after) / 2, 1)


def _linear_and_quadratic(effects: Callable[[Array], Array], base: Array, errors: Array) -> Array:
    """The linear and the quadratic part of the change in `effects` when `errors` are added to `base`."""
    own = effects(errors)
    return np.array([effects(base + errors) - own - effects(base), own])


def _rows_for(points: int, per_row: int) -> int:
    return max(32, 2 ** round(np.log2(points / per_row)))
