"""`emulate report`. An analysis joins it by an entry in `report`'s table of analyses."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import emulate
from designs.errors import InputError
from emulate.cli import analysing, validating
from emulate.cli.common import ModelFile, Seed, check_output, split, tell
from emulate.cli.reading import Along, CheckNoise, Decimal, Missing, RunId, Sheet, by_column, load_emulator, read_check
from emulate.notices import suggestion


def report(
    model: ModelFile,
    tables: validating.Checks = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")] = Path("report.html"),
    analyses: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help="sensitivity, uncertainty, or none. By default, both.")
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
        raise InputError(f"There is no analysis {name!r}. {suggestion(name, [*known, 'none'])}")
    checks = read_check(emulator, tables, noise, run_id, along, missing=missing, decimal=decimal, sheet=sheet)
    results = {known[name][0]: known[name][1]() for name in chosen}
    count = validating.read_folds(folds)
    validation = emulate.validate(emulator, **checks, tolerance=limits, folds=count, seed=seed, workers=workers)
    sources = validating.source_names(model, tables)
    if distributions := space or sample:
        sources["Inputs' distributions"] = distributions.name
    emulate.write_report(output, emulator, validation, results, title=title, units=named_units, sources=sources)
    tell(f"{validation.verdict.paragraphs()[0]}\nWrote {output}")
