"""`emulate run` and `emulate study`."""

import warnings
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import emulate
from emulate.cli import options
from emulate.cli.commands.validating import fail_strictly
from emulate.cli.common import emit, emit_table, json_text, resumable, show, tell
from emulate.cli.overwriting import check_outputs
from emulate.notices import EmulatorWarning, counted
from emulate.shell import join_command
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
    tasks: Annotated[
        bool, typer.Option("--tasks", help="For a job array: list the indexes, at most 1,000, that have runs to make.")
    ] = False,
    task: Annotated[
        int | None, typer.Option(min=1, metavar="INDEX", help="In a job array: make the design's runs of this index.")
    ] = None,
    prepare: Annotated[
        bool, typer.Option("--prepare", help="Write the pending runs' folders, and list their numbers.")
    ] = False,
    one: Annotated[int | None, typer.Option(metavar="NUMBER", help="Make this prepared run.")] = None,
    collect: Annotated[
        bool, typer.Option("--collect", help="Give the design's finished runs, or all, without making any.")
    ] = False,
    encoding: options.Encoding = None,
    as_json: options.AsJson = False,
) -> None:
    """Run the simulator at each row of a design.

    Writes a table of the inputs and outputs. Each run is stored as it finishes, and is never made twice.
    """
    from emulate.emulator.data.grids.tables import notes_on
    from emulate.study.runner import MOST_TASKS

    if prepare + tasks + collect + (one is not None) + (task is not None) > 1:
        raise InputError(
            "--tasks, --task, --prepare, --one and --collect are steps of a job array. Give one at a time."
        )
    if one is not None and (design or output):
        raise InputError("--one takes no design and writes no table. Give those to --prepare and --collect.")
    if task is not None and output:
        raise InputError("--task writes no table. Give -o to --collect, once the tasks have ended.")
    if not design and (prepare or tasks or task or not (collect or keep_runs or one is not None)):
        raise InputError("Name the design to run, as in: emulate run study.toml design.csv -o runs.csv")
    study = emulate.read_study(study_file).with_settings(folder=folder)
    runner = study.runner(workers=workers, scheduler=scheduler)
    check_outputs([output], study_file, design, can_remake=partial(_holds_only_stored_runs, study, runner))
    points = study.read_design(design, encoding=encoding) if design else None
    if keep_runs:
        runner.keep_runs()
    same_options = [*(["--folder", folder] if folder else []), *["--retry-failed"] * retry_failed]
    with resumable():
        if one is not None:
            _make_each(runner, [one], retry_failed)
        elif task is not None:
            _make_each(runner, runner.tasks(points, retry_failed=retry_failed).get(task, []), retry_failed)
        elif tasks:
            count = len(runner.prepare(points, retry_failed=retry_failed))
            indexes = sorted(runner.tasks(points))
            emit(json_text(indexes) if as_json else _ranges(indexes), output)
            each = [
                "emulate",
                "run",
                study_file,
                design,
                *(["--encoding", encoding] if encoding else []),
                *same_options,
            ]
            work = f"{counted(count, 'run')} to make in {counted(len(indexes), 'task')}"
            tell(f"{work}, each with: {join_command(each)} --task INDEX")
        elif prepare:
            numbers = runner.prepare(points, retry_failed=retry_failed)
            emit(json_text(numbers) if as_json else _ranges(numbers), output)
            if max(numbers, default=0) > MOST_TASKS:
                tell(f"Warning: By default SLURM refuses indexes above {MOST_TASKS:,}. Use --tasks, which has none.")
            each = ["emulate", "run", study_file, *same_options]
            tell(f"{counted(len(numbers), 'run')} to make, each with: {join_command(each)} --one NUMBER")
        elif collect or points is not None:
            table = runner.collect(points) if collect else runner(points, retry_failed=retry_failed)
            failures = runner.failures(table)
            if not study.fewest_runs(table):
                raise InputError(f"No run has given a result. {failures or 'None has finished.'}")
            emit_table(table, as_json, output)
            for note in notes_on(table):
                tell(note)
            if failures:
                tell(f"Warning: {failures}")


def study(
    study_file: options.StudyFile,
    model: Annotated[
        Path | None,
        typer.Option("--model", "-o", metavar="FILE", help="Where to save the emulator. By default, with the runs."),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write the report. By default, with the runs.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 if the validation fails or the accuracy is not reached.")
    ] = False,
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
    check_outputs([], study_file, model=model, report=report)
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
    if strict and (outcome.validation.failed or outcome.reached is False):
        fail_strictly(
            outcome.validation.decision.headline if outcome.validation.failed else "no fresh runs checked it."
        )


def _make_each(runner: Any, numbers: list[int], retry_failed: bool) -> None:
    """Make these runs one after another. One that is left pending does not hold up the others."""
    from emulate.study.runner import Unfinished

    stops = []
    for number in numbers:
        try:
            failure = runner.run_one(number, retry_failed=retry_failed)
            tell(f"Run {number} failed: {failure}" if failure else f"Run {number} is stored.")
        except Unfinished as stop:
            stops.append(stop)
    if stops:
        raise Unfinished({run: why for stop in stops for run, why in stop.pending.items()}, stops[0].table)


def _holds_only_stored_runs(study: Any, runner: Any, path: Path) -> bool:
    """Whether every row of this table could be written again from the study's folder."""
    from emulate.study.runner import FAILURE
    from emulate.study.tables.ids import id_columns
    from emulate.study.tables.reading import read_table

    old = read_table(path, categories=study.text_inputs)
    if FAILURE not in old:
        return False
    with warnings.catch_warnings(action="ignore", category=EmulatorWarning):
        stored = runner.collect()
    columns = [name for name in old if name not in (FAILURE, *id_columns(old, None))]
    if not set(columns) <= set(stored):
        return False
    old_rows, stored_rows = (set(table[columns].to_csv(index=False).splitlines()) for table in (old, stored))
    return old_rows <= stored_rows


def _ranges(numbers: list[int]) -> str:
    """The numbers as ranges, such as '1-5,8', which is how job schedulers take them."""
    known = set(numbers)
    firsts, lasts = ([number for number in sorted(known) if number + step not in known] for step in (-1, 1))
    return ",".join(
        f"{first}-{last}" if last > first else str(first) for first, last in zip(firsts, lasts, strict=True)
    )
