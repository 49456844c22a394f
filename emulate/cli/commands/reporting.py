"""`emulate report`. Any command whose function returns an `Answer` can join it, through `--also`."""

from __future__ import annotations

import io
from collections.abc import Callable, Hashable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import typer

import emulate
from emulate.cli import options
from emulate.cli.commands import analysing, validating
from emulate.cli.common import split, tell
from emulate.cli.idle_options import warn_if_given
from emulate.cli.overwriting import check_outputs
from emulate.cli.reading import by_column, load_emulator, read_check
from emulate.cli.recording import report_labels
from emulate.cli.searching import Answer
from emulate.notices import listing, suggestion
from emulate.shell import split_command
from emulate_support.errors import InputError


def report(
    context: typer.Context,
    model: options.ModelFile,
    tables: options.Checks = None,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")] = Path(
        "report.html"
    ),
    analyses: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help="sensitivity, uncertainty, or none. By default, both.")
    ] = None,
    also: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COMMAND",
            help="Add another command's answer, with its own options: 'optimize --maximize flow'. Repeatable.",
        ),
    ] = None,
    title: options.Title = None,
    units: options.Units = None,
    study: options.SourceStudy = None,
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
    check_outputs([], model, study, space, sample, *tables or (), report=output)
    commands = [_parsed(context, line, model) for line in also or ()]
    emulator = load_emulator(model)
    files = {"Model file": [model], "Validation file": [*(tables or ())], "Inputs' distributions": [space or sample]}
    labels, limits = report_labels(emulator, files, study, units, along), by_column(tolerance, emulator.outputs)
    reading = {"decimal": decimal, "encoding": encoding}

    def sensitivity(asked: dict[str, Any]) -> Any:
        return emulate.sensitivity(emulator, groups=analysing.read_groups(group, emulator), **asked)

    def uncertainty(asked: dict[str, Any]) -> Any:
        given = analysing.read_thresholds(threshold, question["outputs"]) or {}
        own = {name: values for name, values in given.items() if name in asked["outputs"]}
        return emulate.uncertainty(emulator, threshold=own, **asked)

    known: dict[str, tuple[str, Callable[[dict[str, Any]], Any]]] = {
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
    results: dict[str, Any] = {}
    question: dict[str, Any]
    for heading, analyse in map(known.__getitem__, chosen):
        question = analysing.read_question(emulator, space, sample, correlation, outputs, **reading) | {"seed": seed}
        for suffix, names in _analysed_together(emulator, question["outputs"]).items():
            results[heading + suffix] = analyse(question | {"outputs": names})
    for line, command in zip(also or (), commands, strict=True):
        with command, redirect_stdout(io.StringIO()):
            heading, result = command.command.invoke(command)
        results[f"{heading}: {line}" if heading in results else heading] = result
    count = validating.read_folds(folds)
    validation = emulate.validate(emulator, **checks, tolerance=limits, folds=count, seed=seed, workers=workers)
    if also:
        labels["sources"]["Further analyses"] = "; ".join(also)
    emulate.write_report(output, emulator, validation, results, title=title, **labels)
    tell(f"{validation.decision.headline}\nWrote {output}")


def _analysed_together(emulator: emulate.Emulator, outputs: list[Hashable]) -> dict[str, list[Hashable]]:
    """The single outputs, and each curve by itself so that it is drawn as one. The keys are added to the headings."""
    from emulate.emulator.curves import curves_of

    names, sets = emulator.outputs, dict[str, list[Hashable]]()
    suffixes = {names[column]: f": {curve.name}" for curve in curves_of(emulator) for column in curve.columns}
    for name in outputs:
        sets.setdefault(suffixes.get(name, ""), []).append(name)
    return sets if len(sets) > 1 else {"": outputs}


def _parsed(context: Any, line: str, model: Path) -> Any:
    """Another command on this model, ready to run. Its own parser reads the line, so `report` repeats no options."""
    try:
        name, *words = split_command(line)
    except ValueError:
        name, words = "", []
    group = context.parent
    commands = group.command.commands
    answering = [each for each in commands if get_type_hints(commands[each].callback).get("return") == Answer]
    if name not in answering:
        raise InputError(f"--also takes one of {listing(answering, 20)}, with its options and in quotes, not {line!r}.")
    command = commands[name].make_context(name, [str(model), *words], group)
    if command.params.get("study"):
        raise InputError("--study would change the emulator that the report is about. Run that first, with --save.")
    return command
