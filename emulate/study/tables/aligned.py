"""Tables whose columns are set apart by white space, in which a name may hold spaces and a cell may be a vector.

The rows of data show how many columns there are and where they stand, and the lines above are split to match.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from emulate.study.text import MISSING_NUMBER, is_number

Nest: TypeAlias = "str | list[Nest]"  # a word, or what stands in a pair of brackets

COMMENT_LINE = re.compile(r"\s*(#+|%+)(\s+|$)")
_TOKEN = re.compile(r"(?:[^\s()]|(?<=\w)\([^\s()]*\))+|[()]")  # nan(ind) and mag(U) are words
_WORD = re.compile(r'"[^"]*"|\S+')
_DETAIL = re.compile(r"\w+( \w+)*\s*[:=](\s|$)")  # such as "Length unit:   m"
_WIDE_GAP = re.compile(r"(?:\s{2,}|\t)(?=\S)")
_AFTER_UNIT = re.compile(r"(?<=[)\]]) (?=[^\W\d])")
_NAME_AND_BRACKETS = re.compile(r"[^\s(]*\([^()]*\)\S*|\S+")


def holds_only_numbers(line: str) -> bool:
    """Whether the line is made of numbers, white space and brackets."""
    words = [token for token in _TOKEN.findall(line) if token not in "()"]
    return any(map(is_number, words)) and all(is_number(word) or MISSING_NUMBER.fullmatch(word) for word in words)


def single_spaced(lines: Iterator[str], sample: Sequence[str]) -> Iterator[str]:
    """The lines with one space between cells, names in quotation marks, and a cell for each part of a vector.

    `sample` holds some rows of data. A comment's sign becomes `#`, and is part of its first cell.
    """
    usual = Counter(map(_outline, reversed(sample))).most_common(1)[0][0]
    row = [line for line in sample if _outline(line) == usual][-1]
    vectors = _vectors(row)
    columns = vectors or _WORD.findall(row)
    is_above = True
    for line in lines:
        comment = COMMENT_LINE.match(line)
        if is_above and not comment and any(map(is_number, _TOKEN.findall(line))) and _outline(line) == usual:
            is_above = False
        if comment:
            names = _names(line, comment.end(), columns, row)
            yield _quoted([f"# {names[0]}", *names[1:]] if names else ["#"])
        elif is_above and len(_WORD.findall(line)) != len(_leaves(columns)) and not holds_only_numbers(line):
            yield _quoted(_names(line, 0, columns, row))
        elif vectors and _outline(line) == usual:
            yield " ".join(token for token in _TOKEN.findall(line) if token not in "()")
        else:
            yield line.replace("\t", " ").strip()


def _outline(line: str) -> str:
    """The line's brackets, with a dot for each word."""
    return "".join(token if token in "()" else "." for token in _TOKEN.findall(re.sub('"[^"]*"', "x", line)))


def _vectors(row: str) -> "list[Nest] | None":
    """The row's cells, if some are vectors. One number in brackets is none: accountants write -5 as (5)."""
    open_lists: list[list[Nest]] = [[]]
    for token in _TOKEN.findall(row):
        if token == "(":
            open_lists.append([])
        elif token != ")":
            open_lists[-1].append(token)
        elif (
            len(open_lists) > 1 and len(inner := open_lists.pop()) > 1 and holds_only_numbers(" ".join(_leaves(inner)))
        ):
            open_lists[-1].append(inner)
        else:
            return None
    return open_lists[0] if len(open_lists) == 1 and "(" in _outline(row) and '"' not in row else None


def _leaves(nest: "Nest | Sequence[Nest]") -> list[str]:
    return [nest] if isinstance(nest, str) else [leaf for part in nest for leaf in _leaves(part)]


def _names(line: str, start: int, columns: "Sequence[Nest]", row: str) -> list[str]:
    """The line from `start` on, split into a name for each column if there is a way, and otherwise into words."""
    words = [word.strip('"') for word in _WORD.findall(line, start)]
    if not words or _DETAIL.match(line, start):
        return words
    if (width := len(_leaves(columns))) > len(columns):
        bare = [word.strip("()") for word in words]
        if len(bare) == width and not any("(" in word for word in bare):  # (total_x total_y total_z)
            return bare
    for names in (words, _NAME_AND_BRACKETS.findall(line, start), *_cut_at_gaps(line, start, row)):
        if len(names) == len(columns):
            return [part for name, column in zip(names, columns, strict=True) for part in _part_names(name, column)]
    return words


def _cut_at_gaps(line: str, start: int, row: str) -> Iterator[list[str]]:
    """Ways to split a line whose names hold single spaces. A wide gap always ends a name."""
    gaps = {gap.end() for gap in _WIDE_GAP.finditer(line, start)}
    choices = [gaps]
    if len(starts := {gap.end() for gap in _WIDE_GAP.finditer(row.lstrip())}) == len(row.split()) - 1:
        word_starts = {word.start() for word in _WORD.finditer(line, start)}
        choices += [starts] if gaps <= starts <= word_starts else []  # a long name leaves one space before the next
    choices.append(gaps | {gap.end() for gap in _AFTER_UNIT.finditer(line, start)})
    for cuts in map(sorted, choices):
        yield [line[a:b].strip() for a, b in zip([start, *cuts], [*cuts, len(line)], strict=True)]


def _part_names(name: str, column: Nest) -> list[str]:
    """A name for each number in the column: `U` gives `U_x`, and `force(pressure viscous)` gives `force_pressure_x`."""
    if isinstance(column, str):
        return [name]
    stem, _, inside = name.removesuffix(")").partition("(")
    if len(parts := inside.replace(",", " ").split()) != len(column):
        is_vector = len(column) == 3 and all(isinstance(part, str) for part in column)
        stem, parts = name, list("xyz") if is_vector else [str(place + 1) for place in range(len(column))]
    named = zip((f"{stem}_{part}" if stem else part for part in parts), column, strict=True)
    return [leaf for part, inner in named for leaf in _part_names(part, inner)]


def _quoted(cells: Sequence[str]) -> str:
    return " ".join('"' + cell.replace('"', '""') + '"' for cell in cells)
