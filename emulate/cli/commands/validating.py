"""`emulate validate` and `emulate demo`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

import emulate
from emulate.cli import options
from emulate.cli.common import show, tell
from emulate.cli.overwriting import check_outputs
from emulate.cli.reading import by_column, outputs_of, read_check
from emulate.cli.recording import report_labels
from emulate.cli.searching import write_design
from emulate_support.errors import InputError

if TYPE_CHECKING:
    from emulate.validation.result import Validation


_DEMO_RUNS, _DEMO_CHECKS = 80, 24  # ten and three for each input
_DEMO_FEW_RUNS, _DEMO_TOLERANCE = 16, 0.25


def validate(
    model: options.ModelFile,
    tables: options.Checks = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write an HTML report to this file.")] = None,
    tolerance: options.Tolerance = None,
    noise: options.CheckNoise = None,
    gradients: options.Gradients = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 if the decision is 'do not use' or 'untested'.")
    ] = False,
    save: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Save an emulator that carries the result, with the new runs and bars that hold."
        ),
    ] = None,
    design: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write new runs with which to validate it.")
    ] = None,
    folds: options.Folds = None,
    workers: options.FoldWorkers = None,
    title: options.Title = None,
    units: options.Units = None,
    study: options.SourceStudy = None,
    seed: options.Seed = 0,
    run_id: options.RunId = None,
    along: options.Along = None,
    missing: options.Missing = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    output: options.OutputFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Find out whether an emulator or a classifier can be trusted.

    It is tested on new runs if you give some, and otherwise by cross-validation, which fits it again several times.
    """
    check_outputs([output, design], model, study, *tables or (), model=save, report=report)
    if output and output.suffix.lower() in (".html", ".htm"):
        raise InputError(f"-o is for the printed result. For a report, give --report {output}.")
    emulator = emulate.load(model)
    if (save or design) and isinstance(emulator, emulate.Classifier):
        raise InputError(f"--save and --design are for emulators, and {model} is a classifier. Leave them out.")
    outputs = outputs_of(emulator)
    labels = report_labels(emulator, {"Model file": [model], "Validation file": [*(tables or ())]}, study, units, along)
    reading = {"missing": missing, "decimal": decimal, "sheet": sheet, "encoding": encoding}
    validation = emulate.validate(
        emulator,
        **read_check(emulator, tables, noise, run_id, along, gradients, **reading),
        tolerance=by_column(tolerance, outputs),
        folds=read_folds(folds),
        seed=seed,
        workers=workers,
    )
    show(validation, as_json, output)
    if report:
        emulate.write_report(report, emulator, validation, title=title, **labels)
        tell(f"Wrote {report}")
    if save:
        repaired = validation.repaired()
        repaired.save(save)
        tell(f"Wrote {save}, which carries this validation. {repaired.validation.since or 'It is otherwise the same.'}")
    if design:
        write_design(validation, None, seed, design)
    if strict and validation.failed:
        fail_strictly(validation.decision.headline)


def fail_strictly(fault: str) -> NoReturn:
    """End with status 1, as --strict asks."""
    tell(f"Failed under --strict: {fault}")
    raise typer.Exit(1)


def read_folds(option: str | None) -> int | str | None:
    return int(option) if option and option.isdecimal() else option


def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put the files.")] = Path("emulate-demo"),
    seed: options.Seed = 0,
) -> None:
    """See the whole job, and its report, on a built-in simulator."""
    import designs
    from emulate import borehole
    from emulate.study.tables import write_table

    names = ("borehole.emu", "borehole-runs.csv", "borehole-check.csv", "report.html")
    model, runs_file, check_file, report = paths = [folder / name for name in names]
    if not model.exists() and (taken := [path for path in paths if path.exists()]):
        raise InputError(f"{taken[0]} exists, and no earlier demo made it. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    check_outputs([runs_file, check_file], model=model, report=report, can_remake=lambda _: True)

    tell(f"1. Designing {_DEMO_RUNS} runs and {_DEMO_CHECKS} more for checking. The first time, code is compiled too.")
    x = designs.maximin(borehole.SPACE, _DEMO_RUNS, seed=seed)
    both = [x, designs.validation(borehole.SPACE, x, _DEMO_CHECKS, seed=seed)]
    tell("2. Running the simulator: the flow of water through a borehole, from 8 inputs.")
    runs, checks = (design.assign(flow=borehole.flow) for design in both)
    runs["run"], checks["run"] = range(1, len(runs) + 1), range(len(runs) + 1, len(runs) + len(checks) + 1)
    runs, checks = runs.set_index("run"), checks.set_index("run")
    tell("3. Fitting the emulator.")
    emulator = emulate.fit(runs[x.columns], runs["flow"], space=borehole.SPACE, seed=seed)
    write_table(runs, runs_file)
    write_table(checks, check_file)
    tell(f"4. Validating it on the runs that it has not seen. Say that errors of {_DEMO_TOLERANCE} will do.\n")
    validation = emulate.validate(emulator, checks, tolerance=_DEMO_TOLERANCE, seed=seed)
    validation.recorded().save(model)
    show(validation, as_json=False)
    emulate.write_report(report, emulator, validation, title="Flow through a borehole", units=borehole.UNITS)
    few = designs.maximin(borehole.SPACE, _DEMO_FEW_RUNS, seed=seed)
    rough = emulate.fit(few, borehole.flow(few).rename("flow"), space=borehole.SPACE, seed=seed)
    tell(_lesson(validation, emulate.validate(rough, checks, tolerance=_DEMO_TOLERANCE, seed=seed)))
    tell(f"\nOpen the report in a browser: {report}\n\nTo take the same steps yourself, in {folder}:")
    tell(f"  emulate fit {runs_file.name} --outputs flow -o {model.name}")
    tell(f"  emulate validate {model.name} {check_file.name} --tolerance {_DEMO_TOLERANCE} --report {report.name}")
    tell(f"  emulate predict {model.name} {check_file.name}")


def _lesson(*validations: Validation) -> str:
    lines = [
        "\nThe decision joins two questions. Here they are again, beside an emulator with too few runs:\n",
        "  runs   Are the errors small enough?   Are the error bars safe?   Decision",
    ]
    for each in validations:
        size = f"{'yes' if each.within_tolerance else 'no'}: RMSE {each.rmse:.2g}"
        bars = each.rulings[each.diagnostics[0]].bars
        safety = f"no: {bars.words}" if bars.is_narrow else "yes"
        lines.append(f"  {each.evidence.training_runs:>4}   {size:<31}{safety:<27}{each.decision}")
    lines.append("\nMore runs shrink the errors. Error bars that are too wide are safe; too narrow, they mislead.")
    return "\n".join(lines)
