"""`emulate export`."""

from pathlib import Path
from typing import Annotated

import typer

import emulate
from emulate.cli import options
from emulate.cli.common import tell
from emulate.cli.idle_options import warn_if_given
from emulate.cli.overwriting import check_outputs
from emulate.notices import listing
from emulate.shell import join_command


def export(
    context: typer.Context,
    model: options.ModelFile,
    files: Annotated[
        list[Path],
        typer.Option("--output", "-o", metavar="FILE", help="Ending in .c, .onnx, .fmu or .html. Repeatable."),
    ],
    outputs: Annotated[
        list[str] | None, typer.Option(metavar="COLUMNS", help="The outputs to export. By default, all.")
    ] = None,
    only: Annotated[
        str | None, typer.Option(metavar="FIGURE", help="mean or median: export that alone, in far less room.")
    ] = None,
    noise: Annotated[bool, typer.Option(help="For a random simulator: predict a new run, or else the mean.")] = True,
    fmi: Annotated[int, typer.Option(metavar="N", help="For an FMU, the version of the standard: 2 or 3.")] = 2,
) -> None:
    """Write an emulator for use without Python.

    A name ending in .c gives C and its header, .onnx an ONNX model, .fmu an FMU for Simulink and Modelica tools, and
    .html an explorer with sliders. The runs can be recovered from any of them.
    """
    from emulate.export import exporting
    from emulate.export.description import DISCLOSURE
    from emulate.study.tables.names import matching

    written = [path for file in files for path in exporting.files_of(file)]
    check_outputs(written, model, can_remake=exporting.is_export)
    for file in files:  # so that a missing package stops the command before it has written some of them
        exporting.writer_of(file)
    emulator, chosen = emulate.load(model), None
    if not any(file.suffix.lower() == ".fmu" for file in files):
        warn_if_given(context, ["fmi"], "without an FMU")
    if isinstance(emulator, emulate.Classifier):
        warn_if_given(context, ["outputs", "only", "noise"], "on a classifier")
    elif outputs:
        known = {str(name): name for name in exporting.output_names(emulator)}
        chosen = [known[name] for name in matching(outputs, list(known))]
    for file in files:
        exporting.export(emulator, file, outputs=chosen, only=only, noise=noise, fmi=fmi, force=True)
        tell(f"Wrote {listing(exporting.files_of(file))}")
    tell(DISCLOSURE)
    if isinstance(emulator, emulate.Emulator) and not emulator.validation:
        check = join_command(["emulate", "validate", str(model), "--save", "checked.emu"])
        tell(f"The export says that it is not validated. To change that, export checked.emu after: {check}")
