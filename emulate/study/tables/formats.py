"""Getting rows of cells out of text files and workbooks, and columns out of Parquet files, within the size limits."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd
import python_calamine
from python_calamine import SheetVisibleEnum

from emulate.notices import listing, suggestion
from emulate.study.tables.aligned import COMMENT_LINE, holds_only_numbers, single_spaced
from emulate.study.tables.layout import ROWS_SEARCHED, FileRow
from emulate.study.text import is_number
from emulate_support.errors import InputError

MAX_BYTES = 1_000_000_000
MAX_CELLS = 100_000_000

_SEPARATORS = "\t;,|"
_INVISIBLE = "\0\x1a\ufeff\u200b"


def check_size(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(f"it holds {size:,} {unit}, and the limit is {limit:,}. Keep fewer rows or columns.")


def check_unpacked_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), MAX_BYTES, "bytes when unpacked")


def text_rows(text: str) -> tuple[Iterator[FileRow], int]:
    """The cells of each line, numbered by the line on which the row starts; and about how many rows there are."""
    strip = _strip_invisible if any(character in text for character in _INVISIBLE) else str.strip
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")  # StringIO takes four times the memory
    return _split(lines, strip), text.count("\n") or text.count("\r")


def _split(lines: Iterator[str], strip: Callable[[str], str]) -> Iterator[FileRow]:
    top = list(islice(lines, ROWS_SEARCHED))
    if any(re.search("[\x01-\x08]", line) for line in top[:5]):
        raise InputError("it is not text. A workbook's name must end in .xlsx, and a Parquet file's in .parquet.")
    if any(re.search(r"\w\0\w\0", line) for line in top[:5]):
        raise InputError("it has a zero byte after each letter, as UTF-16 does. Try --encoding utf-16.")
    sample = [line for line in top if line.strip() and not COMMENT_LINE.match(line)][-20:]
    lines, separator = chain(top, lines), _separator(sample, is_commented=any(map(COMMENT_LINE.match, top[:1])))
    if separator == " ":
        lines = single_spaced(lines, sample)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            yield FileRow(number, list(map(strip, cells)))
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"row {number} cannot be split into cells ({error}). Check its quotation marks.") from None


def _strip_invisible(cell: str) -> str:
    return cell.strip().strip(_INVISIBLE)


def _separator(lines: list[str], is_commented: bool) -> str:
    """The separator that splits most lines, and leaves the most numbers whole.

    `csv.Sniffer` will not do: it splits `0,5;1,5` at the commas, and fails below a title.
    """
    sample = [line[:2000].strip(" \r\n") for line in lines]
    if is_commented and sample and _is_solver_output(sample[-1]):
        return " "
    numbers = {}
    for separator in _SEPARATORS:
        rows = list(csv.reader(sample, delimiter=separator, skipinitialspace=True))
        if 2 * sum(len(row) > 1 for row in rows) >= len(rows):
            numbers[separator] = sum(is_number(cell) for row in rows for cell in row)
    if numbers:
        return max(numbers, key=numbers.__getitem__)
    return " " if any(len(words := line.split()) > 1 and any(map(is_number, words)) for line in sample[-2:]) else ","


def _is_solver_output(line: str) -> bool:
    """Whether spaces separate numbers in this row, as they do in a vector even where tabs separate the rest."""
    if "\t" not in line:
        return "," not in line and holds_only_numbers(line)
    vectors = [cell for cell in line.split("\t") if len(cell.split()) > 1 and not is_number(cell)]
    return bool(vectors) and all(map(holds_only_numbers, vectors))


def workbook_rows(path: Path, sheet: str | None) -> list[FileRow]:
    """The cells of the named sheet, or of the only visible one that holds numbers."""
    check_unpacked_size(path)
    try:
        with path.open("rb") as file:
            book = python_calamine.CalamineWorkbook.from_filelike(file)
        visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"there is no sheet {sheet!r}. {suggestion(sheet, visible)}")
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in ([sheet] if sheet else visible)]
    except python_calamine.CalamineError as error:
        raise InputError(f"it cannot be read as a workbook ({error}). Save it again, or as CSV.") from None
    sheets = [found for found in sheets if found.start is not None]
    sheets = [found for found in sheets if _has_numbers(found.to_python(nrows=ROWS_SEARCHED))] or sheets
    if len(sheets) > 1:
        raise InputError(f"it has several sheets ({listing(found.name for found in sheets)}). Choose with --sheet.")
    return [
        FileRow(number, [_spelling(value) for value in values])
        for found in sheets
        for number, values in enumerate(found.to_python(), start=(found.start or (0, 0))[0] + 1)
    ]


def _has_numbers(rows: list[list[Any]]) -> bool:
    return any(is_number(_spelling(value)) for row in rows for value in row)


def _spelling(value: object) -> str:
    """A workbook holds every number as a float: spell whole ones as a CSV file would."""
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()


def parquet_table(path: Path) -> pd.DataFrame:
    """The file's columns, after its index if that has a name."""
    require_pyarrow()
    import pyarrow.parquet

    try:
        shape = pyarrow.parquet.read_metadata(path)
        check_size(shape.num_rows * shape.num_columns, MAX_CELLS, "cells")
        table = pd.read_parquet(path)
    except pyarrow.ArrowException as error:
        raise InputError(f"it cannot be read as Parquet ({error}). Save it again.") from None
    if not len(table):
        raise InputError("it has no rows.")
    return table.reset_index(drop=table.index.names == [None]).rename(columns=str)


def require_pyarrow() -> None:
    if find_spec("pyarrow") is None:
        raise InputError("Parquet files need pyarrow: install emulate[parquet], or use CSV.")
