"""Command lines as this system's shell writes them. On Windows a backslash is plain, and only double quotes quote."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

WINDOWS = os.name == "nt"


def split_command(line: str) -> list[str]:
    """The words of a command line. Raises `ValueError` if a quotation is not closed."""
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.commenters = True, ""
    words.escape = "" if WINDOWS else "\\"
    return list(words)


def join_command(words: Iterable[object]) -> str:
    """The line to type for these words."""
    return " ".join(map(_quoted_for_windows if WINDOWS else shlex.quote, map(str, words)))


def with_program_ending(path: Path) -> Path | None:
    """The file that Windows would run for this path, which may leave out an ending such as .exe or .bat."""
    endings = os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";")
    names = [path] if path.suffix.lower() in endings else [Path(f"{path}{ending}") for ending in endings]
    return next(filter(os.path.isfile, names), None)


def _quoted_for_windows(word: str) -> str:
    """The word as cmd.exe passes it on whole, and as a program's C library then reads it."""
    if word and not re.search(r"""[\s"'&|<>^(),;]""", word):
        return word
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'
