"""`emulate fit`, `emulate classify` and `emulate predict`."""

from __future__ import annotations

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import emulate
from emulate.cli import options
from emulate.cli.common import emit, emit_table, json_text, offering_correction, show, split, tell, tell_saved
from emulate.cli.idle_options import warn_if_given
from emulate.cli.overwriting import check_outputs
from emulate.cli.reading import bounds_by_column, known_noise, noise_columns, read_for, split_fidelity
from emulate.notices import listing, suggestion, warn
from emulate.shell import join_command
from emulate_support.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_MOST_DESCRIBED = 20
_ON_GRADIENTS = (
    "Some columns are named like gradients, which are no inputs. Learn from them with --gradients, or leave them out "
    "by naming the inputs with --inputs."
)
_ESTIMATED_NOISES = ("estimate", "varying")


def _columns(help: str) -> Any:
    return typer.Option(metavar="COLUMNS", help=help)


def fit(
    context: typer.Context,
    tables: Annotated[
        list[Path],
        typer.Argument(metavar="RUNS", help="A table of runs; or one of inputs, then the files of outputs."),
    ],
    model: Annotated[
        Path, typer.Option("--model", "-o", metavar="FILE", help="Where to save the emulator, such as model.emu.")
    ],
    outputs: Annotated[
        list[str] | None, _columns("The results to emulate: columns, curves, or patterns like 'mass_*'.")
    ] = None,
    inputs: options.Inputs = None,
    run_id: options.RunId = None,
    space: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A study file that declares the inputs and outputs.")
    ] = None,
    fidelity: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN[=LEVELS]",
            help="The column that tells cheap runs from dear ones. Larger numbers are dearer, unless the levels are "
            "listed, the cheapest first, as in mesh=coarse,fine.",
        ),
    ] = None,
    categories: options.Categories = None,
    gradients: options.Gradients = None,
    log: Annotated[list[str] | None, _columns("Inputs to treat on a logarithmic scale.")] = None,
    failure_values: Annotated[
        list[str] | None, typer.Option(metavar="NUMBERS", help="Outputs that mark a failed run, such as 0,-999.")
    ] = None,
    partial: Annotated[bool, typer.Option(help="Whether a run that lacks some outputs counts for the others.")] = True,
    exclude: options.Exclude = None,
    bounds: Annotated[
        list[str] | None,
        typer.Option(metavar="[OUTPUT=]LOW:HIGH", help="Limits that an output cannot pass, such as flow=0: or 0:1."),
    ] = None,
    kernel: Annotated[
        str, typer.Option(metavar="NAME", help="auto, or one model: gaussian, matern52, matern32, matern12.")
    ] = "auto",
    trend: Annotated[
        str, typer.Option(metavar="NAME", help="The regression mean: auto, constant, linear or quadratic.")
    ] = "auto",
    transform: Annotated[str, typer.Option(metavar="NAME", help="Of the outputs: auto, none, log or boxcox.")] = "auto",
    noise: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND",
            help="For a random simulator: estimate (one level), varying (with the inputs: heteroscedastic), "
            "or known standard deviations as [OUTPUT=]COLUMN or a number.",
        ),
    ] = None,
    prior: Annotated[str, typer.Option(metavar="NAME", help="On the correlation lengths: robust or flat.")] = "robust",
    inference: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="auto, exact, vecchia (for many runs), or mcmc to allow for uncertain hyperparameters."
        ),
    ] = "auto",
    layout: Annotated[
        str, typer.Option(metavar="NAME", help="Of many outputs: auto, separate, field or aligned.")
    ] = "auto",
    seed: options.Seed = 0,
    along: options.Along = None,
    missing: options.Missing = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    as_json: options.AsJson = False,
) -> None:
    """Fit an emulator to a table of runs, and save it."""
    from emulate.study.gradients import derivative_columns, found_by_pattern, likely_pattern
    from emulate.study.joining import read_runs
    from emulate.study.roles import assign_roles
    from emulate.study.roles.assignment import DoubtfulRoles, likely_axis
    from emulate.study.tables.names import matching

    check_outputs([], *tables, space, model=model)
    if space and (log or categories):
        raise InputError(f"--log and --categories cannot go with --space. Declare those inputs in {space}.")
    study = emulate.read_study(space) if space else None
    categories = study.text_inputs if study else categories or []
    reading: dict[str, Any] = {"missing": split(missing), "decimal": decimal, "sheet": sheet, "encoding": encoding}
    reading["fidelity"] = fidelity.partition("=")[0] if fidelity else study and study.space.fidelity
    table = read_runs(tables, id=run_id, along=along, categories=categories, **reading)
    estimated_noise = noise[0] if noise and len(noise) == 1 and noise[0] in _ESTIMATED_NOISES else None
    sd_columns = [] if estimated_noise else noise_columns(noise)
    for name in (name for name in sd_columns if name not in table):
        nearest = suggestion(name, [*_ESTIMATED_NOISES, *table])
        raise InputError(f"--noise takes estimate, varying, a number or a column, not {name!r}. {nearest}")
    sds, table = table[sd_columns], table.drop(columns=sd_columns)
    declared = study.derivative_columns(list(table)) if study else []
    whole, table = table, table.drop(columns=derivative_columns(gradients, list(table)) if gradients else declared)
    if study:
        inputs, categories = inputs or study.input_columns(table), matching(categories, list(table), required=False)
        found = study.output_columns([name for name in table if name not in study.space])
        outputs = outputs or [column for name, columns in found.items() for column in columns or [name]]
    table, levels = split_fidelity(table, fidelity)
    inputs = inputs and [name for name in split(inputs) if levels is None or name != levels.name]
    if not outputs:
        raise InputError(f"Name the results to emulate with --outputs. The columns are {listing(table.columns, 25)}.")
    with offering_correction(context):
        try:
            named: dict[str, Any] = {"outputs": outputs, "inputs": inputs, "id": run_id, "categories": categories}
            roles = assign_roles(table, **named, has_gradients=bool(gradients or declared))
        except DoubtfulRoles:
            if not gradients and (pattern := likely_pattern(list(table))):
                raise DoubtfulRoles(_ON_GRADIENTS, {"--gradients": pattern}) from None
            raise
    whole, x, y = whole.set_axis(roles.x.index), list(roles.x), list(roles.y)
    derivatives = (
        found_by_pattern(gradients, whole, y, x) if gradients else study.gradients_in(whole, y) if study else {}
    )
    more = {"Noise:    ": sd_columns, "Gradients of: ": list(derivatives)}
    more |= {"Fidelity: ": [] if levels is None else [str(levels.name)]}
    tell(f"{roles}\n" + "".join(f"{role}{listing(names, 15)}\n" for role, names in more.items() if names))
    if not along and (axis := likely_axis(table, roles)):
        warn(
            f"Each run has several rows, whose inputs differ only in {axis!r}. They are taken for separate runs, which "
            f"flatters a cross-validation. If they are curves, add --along {join_command([axis])}."
        )
    own_noise = estimated_noise or (known_noise(noise, sds.set_axis(roles.y.index), list(roles.y)) if noise else None)
    emulator = emulate.fit(
        roles.x if levels is None else roles.x.assign(**{str(levels.name): levels.array}),
        roles.y,
        fidelity=None if levels is None else levels.name,
        space=study.space if study else roles.space(log or (), split(exclude)),
        gradients=derivatives or None,
        kernel=kernel,
        trend=trend,
        transform=transform,
        noise=study.settings.noise if study and not noise else own_noise,
        prior=prior,
        bounds=(study.bounds_of(list(roles.y)) if study else {}) | bounds_by_column(bounds, list(roles.y)),
        units=study.units_of([*roles.x, *roles.y]) if study else None,
        failure_values=[_failure_value(text) for text in split(failure_values)],
        partial=partial and (not study or study.settings.partial),
        exclude=split(exclude),
        inference=inference,
        layout=layout,
        seed=seed,
    )
    emulator.save(model)
    emit(json_text(_summary(emulator)) if as_json else "\n".join([*_fidelities(emulator), _description(emulator)]))
    tell_saved(model)


def classify(
    context: typer.Context,
    runs: Annotated[Path, typer.Argument(metavar="RUNS", help="A table of runs.")],
    label: Annotated[str, typer.Option(metavar="COLUMN", help="The column that holds each run's class.")],
    model: Annotated[
        Path, typer.Option("--model", "-o", metavar="FILE", help="Where to save the classifier, such as model.emu.")
    ],
    inputs: options.Inputs = None,
    run_id: options.RunId = None,
    categories: options.Categories = None,
    exclude: options.Exclude = None,
    seed: options.Seed = 0,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    as_json: options.AsJson = False,
) -> None:
    """Fit a classifier to runs whose result is a class.

    The classes might be crashed and completed. `emulate validate` and `emulate predict` take the saved file.
    """
    from emulate.study.joining import read_runs
    from emulate.study.roles import assign_roles
    from emulate.study.roles.results import as_numbers
    from emulate.study.tables.names import matching

    check_outputs([], runs, model=model)
    reading: dict[str, Any] = {"decimal": decimal, "sheet": sheet, "encoding": encoding}
    table = read_runs([runs], id=run_id, along=None, categories=[label, *(categories or [])], **reading)
    labels = table[matching([label], list(table))]
    coded = table.assign(**{name: as_numbers(column) for name, column in labels.items()})
    with offering_correction(context):
        roles = assign_roles(coded, outputs=[label], inputs=inputs, id=run_id, categories=categories or [])
    tell(f"{roles}\n")
    classifier = emulate.classify(
        roles.x,
        labels.set_axis(roles.x.index),
        space=roles.space(exclude=split(exclude)),
        exclude=split(exclude),
        seed=seed,
    )
    classifier.save(model)
    show(classifier, as_json)
    tell_saved(model)


def predict(
    context: typer.Context,
    model: options.ModelFile,
    points: Annotated[Path, typer.Argument(metavar="POINTS", help="A table with a column for each input.")],
    output: options.OutputFile = None,
    level: options.Level = 0.95,
    noise: Annotated[bool, typer.Option(help="For a random simulator: predict a new run, or else the mean.")] = True,
    run_id: options.RunId = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    as_json: options.AsJson = False,
) -> None:
    """Predict the simulator at new points.

    Writes a table of the points, with each output's mean, standard deviation and interval.
    """
    check_outputs([output], model, points)
    emulator = emulate.load(model)
    if isinstance(emulator, emulate.Classifier):
        warn_if_given(context, ["level", "noise"], "on a classifier")
    x = read_for(emulator, emulator.inputs, [points], run_id, decimal=decimal, sheet=sheet, encoding=encoding)
    emit_table(_predictions(emulator, x, noise, level), as_json, output)


def _predictions(model: emulate.Emulator | emulate.Classifier, x: pd.DataFrame, noise: bool, level: float) -> Any:
    import pandas as pd

    if isinstance(model, emulate.Classifier):
        return pd.concat([x, model.to_frame(x)], axis=1)
    prediction = model.predict(x, noise=noise)
    marks = {"outside_runs": prediction.outside}
    marks |= {"failure_probability": model.failure_probability(x)} if model.runs.lacking.any() else {}
    if model.runs.partial.any() and len(model.outputs) <= _MOST_DESCRIBED:
        marks |= {f"{name}_failure_probability": model.failure_probability(x, name) for name in model.outputs}
    return pd.concat([x, prediction.to_frame(level), pd.DataFrame(marks, x.index)], axis=1)


def _failure_value(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"The failure value {text!r} is not a number. For a word, use --missing.") from None


def _fidelities(emulator: emulate.Emulator) -> list[str]:
    from emulate.emulator.summary.fidelities import describe_fidelities

    return [textwrap.fill(each, 100) + "\n" for each in describe_fidelities(emulator.runs, emulator.structures)]


def _description(emulator: emulate.Emulator) -> str:
    """One output's model in full, a field's in a sentence, or each of several in brief."""
    from emulate.emulator.summary.description import describe_fields, describe_links
    from emulate.emulator.summary.details import in_brief
    from emulate.emulator.summary.gradients import describe_gradients

    if len(emulator.outputs) == 1:
        return str(emulator.details())
    lines = [textwrap.fill(field, 100) for field in describe_fields(emulator.blocks, emulator.outputs)]
    if not (singles := [name for name in emulator.outputs if not emulator.block_of(name)[0].is_field]):
        return "\n".join(lines)
    lines += [textwrap.fill(in_brief(emulator.details(name)), 100) for name in singles[:_MOST_DESCRIBED]]
    lines += ["..."] * (len(singles) > _MOST_DESCRIBED)
    for name in singles[:_MOST_DESCRIBED]:
        lines += [f"{name}: {sentence}" for sentence in describe_gradients(emulator.block_of(name)[0])[:1]]
    lines += describe_links(emulator.blocks, emulator.outputs)[:_MOST_DESCRIBED]
    return "\n".join([*lines, "The report of `emulate validate --report` describes the models in full."])


def _summary(emulator: emulate.Emulator) -> dict[str, Any]:
    return {
        "inputs": emulator.inputs,
        "runs": emulator.runs.used.sum(),
        "notes": emulator.notes,
        "outputs": {name: vars(emulator.details(name)) for name in emulator.outputs},
    }
