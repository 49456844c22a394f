"""`emulate sensitivity` and `emulate uncertainty`."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import emulate
from emulate.cli import options
from emulate.cli.common import draw, show, split
from emulate.cli.overwriting import check_outputs
from emulate.cli.reading import (
    by_column,
    columns_named,
    load_emulator,
    read_for,
    read_matching_study,
    refuse_lost_constraint,
)
from emulate_support.errors import InputError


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
    pairs = {}
    for option in correlation or ():
        names, _, value = option.rpartition("=")
        if len(split([names])) != 2:
            raise InputError(f"--correlation takes two inputs and a number, as in a,b=0.5, not {option!r}.")
        pairs[tuple(split([names]))] = value
    return {
        "space": read_matching_study(emulator, space).space if space else None,
        "sample": read_for(emulator, emulator.inputs, [sample], **reading) if sample else None,
        "correlation": pairs or None,
        "outputs": columns_named(outputs or ["*"], emulator.outputs),
    }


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
