"""The one writer of tables."""

import os
import re
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
from pydantic_core import to_json

from emulate.files import atomic_write
from emulate.study.suffixes import BINARY, PARQUET
from emulate.study.tables import formats
from emulate.study.tables.cells import escape
from emulate.study.tables.names import ROW
from emulate_support.errors import InputError
from emulate_support.progress import line_cleared, track, working

_CELLS_AT_ONCE = 2**18


@working("Writing")
def write_table(table: pd.DataFrame, path: str | os.PathLike[str] | None = None) -> None:
    """Write a table, and replace an existing file only once the new one is complete.

    Floats are written with every digit, so they are read back exactly. Text that a spreadsheet would run as a formula
    is written after an apostrophe, which `read_table` takes off again.

    Args:
        table: The table. An index that has a name holds run ids, and becomes the first column.
        path: The file: TSV if its name ends in `.tsv`, Parquet if in `.parquet`, and otherwise CSV.
            Without a path, CSV is written to standard output.

    Examples:
        >>> import pandas as pd
        >>> from emulate.study.tables import read_table, write_table
        >>> write_table(pd.DataFrame({"flow": [0.1 + 0.2]}, index=pd.Index([7], name="run")), "runs.csv")
        >>> read_table("runs.csv").to_dict("list")
        {'run': [7], 'flow': [0.30000000000000004]}
    """
    table = _with_ids(table)
    if path is None:
        # Rows that go to a screen, or through a pipe to one, are their own sign of progress.
        with nullcontext() if sys.stdout.seekable() and not sys.stdout.isatty() else line_cleared():
            sys.stdout.flush()
            _write_text(table, sys.stdout.buffer, ",")
            sys.stdout.flush()
        return
    suffix = Path(path).suffix.lower()
    if suffix in BINARY - PARQUET:
        raise InputError(f"Cannot write {path}: tables are written as .csv, which Excel opens, .tsv or .parquet.")
    with atomic_write(path) as file:
        if suffix in PARQUET:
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
    """Write the rows a few at a time, so that a progress bar can follow a large table.

    This takes a third of the time of `DataFrame.to_csv`, which also leaves a lone carriage return unquoted.
    """
    needs_quotes = re.compile(f'[{separator}"\r\n]').search

    def cell(value: object) -> str:
        text = escape(value) if isinstance(value, str) else str(value)
        return '"' + text.replace('"', '""') + '"' if needs_quotes(text) else text

    def write(rows: list[list[str]]) -> None:
        lines = (separator.join(row) or '""' for row in rows)  # A reader would skip a blank line.
        file.write(("\n".join(lines) + "\n").encode())

    write([[cell(str(name)) for name in table.columns]])
    is_float, step = (table.dtypes == np.float64).to_numpy(), 1 + _CELLS_AT_ONCE // table.shape[1]
    floats, others = table.loc[:, is_float].to_numpy(), table.loc[:, ~is_float].astype(object).to_numpy(na_value="")
    for start in track(range(0, len(table), step), "Writing"):
        rows = slice(start, start + step)
        cells = np.empty((len(floats[rows]), table.shape[1]), dtype=object)
        for columns, texts in ((is_float, _spelt(floats[rows])), (~is_float, list(map(cell, others[rows].flat)))):
            cells[:, columns] = np.array(texts, dtype=object).reshape(len(cells), -1)
        write(cells.tolist())


def _spelt(floats: np.ndarray) -> list[str]:
    """The shortest text that reads back as each float. Pydantic finds it several times as fast as Python does."""
    listed = to_json(floats.ravel().tolist(), inf_nan_mode="constants").decode()[1:-1]
    return listed.replace("NaN", "").replace("Infinity", "inf").split(",") if floats.size else []
