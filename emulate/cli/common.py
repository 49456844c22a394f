"""What the commands share. Results go to standard output or a file, and everything else to standard error."""

import json
import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import typer

from emulate.files import atomic_write
from emulate.notices import EmulatorWarning, counted
from emulate.shell import join_command
from emulate_support.errors import InputError
from emulate_support.progress import line_cleared

_UNFINISHED = 3  # the exit status that asks for the same command again


def tell(message: object) -> None:
    """Say something that is not the result."""
    with line_cleared():
        typer.echo(message, err=True)


def tell_saved(model: Path) -> None:
    tell(f"\nWrote {model}. Before you rely on it, run: {join_command(['emulate', 'validate', str(model)])}")


def emit(text: str, path: Path | None = None) -> None:
    """Deliver the result to a file, or else to standard output."""
    text = text.removesuffix("\n")
    if path is None:
        with line_cleared():
            typer.echo(text)
        return
    with atomic_write(path) as file:
        file.write(f"{text}\n".encode())
    tell(f"Wrote {path}")


def emit_table(table: Any, as_json: bool, path: Path | None = None) -> None:
    """Deliver a table, or a JSON list of its rows."""
    from emulate.study.tables.writing import json_rows, write_table

    if as_json or _names_json(path):
        emit(json_rows(table), path)
        return
    write_table(table, path)
    if path:
        tell(f"Wrote {counted(len(table), 'row')} to {path}")


def show(result: Any, as_json: bool, path: Path | None = None) -> None:
    """Deliver a result as it prints, or its `to_dict()` as JSON."""
    emit(json_text(result.to_dict()) if as_json or _names_json(path) else str(result), path)


def draw(result: Any, path: Path | None) -> None:
    """Write a result's plot, if one was asked for."""
    if path:
        with atomic_write(path) as file:
            result.plot().savefig(file, format=path.suffix[1:].lower(), dpi=150)
        tell(f"Wrote {path}")


def json_text(data: Any) -> str:
    """Strict JSON, where what is not a finite number is null. Arrays become lists, and tables {row: {column: }}."""
    return json.dumps(_plain(data), indent=2, default=str)


def split(values: list[str] | None) -> list[str]:
    """The items of an option that may be repeated, and may hold several with commas between them."""
    return [item.strip() for value in values or () for item in value.split(",") if item.strip()]


@contextmanager
def plain_failures() -> Iterator[None]:
    """Show warnings as one line each, and end with a message and status 2 on bad input or a refusal by the system."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", EmulatorWarning)
        tell_once = cache(tell)  # several analyses in one report may give the same warning
        warnings.showwarning = lambda message, *_, **__: tell_once(f"Warning: {message}")
        try:
            yield
        except (InputError, OSError) as error:
            path = getattr(error, "filename", None)
            tell(f"Error: {path}: {error.strerror}." if isinstance(error, OSError) and path else f"Error: {error}")
            raise SystemExit(2) from None


@contextmanager
def offering_correction(context: typer.Context) -> Iterator[None]:
    """Around `assign_roles`: if it doubts a column, give the command line that settles the matter."""
    from emulate.study.roles.assignment import DoubtfulRoles

    try:
        yield
    except DoubtfulRoles as doubt:
        corrected = join_command(["emulate", *context.obj, *(word for pair in doubt.options.items() for word in pair)])
        raise InputError(f"{doubt}\n\nThe corrected command:\n  {corrected}") from None


@contextmanager
def resumable() -> Iterator[None]:
    """Around work that runs the simulator: if it stops early, say that the same command goes on."""
    from emulate.study.runner import Unfinished

    try:
        yield
    except Unfinished as stop:
        tell(f"Error: {stop}")
        raise typer.Exit(_UNFINISHED) from None
    except KeyboardInterrupt:
        tell("\nInterrupted. Finished runs are stored; run the same command to go on.")
        raise typer.Exit(130) from None


def _names_json(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".json"


def _plain(data: Any) -> Any:
    if hasattr(data, "iterrows"):
        data = dict(zip(data.index, data.to_dict("records"), strict=True))
    elif hasattr(data, "to_dict"):
        data = data.to_dict()
    elif hasattr(data, "tolist"):
        data = data.tolist()
    if isinstance(data, Mapping):
        return {str(key): _plain(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_plain(item) for item in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data
