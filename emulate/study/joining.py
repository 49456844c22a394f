"""Bringing together inputs and outputs that were saved apart: by run id, wherever a file can hold one."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from emulate.notices import listing, warn
from emulate.study.tables.arrays import is_nameless
from emulate.study.tables.ids import id_columns, index_by, labels, spelt_like
from emulate.study.tables.names import Patterns, matching
from emulate.study.tables.reading import FilePath, read_table
from emulate_support.errors import InputError


@dataclass(frozen=True)
class Curves:
    """Curves laid out with a row for each run.

    Attributes:
        table: The run id, and then columns such as `mass_1840`. It is ready for `join_tables`.
        incomplete: The reason why each incomplete curve is so, by run id. Such a run has no values at all in the
            table: it counts as failed, and is never padded.
    """

    table: pd.DataFrame
    incomplete: dict[Any, str]


def read_runs(
    paths: Sequence[FilePath], *, id: Patterns | None = None, along: str | None = None, **reading: Any
) -> pd.DataFrame:
    """Read one table of runs from one or more files.

    Args:
        paths: A single table, or a table of inputs followed by the files of outputs. Several files of outputs hold
            one run's curves each.
        id: The columns of run ids, if their names do not show that.
        along: The column, such as time, along which the outputs are curves.
        **reading: Further arguments of `read_table`, such as `encoding`. They apply to every file.

    Returns:
        A table with a row for each run.
    """
    first, *others = paths
    table = read_table(first, id=id, **reading)
    if len(others) > 1:
        curves = curves_from_files(others, along, **reading)
    else:
        outputs = read_table(others[0], id=id, **reading) if others else table
        if others and not along and is_nameless([first], table) and is_nameless(others, outputs):
            return _side_by_side(table, outputs)
        if not along:
            return join_tables(table, outputs, id=id) if others else table
        curves = curves_from_long(outputs, along, id=id)
    if curves.incomplete:
        reasons = (f"run {run} ({reason})" for run, reason in curves.incomplete.items())
        warn(f"Incomplete curves, which count as failed: {listing(reasons)}.")
    return join_tables(table, curves.table, id=id) if others else curves.table


def join_tables(inputs: pd.DataFrame, outputs: pd.DataFrame, *, id: Patterns | None = None) -> pd.DataFrame:
    """Put each run's outputs beside its inputs.

    Args:
        inputs: A table with a column of run ids.
        outputs: A table with the same ids, in any order.
        id: The columns of run ids, if their names do not show that.

    Returns:
        The table of inputs with the outputs added. A run that has no outputs gets missing values.

    Examples:
        >>> import pandas as pd
        >>> from emulate.study.joining import join_tables
        >>> inputs, outputs = pd.DataFrame({"run": [1, 2], "x": [0.5, 0.7]}), pd.DataFrame({"run": [2], "y": [4.0]})
        >>> join_tables(inputs, outputs)["y"].tolist()
        [nan, 4.0]
    """
    left_ids = _required_id(inputs, id, "inputs")
    right_ids = _required_id(outputs, _shared(left_ids, outputs), "outputs")
    left, right = index_by(inputs, left_ids), index_by(outputs, right_ids)
    right.index = spelt_like(right.index, left.index)
    if len(unknown := right.index.difference(left.index, sort=False)):
        raise InputError(
            f"These runs have outputs but no inputs: {listing(unknown)}. The inputs' ids are {listing(left.index)}. "
            "Add their inputs, correct the ids, or delete those rows."
        )
    for name in (repeated := left.columns.intersection(right.columns)):
        ours, theirs = left.loc[right.index, name], right[name]
        numeric = is_numeric_dtype(ours) and is_numeric_dtype(theirs)
        same = np.isclose(ours, theirs, rtol=1e-3, atol=0) if numeric else ours == theirs  # echoes are often rounded
        if len(differing := right.index[~same & theirs.notna()]):
            run = differing[0]
            raise InputError(
                f"Run {run} has {name} = {ours[run]} among the inputs but {theirs[run]} among the outputs. Check that "
                "the tables belong together, and rename the column in one if it means something else there."
            )
    return pd.concat([inputs, right.drop(columns=repeated).reindex(left.index).set_axis(inputs.index)], axis=1)


def curves_from_long(table: pd.DataFrame, along: str, *, id: Patterns | None = None) -> Curves:
    """Lay out curves from a table in long format.

    Args:
        table: A row for each run and each value of `along`.
        along: The column, such as time, that the curves run along.
        id: The columns of run ids, if their names do not show that.

    Returns:
        The `Curves`.

    Examples:
        >>> import pandas as pd
        >>> from emulate.study.joining import curves_from_long
        >>> table = pd.DataFrame({"run": [1, 1], "year": [1840, 1850], "mass": [5.1, 4.9]})
        >>> curves_from_long(table, "year").table.to_dict("records")
        [{'run': 1, 'mass_1840': 5.1, 'mass_1850': 4.9}]
    """
    ids = _required_id(table, id, "curves")
    index = labels(table, ids)
    runs = dict(iter(table.drop(columns=ids).groupby(index.to_numpy(), sort=False)))
    return _gather(runs, {}, along, str(index.name))


def curves_from_files(paths: Sequence[FilePath], along: str | None = None, **reading: Any) -> Curves:
    """Lay out curves from one table for each run.

    Args:
        paths: The files. A run's id is the part of its path that differs from the others': 7 for `out/run_007.csv`
            or `out/007/mass.csv`.
        along: The column that the curves run along. By default, the first.
        **reading: Further arguments of `read_table`, such as `encoding`.

    Returns:
        The `Curves`.
    """
    runs, unreadable = {}, {}
    for run, path in zip(_ids_in(paths), paths, strict=True):
        try:
            runs[run] = read_table(path, **reading)
        except InputError as error:
            unreadable[run] = str(error)
    if not runs:
        raise InputError(f"No file of curves can be read. {next(iter(unreadable.values()), 'None was given.')}")
    return _gather(runs, unreadable, along or next(iter(runs.values())).columns[0], "run")


def _side_by_side(inputs: pd.DataFrame, outputs: pd.DataFrame) -> pd.DataFrame:
    """Plain arrays cannot hold run ids, so these alone are paired by position."""
    if len(inputs) != len(outputs):
        raise InputError(f"The array of inputs has {len(inputs)} rows, but that of outputs has {len(outputs)}.")
    if set(inputs) & set(outputs):
        raise InputError("The two files of arrays have the same name, and so would their columns. Rename one.")
    return pd.concat([inputs, outputs], axis=1)


def _shared(ids: list[str], table: pd.DataFrame) -> list[str] | None:
    """The table's columns for these ids, whether apart or already joined into one."""
    return next((names for names in (ids, ["/".join(ids)]) if set(names) <= set(table.columns)), None)


def _required_id(table: pd.DataFrame, id: Patterns | None, role: str) -> list[str]:
    if ids := id_columns(table, id):
        return ids
    raise InputError(
        f"The table of {role} has no run id among its columns ({listing(table.columns)}), and rows are never paired "
        "by position. Give both tables a column called run, or name the id with --id."
    )


def _ids_in(paths: Sequence[FilePath]) -> list[Any]:
    parts = [re.findall(r"\d+|[^\W\d_]+|.", Path(path).as_posix()) for path in paths]
    varying = [i for i, column in enumerate(zip(*parts, strict=False)) if len(set(column)) > 1]
    if len({len(words) for words in parts}) == 1 and varying and all(w[i].isdecimal() for w in parts for i in varying):
        numbers = [{int(words[i]) for i in varying} for words in parts]
        if all(len(found) == 1 for found in numbers) and len(set().union(*numbers)) == len(paths):
            return [found.pop() for found in numbers]
    for names in ([Path(path).stem for path in paths], [Path(path).parent.name for path in paths]):
        if len(set(names)) == len(paths):
            return names
    raise InputError(f"The names {listing(paths)} do not give each run an id. Name the files or folders by run.")


def _gather(runs: Mapping[Any, pd.DataFrame], unreadable: dict[Any, str], along: str, id_name: str) -> Curves:
    """Lay out the runs that cover the whole grid, and list the others."""
    columns = list(Counter(tuple(run.columns) for run in runs.values()).most_common(1)[0][0])
    along = matching([along], columns)[0]
    incomplete = dict(unreadable)
    curves = {}
    for run, table in runs.items():
        if absent := [name for name in columns if name not in table.columns]:
            incomplete[run] = f"it has no column {listing(absent)}"
        elif (bad := table[along].duplicated() | table[along].isna()).any():
            raise InputError(f"Run {run} repeats or lacks its {along} in row {table.index[bad][0]}. Keep one row each.")
        else:
            curves[run] = table[columns].set_index(along).sort_index()
    # A column that never changes along a curve is an input or a label, and is kept once.
    varying = [name for name in columns if name != along and any(c[name].nunique() > 1 for c in curves.values())]
    fixed = [name for name in columns if name != along and name not in varying]
    grid = _full_grid([curve.index for curve in curves.values()], along)
    rows = {}
    for run, curve in curves.items():
        present = curve[varying].reindex(grid).dropna()
        if len(present) < len(grid):
            gap = grid.difference(present.index)[0]
            incomplete[run] = f"it has {len(present)} of the {len(grid)} points, and none at {along} {gap}"
        else:
            rows[run] = present.to_numpy().ravel(order="F")
    names = [f"{name}_{str(point).removesuffix('.0')}" for name in varying for point in grid]
    values = pd.DataFrame(list(rows.values()), index=list(rows), columns=names)
    constants = pd.DataFrame([curve[fixed].iloc[0] for curve in curves.values()], index=list(curves)).infer_objects()
    table = pd.concat([constants, values], axis=1).reindex([*runs, *unreadable])
    return Curves(table.rename_axis(id_name).reset_index(), incomplete)


def _full_grid(grids: list[pd.Index], along: str) -> pd.Index:
    longest = max(grids, key=len)
    if strays := [point for grid in grids for point in grid.difference(longest)[:1]]:
        raise InputError(
            f"The runs do not share their values of {along}: some have {strays[0]}, and the longest does not. "
            "Interpolate them to the same values first."
        )
    return longest
