"""A table with a row for each run and a column for each place, and a note of what it lost."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from emulate.emulator.data.grids.choice import RESOLVED, misses, resolving_grid, value_range
from emulate.emulator.data.grids.trace import Trace
from emulate.notices import counted, warn
from emulate_support.errors import InputError

if TYPE_CHECKING:
    from emulate.gp.arrays import Array

NOTES = "emulate.curves"
"""The key, in a table's `attrs`, of the note on each curve by its name. `emulate.fit` takes them into its own."""
AXES = "emulate.axes"
"""The same for the name of what each curve runs along, which labels its plots."""
_PLACED = re.compile(r"(.+)_(-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)")
_LEAST_POINTS = 13  # Fewer columns than this may be separate things that are only numbered, like stress_1 to stress_4.
_NOTICED = 0.03  # of the span. Less than this beyond the grid is only a last step that overshot.


def column_name(curve: str, place: Any) -> str:
    return f"{curve}_{str(place).removesuffix('.0')}"


def places_in(names: Iterable[Hashable]) -> dict[str, dict[str, float]]:
    """For each curve that has columns among these names, such as mass_1840, the place of each."""
    curves: dict[str, dict[str, float]] = {}
    for found in filter(None, (_PLACED.fullmatch(str(name)) for name in names)):
        curves.setdefault(found[1], {})[found[0]] = float(found[2])
    return curves


def resampled(
    curve: str, along: str, traces: Mapping[Any, Trace], onto: Mapping[str, float] | None = None
) -> tuple[pd.DataFrame, str]:
    """The runs' curves on one grid, by run, and a note of what that cost. Nothing is extrapolated.

    Args:
        curve: The quantity's name.
        along: The name of the axis.
        traces: Each run's curve.
        onto: The columns that are wanted, with their places. By default, a grid is chosen that resolves the curves.
    """
    each = list(traces.values())
    if not (columns := onto or {column_name(curve, place): place for place in resolving_grid(each).tolist()}):
        raise InputError(f"The runs of {curve} have no stretch of {along} in common. Check the units of {along}.")
    grid = np.array(list(columns.values()))
    values, errors = zip(*(trace.at(grid) for trace in each), strict=True)
    table = pd.DataFrame(np.array(values), list(traces), list(columns))
    if onto and not table.notna().any(axis=None):
        raise InputError(
            f"No run has {curve} where the emulator does, at {along} {grid.min():g} to {grid.max():g}. "
            f"Check the units of {along}."
        )
    if onto and not any(errors):
        return table, ""
    kind = "the emulator's grid" if onto else "a shared grid"
    opening = f"The runs give {curve} at their own values of {along}, so it was interpolated to {kind} of "
    return table, opening + _cost(np.sort(grid), along, traces, np.array(errors))


def on_grids_of(table: pd.DataFrame, outputs: Iterable[Hashable]) -> pd.DataFrame:
    """The table, with any curve that it has on another grid than these `outputs` interpolated to theirs."""
    given = places_in(table.columns)
    for curve, wanted in places_in(outputs).items():
        own, low, high = given.get(curve, {}), min(wanted.values()), max(wanted.values())
        has_others = any(low < place < high for name, place in own.items() if name not in wanted)
        if min(len(own), len(wanted)) < _LEAST_POINTS or not has_others or wanted.keys() <= own.keys():
            continue
        values = table[list(own)].apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
        runs = table.index if table.index.is_unique else pd.RangeIndex(len(table))
        found = zip(runs, (Trace.of(list(own.values()), each) for each in values), strict=True)
        if traces := {run: trace for run, trace in found if trace}:
            moved, note = resampled(curve, "the axis", traces, wanted)
            table = pd.concat([table.drop(columns=list(own)), moved.reindex(runs).set_axis(table.index)], axis=1)
            warn(note or f"{curve} was taken at the emulator's places.")
    return table


def notes_on(data: Any) -> list[str]:
    """What a table records of how the curves that it still has were put on their grids."""
    notes = data.attrs.get(NOTES, {}) if isinstance(data, pd.DataFrame) else {}
    present = places_in(data.columns) if notes else {}
    return [note for curve, note in notes.items() if curve in present]


def _cost(grid: Array, along: str, traces: Mapping[Any, Trace], errors: Array) -> str:
    each, runs = list(traces.values()), list(traces)
    is_log, scale = Trace(grid, grid).is_logarithmic, value_range(each)
    missed = misses(each, grid, is_log) if len(grid) > 1 else np.zeros((len(each), 1))
    run, step = np.unravel_index(missed.argmax(), missed.shape)

    def sized(error: float) -> str:
        return f"{error:.2g} ({_percent(error / scale)} of the range)"

    sentences = [
        f"{counted(len(grid), 'point')} from {grid[0]:g} to {grid[-1]:g}{', on a logarithmic axis' * is_log}.",
        f"The interpolation is off by about {sized(errors.max())} at worst.",
        f"Between the grid's points, straight lines miss a run's own by up to {sized(missed.max())}.",
    ]
    if errors.max() > RESOLVED * scale:
        sentences.append(f"Run {runs[errors.argmax()]} has too few points for its curve: save more of them.")
    if missed.max() > RESOLVED * scale:
        sentences.append(f"So the grid does not resolve run {runs[run]} near {grid[step]:g}.")
    span = _NOTICED * (grid[-1] - grid[0])
    if beyond := sum(t.places[0] < grid[0] - span or t.places[-1] > grid[-1] + span for t in each):
        sentences.append(f"What {counted(beyond, 'run')} gave beyond that range of {along} is left out.")
    return " ".join(sentences)


def _percent(share: float) -> str:
    return "under 0.001%" if share < 1e-5 else f"{100 * share:.2g}%"
