"""Turning bytes into text, and text into numbers. Tables, study files and simulators' outputs share these rules."""

import codecs
import re
import unicodedata
from collections.abc import Collection

from emulate_support.errors import InputError

# Latin-1 takes any bytes, so the numbers of a file in some other code page are still read correctly.
_USUAL_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]

_MISSING = r"|[-+]?nan(\(\w*\)|q)?|#(n/a|nv|[a-z/0]+[!?])|<na>"
MISSING_TEXT = re.compile(_MISSING, re.IGNORECASE)
# "none" and "NA" can be real categories, so they mean a missing value only among numbers.
MISSING_NUMBER = re.compile(rf"{_MISSING}|n/?a|null|none|missing|[-\u2013\u2014]+|-?1\.#(ind|qnan)\d*", re.IGNORECASE)
# Fortran writes D for E, and drops the letter before an exponent of three digits.
_NUMBER = {
    mark: re.compile(
        rf"(?P<sign>[-+]?)(?=[{mark}]?\d)(?P<whole>[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+|\d*)"
        rf"(?:[{mark}](?P<fraction>\d*))?(?:[ed](?P<power>[-+]?\d+)|(?(fraction)(?P<bare>[-+]\d{{3}})))?",
        re.IGNORECASE,
    )
    for mark, group in (".,", ",.")
}
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)


def decode(content: bytes, encoding: str | None = None, errors: str = "strict") -> str:
    """The text in a file's bytes: in `encoding`, or else in the first of the usual encodings that fits them all."""
    from charset_normalizer import from_bytes  # most workers never need it

    content = content.removeprefix(codecs.BOM_UTF8)
    if encoding is None:
        # A table has too few letters to judge by their statistics, which would take a UTF-8 "Δp" for Windows-1252.
        # With `chunk_size=0` the library judges no sample of the text.
        found = from_bytes(content, steps=1, chunk_size=0, cp_isolation=_USUAL_ENCODINGS, preemptive_behaviour=False)
        return str(found.best())
    try:
        return content.decode(encoding, errors).removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"there is no encoding {encoding!r}. Give one such as utf-8, cp1251 or shift_jis.") from None
    except UnicodeError as error:
        raise InputError(f"it is not {encoding} text ({error}). Give another --encoding, or none.") from None


def to_number(cell: str, decimal: str = ".") -> float | None:
    """The number that the text spells, with this decimal mark; None if it spells none."""
    cell = cell.strip()
    # This turns full-width signs and no-break spaces into plain ones. Digits are spared, or 10² would become 102.
    if not cell.isascii():
        cell = "".join(c if c.isdigit() else unicodedata.normalize("NFKC", c) for c in cell).replace("\u2212", "-")
    if parts := _NUMBER[decimal].fullmatch(cell):
        whole = "".join(filter(str.isdigit, parts["whole"]))
        return float(f"{parts['sign']}0{whole}.{parts['fraction'] or 0}e{parts['power'] or parts['bare'] or 0}")
    return float(cell) if _INFINITY.fullmatch(cell) else None


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return any(to_number(cell, mark) is not None for mark in _NUMBER)


def is_word(cell: str, missing: Collection[str] = ()) -> bool:
    """Whether the cell is neither a number nor a sign that one is missing."""
    return not (cell in missing or MISSING_NUMBER.fullmatch(cell) or is_number(cell))
