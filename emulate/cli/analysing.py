"""`emulate sensitivity` and `emulate uncertainty`."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import emulate
from emulate.cli.common import AsJson, ModelFile, OutputFile, Plot, Seed, check_outputs, draw, show, split
from emulate.cli.reading import Decimal, by_column, load_emulator, read_for, refuse_lost_constraint
from emulate_support.errors import InputError

if TYPE_CHECKING:
    from emulate.emulator.emulator import Emulator

SpaceFile = Annotated[
    Path | None, typer.Option(help="A study file whose [inputs] give distributions. Other inputs span their runs.")
]
Sample = Annotated[Path | None, typer.Option(metavar="TABLE", help="A sample of inputs, in place of --space.")]
Correlation = Annotated[list[str] | None, typer.Option(metavar="A,B=R", help="Of two inputs. Repeatable.")]
Outputs = Annotated[list[str] | None, typer.Option(metavar="COLUMNS", help="The outputs to analyse. By default, all.")]
Groups = Annotated[list[str] | None, typer.Option(metavar="NAME=A,B", help="Inputs to judge as one. Repeatable.")]
Thresholds = Annotated[
    list[str] | None, typer.Option(metavar="[OUTPUT=]VALUE", help="Give the chance of exceeding this. Repeatable.")
]
Level = Annotated[float, typer.Option(help="The probability that each interval holds.")]


def sensitivity(
    model: ModelFile,
    space: SpaceFile = None,
    sample: Sample = None,
    correlation: Correlation = None,
    group: Groups = None,
    outputs: Outputs = None,
    level: Level = 0.95,
    plot: Plot = None,
    seed: Seed = 0,
    decimal: Decimal = None,
    output: OutputFile = None,
    as_json: AsJson = False,
) -> None:
    """Find out which inputs matter.

    Gives each input's share of the output's variance, with an interval.
    """
    check_outputs([output], model, space, sample, plot=plot)
    emulator = load_emulator(model)
    question = read_question(emulator, space, sample, correlation, outputs, decimal)
    result = emulate.sensitivity(emulator, groups=read_groups(group, emulator), level=level, seed=seed, **question)
    show(result, as_json, output)
    draw(result, plot)


def uncertainty(
    model: ModelFile,
    space: SpaceFile = None,
    sample: Sample = None,
    correlation: Correlation = None,
    threshold: Thresholds = None,
    quantiles: Annotated[str, typer.Option(metavar="PROBABILITIES", help="Which quantiles to give.")] = "0.05,0.5,0.95",
    noise: Annotated[bool, typer.Option(help="Include a noisy simulator's noise.")] = True,
    outputs: Outputs = None,
    level: Level = 0.95,
    plot: Plot = None,
    seed: Seed = 0,
    decimal: Decimal = None,
    output: OutputFile = None,
    as_json: AsJson = False,
) -> None:
    """Find the output's distribution when the inputs are uncertain.

    Gives its mean, spread, quantiles and chance of passing a threshold, each with an interval.
    """
    check_outputs([output], model, space, sample, plot=plot)
    emulator = load_emulator(model)
    question = read_question(emulator, space, sample, correlation, outputs, decimal)
    question |= {"threshold": read_thresholds(threshold, question["outputs"]), "quantiles": split([quantiles])}
    result = emulate.uncertainty(emulator, noise=noise, level=level, seed=seed, **question)
    show(result, as_json, output)
    draw(result, plot)


def read_question(
    emulator: Emulator,
    space: Path | None,
    sample: Path | None,
    correlation: list[str] | None,
    outputs: list[str] | None,
    decimal: str | None,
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
        "space": emulate.read_study(space).space if space else None,
        "sample": read_for(emulator, emulator.inputs, [sample], decimal=decimal) if sample else None,
        "correlation": pairs or None,
        "outputs": columns_named(outputs or ["*"], emulator.outputs),
    }


def read_groups(options: list[str] | None, emulator: Emulator) -> dict[str, list[Hashable]]:
    """A group without a name is named by its inputs."""
    parts = (option.rpartition("=") for option in options or ())
    return {name or members: columns_named([members], emulator.inputs) for name, _, members in parts}


def read_thresholds(options: list[str] | None, outputs: Sequence[Hashable]) -> dict[Hashable, list[str]]:
    thresholds: dict[Hashable, list[str]] = {}
    for option in options or ():
        for name, value in by_column([option], outputs).items():
            thresholds.setdefault(name, []).append(value)
    return thresholds


def columns_named(patterns: list[str], columns: Sequence[Hashable]) -> list[Hashable]:
    from emulate.study.tables.names import matching

    named = {str(name): name for name in columns}
    return [named[name] for name in matching(patterns, list(named))]
