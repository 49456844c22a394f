"""The one reader and the one writer of tables."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from designs.errors import InputError
from emulate.files import atomic_write
from emulate.study import formats
from emulate.study.cells import ColumnReader, escape
from emulate.study.layout import Row, find_table
from emulate.study.names import ROW, Patterns, matching

FilePath = str | os.PathLike[str]

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_PARQUET = {".parquet", ".pq"}


def read_table(
    path: FilePath,
    *,
    categories: Patterns = (),
    missing: Collection[str] = (),
    decimal: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a delimited text, Excel or Parquet file. The index is each row's number in the file.

    `categories` names columns to keep as text whatever they hold, `missing` gives more words that stand for a missing
    number, `decimal` settles whether `1,234` is about one or a thousand, and `sheet` chooses among a workbook's.
    """
    path = Path(path)
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    with about_file(path):
        formats.check_size(path.stat().st_size, formats.MAX_BYTES, "bytes")
        if path.suffix.lower() in _PARQUET:
            return _read_parquet(path, categories, missing, decimal)
        if path.suffix.lower() in _WORKBOOKS:
            rows = formats.workbook_rows(path, sheet)
            return _from_rows(rows, len(rows), categories, missing, decimal)
        return parse_table(formats.decode(path.read_bytes()), categories=categories, missing=missing, decimal=decimal)


def parse_table(
    text: str, *, categories: Patterns = (), missing: Collection[str] = (), decimal: str | None = None
) -> pd.DataFrame:
    """Read delimited text, as `read_table` does."""
    lines = formats.split_lines(text)
    return _from_rows(formats.text_rows(lines), len(lines), categories, missing, decimal)


def write_table(table: pd.DataFrame, path: FilePath | None = None) -> None:
    """Write CSV, or TSV or Parquet if the name ends so; without a path, CSV on standard output.

    Floats come back exactly. An index that holds run ids, which is one with a name, becomes the first column.
    """
    if table.index.name not in (None, ROW):
        table = table.reset_index()
    if path is None:
        sys.stdout.flush()
        _escaped(table).to_csv(sys.stdout.buffer, index=False, lineterminator="\n")
        return
    suffix = Path(path).suffix.lower()
    if suffix in _WORKBOOKS:
        raise InputError(f"Cannot write {path}: tables are written as .csv, which Excel opens, .tsv or .parquet.")
    with atomic_write(path) as file:
        if suffix in _PARQUET:
            _require_pyarrow()
            table.rename(columns=str).to_parquet(file, index=False)
        else:
            _escaped(table).to_csv(file, index=False, sep="\t" if suffix == ".tsv" else ",", lineterminator="\n")


@contextmanager
def about_file(path: FilePath) -> Iterator[None]:
    """Put the file's name before any complaint about it, and count a file that cannot be opened as bad input."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None


def _from_rows(
    rows: Iterable[Row], most_rows: int, categories: Patterns, missing: Collection[str], decimal: str | None
) -> pd.DataFrame:
    names, body = find_table(rows, missing)
    formats.check_size(most_rows * len(names), formats.MAX_CELLS, "cells")
    cells = np.empty((most_rows, len(names)), dtype=np.dtypes.StringDType())  # half the memory of Python strings
    numbers: list[int] = []
    for row in body:
        cells[len(numbers)] = row.cells
        numbers.append(row.number)
    cells = cells[: len(numbers)]
    reader = ColumnReader(cells, numbers, missing, decimal)
    as_text = set(matching(categories, names))
    columns = {}
    for place, (name, column) in enumerate(zip(names, cells.T, strict=True)):
        if not name and (column == "").all():
            continue
        if not name and (place > 0 or "index" in names):  # pandas and R leave the column of row labels unnamed
            raise InputError(f"column {place + 1} holds values but has no name. Name it or delete it.")
        columns[name or "index"] = reader.text(column) if name in as_text else reader.read(name, column)
    return pd.DataFrame(columns, index=pd.Index(numbers, name=ROW))


def _read_parquet(path: Path, categories: Patterns, missing: Collection[str], decimal: str | None) -> pd.DataFrame:
    _require_pyarrow()
    import pyarrow.parquet

    try:
        shape = pyarrow.parquet.read_metadata(path)
        formats.check_size(shape.num_rows * shape.num_columns, formats.MAX_CELLS, "cells")
        table = pd.read_parquet(path)
    except pyarrow.ArrowException as error:
        raise InputError(f"it cannot be read as Parquet ({error}). Save it again.") from None
    table = table.reset_index(drop=table.index.names == [None]).rename(columns=str)
    table.index = pd.RangeIndex(1, len(table) + 1, name=ROW)
    as_text = matching(categories, list(table.columns))
    for name in {*as_text, *table.select_dtypes(exclude="number")}:  # text gets the same checks as in any other file
        cells = table[name].astype("string").fillna("").str.strip().to_numpy().astype(np.dtypes.StringDType())
        reader = ColumnReader(cells, list(table.index), missing, decimal)
        table[name] = reader.text(cells) if name in as_text else reader.read(name, cells)
    return table


def _require_pyarrow() -> None:
    if find_spec("pyarrow") is None:
        raise InputError("Parquet files need pyarrow: install emulate[parquet], or use CSV.")


def _escaped(table: pd.DataFrame) -> pd.DataFrame:
    def safe(value: object) -> object:
        return escape(value) if isinstance(value, str) else value

    texts = {name: table[name].map(safe) for name in table.select_dtypes(exclude="number")}
    table = table.copy(deep=False)
    for name, column in texts.items():
        table[name] = column
    return table.rename(columns=safe)
