"""Telling the user something: warnings, and the pieces that messages are made of."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from emulate_support.warning import warn_user


class EmulatorWarning(UserWarning):
    """Something that the user should know, though the work could go on.

    Examples:
        >>> import warnings, emulate
        >>> with warnings.catch_warnings():
        ...     warnings.simplefilter("error", emulate.EmulatorWarning)  # within this block, they stop the work
    """


def warn(message: str) -> None:
    """Raise an `EmulatorWarning` at the user's own line."""
    warn_user(message, EmulatorWarning)


def listing(items: Iterable[Any], most: int = 8) -> str:
    """'a, b and c', or 'a, b and 7 more'."""
    words = [str(item) for item in items]
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(name: Any, choices: Iterable[Any]) -> str:
    """A sentence that offers the nearest of `choices`, or else lists them."""
    names = [str(choice) for choice in choices]
    nearest = get_close_matches(str(name), names, 1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"The choices are {listing(map(repr, names), 20)}."
