"""The one reader of tables."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from emulate.study import suffixes
from emulate.study.tables import arrays, formats
from emulate.study.tables.cells import ColumnReader
from emulate.study.tables.ids import are_text_ids
from emulate.study.tables.layout import FileRow, find_table
from emulate.study.tables.names import ROW, Patterns, matching
from emulate.study.text import decode
from emulate_support.errors import InputError
from emulate_support.progress import working

FilePath = str | os.PathLike[str]

_ROWS_AT_ONCE = 64
# A column is held as one string, which takes a quarter of the memory that a string for each cell would.
_BETWEEN_CELLS = "\x01"


@working("Reading")
def read_table(
    path: FilePath,
    *,
    categories: Patterns = (),
    id: Patterns | None = None,
    missing: Collection[str] = (),
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    r"""Read a table from a delimited text file, a workbook, or a Parquet, NumPy, NetCDF or HDF5 file.

    Args:
        path: The file. The ending of its name gives the format.
        categories: Columns to keep as text whatever they hold, if the table has them.
        id: The columns of run ids, if their names do not show that. Ids keep their spelling, such as `007`.
            In a NetCDF file, this can name the dimension that counts the runs.
        missing: More words that stand for a missing number.
        decimal: The decimal mark, `"."` or `","`, for a file in which `1,234` could be about one or about a thousand.
        sheet: The sheet of a workbook to read, if several hold numbers.
        encoding: The character encoding of a text file, such as `"cp1251"` or `"shift_jis"`. UTF-8, Windows-1252,
            and UTF-16 with a byte-order mark are recognised without it.

    Returns:
        The table, in which each column holds integers, floats or text. The index is each row's number in the file.

    Raises:
        InputError: If the file cannot be read, or could be read in two ways. The message names the row and the cause.

    Examples:
        >>> from pathlib import Path
        >>> from emulate.study.tables import read_table
        >>> _ = Path("runs.csv").write_text("radius;flow\n0,05;19,8\n0,08;47,1\n")
        >>> read_table("runs.csv")["flow"].to_dict()
        {2: 19.8, 3: 47.1}
    """
    path, reading = Path(path), _TableReader(categories, id or (), missing, decimal)
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    with about_file(f"{path}, read as {encoding}" if encoding else path):
        return reading.from_file(path, sheet, encoding)


def parse_table(
    text: str, *, categories: Patterns = (), missing: Collection[str] = (), decimal: str | None = None
) -> pd.DataFrame:
    """Read delimited text, as `read_table` does."""
    return _TableReader(categories, (), missing, decimal).from_rows(*formats.text_rows(text))


def binary_table(path: Path) -> pd.DataFrame:
    """Read a file as `read_table` does, but leave it to the caller to say which file an error is about."""
    return _TableReader((), (), (), None).from_file(path, None, None)


@contextmanager
def about_file(path: FilePath) -> Iterator[None]:
    """Put the file's name before any complaint about it, and count a file that cannot be opened as bad input."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None


@dataclass(frozen=True)
class _TableReader:
    categories: Patterns
    id: Patterns
    missing: Collection[str]
    decimal: str | None

    def from_file(self, path: Path, sheet: str | None, encoding: str | None) -> pd.DataFrame:
        formats.check_size(path.stat().st_size, formats.MAX_BYTES, "bytes")
        suffix = path.suffix.lower()
        if suffix in suffixes.PARQUET:
            return self.from_typed(formats.parquet_table(path))
        if suffix in suffixes.NUMPY:
            return self.from_typed(arrays.numpy_table(path))
        if suffix in suffixes.DATASETS:
            return self.from_typed(arrays.dataset_table(path, self.id))
        if suffix in suffixes.WORKBOOKS:
            rows = formats.workbook_rows(path, sheet)
            return self.from_rows(rows, len(rows))
        return self.from_rows(*formats.text_rows(decode(path.read_bytes(), encoding)))

    def from_rows(self, rows: Iterable[FileRow], most_rows: int) -> pd.DataFrame:
        names, body = find_table(rows, self.missing)
        formats.check_size(most_rows * len(names), formats.MAX_CELLS, "cells")
        numbers: list[int] = []
        pieces: list[list[str]] = [[] for _ in names]
        while batch := list(islice(body, _ROWS_AT_ONCE)):
            numbers += [row.number for row in batch]
            for column, cells in zip(pieces, zip(*(row.cells for row in batch), strict=True), strict=True):
                column.append(_BETWEEN_CELLS.join(cells))
        joined = {}
        for place, (name, column) in enumerate(zip(names, pieces, strict=True)):
            if not name and not any(piece.strip(_BETWEEN_CELLS) for piece in column):
                continue
            if not name and (place > 0 or "index" in names):  # pandas and R leave the column of row labels unnamed
                raise InputError(f"column {place + 1} holds values but has no name. Name it or delete it.")
            joined[name or "index"] = _BETWEEN_CELLS.join(column)
            column.clear()
        return pd.DataFrame(self._columns(joined, numbers), index=pd.Index(numbers, name=ROW), copy=False)

    def from_typed(self, table: pd.DataFrame) -> pd.DataFrame:
        """Take a table whose columns already have types. Its text gets the same checks as that of any other file."""
        table.index = pd.RangeIndex(1, len(table) + 1, name=ROW)
        names = [*matching(self.categories, list(table), required=False), *table.select_dtypes(exclude="number")]
        joined = {name: _BETWEEN_CELLS.join(table[name].astype("string").fillna("").str.strip()) for name in names}
        for name, column in self._columns(joined, range(1, len(table) + 1)).items():
            table[name] = column
        return table

    def _columns(self, joined: dict[str, str], rows: Sequence[int]) -> dict[str, np.ndarray]:
        with_comma = (
            cell for text in joined.values() if "," in text for cell in text.split(_BETWEEN_CELLS) if "," in cell
        )
        reader = ColumnReader(with_comma, rows, self.missing, self.decimal)
        categories, ids = (set(matching(named, list(joined), required=False)) for named in (self.categories, self.id))
        columns = {}
        for name, text in joined.items():
            if len(cells := text.split(_BETWEEN_CELLS)) > len(rows):
                raise InputError(f"column {name!r} holds a control character. The file may be damaged: save it again.")
            is_text = name in categories or are_text_ids(name, cells, declared=name in ids)
            columns[name] = reader.text(cells) if is_text else reader.read(name, cells)
        return columns
