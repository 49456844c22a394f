"""`emulate report`. To add an analysis, give it an entry in `known`."""

import io
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

import emulate
from emulate.cli import options
from emulate.cli.commands import analysing, validating
from emulate.cli.common import source_names, split, tell
from emulate.cli.idle_options import warn_if_given
from emulate.cli.overwriting import check_outputs
from emulate.cli.reading import by_column, load_emulator, read_check
from emulate.notices import suggestion
from emulate.shell import split_command
from emulate_support.errors import InputError

_SEARCHES = ("optimize", "match", "calibrate")


def report(
    context: typer.Context,
    model: options.ModelFile,
    tables: options.Checks = None,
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
    title: options.Title = None,
    units: options.Units = None,
    space: options.Distributions = None,
    sample: options.Sample = None,
    correlation: options.Correlation = None,
    group: options.Groups = None,
    threshold: options.Thresholds = None,
    outputs: options.Outputs = None,
    tolerance: options.Tolerance = None,
    noise: options.CheckNoise = None,
    folds: options.Folds = None,
    workers: options.FoldWorkers = None,
    seed: options.Seed = 0,
    run_id: options.RunId = None,
    along: options.Along = None,
    missing: options.Missing = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Write validation and analyses as one HTML document.

    Validation is on new runs if you give some, and otherwise by cross-validation.
    """
    check_outputs([], model, space, sample, *tables or (), report=output)
    commands = [_parsed(context, line, model) for line in also or ()]
    emulator = load_emulator(model)
    columns = [*emulator.inputs, *emulator.outputs]
    named_units, limits = by_column(units, columns), by_column(tolerance, emulator.outputs)
    reading = {"decimal": decimal, "encoding": encoding}

    def question() -> dict[str, Any]:
        return analysing.read_question(emulator, space, sample, correlation, outputs, **reading) | {"seed": seed}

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
    for name, own in {"sensitivity": ["group"], "uncertainty": ["threshold"]}.items():
        warn_if_given(context, [] if name in chosen else own, f"unless --analyses has {name}")
    warn_if_given(context, [] if chosen else ["space", "sample", "correlation", "outputs"], "with --analyses none")
    checks = read_check(emulator, tables, noise, run_id, along, missing=missing, sheet=sheet, **reading)
    results = {known[name][0]: known[name][1]() for name in chosen}
    for line, command in zip(also or (), commands, strict=True):
        with command, redirect_stdout(io.StringIO()):
            heading, result = command.command.invoke(command)
        results[f"{heading}: {line}" if heading in results else heading] = result
    count = validating.read_folds(folds)
    validation = emulate.validate(emulator, **checks, tolerance=limits, folds=count, seed=seed, workers=workers)
    sources = source_names(model, tables)
    if distributions := space or sample:
        sources["Inputs' distributions"] = distributions.name
    if also:
        sources["Further analyses"] = "; ".join(also)
    labels: dict[str, Any] = {"title": title, "units": named_units, "along": validating.axis_labels(emulator, along)}
    emulate.write_report(output, emulator, validation, results, sources=sources, **labels)
    tell(f"{validation.decision.headline}\nWrote {output}")


def _parsed(context: Any, line: str, model: Path) -> Any:
    """Another command on this model, ready to run. Its own parser reads the line, so `report` repeats no options."""
    try:
        name, *words = split_command(line)
    except ValueError:
        name, words = "", []
    if name not in _SEARCHES:
        raise InputError(f"--also takes optimize, match or calibrate, with its options and in quotes, not {line!r}.")
    group = context.parent
    command = group.command.get_command(group, name).make_context(name, [str(model), *words], group)
    if command.params.get("study"):
        raise InputError("--study would change the emulator that the report is about. Run that first, with --save.")
    return command
