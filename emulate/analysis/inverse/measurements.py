"""Measurements of the real system, checked against an emulator's outputs."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from emulate.analysis.selection import Selection
from emulate.display import Section, number
from emulate.emulator.data.columns import as_table, is_labelled, is_run_id, numbers, select
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array, Indices, row_blocks
from emulate.notices import listing, suggestion
from emulate_support.errors import InputError

_MOST_LISTED, _WORST_LISTED = 15, 8


@dataclass(frozen=True, eq=False)
class Measurements:
    """Measurement i is `values[i]`, of the emulator's output number `columns[i]`, at row `rows[i]` of `settings`.

    `settings` has a row for each different setting, and no columns if the measurements name no inputs.
    """

    emulator: Emulator
    settings: pd.DataFrame
    rows: Indices
    columns: Indices
    labels: list[str]
    values: Array
    observation_sd: Array
    discrepancy_sd: Array

    @classmethod
    def read(
        cls, emulator: Emulator, observed: Any, observation: Any, discrepancy: Any, fixed: Mapping[str, Any] | None
    ) -> Measurements:
        """`observation` and `discrepancy` are each a standard deviation and a variance, of which one may be given."""
        table, outputs = _as_measurements(observed, emulator.outputs), emulator.outputs
        errors = {f"{name}_{kind}" for name in outputs for kind in ("sd", "variance")} - set(outputs)
        known = {*outputs, *emulator.inputs, *errors}
        for name in table:
            if name not in known and not is_run_id(name, table):
                choices = [*outputs, *emulator.inputs]
                raise InputError(
                    f"The measurements name {name!r}, which is no output or input. {suggestion(name, choices)} "
                    "Rename that column, or remove it."
                )
        measured = [name for name in outputs if name in table]
        grid = numbers(table[measured], missing_allowed=True)
        places, lines = np.nonzero(~np.isnan(grid.T))
        if not len(lines):
            raise InputError(f"There are no measurements. Give a value for any of {listing(map(repr, outputs))}.")
        names, values = [measured[place] for place in places], grid[lines, places]
        given = table[[name for name in emulator.inputs if name in table]]
        if fixed is not None and (both := [repr(name) for name in given if name in fixed]):
            raise InputError(f"The measurements give {listing(both)}, so it cannot be fixed too. Leave one out.")
        places_in_words = _in_words(given)
        labels = [f"{name}{places_in_words[line]}" for name, line in zip(names, lines, strict=True)]
        for at in np.flatnonzero(np.isinf(values))[:1]:
            raise InputError(f"The measurement of {labels[at]} is infinite. Correct it, or leave it empty.")

        def spreads(what: str, sizes: Any, in_table: bool) -> Array:
            sd, variance = (
                _sizes(size, f"{what}_{kind}", outputs, names, values, table.iloc[lines] if in_table else None)
                for size, kind in zip(sizes, ("sd", "variance"), strict=True)
            )
            for at in np.flatnonzero(~np.isnan(sd + variance))[:1]:
                raise InputError(f"The {what} error of {labels[at]} is given as both an sd and a variance. Give one.")
            return np.fmax(sd, np.sqrt(variance))

        observation_sd = spreads("observation", observation, True)
        for at in np.flatnonzero(np.isnan(observation_sd))[:1]:
            raise InputError(
                f"The measurement of {labels[at]} has no error. Give observation_sd (--observation-sd), which is 0 if "
                f"it is exact, or add a column '{names[at]}_sd' to the measurements."
            )
        emulator.encoding.values(emulator.runs.x.iloc[[0] * len(given)].set_axis(given.index).assign(**given))
        given = given.iloc[lines]
        rows = given.groupby(list(given), sort=False).ngroup().to_numpy() if given.size else np.zeros_like(lines)
        settings = given.iloc[np.unique(rows, return_index=True)[1]].reset_index(drop=True)
        discrepancy_sd = np.nan_to_num(spreads("discrepancy", discrepancy, False))
        columns = pd.Index(outputs).get_indexer(names)
        return cls(emulator, settings, rows, columns, labels, values, observation_sd, discrepancy_sd)

    def __len__(self) -> int:
        return len(self.values)

    def emulated(self, points: Array, noise: bool, with_sd: bool = True) -> Array:
        """The emulator's mean and sd, with a column per measurement, at points from `Unknowns.points`."""
        selection, places = self._selection
        points = points.reshape(-1, len(self.settings), points.shape[1])
        found = np.empty((2, len(points), len(self)))
        for rows in row_blocks(len(points), len(self.settings) * selection.count, 2**20):
            answers = selection.moments(points[rows].reshape(-1, points.shape[2]), noise, with_sd)
            found[:, rows] = answers.reshape(2, -1, len(self.settings), selection.count)[:, :, self.rows, places]
        return found

    @property
    def outputs(self) -> list[Hashable]:
        """The names of the outputs that were measured."""
        return self.emulator.runs.y.columns[np.unique(self.columns)].tolist()

    def far_outside(self) -> list[str]:
        """A sentence on the measurements, if any, that miss the runs' range by more than its width and their errors."""
        runs = self.emulator.runs
        simulated = runs.y.to_numpy()[runs.used][:, self.columns]
        low, high = np.nanmin(simulated, axis=0), np.nanmax(simulated, axis=0)
        reach = (high - low) + 3 * np.hypot(self.observation_sd, self.discrepancy_sd)
        far = [
            f"{self.labels[at]} is {number(self.values[at])}, but the runs give {number(low[at])} to {number(high[at])}"
            for at in np.flatnonzero((self.values < low - reach) | (self.values > high + reach))
        ]
        advice = "Check the units and the inputs' ranges, or allow for the model's discrepancy."
        return [f"Measured far outside anything simulated: {'; '.join(far[:3])}. {advice}"] if far else []

    def to_frame(self) -> pd.DataFrame:
        columns = {"measured": self.values, "observation sd": self.observation_sd}
        return pd.DataFrame(columns | {"discrepancy sd": self.discrepancy_sd}, self.labels)

    @cached_property
    def _selection(self) -> tuple[Selection, Indices]:
        """The outputs that were measured, and each measurement's position among them."""
        outputs, places = np.unique(self.columns, return_inverse=True)
        return Selection(self.emulator, outputs), places


def abridged(table: pd.DataFrame, sizes: pd.Series, words: str) -> list[Section]:
    """A table of measurements for printing: of many, only those with the largest `sizes`, which `words` describe."""
    if len(table) <= _MOST_LISTED:
        return [table]
    rows = np.sort(np.argsort(-sizes.to_numpy(), kind="stable")[:_WORST_LISTED])
    return [f"The {_WORST_LISTED} of the {len(table):,} measurements {words}:", table.iloc[rows]]


def _as_measurements(observed: Any, outputs: list[Hashable]) -> pd.DataFrame:
    if isinstance(observed, pd.Series):
        observed = observed.to_dict()
    return as_table(observed, "measurements") if is_labelled(observed) else select(observed, outputs, "measurements")


def _in_words(given: pd.DataFrame) -> list[str]:
    """For each row, as much of ' (load=3, row 2)' as tells it from the others."""
    if len(given) == 1:
        return [""]
    cells = given.astype(object).map(lambda value: number(value) if isinstance(value, float) else str(value))
    words = [[f"{name}={cell}" for name, cell in zip(given, row, strict=True)] for row in cells.to_numpy()]
    if len(set(map(tuple, words))) < len(words):
        for each, label in zip(words, given.index, strict=True):
            each.append(f"{given.index.name or 'row'} {label}")
    return [f" ({', '.join(each)})" for each in words]


def _sizes(
    given: Any, what: str, outputs: list[Hashable], names: list[Hashable], values: Array, table: pd.DataFrame | None
) -> Array:
    """One kind of error for each measurement, NaN where none is given. A column of `table` goes before `given`."""
    if isinstance(given, pd.DataFrame) and len(given) == 1:
        given = given.iloc[0]
    if isinstance(given, Mapping | pd.Series):
        by_output = dict(given)
    elif np.ndim(given):
        measured = list(dict.fromkeys(names))
        if len(given) != len(outputs) or len(measured) != len(outputs):
            raise InputError(f"Give {what} as one number, or as a dict by output, such as {{{measured[0]!r}: 0.1}}.")
        by_output = dict(zip(outputs, given, strict=True))
    else:
        by_output = dict.fromkeys(outputs, given)
    for name in by_output.keys() - set(outputs):
        raise InputError(f"{what} names {name!r}, which is no output. {suggestion(name, outputs)}")
    sizes = np.full(len(names), np.nan)
    for at, name in enumerate(names):
        column = f"{name}_{what.partition('_')[2]}"
        is_listed = table is not None and column in table and column not in outputs and pd.notna(table[column].iloc[at])
        size = table[column].iloc[at] if table is not None and is_listed else by_output.get(name)
        if size is not None:
            text = str(size).strip()
            unit = abs(values[at]) / 100 if text.endswith("%") else 1.0
            amount = pd.to_numeric(text.removesuffix("%"), errors="coerce")
            if not 0 <= amount < np.inf:
                fault = "is negative" if amount < 0 else "is not a number"
                raise InputError(f"The {what} of {name!r} {fault}: {text}. Give 0 or more, or a share such as 2%.")
            sizes[at] = amount * unit
    return sizes
