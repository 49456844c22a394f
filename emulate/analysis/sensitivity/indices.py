"""Splitting an output's variance among its inputs: Sobol' indices, or Shapley effects for dependent inputs.

Both estimate a list of effects, each a quadratic form in the function. The first effect is the whole variance.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import TypeAlias

import numpy as np

from emulate.analysis.inputs.distributions import MOST_REPLICATES
from emulate.analysis.sensitivity.expansion import Expansion, Function, Grid
from emulate.analysis.subject import Subject
from emulate.emulator.model.paths import BlockPaths
from emulate.gp.arrays import Array, Indices, Mask
from emulate_support.progress import track

Product: TypeAlias = Callable[[Array, Array], Array]
"""Multiplies two arrays whose last axis is the outputs, and sums over the first axis."""

_SINGLES = 2048  # points in one replicate
_FOLLOWED = 1024, 4096  # the fewest and most single points at which paths are evaluated
_DESIGN_POINTS = 3000  # about as many in one pick-freeze design
_CHAIN_POINTS = 10_000


def each_output(left: Array, right: Array) -> Array:
    return np.einsum("r...,r...->...", left, right)


def every_pair(left: Array, right: Array) -> Array:
    """A matrix across the outputs, from which the effect on any linear combination of them follows."""
    return np.moveaxis(left, 0, -1) @ np.moveaxis(right, 0, -2)


class Method(ABC):
    """For the `columns` of one block. `sets` has a row for each input, and then one for each group of inputs."""

    def __init__(self, subject: Subject, sets: Mask, paths: BlockPaths, columns: Indices) -> None:
        self._subject, self._sets, self._paths, self._columns = subject, sets, paths, columns
        self.central, self.effect_count = partial(paths.central, columns=columns), 1 + len(sets)
        # The paths' errors vary on the scale of the runs' spacing, so fewer runs need fewer points to average them.
        self._followed = int(np.clip(2 ** round(np.log2(16 * len(paths.block.points))), *_FOLLOWED))

    @abstractmethod
    def replicates(self, function: Function, product: Product) -> Iterator[Array]:
        """Independent, unbiased estimates of the effects. Every call uses the same points."""

    @abstractmethod
    def changes(self) -> tuple[Array, Array]:
        """The change in the effects from the central surface to each path: its linear and its quadratic part.

        Each has shape (effects, draws, columns).
        """

    def _errors(self, points: Array) -> tuple[Array, Array]:
        """The central surface with an axis for the draws, and the paths' deviations from it."""
        central = self.central(points)[:, None]
        return central, self._paths.draws(points, self._columns) - central


class Sobol(Method):
    """Effects: the variance, every set's first-order part, every set's total part, and each pair's interaction.

    The function is split into an expansion g and a residual r. An effect is then g's, which is known; twice the mean
    product of r with g's share in the effect; and r's own, which is small and found by pick-freeze.
    """

    def __init__(self, subject: Subject, sets: Mask, paths: BlockPaths, columns: Indices, grid: Grid) -> None:
        super().__init__(subject, sets, paths, columns)
        self._grid, self._expansion = grid, Expansion(grid, self.central, subject.rng(2))
        support = self._expansion.support
        varies, (first, second) = support.any(axis=1), np.triu_indices(grid.count, 1)
        pairs = support[:, first] & support[:, second] & (support.sum(axis=1) == 2)[:, None]
        self._members = np.vstack([varies, varies & ~(~sets @ support.T), sets @ support.T, pairs.T])
        self._rows, self.effect_count = _rows_for(_DESIGN_POINTS, 2 * len(sets) + 2), len(self._members)

    def replicates(self, function: Function, product: Product) -> Iterator[Array]:
        coefficients = self._expansion.fit(function)
        for replicate in track(range(MOST_REPLICATES), "Integrating, at most"):
            rng = self._subject.rng(3, replicate)
            singles, design = self._grid.draw(_SINGLES, rng)[0], self._design(rng)
            cells = np.vstack([singles, design.reshape(-1, self._grid.count)])
            basis = self._expansion.basis(cells)
            residuals = function(self._grid.points(cells)) - basis.T @ coefficients
            corrected = coefficients + 2 * basis[:, :_SINGLES] @ residuals[:_SINGLES] / _SINGLES
            known = np.array([product(coefficients[terms], corrected[terms]) for terms in self._members])
            yield known + self._pick_freeze(residuals[_SINGLES:], product)

    def changes(self) -> tuple[Array, Array]:
        coefficients, rng = self._expansion.fit(self.central), self._subject.rng(4)
        singles, design = self._grid.draw(self._followed, rng)[0], self._design(rng)

        def on_expansion(rows: slice) -> Array:
            errors = self._errors(self._grid.points(singles[rows]))[1]
            shifts = np.tensordot(self._expansion.basis(singles[rows]), errors, 1) / len(singles)
            linear = np.tensordot(self._members, 2 * coefficients[:, None] * shifts, 1)
            return np.array([linear, np.zeros_like(linear)])

        def on_residual(rows: slice) -> Array:
            cells = design[rows].reshape(-1, self._grid.count)
            central, errors = self._errors(self._grid.points(cells))
            residuals = central - (self._expansion.basis(cells).T @ coefficients)[:, None]
            return _two_parts(partial(self._pick_freeze, product=each_output), residuals, errors)

        batches = partial(self._paths.batches, columns=self._columns)
        steps = [partial(on_expansion, rows) for rows in batches(len(singles))]
        steps += [partial(on_residual, rows) for rows in batches(len(design), points_per_row=design.shape[1])]
        linear, quadratic = reduce(np.add, (step() for step in track(steps, "Intervals")))
        return linear, quadratic

    def _design(self, rng: np.random.Generator) -> Indices:
        """For each row, points A and B, each followed by itself with one set of inputs taken from the other."""
        a, b = self._grid.draw(self._rows, rng, copies=2)[:, :, None]
        swapped = np.vstack([np.zeros(self._grid.count, dtype=bool), self._sets])
        return np.concatenate([np.where(swapped, b, a), np.where(swapped, a, b)], axis=1)

    def _pick_freeze(self, values: Array, product: Product) -> Array:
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


class Shapley(Method):
    """Effects: the variance, and each set's sum of Shapley effects, by random orders (Song, Nelson & Staum 2016)."""

    def replicates(self, function: Function, product: Product) -> Iterator[Array]:
        for replicate in track(range(MOST_REPLICATES), "Integrating, at most"):
            points, orders = self._chains(_CHAIN_POINTS, self._subject.rng(3, replicate), replicate)
            yield self._effects(function(np.concatenate(points)), orders, product) / len(orders)

    def changes(self) -> tuple[Array, Array]:
        points, orders = self._chains(min(_CHAIN_POINTS, 5 * self._followed), self._subject.rng(4), None)
        sums = []
        for rows in track(self._paths.batches(len(orders), self._columns, len(points)), "Intervals"):
            effects = partial(self._effects, orders=orders[rows], product=each_output)
            sums.append(_two_parts(effects, *self._errors(np.concatenate(points[:, rows]))))
        linear, quadratic = np.sum(sums, axis=0) / len(orders)
        return linear, quadratic

    def _chains(self, points: int, rng: np.random.Generator, replicate: int | None) -> tuple[Array, Indices]:
        inputs = self._subject.inputs
        unit, orders = inputs.chains(_rows_for(points, inputs.count + 1), rng, replicate)
        return inputs.points(np.concatenate(unit)).reshape(*unit.shape[:2], -1), orders

    def _effects(self, values: Array, orders: Indices, product: Product) -> Array:
        """Half the mean square gap to a chain's last point is the variance that its kept inputs leave unexplained."""
        values = values.reshape(-1, len(orders), *values.shape[1:])
        gaps, steps, chains = values - values[-1], np.argsort(orders), np.arange(len(orders))[:, None]
        before, after = gaps[steps, chains], gaps[steps + 1, chains]
        summed = np.vstack([np.ones(orders.shape[1]), self._sets])
        return np.tensordot(summed, product(before - after, before + after) / 2, 1)


def _two_parts(effects: Callable[[Array], Array], base: Array, errors: Array) -> Array:
    """The linear and the quadratic part of the change in `effects` when `errors` are added to `base`."""
    own = effects(errors)
    return np.array([effects(base + errors) - own - effects(base), own])


def _rows_for(points: int, per_row: int) -> int:
    return max(32, 2 ** round(np.log2(points / per_row)))
