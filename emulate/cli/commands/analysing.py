"""`emulate sensitivity`, `emulate uncertainty` and `emulate reliability`."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import emulate
from emulate.cli import options
from emulate.cli.common import draw, resumable, show, split
from emulate.cli.overwriting import check_outputs
from emulate.cli.reading import (
    bounds_by_column,
    by_column,
    columns_named,
    load_emulator,
    read_for,
    read_matching_study,
    refuse_lost_constraint,
)
from emulate.cli.searching import Answer, InputSearch, check_runs, write_design
from emulate_support.errors import InputError

_DESIGN_RUNS = 10


def sensitivity(
    model: options.ModelFile,
    space: options.Distributions = None,
    sample: options.Sample = None,
    correlation: options.Correlation = None,
    group: options.Groups = None,
    outputs: options.Outputs = None,
    level: options.Level = 0.95,
    plot: options.Plot = None,
    seed: options.Seed = 0,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    output: options.OutputFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Find out which inputs matter.

    Gives each input's share of the output's variance, with an interval.
    """
    check_outputs([output], model, space, sample, plot=plot)
    emulator = load_emulator(model)
    question = read_question(emulator, space, sample, correlation, outputs, decimal=decimal, encoding=encoding)
    result = emulate.sensitivity(emulator, groups=read_groups(group, emulator), level=level, seed=seed, **question)
    show(result, as_json, output)
    draw(result, plot)


def uncertainty(
    model: options.ModelFile,
    space: options.Distributions = None,
    sample: options.Sample = None,
    correlation: options.Correlation = None,
    threshold: options.Thresholds = None,
    quantiles: Annotated[str, typer.Option(metavar="PROBABILITIES", help="Which quantiles to give.")] = "0.05,0.5,0.95",
    noise: Annotated[bool, typer.Option(help="Include a noisy simulator's noise.")] = True,
    outputs: options.Outputs = None,
    level: options.Level = 0.95,
    plot: options.Plot = None,
    seed: options.Seed = 0,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    output: options.OutputFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the output's distribution when the inputs are uncertain.

    Gives its mean, spread, quantiles and chance of passing a threshold, each with an interval.
    """
    check_outputs([output], model, space, sample, plot=plot)
    emulator = load_emulator(model)
    question = read_question(emulator, space, sample, correlation, outputs, decimal=decimal, encoding=encoding)
    question |= {"threshold": read_thresholds(threshold, question["outputs"]), "quantiles": split([quantiles])}
    result = emulate.uncertainty(emulator, noise=noise, level=level, seed=seed, **question)
    show(result, as_json, output)
    draw(result, plot)


def reliability(
    model: options.ModelFile,
    limit: Annotated[
        list[str], typer.Option(metavar="OUTPUT=LOW:HIGH", help="What must hold, as gain=80:90 or stress=:250.")
    ],
    space: options.Distributions = None,
    study: options.SimulatorStudy = None,
    sample: options.Sample = None,
    correlation: options.Correlation = None,
    runs: Annotated[
        int | None,
        typer.Option(
            "--runs", "-n", metavar="N", min=1, help="The most runs to make. By default ten an input, and at least 50."
        ),
    ] = None,
    batch: Annotated[int, typer.Option(metavar="N", help="With --study: how many runs at a time.")] = 1,
    precision: Annotated[
        float, typer.Option(metavar="NUMBER", help="Stop once the chance is known to within this share of it.")
    ] = 0.05,
    noise: Annotated[bool, typer.Option(help="Include a noisy simulator's noise.")] = True,
    level: options.Level = 0.95,
    design: options.Design = None,
    save: options.Save = None,
    plot: options.Plot = None,
    report: options.Report = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    seed: options.Seed = 0,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    output: options.OutputFile = None,
    as_json: options.AsJson = False,
) -> Answer:
    """Find the yield, or the chance of a rare failure.

    Gives the chance that any limit is broken, where that happens, and which inputs drive it. It asks the emulator
    alone, unless --study lets it run the simulator too. --design writes ten runs, unless --runs says how many.
    """
    check_runs(study, design, runs, batch=batch != 1, save=save)
    if sample and (space or study):
        raise InputError("--sample is the whole distribution of the inputs. Give it without --space or --study.")
    search = InputSearch(model, space, study, [sample], [output, design], plot, save, report, needs_region=not sample)
    emulator = search.emulator
    rows = read_for(emulator, emulator.inputs, [sample], decimal=decimal, encoding=encoding) if sample else None
    with resumable():
        result = emulate.reliability(
            emulator,
            search.study.space if search.study else None,
            bounds_by_column(limit, emulator.outputs),
            correlation=read_correlations(correlation),
            sample=rows,
            simulator=search.simulator(workers, scheduler),
            runs=runs if study else None,
            batch=batch,
            precision=precision,
            noise=noise,
            level=level,
            seed=seed,
        )
    show(result, as_json, output)
    answer = search.deliver(result, "The chance of breaking a limit")
    if design:
        write_design(result, _DESIGN_RUNS if runs is None else runs, seed, design)
    return answer


def read_question(
    emulator: emulate.Emulator,
    space: Path | None,
    sample: Path | None,
    correlation: list[str] | None,
    outputs: list[str] | None,
    **reading: Any,
) -> dict[str, Any]:
    """The arguments that say how the inputs vary, and which outputs are meant."""
    if not space and not sample:
        refuse_lost_constraint(emulator)
    return {
        "space": read_matching_study(emulator, space).space if space else None,
        "sample": read_for(emulator, emulator.inputs, [sample], **reading) if sample else None,
        "correlation": read_correlations(correlation),
        "outputs": columns_named(outputs or ["*"], emulator.outputs),
    }


def read_correlations(settings: list[str] | None) -> dict[tuple[str, ...], str] | None:
    pairs = {}
    for option in settings or ():
        names, _, value = option.rpartition("=")
        if len(split([names])) != 2:
            raise InputError(f"--correlation takes two inputs and a number, as in a,b=0.5, not {option!r}.")
        pairs[tuple(split([names]))] = value
    return pairs or None


def read_groups(settings: list[str] | None, emulator: emulate.Emulator) -> dict[str, list[Hashable]]:
    """The inputs in each group of `--group`. A group without a name is named after its inputs."""
    parts = (option.rpartition("=") for option in settings or ())
    return {name or members: columns_named([members], emulator.inputs) for name, _, members in parts}


def read_thresholds(settings: list[str] | None, outputs: Sequence[Hashable]) -> dict[Hashable, list[str]]:
    thresholds: dict[Hashable, list[str]] = {}
    for option in settings or ():
        for name, value in by_column([option], outputs).items():
            thresholds.setdefault(name, []).append(value)
    return thresholds
