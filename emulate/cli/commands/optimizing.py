"""`emulate optimize`."""

from typing import Annotated

import typer

import emulate
from emulate.cli import options
from emulate.cli.common import resumable, show
from emulate.cli.reading import bounds_by_column, columns_named
from emulate.cli.searching import Answer, InputSearch, check_runs, write_design
from emulate.notices import listing
from emulate_support.errors import InputError


def optimize(
    model: options.ModelFile,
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
    failure_risk: Annotated[
        float, typer.Option(help="How much likelier than elsewhere a run at the answer may be to fail.")
    ] = 0.1,
    fix: options.Fix = None,
    space: options.Region = None,
    study: options.SimulatorStudy = None,
    runs: Annotated[
        int | None,
        typer.Option("--runs", "-n", min=1, help="How many runs. By default ten an input, or one for --design."),
    ] = None,
    batch: Annotated[int, typer.Option(help="With --study: how many runs at a time.")] = 1,
    starts: Annotated[int, typer.Option(help="How many points to descend from.")] = 10,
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

    It asks the emulator alone, unless --study lets it run the simulator too.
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
    answer = search.deliver(result, "The best inputs")
    if design:
        write_design(result, 1 if runs is None else runs, seed, design)
    return answer
