"""Turning what the user hands over into checked tables with named columns."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from emulate.notices import counted, listing, suggestion
from emulate_support.errors import InputError

if TYPE_CHECKING:  # reading a table should not wait for Numba
    from emulate.gp.arrays import Array

_TRUTHS = {"true": 1.0, "false": 0.0}
_COUNTED = "run|case|sample|sim|simulation|job|task|trial|experiment|exp|member|design|point|row|record|test|eval"
# Both patterns match names as `plain` gives them. A RUN_NAME usually means a run's id. A LABEL_NAME, such as "case" or
# "material id", may also be an input.
RUN_NAME = re.compile(rf"id|#|unnamed 0|run|({_COUNTED}) ?(id|no|nr|num|number|index|idx|name|label|#)")
LABEL_NAME = re.compile(rf"{RUN_NAME.pattern}|{_COUNTED}|index|idx|no|nr|name|label|uuid|.* id")
_MOSTLY = 0.9  # labels that differ in this share of the runs may have been repeated by mistake


def is_labelled(data: Any) -> bool:
    is_records = isinstance(data, list) and bool(data) and isinstance(data[0], Mapping)
    return is_records or isinstance(data, pd.DataFrame | pd.Series | Mapping)


def is_counting(index: pd.Index) -> bool:
    """Whether an index is the 0, 1, 2, ... that pandas supplies when there are no labels."""
    return index.name is None and index.equals(pd.RangeIndex(len(index)))


def ids_in(data: Any, name: Hashable | None) -> pd.Index | None:
    """A table's column of run ids, if it has the one called `name`."""
    return pd.Index(data[name]) if isinstance(data, pd.DataFrame) and name is not None and name in data else None


def as_text(label: Any) -> str:
    """A level or an id as it would stand in a file."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def as_table(data: Any, what: str) -> pd.DataFrame:
    """A DataFrame from a table, a column, a dict of columns or of single values, or an array with a row per run."""
    try:
        if isinstance(data, Mapping) and all(np.ndim(value) == 0 for value in data.values()):
            data = [dict(data)]
        elif isinstance(data, Mapping):
            data = dict(data)
        elif isinstance(data, list | tuple) and not is_labelled(data) and len({np.shape(row) for row in data}) > 1:
            raise ValueError("its rows differ in length")
        table = pd.DataFrame(data).infer_objects()
    except (ValueError, TypeError) as error:
        raise InputError(f"The {what} must be a table with a row per run and a column per name ({error}).") from None
    if table.columns.has_duplicates:
        name = table.columns[table.columns.duplicated()][0]
        raise InputError(f"The {what} have more than one column named {name!r}. Rename or remove one.")
    return table


def select(data: Any, names: Sequence[Hashable], what: str, by_name: bool = True) -> pd.DataFrame:
    """The columns `names`: by name from pandas or a dict, where others are ignored, and by position from an array.

    A flat array is one row, unless there is only one name. Masked entries are missing values. Without `by_name`,
    pandas may go by position as well.
    """
    if isinstance(data, pd.Series):
        if len(names) > 1:
            data = data.to_frame().T
        elif data.name is None or not by_name:
            data = data.rename(names[0])
    elif not is_labelled(data) and np.ndim(data := np.asanyarray(data, dtype=_dtype_of(data))) < 2:
        data = data.reshape(-1, 1) if len(names) == 1 else data.reshape(1, -1)
    table = as_table(data, what)
    if table.columns.tolist() == list(names):  # this saves half of a one-point mean from a table
        return table
    missing = [name for name in names if name not in table.columns]
    if is_labelled(data) and not missing:
        return table[list(names)]
    if is_labelled(data) and by_name:
        others = [name for name in table.columns if name not in set(names)]
        raise InputError(
            f"The {what} have no column {listing(map(repr, missing))}. Add it, or rename the column that holds it"
            + (f"; the columns left over are {listing(map(repr, others))}." if others else ".")
        )
    if set(table.columns) == set(range(len(names))):  # numbered columns keep their meaning when they are reordered
        table = table[list(range(len(names)))]
    if table.shape[1] != len(names):
        raise InputError(
            f"The {what} need {counted(len(names), 'column')} ({listing(names)}), but have {table.shape[1]}. "
            "Give a row per point and a column per name." + " Is the table transposed?" * (len(table) == len(names))
        )
    return table.set_axis(list(names), axis="columns")


def with_defaults(data: Any, defaults: Mapping[Hashable, Any]) -> Any:
    """A table, a dict or one point's Series, with these values for the columns that it lacks. An array is unchanged."""
    if not is_labelled(data) or not defaults:
        return data
    if isinstance(data, pd.Series) and data.index.dtype.kind in "iu":  # values by position, or one input's column
        return data
    table = data.to_frame().T if isinstance(data, pd.Series) else as_table(data, "inputs")
    if not (absent := {name: value for name, value in defaults.items() if name not in table.columns}):
        return data
    return pd.concat([table, pd.DataFrame(absent, table.index)], axis=1)


def _dtype_of(data: Any) -> Any:
    """Lists keep their items' own types, as NumPy would turn numbers beside text into text."""
    return None if isinstance(data, np.ndarray) else object


def numbers(table: pd.DataFrame, missing_allowed: bool = False) -> Array:
    """The table as floats. Text is an error, and so is a missing or infinite value unless that is allowed."""
    for name in [name for name, dtype in table.dtypes.items() if dtype.kind not in "fiub"]:
        column = table[name]
        if column.dtype.kind in "cmM":
            raise InputError(f"Column {name!r} holds values of type {column.dtype}. Convert them to real numbers.")
        column = column.astype(object)
        for row in np.flatnonzero(pd.to_numeric(column, errors="coerce").isna() & column.notna())[:1]:
            raise InputError(
                f"{cell(table, row, name)} holds the text {column.iloc[row]!r} where a number is needed. "
                f"Correct it, or {'leave it empty if the run failed' if missing_allowed else 'leave the row out'}."
            )
    values = table.to_numpy(dtype=float, na_value=np.nan, copy=True)
    if not missing_allowed:
        for row, column in np.argwhere(~np.isfinite(values))[:1]:
            fault = "is empty" if np.isnan(values[row, column]) else "is infinite"
            raise InputError(f"{cell(table, row, table.columns[column])} {fault}. Fill it in, or leave the row out.")
    return values


def codes(table: pd.DataFrame, levels: Mapping[Hashable, tuple[Any, ...]]) -> Array:
    """The inputs as floats, where a column with `levels` holds each value's position among them."""
    positions = {}
    for name, known in levels.items():
        column = table[name].astype(object)
        positions[name] = pd.Index(known, dtype=object).get_indexer(pd.Index(column, dtype=object))
        if (unknown := positions[name] < 0).any():  # files turn 304 into "304", and back
            by_text = {as_text(level): position for position, level in enumerate(known)}
            positions[name][unknown] = [by_text.get(as_text(value), -1) for value in column[unknown]]
        for row in np.flatnonzero(positions[name] < 0)[:1]:
            value = column.iloc[row]
            fault = "is empty" if pd.isna(value) else f"is {value!r}, a level that the emulator has no runs for"
            raise InputError(f"{cell(table, row, name)} {fault}. {suggestion(value, known)}")
    coded = table.copy(deep=False)
    for name, values in positions.items():
        coded[name] = values
    for name in coded.columns[[dtype.kind in "OT" for dtype in coded.dtypes]]:
        coded[name] = [_TRUTHS.get(value.lower(), value) if isinstance(value, str) else value for value in coded[name]]
    return numbers(coded)


def plain(name: Hashable) -> str:
    """The name in lower case, with single spaces for its punctuation."""
    return " ".join(re.findall(r"[^\W_]+|#", unicodedata.normalize("NFKC", str(name)).casefold()))


def is_run_label(name: Hashable, table: pd.DataFrame) -> bool:
    """Whether both the name and the values, whole numbers or words, mark a column as labelling the runs."""
    words = plain(name)
    if not LABEL_NAME.fullmatch(words):
        return False
    column = table[name]
    is_numeric = column.dtype.kind in "fiu"
    if is_numeric and ((column.dropna() % 1 != 0).any() or is_inner_diameter(name, table)):
        return False
    if column.nunique() > _MOSTLY * len(column):
        return True
    return bool(RUN_NAME.fullmatch(words)) and (not is_numeric or words != "id" or is_count(column))


def is_inner_diameter(name: Hashable, table: pd.DataFrame) -> bool:
    """Whether a name such as 'tube ID' has a 'tube OD' beside it."""
    words = plain(name).split()
    return words[-1:] == ["id"] and " ".join([*words[:-1], "od"]) in map(plain, table.columns)


def is_count(column: pd.Series) -> bool:
    """Whether the values are 0 or 1 and upwards, with few gaps and in any order."""
    return bool(column.min() in (0, 1) and column.max() <= 2 * column.nunique())


def is_run_id(name: Hashable, table: pd.DataFrame) -> bool:
    """Whether a column labels the runs and tells them all apart."""
    return is_run_label(name, table) and table[name].nunique() == len(table)


def rows_named(index: pd.Index, rows: Any) -> str:
    """'row 3' or 'runs 7 and 12': how the user knows the rows at these positions."""
    labels = index[np.atleast_1d(rows)]
    noun = str(index.name) if index.name in ("line", "row") else "row" if index.name is None else "run"
    return f"{noun}{'s' * (len(labels) > 1)} {listing(labels)}"


def cell(table: pd.DataFrame, row: int, name: Hashable) -> str:
    return f"Column {name!r} of {rows_named(table.index, row)}"
