"""An output's average over all inputs but one or two: main effects and interaction maps."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from emulate.analysis.inputs.distributions import Declared
from emulate.analysis.intervals import COLUMNS, integration_errors, interval
from emulate.analysis.sensitivity.expansion import Expansion, Grid
from emulate.analysis.subject import Part, Subject
from emulate.emulator.fitting.settings import check_choice
from emulate.gp.arrays import Array, Indices, row_blocks
from emulate_support.errors import InputError
from emulate_support.progress import track

_STEPS, _STRIDE = 41, 3
_OTHERS = 64  # points over which the other inputs are averaged; the expansion leaves little for them to do
_DRAWS = 200


class Effects:
    """For a subject with one output and independent inputs. Its `part`, if at hand, saves making paths again."""

    def __init__(self, subject: Subject, inputs: Declared, part: Part | None) -> None:
        self._subject, self._space, self._grid = subject, inputs.space, Grid(inputs)
        self._paths, self._columns, *_ = part or next(subject.parts(_DRAWS, "Main effects"))
        self._central = partial(self._paths.central, columns=self._columns)
        self._expansion = Expansion(self._grid, self._central, subject.rng(2))
        self._coefficients = self._expansion.fit(self._central)[:, 0]
        self._others = self._grid.draw(_OTHERS, subject.rng(5))[0]

    def main(self, names: Sequence[Hashable]) -> list[pd.DataFrame]:
        """The paths are most of the work, and cost least if they are evaluated for all the inputs at once."""
        axes = [self._axis(name) for name in names]
        followed = [self._followed(column, len(steps)) for column, steps, _ in axes]
        cells = [self._cells([column], steps[at, None]) for (column, steps, _), at in zip(axes, followed, strict=True)]
        points = self._grid.points(np.concatenate(cells).reshape(-1, self._grid.count))
        points = points.reshape(-1, _OTHERS, points.shape[1])
        batches = track(self._paths.batches(len(points), self._columns, _OTHERS), "Main effects")
        errors = np.concatenate([self._average_errors(points[rows]) for rows in batches])
        parts = np.split(errors, np.cumsum(list(map(len, followed)))[:-1])
        return [self._curve(*axis, at, part) for axis, at, part in zip(axes, followed, parts, strict=True)]

    def joint(self, first: Hashable, second: Hashable) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The average at each pair of values, and what is left of it without the two main effects."""
        (i, rows, row_labels), (j, columns, column_labels) = self._axis(first), self._axis(second)
        if i == j:
            raise InputError(f"An interaction needs two different inputs, but both are {first!r}.")
        joint = self._average([i, j], np.array(list(product(rows, columns)))).reshape(len(rows), -1)
        additive = self._average([i], rows[:, None])[:, None] + self._average([j], columns[:, None])
        pure = joint - additive + self._average([], np.empty((1, 0), dtype=int))
        return pd.DataFrame(joint, row_labels, column_labels), pd.DataFrame(pure, row_labels, column_labels)

    def _followed(self, column: int, steps: int) -> Indices:
        """The steps at which paths are evaluated.

        Averaged over several other inputs, the band's width is smooth, unless the runs are few enough to pinch it.
        """
        others = sum(item.kind == "continuous" for item in self._space.inputs) - 1
        is_crowded = self._subject.emulator.runs.used.sum() > steps
        is_smooth = is_crowded and others >= 2 and self._space.inputs[column].kind == "continuous"
        return np.unique(np.r_[: steps : _STRIDE if is_smooth else 1, steps - 1])

    def _average_errors(self, points: Array) -> Array:
        """Each path's average deviation from the central surface over each row of points: shape (rows, draws)."""
        flat = points.reshape(-1, points.shape[2])
        errors = self._paths.draws(flat, self._columns)[:, :, 0] - self._central(flat)
        return errors.reshape(len(points), _OTHERS, -1).mean(axis=1)

    def _curve(self, column: int, steps: Indices, labels: pd.Index, followed: Indices, errors: Array) -> pd.DataFrame:
        known, residuals = self._split([column], steps[:, None])
        drawn = errors.T + integration_errors(residuals[followed].T, self._paths.count, self._subject.rng(6))
        margins = interval(np.zeros(len(followed)), self._subject.level, drawn)
        margins = np.column_stack([np.interp(np.arange(len(steps)), followed, margin) for margin in margins.T])
        return pd.DataFrame((known + residuals.mean(axis=1))[:, None] + margins, labels, COLUMNS)

    def _average(self, columns: list[int], steps: Indices) -> Array:
        known, residuals = self._split(columns, steps)
        return known + residuals.mean(axis=1)

    def _cells(self, columns: list[int], steps: Indices) -> Indices:
        """The `_others`, with `columns` held at each step: shape (steps, others, inputs)."""
        cells = np.tile(self._others, (len(steps), 1, 1))
        cells[:, :, columns] = steps[:, None]
        return cells

    def _split(self, columns: list[int], steps: Indices) -> tuple[Array, Array]:
        """At each step, the expansion's exact average, and what it misses of the central surface at the `_cells`."""
        cells = self._cells(columns, steps)
        within = ~np.delete(self._expansion.support, columns, axis=1).any(axis=1)
        known = self._coefficients * within @ self._expansion.basis(cells[:, 0])
        cells = cells.reshape(-1, self._grid.count)
        imitation = [
            self._coefficients @ self._expansion.basis(cells[rows]) for rows in row_blocks(len(cells), 1, 4096)
        ]
        residuals = self._central(self._grid.points(cells))[:, 0] - np.concatenate(imitation)
        return known, residuals.reshape(len(steps), -1)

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
