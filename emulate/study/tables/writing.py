"""The one writer of tables."""

import csv
import os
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
    """Write the rows a few at a time, so that a progress bar can follow a large table."""
    safe = table.set_axis([escape(str(name)) for name in table.columns], axis=1)
    texts = list(safe.columns)
    for place in np.flatnonzero(table.dtypes != np.float64):
        cells = [escape(cell) if isinstance(cell, str) else cell for cell in table.iloc[:, place].tolist()]
        safe.isetitem(place, np.fromiter(cells, dtype=object))
        texts += [cell for cell in cells if isinstance(cell, str)]
    # Some versions of Python leave a lone carriage return unquoted, and a spreadsheet would start a new row there.
    quoting = csv.QUOTE_NONNUMERIC if "\r" in "".join(texts) else csv.QUOTE_MINIMAL
    step = 1 + _CELLS_AT_ONCE // table.shape[1]
    starts = range(0, len(table) or 1, step)
    for start in track(starts, "Writing"):
        rows = safe.iloc[start : start + step]
        rows.to_csv(file, sep=separator, index=False, header=start == 0, quoting=quoting, lineterminator="\n")
