"""The one writer of tables."""

import os
import sys
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
from pydantic_core import to_json

from emulate.files import atomic_write
from emulate.study.tables import formats
from emulate.study.tables.cells import escape
from emulate.study.tables.names import ROW
from emulate_support.errors import InputError
from emulate_support.progress import track

_CELLS_AT_ONCE = 2**18


def write_table(table: pd.DataFrame, path: str | os.PathLike[str] | None = None) -> None:
    """Write CSV, or TSV or Parquet if the name ends so; without a path, CSV on standard output.

    Floats come back exactly. An index that holds run ids, which is one with a name, becomes the first column.
    """
    table = _with_ids(table)
    if path is None:
        sys.stdout.flush()
        _write_text(table, sys.stdout.buffer, ",")
        sys.stdout.flush()
        return
    suffix = Path(path).suffix.lower()
    if suffix in formats.WORKBOOKS:
        raise InputError(f"Cannot write {path}: tables are written as .csv, which Excel opens, .tsv or .parquet.")
    with atomic_write(path) as file:
        if suffix in formats.PARQUET:
            formats.require_pyarrow()
            table.rename(columns=str).to_parquet(file, index=False)
        else:
            _write_text(table, file, "\t" if suffix == ".tsv" else ",")


def json_rows(table: pd.DataFrame) -> str:
    """The same table as a JSON list of its rows, where what is not a finite number is null."""
    return to_json(_with_ids(table).to_dict("records"), indent=2, inf_nan_mode="null").decode()


def _with_ids(table: pd.DataFrame) -> pd.DataFrame:
    """An id that is also a column, as when it is an input too, is given once."""
    return table if table.index.name in (None, ROW) or table.index.name in table else table.reset_index()


def _write_text(table: pd.DataFrame, file: BinaryIO, separator: str) -> None:
    """pandas spells floats seven times more slowly than a JSON encoder, and that was most of a prediction's time."""
    file.write(f"{separator.join(_cell(name, separator) for name in table.columns)}\n".encode())
    is_float = [dtype == np.float64 for dtype in table.dtypes]
    groups = [(floats, list(places)) for floats, places in groupby(range(len(is_float)), is_float.__getitem__)]
    arrays = [table.iloc[:, places].to_numpy(float if floats else object) for floats, places in groups]
    step = 1 + _CELLS_AT_ONCE // len(is_float)
    starts = range(0, len(table), step)
    for start in starts if file.isatty() else track(starts, "Writing"):
        parts = [_lines(array[start : start + step], separator) for array in arrays]
        lines = (separator.join(row) or '""' for row in zip(*parts, strict=True))  # a blank line would be no row
        file.write(("\n".join(lines) + "\n").encode())


def _lines(values: np.ndarray, separator: str) -> list[str]:
    if values.dtype == object:
        columns = ([_cell(value, separator) for value in column] for column in np.where(pd.isna(values), "", values).T)
        return list(map(separator.join, zip(*columns, strict=True)))
    text = to_json(values.tolist())[2:-2].decode()
    if not np.isfinite(values).all():
        text = text.replace("NaN", "").replace("Infinity", "inf")
    return text.replace(",", separator).split(f"]{separator}[")


def _cell(value: object, separator: str) -> str:
    if not isinstance(value, str):
        return str(value)
    text = escape(value)
    needs_quotes = separator in text or '"' in text or "\n" in text or "\r" in text
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text
