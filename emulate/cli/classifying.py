"""`emulate classify`."""

from pathlib import Path
from typing import Annotated

import typer

import emulate
from emulate.cli.common import (
    AsJson,
    Seed,
    check_not_a_table,
    check_output,
    offering_correction,
    show,
    split,
    tell,
    tell_saved,
)
from emulate.cli.reading import Categories, Decimal, Exclude, Inputs, RunId, Sheet


def classify(
    context: typer.Context,
    runs: Annotated[Path, typer.Argument(metavar="RUNS", help="A table of runs.")],
    label: Annotated[str, typer.Option(metavar="COLUMN", help="The column that holds each run's class.")],
    model: Annotated[Path, typer.Option("--model", "-o", help="Where to save the classifier, such as model.emu.")],
    inputs: Inputs = None,
    run_id: RunId = None,
    categories: Categories = None,
    exclude: Exclude = None,
    seed: Seed = 0,
    decimal: Decimal = None,
    sheet: Sheet = None,
    as_json: AsJson = False,
) -> None:
    """Fit a classifier to runs whose result is a class.

    The classes might be crashed and completed. `emulate validate` and `emulate predict` take the saved file.
    """
    from emulate.study.joining import read_runs
    from emulate.study.roles import assign_roles
    from emulate.study.roles.results import as_numbers
    from emulate.study.tables.names import matching

    check_output(model, runs)
    check_not_a_table(model)
    table = read_runs([runs], id=run_id, categories=[label, *(categories or [])], decimal=decimal, sheet=sheet)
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
