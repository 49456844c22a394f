"""`emulate fit` and `emulate predict`."""

from __future__ import annotations

import shlex
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import emulate
from designs.errors import InputError
from emulate.cli.common import (
    AsJson,
    ModelFile,
    OutputFile,
    Seed,
    check_not_a_table,
    check_output,
    emit,
    emit_table,
    json_text,
    split,
    tell,
)
from emulate.cli.reading import (
    Along,
    Decimal,
    Missing,
    RunId,
    Sheet,
    bounds_by_column,
    known_noise,
    noise_columns,
    read_for,
    read_runs,
    with_categories,
)
from emulate.notices import listing, suggestion

if TYPE_CHECKING:
    import pandas as pd

    from designs.space import Space


_DESCRIBED = 20
_FOUND_NOISES = ("estimate", "varying")


def _columns(help: str) -> Any:
    return typer.Option(metavar="COLUMNS", help=help)


def fit(
    context: typer.Context,
    tables: Annotated[
        list[Path],
        typer.Argument(metavar="RUNS", help="A table of runs; or one of inputs, then the files of outputs."),
    ],
    model: Annotated[Path, typer.Option("--model", "-o", help="Where to save the emulator, such as model.emu.")],
    outputs: Annotated[list[str] | None, _columns("The results to emulate: names, or patterns like 'mass_*'.")] = None,
    inputs: Annotated[list[str] | None, _columns("The inputs. By default, all the other columns.")] = None,
    run_id: RunId = None,
    space: Annotated[Path | None, typer.Option(help="A study file that declares the inputs and outputs.")] = None,
    categories: Annotated[list[str] | None, _columns("Inputs that are categories, even if numbered.")] = None,
    log: Annotated[list[str] | None, _columns("Inputs to treat on a logarithmic scale.")] = None,
    failure_values: Annotated[
        list[str] | None, typer.Option(metavar="NUMBERS", help="Outputs that mark a failed run, such as 0,-999.")
    ] = None,
    exclude: Annotated[list[str] | None, typer.Option(metavar="IDS", help="Runs to leave out.")] = None,
    bounds: Annotated[
        list[str] | None,
        typer.Option(metavar="[OUTPUT=]LOW:HIGH", help="Limits that an output cannot pass, such as flow=0: or 0:1."),
    ] = None,
    kernel: Annotated[str, typer.Option(help="auto, or one model: gaussian, matern52, matern32, matern12.")] = "auto",
    trend: Annotated[str, typer.Option(help="The regression mean: auto, constant, linear or quadratic.")] = "auto",
    transform: Annotated[str, typer.Option(help="Of the outputs: auto, none, log or boxcox.")] = "auto",
    noise: Annotated[
        list[str] | None,
        typer.Option(
            metavar="estimate|varying|[OUTPUT=]COLUMN",
            help="For a random simulator: find one level, or one that varies with the inputs; or take known standard "
            "deviations from a column, or as a number.",
        ),
    ] = None,
    prior: Annotated[str, typer.Option(help="On the correlation lengths: robust or flat.")] = "robust",
    inference: Annotated[
        str, typer.Option(help="auto, exact, vecchia (for many runs), or mcmc to allow for uncertain parameters.")
    ] = "auto",
    layout: Annotated[str, typer.Option(help="Of many outputs: auto, separate, or field for one basis.")] = "auto",
    seed: Seed = 0,
    along: Along = None,
    missing: Missing = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    as_json: AsJson = False,
) -> None:
    """Fit an emulator to a table of runs, and save it."""
    from emulate.study.names import matching
    from emulate.study.roles import DoubtfulRoles, assign_roles

    check_output(model, *tables, space)
    check_not_a_table(model)
    if space and (log or categories):
        raise InputError(f"--log and --categories cannot go with --space. Declare those inputs in {space}.")
    study = emulate.read_study(space) if space else None
    declared = study.space if study else None
    if declared:
        categories = [name for name in declared if str in map(type, declared[name].levels)]
    table = read_runs(tables, run_id, along, categories or [], missing=missing, decimal=decimal, sheet=sheet)
    if study:
        inputs = inputs or [name for name in study.space if name in table or study.space[name].kind != "fixed"]
        outputs = outputs or [name if name in table else f"{name}_*" for name in study.outputs]
    if not outputs:
        raise InputError(f"Name the results to emulate with --outputs. The columns are {listing(table.columns, 25)}.")
    found_noise = noise[0] if noise and len(noise) == 1 and noise[0] in _FOUND_NOISES else None
    sd_columns = [] if found_noise else noise_columns(noise)
    for name in (name for name in sd_columns if name not in table):
        nearest = suggestion(name, [*_FOUND_NOISES, *table])
        raise InputError(f"--noise takes estimate, varying, a number or a column, not {name!r}. {nearest}")
    sds, table = table[sd_columns], table.drop(columns=sd_columns)
    try:
        roles = assign_roles(table, outputs=outputs, inputs=inputs, id=run_id, categories=categories or [])
    except DoubtfulRoles as doubt:
        corrected = shlex.join(["emulate", *context.obj, *(word for pair in doubt.options.items() for word in pair)])
        raise InputError(f"{doubt}\n\nThe corrected command:\n  {corrected}") from None
    tell(f"{roles}\n" + (f"Noise:    {listing(sd_columns, 15)}\n" if sd_columns else ""))
    own_noise = found_noise or (known_noise(noise, sds.set_axis(roles.y.index), list(roles.y)) if noise else None)
    x = with_categories(roles.x, categories)
    emulator = emulate.fit(
        x,
        roles.y,
        space=_space_with_logs(x, matching(log, list(x))) if log else declared,
        kernel=kernel,
        trend=trend,
        transform=transform,
        noise=study.settings.noise if study and not noise else own_noise,
        prior=prior,
        bounds=bounds_by_column(bounds, list(roles.y)),
        failure_values=[_failure_value(text) for text in split(failure_values)],
        exclude=split(exclude),
        inference=inference,
        layout=layout,
        seed=seed,
    )
    emulator.save(model)
    emit(json_text(_summary(emulator)) if as_json else _account(emulator))
    tell(f"\nWrote {model}. Before you rely on it, run: {shlex.join(['emulate', 'validate', str(model)])}")


def predict(
    model: ModelFile,
    points: Annotated[Path, typer.Argument(metavar="POINTS", help="A table with a column for each input.")],
    output: OutputFile = None,
    level: Annotated[float, typer.Option(help="The probability that each interval holds.")] = 0.95,
    noise: Annotated[bool, typer.Option(help="For a random simulator: predict a new run, or else the mean.")] = True,
    run_id: RunId = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    as_json: AsJson = False,
) -> None:
    """Predict the simulator at new points.

    Writes a table of the points, with each output's mean, standard deviation and interval.
    """
    check_output(output, model, points)
    emulator = emulate.load(model)
    x = read_for(emulator, emulator.inputs, [points], run_id, decimal=decimal, sheet=sheet)
    table = _predictions(emulator, x, noise, level)
    emit_table(table, as_json, output)


def _predictions(model: emulate.Emulator | emulate.Classifier, x: pd.DataFrame, noise: bool, level: float) -> Any:
    import pandas as pd

    if isinstance(model, emulate.Classifier):
        return pd.concat([x, model.to_frame(x)], axis=1)
    prediction = model.predict(x, noise=noise)
    marks = {"outside_runs": prediction.outside}
    marks |= {"failure_probability": model.failure_probability(x)} if model.runs.failed.any() else {}
    return pd.concat([x, prediction.to_frame(level), pd.DataFrame(marks, x.index)], axis=1)


def _space_with_logs(x: pd.DataFrame, logarithmic: list[str]) -> Space:
    """The region that the runs span."""
    import designs

    inputs: dict[str, Any] = {}
    for name, column in x.items():
        values = sorted(column.dropna().unique().tolist())
        if name in logarithmic and (column.dtype.kind not in "fiu" or (column <= 0).any()):
            raise InputError(f"Column {name!r} is not a positive number in every run, so it cannot go with --log.")
        if column.dtype.kind not in "fiu" or len(values) < 2:
            inputs[name] = values
        elif name in logarithmic:
            inputs[name] = designs.LogRange(values[0], values[-1])
        elif all(value % 1 == 0 for value in values):
            inputs[name] = designs.Integer(int(values[0]), int(values[-1]))
        else:
            inputs[name] = values[0], values[-1]
    return designs.Space(inputs)


def _failure_value(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"The failure value {text!r} is not a number. For a word, use --missing.") from None


def _account(emulator: emulate.Emulator) -> str:
    """One output's model in full, a field's in a sentence, or the first sentence of each of several."""
    from emulate.emulator.description import describe_field
    from emulate.emulator.field import Field

    if len(emulator.outputs) == 1:
        return str(emulator.details())
    if isinstance(emulator.blocks[0], Field):
        return textwrap.fill(describe_field(emulator.blocks[0]), 100)
    lines = [emulator.details(name).description.partition(". ")[0] + "." for name in emulator.outputs[:_DESCRIBED]]
    lines += ["..."] * (len(emulator.outputs) > _DESCRIBED)
    return "\n".join([*lines, "The report of `emulate validate --report` describes the models in full."])


def _summary(emulator: emulate.Emulator) -> dict[str, Any]:
    return {
        "inputs": emulator.inputs,
        "runs": emulator.runs.used.sum(),
        "notes": emulator.notes,
        "outputs": {name: vars(emulator.details(name)) for name in emulator.outputs},
    }
