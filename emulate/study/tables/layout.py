"""Finding the table in a file's rows: its header, below any title and above any units, and its body.

A row that starts with `#` is a comment, and so is one that starts with `%` in a file that opens with two such rows.
The last comment that names every column is the header, unless a plain row of names follows it.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice, takewhile
from typing import NamedTuple

from emulate.emulator.data.columns import LABEL_NAME, plain
from emulate.emulator.data.shape import TRANSPOSED
from emulate.study.tables.cells import unescape
from emulate.study.text import is_number, is_word
from emulate_support.errors import InputError

ROWS_SEARCHED = 200
_COLUMNS_JUDGED = 100
_SYMBOL = r"([numcdhkMG\u00b5\u03bc]?(m|g|s|l|L|N|Pa|J|W|Wh|V|A|K|Hz|mol|bar|rad)|°?[CF]|deg\w?|h|hr|min|yr|days?|rpm)"
_UNIT = re.compile(rf"[\[(].*[\])]|[-=%°]+|units?|psi|ft|in|lbf?|({_SYMBOL}(\^?-?[\d²³])?([/*·. ]|$))+|1?/?\w+/\w+")
_COMMENT = re.compile(r"#+(\s|$)")
_PERCENT_COMMENT = re.compile(r"%+(\s|$)")
_SUMMARY = re.compile(r"(grand )?total|sum|mean|average")


class FileRow(NamedTuple):
    """The cells of a row, and its number in the file as a spreadsheet would show it."""

    number: int
    cells: list[str]


def find_table(rows: Iterable[FileRow], missing: Collection[str]) -> tuple[list[str], Iterator[FileRow]]:
    """The column names (empty for a column that has none) and the rows of data, each as wide as the names."""
    filled = (row for row in rows if any(row.cells))
    top = list(islice(filled, ROWS_SEARCHED))
    if not top:
        raise InputError("the file is empty.")
    if len(top) > 2 and all(_PERCENT_COMMENT.match(row.cells[0]) for row in top[:2]) and not _are_units(top[1].cells):
        top, filled = list(map(_with_hash, top)), (_with_hash(row) for row in filled)
    top = _without_remarks(top, missing)
    header, first_data = _find_header(top, missing)
    names = [unescape(cell) for cell in _uncommented(header.cells)]
    while not names[-1]:
        names.pop()
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"two columns are called {repeated[0]!r} in row {header.number}. Rename one.")
    return names, _body(chain(top[first_data:], filled), header, len(names))


def _with_hash(row: FileRow) -> FileRow:
    first, *rest = row.cells
    return FileRow(row.number, ["#" + first.lstrip("%"), *rest]) if _PERCENT_COMMENT.match(first) else row


def _uncommented(cells: list[str]) -> list[str]:
    """The cells without a comment's sign. `%C` may be a name, but `%eval_id` is no percentage."""
    first, *rest = cells
    name = first.lstrip("#%" if LABEL_NAME.fullmatch(plain(first)) else "#").strip()
    return [name or first, *rest]


def _without_remarks(top: list[FileRow], missing: Collection[str]) -> list[FileRow]:
    """The rows without those of the opening comments that are not the header, nor any short title above them."""
    data = max(reversed(top), key=lambda row: 0 if _is_comment(row) else 1 + _count_numbers(row.cells)).cells
    width = max(place for place, cell in enumerate(data) if cell) + 1
    start = len(list(takewhile(lambda row: not _is_comment(row) and _is_short_title(row.cells, width), top)))
    comments = list(takewhile(_is_comment, top[start:]))
    if len(comments) < 2 or not (rest := top[start + len(comments) :]):
        return top

    def has_words_for_numbers(cells: list[str]) -> bool:
        return any(is_word(cell, missing) and is_number(value) for cell, value in zip(cells, data, strict=False))

    first = rest[0].cells
    are_names = not _count_numbers(first) or LABEL_NAME.fullmatch(plain(first[0]))
    if are_names and has_words_for_numbers(first) and not _is_units_line(first):
        return rest
    words = {row.number: [cell for cell in _uncommented(row.cells) if cell] for row in comments}
    able = [
        row for row in comments if _could_name(words[row.number], width) and has_words_for_numbers(words[row.number])
    ]
    # Names such as `in` and `min` look like units, and `batch 2` like a remark. They serve if nothing else does.
    likely = [
        row for row in able if not _is_units_line(words[row.number]) and not _is_numbered_remark(words[row.number])
    ]
    if not able:
        return rest
    header, last = (likely or able[:1])[-1], words[comments[-1].number]
    are_numbered = width > 1 and all(cell[0].isdigit() for cell in words[header.number][1:])
    if are_numbered and len(last) == 1 and last[0].isalpha():  # "Probe 0 1" above "Time"
        header = FileRow(header.number, [comments[-1].cells[0], *header.cells[1:]])
    return [header, *rest]


def _is_comment(row: FileRow) -> bool:
    return bool(_COMMENT.match(row.cells[0]))


def _count_numbers(cells: list[str]) -> int:
    return sum(map(is_number, cells[:_COLUMNS_JUDGED]))


def _is_short_title(cells: list[str], width: int) -> bool:
    return sum(map(bool, cells)) < width - 1 and is_word(cells[0])


def _could_name(words: list[str], width: int) -> bool:
    """Whether a comment has words enough for the columns, and is no rule, `name: value`, date or row left out."""
    if len(words) < width or not any(map(str.isalnum, "".join(words))):
        return False
    numbers = list(map(is_number, words))
    if any(numbers) and (len(words) > width or numbers != sorted(numbers)):  # only the last names can be numbers
        return False
    return not any(word == "=" or word.endswith(":") for word in words)


def _is_units_line(cells: list[str]) -> bool:
    return _are_units(cells) and all(_UNIT.fullmatch(cell) for cell in cells if cell)


def _is_numbered_remark(words: list[str]) -> bool:
    return _count_numbers(words) == 1 and words[-1] != "0"  # a single probe is numbered 0


def _find_header(top: list[FileRow], missing: Collection[str]) -> tuple[FileRow, int]:
    """The header, and the place of the first row of data."""
    numbers_in = [[j for j, cell in enumerate(row.cells[:_COLUMNS_JUDGED]) if is_number(cell)] for row in top]
    # The row with the most numbers shows which columns hold numbers, and which need a name.
    fullest = max(range(len(top)), key=lambda i: (len(numbers_in[i]), i if numbers_in[i] else len(top[i].cells)))
    numeric = numbers_in[fullest]
    usual_width = Counter(len(row.cells) for row in top[fullest:] + top[-20:]).most_common(1)[0][0]
    used = [j for j, cell in enumerate(top[fullest].cells[:usual_width]) if cell and j > 0]

    def names_every_column(row: FileRow) -> bool:
        return all(j < len(row.cells) and row.cells[j] for j in used)

    def has_words_for_numbers(row: FileRow) -> bool:
        return any(j < len(row.cells) and is_word(row.cells[j], missing) for j in numeric)

    for place, header in enumerate(top):
        if not names_every_column(header):
            continue
        if not numbers_in[place] or has_words_for_numbers(header) or LABEL_NAME.fullmatch(plain(header.cells[0])):
            break
        if len(numbers_in[place]) == len(numeric) > 1:
            raise InputError(
                f"no row above row {header.number} gives a name to every column. Add a header with as many names "
                "as that row has values, and the same separator." + f" {TRANSPOSED}" * _have_own_names(top[place + 1 :])
            )
    else:
        raise InputError("no row gives a name to every column. Add the names above the numbers.")

    # More rows of words may follow. Units and comments are skipped. Any other such row becomes the header, and the
    # one above it stays a rival unless it was clearly a title.
    below, rival, has_units = place + 1, None, False
    for row, numbers in zip(top[below:], numbers_in[below:], strict=True):
        dashes = numeric and all(re.fullmatch("-*", cell) for cell in row.cells)
        if numbers or not (dashes or has_words_for_numbers(row)):
            break
        is_units = _are_units(row.cells) and _are_distinct(header.cells) and row.number <= header.number + 2
        has_units |= is_units
        if not is_units and not (_is_comment(row) and (has_units or not names_every_column(row))):
            is_title = numbers_in[place] or _is_comment(header) or not _are_distinct(header.cells)
            settled = names_every_column(row) and (is_title or row.number > header.number + 1)
            place, header, rival = below, row, None if settled else header
        below += 1
    if rival:
        raise InputError(f"rows {rival.number} and {header.number} both look like headers. Keep only the names.")
    return header, below


def _have_own_names(rows: list[FileRow]) -> bool:
    """Whether each row starts with a word of its own, and is longer than the table is deep."""
    firsts = [row.cells[0] for row in rows]
    return bool(rows) and len(rows[0].cells) > len(rows) and all(map(is_word, firsts)) and _are_distinct(firsts)


def _are_units(cells: list[str]) -> bool:
    words = [cell for cell in cells if cell]
    only_letters = all(len(word) == 1 and word.isalpha() for word in words)  # m, g and h are as likely to be names
    return 2 * sum(bool(_UNIT.fullmatch(word)) for word in words) >= len(words) and not only_letters


def _are_distinct(cells: list[str]) -> bool:
    words = [cell for cell in cells if cell]
    return len(set(words)) == len(words)


def _body(rows: Iterable[FileRow], header: FileRow, width: int) -> Iterator[FileRow]:
    last, names = None, _uncommented(header.cells)
    for row in rows:
        number, cells = row
        if _COMMENT.match(cells[0]) or cells == header.cells:  # files joined end to end repeat their header
            if (again := _uncommented(cells)) != names and sorted(again) == sorted(names):
                raise InputError(f"row {number} repeats the names in another order. Split the file there.")
            continue
        if len(cells) < width or any(cells[width:]):
            raise InputError(
                f"row {number} has {len(cells)} values, but the header in row {header.number} names {width} columns. "
                "Look there for a line cut short, a stray separator or a note; write NaN for a missing value."
            )
        del cells[width:]
        yield (last := row)
    if last is None:
        raise InputError(f"there are no rows of data below the header in row {header.number}.")
    if _SUMMARY.fullmatch(plain(last.cells[0])) and LABEL_NAME.fullmatch(plain(header.cells[0]) or "id"):
        raise InputError(f"row {last.number}, {last.cells[0]!r}, looks like a summary of the runs. Delete it.")
