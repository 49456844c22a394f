"""`emulate match`, `emulate calibrate` and `emulate abc`, which find inputs from measurements."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import emulate
from emulate.cli import options
from emulate.cli.common import emit_table, resumable, show, split
from emulate.cli.reading import by_column, load_emulator, text_inputs
from emulate.cli.searching import Answer, InputSearch, check_runs, write_design
from emulate_support.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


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


def match(
    model: options.ModelFile,
    observed: Observed,
    observation_sd: ObservationSd = None,
    observation_variance: ObservationVariance = None,
    discrepancy_sd: DiscrepancySd = None,
    discrepancy_variance: DiscrepancyVariance = None,
    cutoff: Annotated[
        float | None,
        typer.Option(
            metavar="NUMBER",
            help="The implausibility that rules a point out: 3, or more if there are over ten measurements.",
        ),
    ] = None,
    nth: Annotated[
        int, typer.Option(metavar="N", help="1 judges by the largest implausibility, 2 by the second largest.")
    ] = 1,
    earlier: Annotated[
        list[Path] | None, typer.Option(metavar="MODEL", help="An earlier wave's emulator. Repeatable, oldest first.")
    ] = None,
    fix: options.Fix = None,
    space: options.Region = None,
    study: options.SimulatorStudy = None,
    waves: Annotated[int | None, typer.Option(metavar="N", help="With --study: how many waves. By default 3.")] = None,
    runs: Annotated[
        int | None, typer.Option("--runs", "-n", metavar="N", min=1, help="Runs in each wave. By default ten an input.")
    ] = None,
    design: options.Design = None,
    points: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a random sample of what is left.")] = None,
    samples: Annotated[int, typer.Option(metavar="N", help="The size of that sample.")] = 1000,
    save: options.Save = None,
    plot: options.Plot = None,
    report: options.Report = None,
    noise: Noise = True,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    seed: options.Seed = 0,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    output: options.OutputFile = None,
    as_json: options.AsJson = False,
) -> Answer:
    """Rule out the inputs that cannot match measurements.

    This is history matching. It says what is left, and whether another wave of runs would rule out more.
    """
    check_runs(study, design, runs, waves=waves not in (None, 1), save=save)
    read = [observed, *(earlier or ())]
    search = InputSearch(model, space, study, read, [output, design, points], plot, save, report)
    table = _read_measurements(search.emulator, observed, decimal=decimal, sheet=sheet, encoding=encoding)
    errors = _errors(search.emulator, observation_sd, observation_variance, discrepancy_sd, discrepancy_variance)
    settings: dict[str, Any] = {"cutoff": cutoff, "nth": nth, "noise": noise, "samples": samples, "seed": seed}
    start = search.region(fix)
    for wave in map(load_emulator, earlier or ()):
        # An early wave often emulates only the outputs that are easy.
        lacking = set(search.emulator.outputs) - set(wave.outputs)
        columns = [f"{name}{ending}" for name in lacking for ending in ("", "_sd", "_variance")]
        own = {key: {name: sizes[name] for name in sizes.keys() - lacking} for key, sizes in errors.items()}
        measured = table.drop(columns=columns, errors="ignore")
        start = {"previous": emulate.history_match(wave, measured, **own, **settings, **start)}  # type: ignore[arg-type]
    settings |= {"waves": waves, "runs": runs if study else None, **errors, **start}
    with resumable():
        result = emulate.history_match(
            search.emulator, table, simulator=search.simulator(workers, scheduler), **settings
        )
    show(result, as_json, output)
    if points:
        emit_table(result.points, False, points)
    answer = search.deliver(result, "Inputs that can match the measurements")
    if design:
        write_design(result, 10 * len(result.space) if runs is None else runs, seed, design)
    return answer


def calibrate(
    model: options.ModelFile,
    observed: Observed,
    observation_sd: ObservationSd = None,
    observation_variance: ObservationVariance = None,
    discrepancy_sd: Annotated[
        list[str] | None, _error("The standard deviation of the simulator's gap from reality, or the word estimate.")
    ] = None,
    discrepancy_variance: DiscrepancyVariance = None,
    fix: options.Fix = None,
    space: options.Region = None,
    chains: Annotated[int, typer.Option(metavar="N", help="How many independent chains to compare.")] = 4,
    draws: Annotated[int, typer.Option(metavar="N", help="How many draws from each chain.")] = 1000,
    level: options.Level = 0.95,
    points: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the draws.")] = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the outputs under the posterior.")
    ] = None,
    at: Annotated[
        Path | None, typer.Option(metavar="SETTINGS", help="Where to predict. By default, as measured.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 if the chains have not converged.")] = False,
    plot: options.Plot = None,
    report: options.Report = None,
    noise: Noise = True,
    seed: options.Seed = 0,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    output: options.OutputFile = None,
    as_json: options.AsJson = False,
) -> Answer:
    """Find the inputs' posterior distribution, given measurements.

    The prior is the space that the emulator was fitted with, or that of --space, or else even over the runs' range.
    """
    if at and not predictions:
        raise InputError("--at needs --predictions, which names the file to write.")
    search = InputSearch(model, space, None, [observed, at], [output, points, predictions], plot, None, report)
    emulator, estimate = search.emulator, discrepancy_sd == ["estimate"]
    errors = _errors(
        emulator, observation_sd, observation_variance, None if estimate else discrepancy_sd, discrepancy_variance
    )
    errors |= {"discrepancy_sd": "estimate"} if estimate else {}
    settings = _read_measurements(emulator, at, decimal=decimal, encoding=encoding) if at else None
    result = emulate.calibrate(
        emulator,
        _read_measurements(emulator, observed, decimal=decimal, sheet=sheet, encoding=encoding),
        noise=noise,
        chains=chains,
        draws=draws,
        level=level,
        seed=seed,
        **errors,
        **search.region(fix),
    )
    show(result, as_json, output)
    if points:
        emit_table(result.draws, False, points)
    if predictions:
        emit_table(result.predict(settings, seed=seed), False, predictions)
    answer = search.deliver(result, "Inputs calibrated to the measurements")
    if strict and not result.converged:
        raise typer.Exit(1)
    return answer


def abc(
    model: options.ModelFile,
    threshold: Annotated[
        list[str], typer.Option(metavar="DISTANCES", help="The greatest distance accepted, or a falling list: 0.6,0.3.")
    ],
    observed: Annotated[
        Path | None,
        typer.Argument(metavar="OBSERVED", help="One row of summaries. Leave it out if the output is the distance."),
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="smc approaches the threshold in steps; or rejection.")
    ] = "smc",
    accept: Annotated[str, typer.Option(metavar="NAME", help="Test a draw from the emulator, or its mean.")] = "draw",
    fix: options.Fix = None,
    space: options.Region = None,
    study: options.SimulatorStudy = None,
    runs: Annotated[
        int | None,
        typer.Option(
            "--runs", "-n", metavar="N", min=1, help="With --study: runs between rounds. By default 20 an input."
        ),
    ] = None,
    draws: Annotated[int, typer.Option(metavar="N", help="How many points to accept.")] = 2000,
    level: options.Level = 0.95,
    points: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the draws.")] = None,
    save: options.Save = None,
    plot: options.Plot = None,
    report: options.Report = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    seed: options.Seed = 0,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    output: options.OutputFile = None,
    as_json: options.AsJson = False,
) -> Answer:
    """Find the inputs that bring a random simulator near the data.

    This is approximate Bayesian computation. The distance is Euclidean, so put the summaries on similar scales.
    """
    check_runs(study, None, None, save=save)
    if runs and not study:
        raise InputError("--runs needs --study, the study file whose simulator is to be run.")
    try:
        thresholds = [float(each) for each in split(threshold)]
    except ValueError:
        raise InputError(f"Give --threshold as numbers, such as 0.6,0.3, not {','.join(threshold)!r}.") from None
    search = InputSearch(model, space, study, [observed], [output, points], plot, save, report)
    reading = {"decimal": decimal, "sheet": sheet, "encoding": encoding}
    with resumable():
        result = emulate.abc(
            search.emulator,
            _read_measurements(search.emulator, observed, **reading) if observed else None,
            threshold=thresholds,
            method=method,
            accept=accept,
            simulator=search.simulator(workers, scheduler),
            runs=runs,
            draws=draws,
            level=level,
            seed=seed,
            **search.region(fix),
        )
    show(result, as_json, output)
    if points:
        emit_table(result.draws, False, points)
    return search.deliver(result, "Inputs that come close to the observations")


def _read_measurements(emulator: emulate.Emulator, path: Path, **reading: Any) -> pd.DataFrame:
    """The table of measurements. A column whose name differs from the emulator's only in case is renamed."""
    from emulate.study.tables import read_table
    from emulate.study.tables.names import called

    table = read_table(path, categories=text_inputs(emulator), **reading)
    errors = [f"{name}_{kind}" for name in emulator.outputs for kind in ("sd", "variance")]
    known = [*map(str, emulator.inputs), *map(str, emulator.outputs), *errors]
    absent = [name for name in known if name not in table]
    matches = {column: called(column, absent) for column in table.columns.difference(known)}
    return table.rename(columns={column: hits[0] for column, hits in matches.items() if len(hits) == 1})


def _errors(emulator: emulate.Emulator, *settings: list[str] | None) -> dict[str, Any]:
    keys = ("observation_sd", "observation_variance", "discrepancy_sd", "discrepancy_variance")
    return {key: by_column(option, emulator.outputs) for key, option in zip(keys, settings, strict=True) if option}
