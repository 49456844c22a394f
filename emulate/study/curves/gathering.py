"""A table for each run, with a row for each step, gathered into one with a row for each run."""

import math
import os
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from emulate.emulator.data.grids.tables import AXES, NOTES, places_in
from emulate.notices import listing
from emulate.study.curves.layout import LaidOut, laid_out
from emulate.study.curves.steps import is_before_jump, without_repeats
from emulate.study.suffixes import BINARY
from emulate.study.tables.names import matching
from emulate.study.tables.reading import FilePath
from emulate_support.errors import InputError
from emulate_support.progress import working

_SHUFFLED, _LEAST_TURNS = 0.25, 3  # Rows are in no order if this share of their steps, and this many, go each way.
_SPARSE = 1 / 3  # of a column's cells being empty


@dataclass(frozen=True)
class Curves:
    """Curves laid out with a row for each run.

    Attributes:
        table: The run id, and then columns such as `mass_1840`. It is ready for `join_tables`.
        incomplete: The reason why each incomplete curve is so, by run id. It has missing values where it gave
            none, and is never padded or extrapolated.
        notes: For each curve that had to be interpolated to a shared grid, what that cost in error.
    """

    table: pd.DataFrame
    incomplete: dict[Any, str]
    notes: tuple[str, ...] = ()


def ends_within_a_line(path: FilePath) -> bool:
    """Whether a text file lacks its last line's ending, as one does that was cut off while being written."""
    if Path(path).suffix.lower() in BINARY:
        return False
    with Path(path).open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 4, 0))
        return not file.read().rstrip(b"\0 \t").endswith((b"\n", b"\r"))


@working("Laying out the curves")
def gather(
    runs: Mapping[Any, pd.DataFrame],
    unreadable: dict[Any, str],
    along: str,
    id_name: str,
    onto: Sequence[Hashable],
    unfinished: Collection[Any],
) -> Curves:
    """Lay out the runs' tables. Those that are `unfinished` may have been cut off within their last number."""
    columns = list(Counter(tuple(run.columns) for run in runs.values()).most_common(1)[0][0])
    along = matching([along], columns)[0]
    incomplete, curves = dict(unreadable), {}
    for run, table in runs.items():
        if absent := [name for name in columns if name not in table.columns]:
            incomplete[run] = f"it has no column {listing(absent)}"
        elif (bad := table[along].isna()).any():
            raise InputError(
                f"Run {run} lacks its {along} in row {table.index[bad][0]}. Fill it in, or delete the row."
            )
        else:
            curves[run] = table[columns]
    farthest = max((curve[along].max() for curve in curves.values() if is_numeric_dtype(curve[along])), default=None)
    for run in (run for run in unfinished if run in curves and len(curves[run]) > 1 and farthest is not None):
        if is_numeric_dtype(curves[run][along]) and curves[run][along].max() < farthest:
            curves[run] = curves[run].iloc[:-1]
    curves = {run: _sorted_if_shuffled(curve, along) for run, curve in curves.items()}
    # A column that never changes along a curve is an input or a label, and is kept once.
    placed, others = places_in(onto), [name for name in columns if name != along]
    varying = [name for name in others if name in placed or _changes(name, along, curves)]
    fixed = [name for name in others if name not in varying]
    tables = [pd.DataFrame([_constants(curve[fixed]) for curve in curves.values()], index=list(curves)).infer_objects()]
    notes: dict[str, str] = {}
    for name in varying:
        curve = _one_curve(name, along, curves, onto)
        tables.append(curve.table)
        notes |= {name: curve.note} if curve.note else {}
        for run, is_absent in curve.table.reindex(list(curves)).isna().iterrows():
            if is_absent.any():
                gap = str(is_absent.idxmax()).removeprefix(f"{name}_")
                count = f"{(~is_absent).sum()} of the {len(is_absent)} points"
                incomplete.setdefault(run, f"it has {count}, and none at {along} {gap}")
    table = pd.concat(tables, axis=1).reindex([*runs, *unreadable]).rename_axis(id_name).reset_index()
    table.attrs = {AXES: dict.fromkeys(varying, along)} | ({NOTES: notes} if notes else {})
    return Curves(table, incomplete, tuple(notes.values()))


def _changes(name: str, along: str, curves: Mapping[Any, pd.DataFrame]) -> bool:
    """Whether a column is a curve. If one cell alone makes it so, that is more likely a slip in an input."""
    counts = {run: curve[name].value_counts() for run, curve in curves.items()}
    changing = [run for run, own in counts.items() if len(own) > 1]
    if not changing:
        return False
    run, own = changing[0], counts[changing[0]]
    # An output that stays at rest in most runs has the same value in all of those.
    steady = {each.index[0] for each in counts.values() if len(each) == 1}
    is_slip = len(changing) == 1 and len(own) == 2 and own.iloc[0] > own.iloc[1] == 1 and len(steady) > 1
    if is_slip:
        row = curves[run].index[curves[run][name] == own.index[1]][0]
        raise InputError(
            f"Column {name!r} never changes with {along}, except that run {run} has {own.index[1]} in row {row} "
            f"and {own.index[0]} in its others. Correct that cell."
        )
    return True


def _constants(columns: pd.DataFrame) -> pd.Series:
    """The first value that each column has. An input may be written in only one of a run's rows."""
    first = columns.iloc[0]
    return columns.bfill().iloc[0] if first.hasnans else first


def _sorted_if_shuffled(table: pd.DataFrame, along: str) -> pd.DataFrame:
    """Rows in no order at all, as from a database, are sorted. A few steps backwards are a solver's, and stay."""
    if not is_numeric_dtype(table[along]):
        return table.sort_values(along, kind="stable")
    steps = np.diff(table[along].to_numpy(dtype=float))
    is_shuffled = min((steps < 0).sum(), (steps > 0).sum()) >= max(_LEAST_TURNS, _SHUFFLED * len(steps))
    return table.sort_values(along, kind="stable") if is_shuffled else table


def _one_curve(name: str, along: str, tables: Mapping[Any, pd.DataFrame], onto: Sequence[Hashable]) -> LaidOut:
    runs, jumps = {}, list[tuple[Any, float]]()
    for run, table in tables.items():
        # A quantity that was written less often than the others has many empty cells. A few are a gap in it.
        rows = table.dropna(subset=name) if table[name].isna().mean() > _SPARSE else table
        try:
            points = without_repeats(rows[along].tolist(), rows[name].tolist(), along)
        except InputError as error:
            raise InputError(f"Cannot use run {run}: {error}") from None
        runs[run] = pd.Series(list(points.values()), list(points), dtype=table[name].dtype)
        jumps += [(run, math.nextafter(place, math.inf)) for place in points if is_before_jump(place, points)][:1]
    curve = laid_out(name, along, runs, onto)
    for run, fault in curve.faults.items():
        raise InputError(f"Cannot use run {run}: {fault}")
    # A solver with fixed steps that writes both sides of a jump does so in every run.
    for run, place in jumps if not curve.is_resampled and len(jumps) < len(runs) else ():
        raise InputError(f"Run {run} repeats its {along} {place:g}, with another {name}. Keep one row for each.")
    return curve
