"""Checks, made before any work is done, that a command can write its files and will destroy nothing by doing so."""

from collections.abc import Iterable
from pathlib import Path

from emulate.files import check_writable
from emulate_support.errors import InputError

_PICTURES = (".png", ".svg", ".pdf")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xls", ".ods", ".parquet", ".toml")


def check_outputs(outputs: Iterable[Path | None], *inputs: Path | None, plot: Path | None = None) -> None:
    """Refuse an output that cannot be written, that would replace one of the `inputs`, or that is named twice."""
    paths = [path for path in (*outputs, plot) if path]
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


def check_not_a_table(*outputs: Path | None) -> None:
    """A model or a report must not replace a table of runs, as it would if a name slipped to the wrong option."""
    for output in outputs:
        if output and output.is_file() and output.suffix.lower() in _TABLE_SUFFIXES:
            raise InputError(f"{output} looks like a table, and writing to it would destroy it. Choose another name.")


def check_report(path: Path | None) -> None:
    """A report must not replace a table, or be named like a kind of document that it is not."""
    check_not_a_table(path)
    if path and path.suffix.lower() in (".pdf", ".docx"):
        raise InputError(f"The report is HTML. Name it {path.with_suffix('.html')}, and print that from a browser.")
