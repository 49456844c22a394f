"""An output's average over all inputs but one or two: main effects and interaction maps."""

from collections.abc import Hashable, Sequence
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from emulate.analysis.inputs.distributions import DeclaredInputs
from emulate.analysis.intervals import COLUMNS, integration_errors, interval
from emulate.analysis.scope import OutputPaths, Scope
from emulate.analysis.sensitivity.expansion import Expansion, Grid
from emulate.emulator.fitting.settings import check_choice
from emulate.gp.arrays import Array, Indices, row_blocks
from emulate_support.errors import InputError
from emulate_support.progress import track

_STEPS, _STRIDE = 41, 3
_OTHERS = 64  # points for averaging over the other inputs; few suffice, as only the expansion's residual is sampled
_DRAWS = 200


class MainEffects:
    """For one output and independent inputs. Paths are made anew unless they are given as `part`."""

    def __init__(self, scope: Scope, inputs: DeclaredInputs, part: OutputPaths | None) -> None:
        self._scope, self._space, self._grid = scope, inputs.space, Grid(inputs)
        self._paths, self._columns, *_ = part or next(scope.paths_by_block(_DRAWS, "Main effects"))
        self._central = partial(self._paths.central, columns=self._columns)
        self._expansion = Expansion(self._grid, self._central, scope.rng(2))
        self._coefficients = self._expansion.fit(self._central)[:, 0]
        self._others = self._grid.draw(_OTHERS, scope.rng(5))[0]

    def main(self, names: Sequence[Hashable]) -> list[pd.DataFrame]:
        """Each input's main effect. The paths are most of the work, so they are evaluated for all inputs at once."""
        axes = [self._axis(name) for name in names]
        sampled = [self._path_steps(column, len(steps)) for column, steps, _ in axes]
        cells = [self._cells([column], steps[at, None]) for (column, steps, _), at in zip(axes, sampled, strict=True)]
        points = self._grid.points(np.concatenate(cells).reshape(-1, self._grid.count))
        points = points.reshape(-1, _OTHERS, points.shape[1])
        batches = track(self._paths.batches(len(points), self._columns, _OTHERS), "Main effects")
        errors = np.concatenate([self._average_errors(points[rows]) for rows in batches])
        parts = np.split(errors, np.cumsum(list(map(len, sampled)))[:-1])
        return [self._curve(*axis, at, part) for axis, at, part in zip(axes, sampled, parts, strict=True)]

    def joint(self, first: Hashable, second: Hashable) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The average at each pair of values, and what is left of it without the two main effects."""
        (i, rows, row_labels), (j, columns, column_labels) = self._axis(first), self._axis(second)
        if i == j:
            raise InputError(f"An interaction needs two different inputs, but both are {first!r}.")
        joint = self._average([i, j], np.array(list(product(rows, columns)))).reshape(len(rows), -1)
        additive = self._average([i], rows[:, None])[:, None] + self._average([j], columns[:, None])
        pure = joint - additive + self._average([], np.empty((1, 0), dtype=int))
        return pd.DataFrame(joint, row_labels, column_labels), pd.DataFrame(pure, row_labels, column_labels)

    def _path_steps(self, column: int, steps: int) -> Indices:
        """The steps at which the paths are evaluated. The band is interpolated between them.

        Averaging over several other inputs makes the band's width smooth, unless there are so few runs that it narrows
        at each one.
        """
        others = sum(item.kind == "continuous" for item in self._space.inputs) - 1
        is_crowded = self._scope.emulator.runs.used.sum() > steps
        is_smooth = is_crowded and others >= 2 and self._space.inputs[column].kind == "continuous"
        return np.unique(np.r_[: steps : _STRIDE if is_smooth else 1, steps - 1])

    def _average_errors(self, points: Array) -> Array:
        """Each path's average deviation from the median prediction over each row of points: shape (rows, draws)."""
        flat = points.reshape(-1, points.shape[2])
        errors = self._paths.draws(flat, self._columns)[:, :, 0] - self._central(flat)
        return errors.reshape(len(points), _OTHERS, -1).mean(axis=1)

    def _curve(self, column: int, steps: Indices, labels: pd.Index, sampled: Indices, errors: Array) -> pd.DataFrame:
        known, residuals = self._split([column], steps[:, None])
        drawn = errors.T + integration_errors(residuals[sampled].T, self._paths.count, self._scope.rng(6))
        margins = interval(np.zeros(len(sampled)), self._scope.level, drawn)
        margins = np.column_stack([np.interp(np.arange(len(steps)), sampled, margin) for margin in margins.T])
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
        """At each step, the expansion's exact average, and what it misses of the median prediction at the `_cells`."""
        cells = self._cells(columns, steps)
        within = ~np.delete(self._expansion.support, columns, axis=1).any(axis=1)
        known = self._coefficients * within @ self._expansion.basis(cells[:, 0])
        cells = cells.reshape(-1, self._grid.count)
        batches = row_blocks(len(cells), 1, 4096)
        expanded = np.concatenate([self._coefficients @ self._expansion.basis(cells[rows]) for rows in batches])
        residuals = self._central(self._grid.points(cells))[:, 0] - expanded
        return known, residuals.reshape(len(steps), -1)

    def _axis(self, name: Hashable) -> tuple[int, Indices, pd.Index]:
        """An input's column, and cells at even steps across it with their values. An open end stops at 0.5%."""
        names = self._scope.emulator.inputs
        check_choice("input", name, names)
        column = names.index(name)
        if (source := self._scope.repeats.get(column)) is not None:
            raise InputError(f"{name!r} follows from {names[source]!r} in the runs. Ask for the effect of that input.")
        item, middles = self._space.inputs[column], self._grid.middles[column]
        steps = np.arange(len(middles))
        if len(middles) > _STEPS and not item.levels:
            encoded = self._grid.encoded[: len(middles), column]
            is_open = np.isinf(item.high - item.low)
            low, high = np.interp([0.005, 0.995] if is_open else [0.0, 1.0], middles, encoded)
            steps = np.unique(np.interp(np.linspace(low, high, _STEPS), encoded, steps).round().astype(int))
        return column, steps, pd.Index(item.from_unit(middles[steps]), name=name)
