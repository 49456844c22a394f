"""An output's average over all inputs but one or two: main effects and interaction maps."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from designs.errors import InputError
from emulate.analysis.expansion import Expansion, Grid
from emulate.analysis.inputs import Declared
from emulate.analysis.intervals import COLUMNS, integration_errors, interval
from emulate.analysis.subject import Subject
from emulate.emulator.settings import check_choice
from emulate.gp.arrays import Array, Indices, row_blocks

_STEPS = 41
_OTHERS = 64  # points over which the other inputs are averaged; the expansion leaves little for them to do
_DRAWS = 200


class Effects:
    """For a subject with one output and independent inputs."""

    def __init__(self, subject: Subject, inputs: Declared) -> None:
        self._subject, self._space, self._grid = subject, inputs.space, Grid(inputs)
        [(self._paths, self._columns, *_)] = subject.parts(_DRAWS, "Main effects")
        self._central = partial(self._paths.central, columns=self._columns)
        self._expansion = Expansion(self._grid, self._central, subject.rng(2))
        self._coefficients = self._expansion.fit(self._central)[:, 0]
        self._others = self._grid.draw(_OTHERS, subject.rng(5))[0]

    def main(self, name: Hashable) -> pd.DataFrame:
        column, steps, labels = self._axis(name)
        points, known, imitation = self._design([column], steps[:, None])
        residuals = self._central(points).reshape(imitation.shape) - imitation
        drawn = self._paths.draws(points, self._columns).reshape(*imitation.shape, -1).mean(axis=1).T
        drawn += known - imitation.mean(axis=1) + integration_errors(residuals.T, _DRAWS, self._subject.rng(6))
        return pd.DataFrame(interval(known + residuals.mean(axis=1), self._subject.level, drawn), labels, COLUMNS)

    def joint(self, first: Hashable, second: Hashable) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The average at each pair of values, and what is left of it without the two main effects."""
        (i, rows, row_labels), (j, columns, column_labels) = self._axis(first), self._axis(second)
        if i == j:
            raise InputError(f"An interaction needs two different inputs, but both are {first!r}.")
        joint = self._average([i, j], np.array(list(product(rows, columns)))).reshape(len(rows), -1)
        additive = self._average([i], rows[:, None])[:, None] + self._average([j], columns[:, None])
        pure = joint - additive + self._average([], np.empty((1, 0), dtype=int))
        return pd.DataFrame(joint, row_labels, column_labels), pd.DataFrame(pure, row_labels, column_labels)

    def _average(self, columns: list[int], steps: Indices) -> Array:
        points, known, imitation = self._design(columns, steps)
        return known + (self._central(points).reshape(imitation.shape) - imitation).mean(axis=1)

    def _design(self, columns: list[int], steps: Indices) -> tuple[Array, Array, Array]:
        """Points with `columns` held at each step, the expansion's exact average there, and its values."""
        cells = np.tile(self._others, (len(steps), 1, 1))
        cells[:, :, columns] = steps[:, None]
        within = ~np.delete(self._expansion.support, columns, axis=1).any(axis=1)
        known = self._coefficients * within @ self._expansion.basis(cells[:, 0])
        cells = cells.reshape(-1, self._grid.count)
        imitation = [
            self._coefficients @ self._expansion.basis(cells[rows]) for rows in row_blocks(len(cells), 1, 4096)
        ]
        return self._grid.points(cells), known, np.concatenate(imitation).reshape(len(steps), -1)

    def _axis(self, name: Hashable) -> tuple[int, Indices, pd.Index]:
        """An input's column, and cells at even steps across it with their values. An open end stops at 0.5%."""
        names = self._subject.emulator.inputs
        check_choice("input", name, names)
        column = names.index(name)
        item, middles = self._space.inputs[column], self._grid.middles[column]
        steps = np.arange(len(middles))
        if len(middles) > _STEPS and not item.levels:
            encoded = self._grid.encoded[: len(middles), column]
            is_open = np.isinf(item.high - item.low)
            low, high = np.interp([0.005, 0.995] if is_open else [0.0, 1.0], middles, encoded)
            steps = np.unique(np.interp(np.linspace(low, high, _STEPS), encoded, steps).round().astype(int))
        return column, steps, pd.Index(item.from_unit(middles[steps]), name=name)
