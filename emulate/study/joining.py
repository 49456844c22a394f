"""Bringing together inputs and outputs that were saved apart: by run id, wherever a file can hold one."""

import re
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from emulate.notices import listing, warn
from emulate.study.curves.gathering import Curves, ends_within_a_line, gather
from emulate.study.tables.arrays import is_nameless
from emulate.study.tables.ids import apart_by_level, id_columns, index_by, labels, spelt_like
from emulate.study.tables.names import Patterns
from emulate.study.tables.reading import FilePath, read_table
from emulate_support.errors import InputError
from emulate_support.progress import track

__all__ = ["Curves", "curves_from_files", "curves_from_long", "join_tables", "read_runs"]


def read_runs(
    paths: Sequence[FilePath],
    *,
    id: Patterns | None = None,
    along: str | None = None,
    onto: Sequence[Hashable] = (),
    fidelity: str | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Read one table of runs from one or more files.

    Args:
        paths: A single table, or a table of inputs followed by the files of outputs. Several files of outputs hold
            one run's curves each.
        id: The columns of run ids, if their names do not show that.
        along: The column, such as time, along which the outputs are curves.
        onto: An emulator's `outputs`, to put the curves on its grids.
        fidelity: The column of fidelities. If the levels share run ids, each id gets its level in front: `fine/7`.
        **reading: Further arguments of `read_table`, such as `encoding`. They apply to every file.

    Returns:
        A table with a row for each run.
    """
    first, *others = paths
    table = apart_by_level(read_table(first, id=id, **reading), id, fidelity)
    if len(others) > 1:
        curves = curves_from_files(others, along, onto=onto, **reading)
    else:
        outputs = apart_by_level(read_table(others[0], id=id, **reading), id, fidelity) if others else table
        if others and not along and is_nameless([first], table) and is_nameless(others, outputs):
            return _side_by_side(table, outputs)
        if others and set(table) == set(outputs):
            raise InputError(
                f"{first} and {others[0]} have the same columns, but a second file is for the outputs of the first "
                "one's runs. Put the rows of both in one table."
            )
        if not along:
            return join_tables(table, outputs, id=id) if others else table
        curves = _from_long(outputs, along, id, onto, ends_within_a_line(paths[-1]))
    if curves.incomplete:
        reasons = (f"run {run} ({reason})" for run, reason in curves.incomplete.items())
        warn(f"Incomplete curves, which count as far as they go: {listing(reasons)}.")
    for note in curves.notes if len(onto) else ():  # A fit gives the notes among its own.
        warn(note)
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
    joined = pd.concat([inputs, right.drop(columns=repeated).reindex(left.index).set_axis(inputs.index)], axis=1)
    joined.attrs = inputs.attrs | outputs.attrs
    return joined


def curves_from_long(
    table: pd.DataFrame, along: str, *, id: Patterns | None = None, onto: Sequence[Hashable] = ()
) -> Curves:
    """Lay out curves from a table in long format.

    Args:
        table: A row for each run and each value of `along`.
        along: The column, such as time, that the curves run along. Runs with values of their own there are
            interpolated to a shared grid.
        id: The columns of run ids, if their names do not show that.
        onto: An emulator's `outputs`, to put the curves on its grids.

    Returns:
        The `Curves`.

    Examples:
        >>> import pandas as pd
        >>> from emulate.study.joining import curves_from_long
        >>> table = pd.DataFrame({"run": [1, 1], "year": [1840, 1850], "mass": [5.1, 4.9]})
        >>> curves_from_long(table, "year").table.to_dict("records")
        [{'run': 1, 'mass_1840': 5.1, 'mass_1850': 4.9}]
    """
    return _from_long(table, along, id, onto, False)


def _from_long(table: pd.DataFrame, along: str, id: Patterns | None, onto: Sequence[Hashable], is_cut: bool) -> Curves:
    ids = _required_id(table, id, "curves")
    index = labels(table, ids)
    runs = dict(iter(table.drop(columns=ids).groupby(index.to_numpy(), sort=False)))
    return gather(runs, {}, along, str(index.name), onto, index[-1:].tolist() if is_cut else ())


def curves_from_files(
    paths: Sequence[FilePath], along: str | None = None, *, onto: Sequence[Hashable] = (), **reading: Any
) -> Curves:
    """Lay out curves from one table for each run.

    Args:
        paths: The files. A run's id is the part of its path that differs from the others': 7 for `out/run_007.csv`
            or `out/007/mass.csv`.
        along: The column that the curves run along. By default, the first.
        onto: An emulator's `outputs`, to put the curves on its grids.
        **reading: Further arguments of `read_table`, such as `encoding`.

    Returns:
        The `Curves`.
    """
    runs, unreadable, unfinished = {}, {}, []
    for run, path in zip(_ids_in(paths), track(paths, "Reading"), strict=True):
        try:
            runs[run] = read_table(path, **reading)
            unfinished += [run] * ends_within_a_line(path)
        except InputError as error:
            unreadable[run] = str(error)
    if not runs:
        raise InputError(f"No file of curves can be read. {next(iter(unreadable.values()), 'None was given.')}")
    # If most files end so, that is how the solver writes them.
    unfinished = unfinished if 2 * len(unfinished) < len(runs) else []
    return gather(runs, unreadable, along or next(iter(runs.values())).columns[0], "run", onto, unfinished)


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
