"""What the commands share. Results go to standard output or a file, and everything else to standard error."""

import json
import math
import shlex
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from emulate.files import atomic_write
from emulate.notices import EmulatorWarning, counted
from emulate_support.errors import InputError

_UNFINISHED = 3  # the exit status that asks for the same command again
_PICTURES = (".png", ".svg", ".pdf")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xls", ".ods", ".parquet", ".toml")

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="An emulator saved by `emulate fit`.")]
StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="A study file, as `emulate init` writes.")]
OutputFile = Annotated[Path | None, typer.Option("--output", "-o", help="Write to this file, not standard output.")]
AsJson = Annotated[bool, typer.Option("--json", help="Give the result as JSON, for scripts.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
StudySeed = Annotated[int | None, typer.Option(min=0, help="In place of the study file's.")]
Plot = Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw it, as .png, .svg or .pdf.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Runs at a time here. By default, one for each core.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on instead.")]


def tell(message: object) -> None:
    """Say something that is not the result."""
    typer.echo(message, err=True)


def tell_saved(model: Path) -> None:
    tell(f"\nWrote {model}. Before you rely on it, run: {shlex.join(['emulate', 'validate', str(model)])}")


def emit(text: str, path: Path | None = None) -> None:
    """Deliver the result to a file, or else to standard output."""
    text = text.removesuffix("\n")
    if path is None:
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


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Before any work is done, refuse an output that cannot be written or that would replace a file being read."""
    if output is None:
        return
    if output.is_dir():
        raise InputError(f"{output} is a folder. Give the name of a file to write.")
    if not output.parent.is_dir():
        raise InputError(f"Cannot write {output}: there is no folder {output.parent}. Create it, or choose another.")
    if output.is_file() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is read by this command, and writing to it would destroy it. Choose another name.")


def check_not_a_table(*outputs: Path | None) -> None:
    """A model or a report must not replace a table of runs, as it would if a name slipped to the wrong option."""
    for output in outputs:
        if output and output.is_file() and output.suffix.lower() in _TABLE_SUFFIXES:
            raise InputError(f"{output} looks like a table, and writing to it would destroy it. Choose another name.")


def check_outputs(outputs: Iterable[Path | None], *inputs: Path | None, plot: Path | None = None) -> None:
    """`check_output` for a command that writes several files, which must differ."""
    paths = [path for path in (*outputs, plot) if path]
    for path in paths:
        check_output(path, *inputs)
        if [other.resolve() for other in paths].count(path.resolve()) > 1:
            raise InputError(f"Two options name {path}. Give each its own file.")
    if plot and plot.suffix.lower() not in _PICTURES:
        raise InputError(f"Cannot draw to {plot}. End its name with one of {', '.join(_PICTURES)}.")


def split(values: list[str] | None) -> list[str]:
    """The items of an option that may be repeated, and may hold several with commas between them."""
    return [item.strip() for value in values or () for item in value.split(",") if item.strip()]


@contextmanager
def plain_failures() -> Iterator[None]:
    """Show warnings as one line each, and end with a message and status 2 on bad input or a refusal by the system."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", EmulatorWarning)
        warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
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
        corrected = shlex.join(["emulate", *context.obj, *(word for pair in doubt.options.items() for word in pair)])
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
