"""`emulate optimize`, `emulate match` and `emulate calibrate`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import emulate
from designs.errors import InputError
from emulate.cli.common import (
    AsJson,
    ModelFile,
    OutputFile,
    Plot,
    Scheduler,
    Seed,
    Workers,
    check_not_a_table,
    check_outputs,
    draw,
    emit_table,
    resumable,
    show,
    tell,
)
from emulate.cli.reading import Decimal, Sheet, bounds_by_column, by_column, load_emulator, read_study_for, text_inputs
from emulate.cli.validating import source_names

if TYPE_CHECKING:
    import pandas as pd

    from designs.space import Space
    from emulate.study.study_file import Study


def _error(help: str) -> Any:
    return typer.Option(metavar="[OUTPUT=]SIZE", help=help)


Observed = Annotated[
    Path, typer.Argument(metavar="MEASUREMENTS", help="A table with a column for each output that was measured.")
]
ObservationSd = Annotated[list[str] | None, _error("The measurements' standard deviation, such as 0.5 or 2%.")]
ObservationVariance = Annotated[list[str] | None, _error("Or their variance.")]
DiscrepancySd = Annotated[list[str] | None, _error("The standard deviation of the simulator's gap from reality.")]
DiscrepancyVariance = Annotated[list[str] | None, _error("Or its variance.")]
Noise = Annotated[bool, typer.Option(help="For a random simulator: compare with one run, or else with the mean.")]
SpaceFile = Annotated[Path | None, typer.Option(help="A study file that gives the inputs' ranges or distributions.")]
StudyOption = Annotated[Path | None, typer.Option(help="The same, and its simulator is run to improve the answer.")]
Fix = Annotated[list[str] | None, typer.Option(metavar="INPUT=VALUE", help="Hold an input at this value.")]
Design = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the runs to make next.")]
Save = Annotated[Path | None, typer.Option(metavar="FILE", help="With --study: save the emulator with its new runs.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML report, with cross-validation.")]


def optimize(
    model: ModelFile,
    minimize: Annotated[
        str | None, typer.Option(metavar="OUTPUT", help="Seek its least value. The default, if there is one output.")
    ] = None,
    maximize: Annotated[str | None, typer.Option(metavar="OUTPUT", help="Seek its greatest value.")] = None,
    target: Annotated[str | None, typer.Option(metavar="[OUTPUT=]VALUE", help="Seek this value.")] = None,
    limit: Annotated[
        list[str] | None, typer.Option(metavar="OUTPUT=LOW:HIGH", help="Keep an output within limits, as stress=:250.")
    ] = None,
    confidence: Annotated[float, typer.Option(help="The probability with which each limit must hold.")] = 0.95,
    utility: Annotated[str | None, typer.Option(help="How uncertainty counts: sd, variance, target or log.")] = None,
    risk: Annotated[float | None, typer.Option(help="How much it counts. Positive values shun it.")] = None,
    failure_risk: Annotated[float, typer.Option(help="The added chance of a failed run that will do.")] = 0.1,
    fix: Fix = None,
    space: SpaceFile = None,
    study: StudyOption = None,
    runs: Annotated[int | None, typer.Option("--runs", "-n", help="How many runs, for --study or --design.")] = None,
    batch: Annotated[int, typer.Option(help="With --study: how many runs at a time.")] = 1,
    starts: Annotated[int, typer.Option(help="How many points to descend from.")] = 10,
    design: Design = None,
    save: Save = None,
    plot: Plot = None,
    report: Report = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    output: OutputFile = None,
    as_json: AsJson = False,
) -> None:
    """Find the inputs that minimise, maximise or hit a target."""
    if sum(aim is not None for aim in (minimize, maximize, target)) > 1:
        raise InputError("Give only one of --minimize, --maximize and --target. Hold other outputs with --limit.")
    question = _Question.read(model, space, study, [], [output, design], plot, save, report)
    name, _, value = (target or "").rpartition("=")
    try:
        goal = None if target is None else float(value)
    except ValueError:
        raise InputError(f"Give the target as a number, such as flow=70, not {target!r}.") from None
    with resumable():
        result = emulate.optimize(
            question.emulator,
            minimize or maximize or name or None,
            maximize=maximize is not None,
            target=goal,
            utility=int(utility) if utility and utility.isdecimal() else utility,
            risk=risk,
            limits=bounds_by_column(limit, question.emulator.outputs),
            confidence=confidence,
            failure_risk=failure_risk,
            starts=starts,
            batch=batch,
            runs=runs if study or not design else None,
            simulator=question.simulator(workers, scheduler),
            seed=seed,
            **question.region(fix),
        )
    show(result, as_json, output)
    if design:
        _write_design(result, 1 if runs is None else runs, seed, design)
    question.deliver(result, "The best inputs")


def match(
    model: ModelFile,
    observed: Observed,
    observation_sd: ObservationSd = None,
    observation_variance: ObservationVariance = None,
    discrepancy_sd: DiscrepancySd = None,
    discrepancy_variance: DiscrepancyVariance = None,
    cutoff: Annotated[
        float | None,
        typer.Option(help="The implausibility that rules a point out: 3, or more if there are over ten measurements."),
    ] = None,
    nth: Annotated[int, typer.Option(help="1 judges by the largest implausibility, 2 by the second largest.")] = 1,
    earlier: Annotated[
        list[Path] | None, typer.Option(metavar="MODEL", help="An earlier wave's emulator. Repeatable, oldest first.")
    ] = None,
    fix: Fix = None,
    space: SpaceFile = None,
    study: StudyOption = None,
    waves: Annotated[int | None, typer.Option(help="With --study: how many waves. By default 3.")] = None,
    runs: Annotated[int | None, typer.Option("--runs", "-n", help="For each wave. By default ten an input.")] = None,
    design: Design = None,
    points: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a random sample of what is left.")] = None,
    samples: Annotated[int, typer.Option(help="The size of that sample.")] = 1000,
    save: Save = None,
    plot: Plot = None,
    report: Report = None,
    noise: Noise = True,
    workers: Workers = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    decimal: Decimal = None,
    sheet: Sheet = None,
    output: OutputFile = None,
    as_json: AsJson = False,
) -> None:
    """Rule out the inputs that cannot match measurements.

    This is history matching.
    """
    read = [observed, *(earlier or ())]
    question = _Question.read(model, space, study, read, [output, design, points], plot, save, report)
    table = _read_measurements(question.emulator, observed, decimal, sheet)
    errors = _errors(question.emulator, observation_sd, observation_variance, discrepancy_sd, discrepancy_variance)
    options: dict[str, Any] = {"cutoff": cutoff, "nth": nth, "noise": noise, "samples": samples, "seed": seed}
    start = question.region(fix)
    for wave in map(load_emulator, earlier or ()):
        # An early wave often emulates only the outputs that are easy.
        lacking = set(question.emulator.outputs) - set(wave.outputs)
        columns = [f"{name}{ending}" for name in lacking for ending in ("", "_sd", "_variance")]
        own = {key: {name: sizes[name] for name in sizes.keys() - lacking} for key, sizes in errors.items()}
        measured = table.drop(columns=columns, errors="ignore")
        start = {"previous": emulate.history_match(wave, measured, **own, **options, **start)}  # type: ignore[arg-type]
    options |= {"waves": waves, "runs": runs if study or not design else None, **errors, **start}
    with resumable():
        result = emulate.history_match(
            question.emulator, table, simulator=question.simulator(workers, scheduler), **options
        )
    show(result, as_json, output)
    if points:
        emit_table(result.points, False, points)
    question.deliver(result, "Inputs that can match the measurements")
    if design:
        _write_design(result, 10 * len(result.space) if runs is None else runs, seed, design)


def calibrate(
    model: ModelFile,
    observed: Observed,
    observation_sd: ObservationSd = None,
    observation_variance: ObservationVariance = None,
    discrepancy_sd: Annotated[
        list[str] | None, _error("The standard deviation of the simulator's gap from reality, or the word estimate.")
    ] = None,
    discrepancy_variance: DiscrepancyVariance = None,
    fix: Fix = None,
    space: SpaceFile = None,
    chains: Annotated[int, typer.Option(help="How many independent chains to compare.")] = 4,
    draws: Annotated[int, typer.Option(help="From each chain.")] = 1000,
    points: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the draws.")] = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the outputs under the posterior.")
    ] = None,
    at: Annotated[
        Path | None, typer.Option(metavar="SETTINGS", help="Where to predict. By default, as measured.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 if the chains have not converged.")] = False,
    plot: Plot = None,
    report: Report = None,
    noise: Noise = True,
    seed: Seed = 0,
    decimal: Decimal = None,
    sheet: Sheet = None,
    output: OutputFile = None,
    as_json: AsJson = False,
) -> None:
    """Find the inputs' posterior distribution, given measurements."""
    if at and not predictions:
        raise InputError("--at needs --predictions, which names the file to write.")
    question = _Question.read(model, space, None, [observed, at], [output, points, predictions], plot, None, report)
    emulator, estimate = question.emulator, discrepancy_sd == ["estimate"]
    errors = _errors(
        emulator, observation_sd, observation_variance, None if estimate else discrepancy_sd, discrepancy_variance
    )
    errors |= {"discrepancy_sd": "estimate"} if estimate else {}
    settings = _read_measurements(emulator, at, decimal, None) if at else None
    result = emulate.calibrate(
        emulator,
        _read_measurements(emulator, observed, decimal, sheet),
        noise=noise,
        chains=chains,
        draws=draws,
        seed=seed,
        **errors,
        **question.region(fix),
    )
    show(result, as_json, output)
    if points:
        emit_table(result.draws, False, points)
    if predictions:
        emit_table(result.predict(settings, seed=seed), False, predictions)
    question.deliver(result, "Inputs calibrated to the measurements")
    if strict and not result.converged:
        raise typer.Exit(1)


@dataclass(frozen=True)
class _Question:
    """The files that a command was given. `study` has its space, and its simulator if that is to be run."""

    model: Path
    emulator: emulate.Emulator
    study: Study | None
    runs_simulator: bool
    plot: Path | None
    save: Path | None
    report: Path | None

    @classmethod
    def read(
        cls,
        model: Path,
        space: Path | None,
        study: Path | None,
        read: list[Path | None],
        written: list[Path | None],
        plot: Path | None,
        save: Path | None,
        report: Path | None,
    ) -> _Question:
        check_outputs([*written, save, report], model, space, study, *read, plot=plot)
        check_not_a_table(save, report)
        if (space and study) or (save and not study):
            raise InputError("Give --study to run the simulator (and --save its runs), or else --space, but not both.")
        emulator = load_emulator(model)
        return cls(model, emulator, read_study_for(emulator, space or study), study is not None, plot, save, report)

    def region(self, fix: list[str] | None) -> dict[str, Any]:
        for setting in fix or ():
            if "=" not in setting:
                raise InputError(f"Give --fix as INPUT=VALUE, such as radius=0.1, not {setting!r}.")
        space: Space | None = self.study.space if self.study else None
        return {"space": space, "fixed": by_column(fix, self.emulator.inputs)}

    def simulator(self, workers: int | None, scheduler: str | None) -> Any:
        return self.study.runner(workers=workers, scheduler=scheduler) if self.study and self.runs_simulator else None

    def deliver(self, result: Any, heading: str) -> None:
        if self.save:
            result.emulator.save(self.save)
            tell(f"Wrote {self.save}")
        draw(result, self.plot)
        if self.report:
            sources = source_names(self.model, None)
            emulate.write_report(self.report, result.emulator, None, {heading: result}, sources=sources)
            tell(f"Wrote {self.report}")


def _read_measurements(emulator: emulate.Emulator, path: Path, decimal: str | None, sheet: str | None) -> pd.DataFrame:
    """Columns take the emulator's spelling where they differ from it only in case."""
    from emulate.study.names import called
    from emulate.study.tables import read_table

    table = read_table(path, decimal=decimal, sheet=sheet)
    if present := [hit for name in text_inputs(emulator) for hit in called(name, list(table.columns))]:
        table = read_table(path, categories=present, decimal=decimal, sheet=sheet)
    names = [str(name) for name in (*emulator.inputs, *emulator.outputs) if name not in table]
    return table.rename(
        columns={
            column: hits[0]
            for column in table.columns.difference([*emulator.inputs, *emulator.outputs])
            if len(hits := called(column, names)) == 1
        }
    )


def _errors(emulator: emulate.Emulator, *options: list[str] | None) -> dict[str, Any]:
    keys = ("observation_sd", "observation_variance", "discrepancy_sd", "discrepancy_variance")
    return {key: by_column(option, emulator.outputs) for key, option in zip(keys, options, strict=True) if option}


def _write_design(result: Any, count: int, seed: int, path: Path) -> None:
    from emulate.study.ids import numbered_after

    emit_table(numbered_after(result.design(count, seed), [result.emulator.runs.x]), False, path)
