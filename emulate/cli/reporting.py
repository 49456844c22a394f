"""`emulate report`. An analysis joins it by an entry in `report`'s table of analyses."""

import io
import shlex
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

import emulate
from emulate.cli import analysing, validating
from emulate.cli.common import ModelFile, Seed, check_output, split, tell
from emulate.cli.reading import Along, CheckNoise, Decimal, Missing, RunId, Sheet, by_column, load_emulator, read_check
from emulate.notices import suggestion
from emulate_support.errors import InputError

_QUESTIONS = ("optimize", "match", "calibrate")


def report(
    context: typer.Context,
    model: ModelFile,
    tables: validating.Checks = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")] = Path("report.html"),
    analyses: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help="sensitivity, uncertainty, or none. By default, both.")
    ] = None,
    also: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COMMAND",
            help="Add optimize, match or calibrate, with its own options: 'optimize --maximize flow'. Repeatable.",
        ),
    ] = None,
    title: validating.Title = None,
    units: validating.Units = None,
    space: analysing.SpaceFile = None,
    sample: analysing.Sample = None,
    correlation: analysing.Correlation = None,
    group: analysing.Groups = None,
    threshold: analysing.Thresholds = None,
    outputs: analysing.Outputs = None,
    tolerance: validating.Tolerance = None,
    noise: CheckNoise = None,
    folds: validating.Folds = None,
    workers: validating.FoldWorkers = None,
    seed: Seed = 0,
    run_id: RunId = None,
    along: Along = None,
    missing: Missing = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Write validation and analyses as one HTML document.

    Validation is on new runs if you give some, and otherwise by cross-validation.
    """
    check_output(output, model, space, sample, *tables or ())
    validating.check_report(output)
    commands = [_parsed(context, line, model) for line in also or ()]
    emulator = load_emulator(model)
    columns = [*emulator.inputs, *emulator.outputs]
    named_units, limits = by_column(units, columns), by_column(tolerance, emulator.outputs)

    def question() -> dict[str, Any]:
        return analysing.read_question(emulator, space, sample, correlation, outputs, decimal) | {"seed": seed}

    def sensitivity() -> Any:
        return emulate.sensitivity(emulator, groups=analysing.read_groups(group, emulator), **question())

    def uncertainty() -> Any:
        asked = question()
        return emulate.uncertainty(emulator, threshold=analysing.read_thresholds(threshold, asked["outputs"]), **asked)

    known: dict[str, tuple[str, Callable[[], Any]]] = {
        "sensitivity": ("Which inputs matter", sensitivity),
        "uncertainty": ("How much the output varies", uncertainty),
    }
    chosen = [name for name in dict.fromkeys(split(analyses) or known) if name != "none"]
    for name in set(chosen) - known.keys():
        raise InputError(f"There is no analysis {name!r}. {suggestion(name, [*known, 'none'])} For others, see --also.")
    checks = read_check(emulator, tables, noise, run_id, along, missing=missing, decimal=decimal, sheet=sheet)
    results = {known[name][0]: known[name][1]() for name in chosen}
    for line, command in zip(also or (), commands, strict=True):
        with command, redirect_stdout(io.StringIO()):
            heading, result = command.command.invoke(command)
        results[f"{heading}: {line}" if heading in results else heading] = result
    count = validating.read_folds(folds)
    validation = emulate.validate(emulator, **checks, tolerance=limits, folds=count, seed=seed, workers=workers)
    sources = validating.source_names(model, tables)
    if distributions := space or sample:
        sources["Inputs' distributions"] = distributions.name
    if also:
        sources["Further analyses"] = "; ".join(also)
    emulate.write_report(output, emulator, validation, results, title=title, units=named_units, sources=sources)
    tell(f"{validation.verdict.paragraphs()[0]}\nWrote {output}")


def _parsed(context: Any, line: str, model: Path) -> Any:
    """Another command on this model, ready to run. Its own parser reads the line, so its options are written once."""
    try:
        name, *words = shlex.split(line)
    except ValueError:
        name, words = "", []
    if name not in _QUESTIONS:
        raise InputError(f"--also takes optimize, match or calibrate, with its options and in quotes, not {line!r}.")
    group = context.parent
    command = group.command.get_command(group, name).make_context(name, [str(model), *words], group)
    if command.params.get("study"):
        raise InputError("--study would change the emulator that the report is about. Run that first, with --save.")
    return command
