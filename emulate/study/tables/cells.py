"""Turning a table's cells into columns of numbers or of text, and refusing to guess between them."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

import numpy as np

from emulate.study.text import MISSING_NUMBER, MISSING_TEXT, to_number
from emulate_support.errors import InputError

_FORMULA = re.compile(r"'*\s*[-+=@]")


def escape(text: str) -> str:
    """Text that a spreadsheet would run as a formula, behind the apostrophe that stops it."""
    return f"'{text}" if _FORMULA.match(text) and to_number(text) is None else text


def unescape(cell: str) -> str:
    """The text that a cell stands for: the inverse of `escape`, with accents in their usual form."""
    return unicodedata.normalize("NFC", cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell)


class ColumnReader:
    """Reads the columns of one table, whose cells share a decimal mark and the words for a missing value."""

    def __init__(
        self, with_comma: Iterable[str], rows: Sequence[int], missing: Collection[str], decimal: str | None
    ) -> None:
        """`with_comma` gives the table's cells that hold a comma, and `rows` each row's number in the file."""
        self.rows, self.missing = rows, missing
        self.marks = [decimal] if decimal else [".", ","]
        proven = any(to_number(cell) is None and to_number(cell, ",") is not None for cell in with_comma)
        self.usual_mark = decimal or ("," if proven else ".")

    def text(self, cells: list[str]) -> np.ndarray:
        meanings = {cell: None if MISSING_TEXT.fullmatch(cell) else unescape(cell) for cell in set(cells)}
        return np.array([meanings[cell] for cell in cells], dtype=object)

    def read(self, name: str, cells: list[str]) -> np.ndarray:
        """Integers, floats or text, whichever the column holds."""
        if (plain := self._plain_numbers(cells)) is not None:
            return plain
        spellings = [cell for cell in dict.fromkeys(cells) if self._is_present(cell)]
        numbers = self._numbers(name, cells, spellings)
        words = {cell for cell in spellings if cell not in numbers}
        if not words:
            return np.array([numbers.get(cell, np.nan) for cell in cells], dtype=float)
        strays = [i for i, cell in enumerate(cells) if cell in words]
        mostly_words = len(words) >= len(numbers) and len(strays) > sum(cell in numbers for cell in cells)
        if mostly_words and all(value.is_integer() for value in numbers.values()):
            return self.text(cells)
        raise InputError(
            f"column {name!r} holds numbers, but row {self.rows[strays[0]]} has {cells[strays[0]]!r}. Correct it, or "
            "empty the cell if the run failed. If the column holds categories, name it with --categories."
        )

    def _plain_numbers(self, cells: list[str]) -> np.ndarray | None:
        """The column, if Python reads every cell as the number that it stands for."""
        if self.missing:
            cells = ["" if cell in self.missing else cell for cell in cells]
        spelt = "".join(cells)
        # Python would read 1_2 as 12, and a point may separate thousands where the comma is the decimal mark.
        if "_" in spelt or (self.usual_mark == "," and "." in spelt):
            return None
        if self.usual_mark == ",":
            cells = [cell.replace(",", ".") for cell in cells]
        with suppress(ValueError, OverflowError):
            return np.array(cells, dtype=np.int64)
        with suppress(ValueError):
            return np.array(cells if all(cells) else [cell or "nan" for cell in cells], dtype=float)
        return None

    def _is_present(self, cell: str) -> bool:
        return cell not in self.missing and not MISSING_NUMBER.fullmatch(cell)

    def _numbers(self, name: str, cells: list[str], spellings: list[str]) -> dict[str, float]:
        """The value of each spelling that is a number, under the decimal mark that explains the most."""
        marks = sorted(self.marks, key=lambda mark: mark != self.usual_mark)
        readings = [{s: value for s in spellings if (value := to_number(s, mark)) is not None} for mark in marks]
        usual, other = readings[0], readings[-1]
        if len(usual) == len(other):
            for cell, value in usual.items():
                if other.get(cell, value) != value and self.usual_mark not in cell:
                    raise InputError(
                        f"{cell!r} in row {self.rows[cells.index(cell)]}, column {name!r}, could be "
                        f"{value:g} or {other[cell]:g}. Give the decimal mark with --decimal . or --decimal ,"
                    )
        return max(readings, key=len)
