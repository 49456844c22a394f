"""Checks, made before any work is done, that a command can write its files and will destroy nothing by doing so.

A command replaces only what it could make again: a model, a report or a plot of emulate's, or a table or a text that
the same command wrote and nobody has edited. Anything else needs --force.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from emulate import ledger
from emulate.files import check_writable
from emulate_support.errors import InputError

_PICTURES = (".png", ".svg", ".pdf")
_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet")
# What marks each kind of file as emulate's. A model is a zip archive whose first entry has this name.
_MARKS = {
    "model": re.compile(rb"\APK\x03\x04.{26}model\.json", re.DOTALL),
    "report": re.compile(rb"Made with emulate \d"),
    "plot": re.compile(rb"Matplotlib v"),
}
_LARGEST_SEARCHED = 2**26  # bytes. A PDF names its maker at the end.


@dataclass
class _Writing:
    command: str = ""
    force: bool = False
    stamps: dict[Path, object] = field(default_factory=dict)  # of each table or text, before the command ran


_writing: ContextVar[_Writing] = ContextVar("writing")


@contextmanager
def writing(command: str, force: bool) -> Iterator[None]:
    """Around a command: tell `check_outputs` whether it is forced, and note afterwards which files it wrote."""
    now = _Writing(command, force or _writing.get(_Writing()).force)  # `report --also` runs one command within another
    token = _writing.set(now)
    try:
        yield
    finally:
        _writing.reset(token)
        for path, stamp in now.stamps.items():
            if _stamp(path) not in (None, stamp):
                ledger.note_written(path, command)


def check_outputs(
    outputs: Iterable[Path | None],
    *inputs: Path | None,
    plot: Path | None = None,
    model: Path | None = None,
    report: Path | None = None,
    can_remake: Callable[[Path], bool] = lambda _: False,
) -> None:
    """Refuse a file that cannot be written, is one of the `inputs`, is named twice, or holds what would be lost.

    `outputs` are tables and texts. `can_remake` judges one of which the folder's ledger knows nothing.
    """
    now, texts = _writing.get(_Writing()), [path for path in outputs if path]
    marked = [(path, kind) for path, kind in ((plot, "plot"), (model, "model"), (report, "report")) if path]
    paths = [*texts, *(path for path, _ in marked)]
    for path in paths:
        check_writable(path)
        if path.is_file() and any(read and read.exists() and path.samefile(read) for read in inputs):
            raise InputError(
                f"{path} is read by this command, and writing to it would destroy it. Choose another name."
            )
        if [other.resolve() for other in paths].count(path.resolve()) > 1:
            raise InputError(f"Two options name {path}. Give each its own file.")
    if plot and plot.suffix.lower() not in _PICTURES:
        raise InputError(f"Cannot draw to {plot}. End its name with one of {', '.join(_PICTURES)}.")
    if report and report.suffix.lower() in (".pdf", ".docx"):
        raise InputError(f"The report is HTML. Name it {report.with_suffix('.html')}, and print that from a browser.")
    now.stamps |= {path: _stamp(path) for path in texts}
    for path, kind in [*marked, *((path, None) for path in texts)]:
        if not now.force and path.is_file() and path.stat().st_size:
            why = _why_foreign(path, kind) if kind else _why_precious(path, now.command, can_remake)
            if why:
                raise InputError(
                    f"{path} {why}, and writing to it would destroy it. Choose another name, or add --force."
                )


def _why_foreign(path: Path, kind: str) -> str | None:
    with path.open("rb") as file:
        if _MARKS[kind].search(file.read(_LARGEST_SEARCHED)):
            return None
    return "looks like a table" if path.suffix.lower() in _TABLES else f"is not a {kind} that emulate made"


def _why_precious(path: Path, command: str, can_remake: Callable[[Path], bool]) -> str | None:
    if command in (writers := ledger.writers(path)):
        return None
    if ledger.is_edited(path):
        return "has been edited since emulate wrote it"
    with suppress(InputError):  # it may be no table at all
        if can_remake(path):
            return None
    return f"was written by `emulate {min(writers)}`" if writers else "is not known to be this command's own"


def _stamp(path: Path) -> object:
    """Something that changes whenever the file is replaced; None if there is no such file."""
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.is_file() else None
