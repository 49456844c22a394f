"""Placeholders such as `{radius}` and `{radius:8.5f}`: finding them, checking them and filling them in."""

import re
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from emulate.notices import listing
from emulate_support.errors import InputError

# The run's number, the study's folder, a JSON file of the inputs and, in a command only, this Python.
BUILT_IN = ("run", "study", "inputs", "python")
_BRACES = re.compile(rb"\{([^{}\r\n]+)\}")
# Python's formats, less those that a solver could not read back. An alignment or a closing letter is required, so that
# a script's own `{size: 1}` stays as it is.
_FORMAT = re.compile(r"(?=[<>^]|.*[deEfFgGs]$)[<>^]?[-+ ]?#?0?(?P<width>\d*)(\.\d+)?[deEfFgGs]?")
_FOREIGN_FORMAT = re.compile(r"%\S+|[A-Za-z]{1,2}\d+(\.\d+)?")  # C's and Fortran's


def in_braces(text: bytes) -> frozenset[str]:
    """Whatever stands in braces. Some of it are placeholders, and the rest is the program's own."""
    return frozenset(found.decode(errors="replace") for found in set(_BRACES.findall(text)))


def formats_of(name: str, braced: Collection[str]) -> list[str]:
    """The formats in which this name's value is written."""
    return sorted(spec for found, spec in (_parts(each, [name]) for each in braced) if found == name and spec)


def check_placeholders(braced: Collection[str], names: Sequence[str]) -> list[str]:
    """Refuse a misspelt placeholder or format, and return the names of the inputs that never reach the program."""
    known = {*names, *BUILT_IN}
    used = {_parts(each, known)[0] for each in braced}
    unused = [name for name in names if name not in used]
    for stray in sorted(used - known):
        word, colon, spec = stray.partition(":")
        if colon and word in known and (word in unused or _FOREIGN_FORMAT.fullmatch(spec)):
            raise InputError(
                f"The placeholder {{{stray}}} has no usable format. Write a width, the digits after the point and a "
                f"letter, as in {{{word}:8.5f}}, {{{word}:10.3e}} or, for a whole number, {{{word}:5d}}."
            )
        word, ending = (word, f":{spec}") if _FORMAT.fullmatch(spec) else (stray, "")
        for name in get_close_matches(word, unused, 1, 0.7) or get_close_matches(word, names, 1, 0.9):
            if re.fullmatch(r"\s*\w+(:\S*)?\s*", word):
                raise InputError(f"The simulator has the placeholder {{{stray}}}. Did you mean {{{name}{ending}}}?")
    return [] if "inputs" in used else unused


def refuse_varying(never_given: Sequence[str], runs: Sequence[Mapping[str, object]]) -> None:
    """Refuse runs that differ in an input which never reaches the program. One trial run of a deck is allowed."""
    if lost := [name for name in never_given if len({run[name] for run in runs}) > 1]:
        raise InputError(
            f"The simulator is never given {listing(lost)}. Put {{{lost[0]}}} in its command or template, "
            "or pass {inputs}, the name of a JSON file that holds them all."
        )


def fill(text: bytes, values: Mapping[str, object]) -> bytes:
    """The text with the values in place of their placeholders."""

    def filled(found: re.Match[bytes]) -> bytes:
        name, spec = _parts(found[1].decode(errors="replace"), values)
        return as_bytes(written(name, values[name], spec)) if name in values else found[0]

    return _BRACES.sub(filled, text)


def written(name: str, value: Any, spec: str = "") -> str:
    """A value as a program gets it. Without a format, a float has all its digits.

    A value too wide for its format is refused, because it would shift the other fields of a fixed-width line.
    """
    is_word = isinstance(value, bool) and not spec.endswith("d")
    try:
        text = format(str(value).lower() if is_word else value, spec)
    except (TypeError, ValueError):
        raise InputError(
            f"The placeholder {{{name}:{spec}}} cannot write {value!r}. End the format with f or e for a number, "
            "d for an input of whole numbers, or s for text."
        ) from None
    if (parts := _FORMAT.fullmatch(spec)) and parts["width"] and len(text) > int(parts["width"]):
        raise InputError(
            f"The placeholder {{{name}:{spec}}} has room for {parts['width']} characters, but {text.strip()} needs "
            f"{len(text)}. Make it wider, or give it fewer digits."
        )
    return text


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _parts(braced: str, names: Collection[str]) -> tuple[str, str]:
    """The name and the format, if this is one of the names with a format. Otherwise all of it, and no format."""
    name, _, spec = braced.rpartition(":")
    return (name, spec) if braced not in names and name in names and _FORMAT.fullmatch(spec) else (braced, "")
