"""`emulate optimize` and `emulate pareto`."""

from pathlib import Path
from typing import Annotated

import typer

import emulate
from emulate.cli import options
from emulate.cli.common import emit_table, resumable, show, split
from emulate.cli.reading import bounds_by_column, by_column, columns_named
from emulate.cli.searching import Answer, InputSearch, check_runs, write_design
from emulate.notices import listing
from emulate_support.errors import InputError

Limits = Annotated[
    list[str] | None, typer.Option(metavar="OUTPUT=LOW:HIGH", help="Keep an output within limits, as stress=:250.")
]
Confidence = Annotated[float, typer.Option(metavar="NUMBER", help="The probability with which each limit must hold.")]
FailureRisk = Annotated[
    float, typer.Option(metavar="NUMBER", help="How much likelier than elsewhere a run at the answer may be to fail.")
]
Runs = Annotated[
    int | None,
    typer.Option(
        "--runs", "-n", metavar="N", min=1, help="How many runs. By default ten an input, or one for --design."
    ),
]
Batch = Annotated[int, typer.Option(metavar="N", help="With --study: how many runs at a time.")]


def optimize(
    model: options.ModelFile,
    minimize: Annotated[
        str | None, typer.Option(metavar="OUTPUT", help="Seek its least value. The default, if there is one output.")
    ] = None,
    maximize: Annotated[str | None, typer.Option(metavar="OUTPUT", help="Seek its greatest value.")] = None,
    target: Annotated[str | None, typer.Option(metavar="[OUTPUT=]VALUE", help="Seek this value.")] = None,
    limit: Limits = None,
    scatter: Annotated[
        list[str] | None,
        typer.Option(metavar="INPUT=SD", help="For a robust design: how it scatters, as width=0.05 or width=2%."),
    ] = None,
    uncontrolled: Annotated[
        list[str] | None,
        typer.Option(
            metavar="INPUTS", help="For a robust design: not to be chosen. By default, those with distributions."
        ),
    ] = None,
    reliability: Annotated[
        float | None,
        typer.Option(
            metavar="NUMBER", help="For a robust design: the least chance that all limits hold. By default 0.99."
        ),
    ] = None,
    confidence: Confidence = 0.95,
    utility: Annotated[
        str | None, typer.Option(metavar="NAME", help="How uncertainty counts: sd, variance, target or log.")
    ] = None,
    risk: Annotated[
        float | None, typer.Option(metavar="NUMBER", help="How much it counts. Positive values shun it.")
    ] = None,
    failure_risk: FailureRisk = 0.1,
    fix: options.Fix = None,
    space: options.Region = None,
    study: options.SimulatorStudy = None,
    runs: Runs = None,
    batch: Batch = 1,
    starts: Annotated[int, typer.Option(metavar="N", help="How many points to descend from.")] = 10,
    level: options.Level = 0.95,
    design: options.Design = None,
    save: options.Save = None,
    plot: options.Plot = None,
    report: options.Report = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    seed: options.Seed = 0,
    output: options.OutputFile = None,
    as_json: options.AsJson = False,
) -> Answer:
    """Find the inputs that minimise, maximise or hit a target.

    It asks the emulator alone, unless --study lets it run the simulator too. With --scatter or --reliability it finds a
    robust design: one that is best on average, and keeps to the limits, when the real inputs vary.
    """
    if sum(aim is not None for aim in (minimize, maximize, target)) > 1:
        raise InputError("Give only one of --minimize, --maximize and --target. Hold other outputs with --limit.")
    check_runs(study, design, runs, batch=batch != 1, save=save)
    search = InputSearch(model, space, study, [], [output, design], plot, save, report)
    name, _, value = (target or "").rpartition("=")
    try:
        goal = None if target is None else float(value)
    except ValueError:
        raise InputError(f"Give the target as a number, such as flow=70, not {target!r}.") from None
    aims = columns_named([minimize or maximize or name or "*"], search.emulator.outputs)
    if len(aims) > 1:
        raise InputError(f"Name one output to optimise, as in --minimize {aims[0]}. There are {listing(aims)}.")
    with resumable():
        result = emulate.optimize(
            search.emulator,
            aims[0],
            maximize=maximize is not None,
            target=goal,
            utility=int(utility) if utility and utility.isdecimal() else utility,
            risk=risk,
            limits=bounds_by_column(limit, search.emulator.outputs),
            scatter=by_column(scatter, search.emulator.inputs) or None,
            uncontrolled=list(map(str, columns_named(split(uncontrolled), search.emulator.inputs))) or None,
            reliability=reliability,
            confidence=confidence,
            failure_risk=failure_risk,
            starts=starts,
            batch=batch,
            runs=runs if study else None,
            simulator=search.simulator(workers, scheduler),
            level=level,
            seed=seed,
            **search.region(fix),
        )
    show(result, as_json, output)
    answer = search.deliver(
        result, "The robust design" if isinstance(result, emulate.RobustDesign) else "The best inputs"
    )
    if design:
        write_design(result, 1 if runs is None else runs, seed, design)
    return answer


def pareto(
    model: options.ModelFile,
    minimize: Annotated[list[str] | None, typer.Option(metavar="OUTPUTS", help="Goals that should be small.")] = None,
    maximize: Annotated[list[str] | None, typer.Option(metavar="OUTPUTS", help="Goals that should be large.")] = None,
    limit: Limits = None,
    confidence: Confidence = 0.95,
    failure_risk: FailureRisk = 0.1,
    fix: options.Fix = None,
    space: options.Region = None,
    study: options.SimulatorStudy = None,
    runs: Runs = None,
    batch: Batch = 1,
    level: options.Level = 0.95,
    front: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the whole front as a table.")] = None,
    design: options.Design = None,
    save: options.Save = None,
    plot: options.Plot = None,
    report: options.Report = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    seed: options.Seed = 0,
    output: options.OutputFile = None,
    as_json: options.AsJson = False,
) -> Answer:
    """Find the best trade-offs among two to four goals.

    It asks the emulator alone, unless --study lets it run the simulator too.
    """
    check_runs(study, design, runs, batch=batch != 1, save=save)
    search = InputSearch(model, space, study, [], [output, design, front], plot, save, report)
    outputs = search.emulator.outputs
    with resumable():
        result = emulate.pareto(
            search.emulator,
            minimize=columns_named(split(minimize), outputs),
            maximize=columns_named(split(maximize), outputs),
            limits=bounds_by_column(limit, outputs),
            confidence=confidence,
            failure_risk=failure_risk,
            batch=batch,
            runs=runs if study else None,
            simulator=search.simulator(workers, scheduler),
            level=level,
            seed=seed,
            **search.region(fix),
        )
    show(result, as_json, output)
    answer = search.deliver(result, "The best trade-offs")
    if front:
        emit_table(result.front, False, front)
    if design:
        write_design(result, 1 if runs is None else runs, seed, design)
    return answer
