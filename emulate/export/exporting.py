"""`Emulator.export` and `Classifier.export`."""

import os
import re
from collections.abc import Callable, Hashable, Iterable
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from emulate.emulator.classify import Classifier
from emulate.emulator.curves import curves_of
from emulate.emulator.emulator import Emulator
from emulate.export.agreement import check_classifier, check_emulator
from emulate.export.description import MARK, Description, describe_classifier, describe_emulator
from emulate.export.graph.program import stored_numbers
from emulate.files import atomic_write, check_writable
from emulate.notices import suggestion, warn
from emulate_support.errors import InputError
from emulate_support.progress import working

_NUMBERS = ("mean", "sd", "outside", "failure_probability", "output_failure_probability")
_ALONE = ("mean", "median")


class Format(NamedTuple):
    """Its module in `writers`, the extra that this needs, the results that it holds, and its size limit."""

    writer: str
    extra: str | None
    results: tuple[str, ...]
    most_numbers: int


FORMATS = {
    ".c": Format("c", None, _NUMBERS, 5_000_000),  # 110 MB of source, for which gcc needs well over a gigabyte
    ".onnx": Format("onnx", "onnx", _NUMBERS, 100_000_000),  # a triangle is stored as a square, and the limit is 2 GB
    ".fmu": Format("fmu", "fmu", _NUMBERS, 5_000_000),
    ".html": Format("explorer", None, (*_NUMBERS, "low", "high"), 5_000_000),
}


@working("Exporting")
def export(
    model: Emulator | Classifier,
    path: str | os.PathLike[str],
    *,
    outputs: Iterable[Hashable] | None = None,
    only: str | None = None,
    noise: bool = True,
    fmi: int = 2,
    force: bool = False,
) -> None:
    """See `Emulator.export`. With `force`, a header of the user's own is replaced."""
    path = Path(path)
    form, paths = _format_of(path), files_of(path)
    if only not in (None, *_ALONE):
        raise InputError(f"`only` cannot be {only!r}. {suggestion(only, _ALONE)}")
    if fmi not in (2, 3):
        raise InputError(f"The version of FMI is 2 or 3, not {fmi!r}.")
    for each in paths:
        check_writable(each)
    for header in paths[1:]:
        if not force and header.is_file() and not is_export(header):
            raise InputError(
                f"Exporting to {path} would replace {header}, which emulate did not write. Choose another name."
            )
    write = writer_of(path)
    if isinstance(model, Classifier):
        description = _within_limit(describe_classifier(model), form, None)
        check_classifier(description, model)
    else:
        columns = _columns(model, outputs)
        description = _within_limit(describe_emulator(model, columns, noise, only is None), form, only)
        check_emulator(description, model, columns, noise, only)
    contents = write(description, _identifier(path), **({"version": fmi} if form.writer == "fmu" else {}))
    with ExitStack() as stack:  # no file is replaced until all are written
        for each, content in zip(paths, contents, strict=True):
            stack.enter_context(atomic_write(each)).write(content)
    if description.validation and description.validation.failed:
        warn(f"The export says that this emulator failed its validation. {description.validation}")


def files_of(path: Path) -> list[Path]:
    """The files that exporting to `path` writes."""
    return [path, path.with_suffix(".h")] if _format_of(path) is FORMATS[".c"] else [path]


def is_export(path: Path) -> bool:
    """Whether a file opens as the C and the HTML that emulate exports do."""
    with path.open("rb") as file:
        return MARK.encode() in file.read(1024)


def _format_of(path: Path) -> Format:
    if path.suffix.lower() not in FORMATS:
        raise InputError(
            f"Cannot tell what to export to {path}. End its name with .c for C, .onnx for ONNX, .fmu for an FMU, or "
            ".html for an explorer."
        )
    return FORMATS[path.suffix.lower()]


def writer_of(path: Path) -> Callable[..., list[bytes]]:
    """The function that gives the contents of `files_of(path)`, if the packages that it needs are installed."""
    form = _format_of(path)
    try:
        return import_module(f"emulate.export.writers.{form.writer}").write
    except ModuleNotFoundError as error:
        raise InputError(
            f"Exporting to {path} needs the package {error.name}. Install emulate with its extra: in its folder, run "
            f'pip install ".[{form.extra}]"'
        ) from None


def _identifier(path: Path) -> str:
    """The file's name as a name in C."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", path.stem).strip("_")
    return name if name[:1].isalpha() else f"emulator_{name}".rstrip("_")


def output_names(emulator: Emulator) -> dict[Hashable, list[int]]:
    """The names that can be asked for, which are those of outputs and of curves, with their outputs' positions."""
    curves: dict[Hashable, list[int]] = {curve.name: curve.columns.tolist() for curve in curves_of(emulator)}
    return curves | {name: [column] for column, name in enumerate(emulator.outputs)}


def _columns(emulator: Emulator, outputs: Iterable[Hashable] | None) -> list[int]:
    """The positions of these outputs, and of the outputs of these curves, in the order given."""
    if outputs is None:
        return list(range(len(emulator.outputs)))
    known = output_names(emulator)
    names = [outputs] if isinstance(outputs, str) else list(outputs)
    for name in (name for name in names if name not in known):
        raise InputError(f"There is no output {name!r}. {suggestion(name, known)}")
    if not names:
        raise InputError("Name at least one output to export, or leave `outputs` out for all.")
    return list(dict.fromkeys(column for name in names for column in known[name]))


def _within_limit(whole: Description, form: Format, only: str | None) -> Description:
    """What the format is to hold. If that is too much, the refusal names what would fit."""

    def size(description: Description) -> int:
        return stored_numbers(description.results.values())

    wanted = whole.alone(only) if only else whole.keeping(*form.results)
    if size(wanted) <= form.most_numbers:
        return wanted
    ways = ["an .onnx file"] * (size(wanted) <= FORMATS[".onnx"].most_numbers)
    if "median" in whole.results:
        fitting = [figure for figure in _ALONE if size(whole.alone(figure)) <= form.most_numbers]
        ways += [f'the {figure} alone (only="{figure}", or --only {figure})' for figure in fitting[:1]]
        ways += ["fewer outputs (outputs=, or --outputs)"] * (len(whole.outputs) > 1 and not whole.curves)
    raise InputError(
        f"This export would hold {size(wanted):,} numbers, and the format takes at most {form.most_numbers:,}. "
        f"What can be exported instead: {'; '.join([*ways, 'a model of fewer runs'])}."
    )
