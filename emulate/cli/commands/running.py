"""`emulate run` and `emulate study`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import emulate
from emulate.cli import options
from emulate.cli.commands.validating import exit_if_failed
from emulate.cli.common import emit, emit_table, json_text, resumable, show, tell
from emulate.cli.overwriting import check_not_a_table, check_outputs
from emulate.notices import counted
from emulate_support.errors import InputError

Folder = Annotated[Path | None, typer.Option(metavar="DIR", help="Where to keep the runs, in place of the file's.")]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Make the failed runs again.")]
KeepRuns = Annotated[
    bool, typer.Option("--keep-runs", help="The simulator has changed, but would give the same results.")
]


def run(
    study_file: options.StudyFile,
    design: Annotated[Path | None, typer.Argument(metavar="DESIGN", help="A table of the inputs to run.")] = None,
    output: options.OutputFile = None,
    folder: Folder = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    retry_failed: RetryFailed = False,
    keep_runs: KeepRuns = False,
    prepare: Annotated[
        bool, typer.Option("--prepare", help="For a job array: write the runs' folders, and list their numbers.")
    ] = False,
    one: Annotated[int | None, typer.Option(metavar="NUMBER", help="In a job array: make this prepared run.")] = None,
    collect: Annotated[
        bool, typer.Option("--collect", help="Give the design's finished runs, or all, without making any.")
    ] = False,
    encoding: options.Encoding = None,
    as_json: options.AsJson = False,
) -> None:
    """Run the simulator at each row of a design.

    Writes a table of the inputs and outputs. Each run is stored as it finishes, and is never made twice.
    """
    from emulate.study.runner import FAILURE

    check_outputs([output], study_file, design)
    if prepare + collect + (one is not None) > 1:
        raise InputError("--prepare, --one and --collect are the three steps of a job array. Give one at a time.")
    if one is not None and (design or output):
        raise InputError("--one takes no design and writes no table. Give those to --prepare and --collect.")
    if not (design or collect or keep_runs or one is not None):
        raise InputError("Name the design to run, as in: emulate run study.toml design.csv -o runs.csv")
    study = emulate.read_study(study_file).with_settings(folder=folder)
    points = study.read_design(design, encoding=encoding) if design else None
    runner = study.runner(workers=workers, scheduler=scheduler)
    if keep_runs:
        runner.keep_runs()
    with resumable():
        if one is not None:
            failure = runner.run_one(one, retry_failed=retry_failed)
            tell(f"Run {one} failed: {failure}" if failure else f"Run {one} is stored.")
        elif prepare and points is not None:
            numbers = runner.prepare(points, retry_failed=retry_failed)
            emit(json_text(numbers) if as_json else _ranges(numbers), output)
            each = ["emulate", "run", str(study_file), *(["--folder", str(folder)] if folder else []), "--one"]
            tell(f"{counted(len(numbers), 'run')} to make, each with: {shlex.join(each)} NUMBER")
        elif collect or points is not None:
            table = runner.collect(points) if collect else runner(points, retry_failed=retry_failed)
            failures = runner.failures(table)
            if not table[FAILURE].isna().any():
                raise InputError(f"No run has given a result. {failures or 'None has finished.'}")
            emit_table(table, as_json, output)
            if failures:
                tell(f"Warning: {failures}")


def study(
    study_file: options.StudyFile,
    model: Annotated[
        Path | None, typer.Option("--model", "-o", help="Where to save the emulator. By default, with the runs.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Where to write the report. By default, with the runs.")] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 if the verdict is invalid or the accuracy is not reached.")
    ] = False,
    allow_wide: options.AllowWide = False,
    folder: Folder = None,
    seed: options.StudySeed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    retry_failed: RetryFailed = False,
    keep_runs: KeepRuns = False,
    as_json: options.AsJson = False,
) -> None:
    """Do the whole job, from the design to the report.

    It designs, runs, fits, adds runs and checks, up to the accuracy or the budget that the study file gives.
    If it is interrupted, run it again.
    """
    check_outputs([model, report], study_file)
    check_not_a_table(model, report)
    described = emulate.read_study(study_file).with_settings(seed=seed, folder=folder)
    runner = described.runner(workers=workers, scheduler=scheduler)
    if keep_runs:
        runner.keep_runs()
    with resumable():
        outcome = emulate.run_study(
            described, runner=runner, model=model, report=report, retry_failed=retry_failed, tell=tell
        )
    tell("")
    show(outcome, as_json)
    tell(f"\nEmulator: {outcome.model}\nRuns:     {outcome.table}\nReport:   {outcome.report}")
    if strict:
        exit_if_failed(outcome.validation, outcome.reached, allow_wide)


def _ranges(numbers: list[int]) -> str:
    """The numbers as ranges, such as '1-5,8', which is how job schedulers take them."""
    known = set(numbers)
    firsts, lasts = ([number for number in sorted(known) if number + step not in known] for step in (-1, 1))
    return ",".join(
        f"{first}-{last}" if last > first else str(first) for first, last in zip(firsts, lasts, strict=True)
    )
