"""Filling in the templates, so that users' names stay text."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable
from typing import Any

import jinja2

_WIDTH = 110


def printable(text: object) -> str:
    """On one line, and without the control characters that XML forbids or that turn the direction of a text."""
    return "".join(" " if unicodedata.category(letter) in _UNPRINTABLE else letter for letter in str(text))


_UNPRINTABLE = ("Cc", "Cf", "Cs", "Cn", "Zl", "Zp")


def wrapped(paragraphs: Iterable[str]) -> list[str]:
    """Lines, with an empty one before each paragraph that is not the indented entry of a list."""
    lines: list[str] = []
    for paragraph in map(printable, paragraphs):
        is_entry = paragraph.startswith(" ")
        lines += [""] * bool(lines and not is_entry)
        lines += textwrap.wrap(paragraph, _WIDTH, subsequent_indent="      " * is_entry, break_long_words=False)
    return lines


def c_comment(paragraphs: Iterable[str]) -> str:
    """A space parts whatever would end or nest a comment, or make a trigraph. No line ends with a backslash."""
    lines = (re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", line) for line in wrapped(paragraphs))
    return "\n".join(["/*", *(f" * {line}{' .' * line.endswith(chr(92))}".rstrip() for line in lines), " */"])


_JINJA = jinja2.Environment(
    loader=jinja2.PackageLoader("emulate.export.writers"),
    autoescape=jinja2.select_autoescape(["html", "xml"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_JINJA.filters |= {"c_comment": c_comment, "printable": printable}


def rendered(template: str, **values: Any) -> str:
    return _JINJA.get_template(template).render(**values)
