"""`emulate classify`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import emulate
from emulate.cli.common import AsJson, Seed, check_not_a_table, check_output, show, split, tell
from emulate.cli.reading import Decimal, RunId, Sheet, read_runs, with_categories


def classify(
    runs: Annotated[Path, typer.Argument(metavar="RUNS", help="A table of runs.")],
    label: Annotated[str, typer.Option(metavar="COLUMN", help="The column that holds each run's class.")],
    model: Annotated[Path, typer.Option("--model", "-o", help="Where to save the classifier, such as model.emu.")],
    inputs: Annotated[
        list[str] | None, typer.Option(metavar="COLUMNS", help="The inputs. By default, all the other columns.")
    ] = None,
    run_id: RunId = None,
    categories: Annotated[
        list[str] | None, typer.Option(metavar="COLUMNS", help="Inputs that are categories, even if numbered.")
    ] = None,
    exclude: Annotated[list[str] | None, typer.Option(metavar="IDS", help="Runs to leave out.")] = None,
    seed: Seed = 0,
    decimal: Decimal = None,
    sheet: Sheet = None,
    as_json: AsJson = False,
) -> None:
    """Fit a classifier to runs whose result is a class.

    The classes might be crashed and completed. `emulate validate` and `emulate predict` take the saved file.
    """
    from emulate.study.names import matching
    from emulate.study.results import as_numbers
    from emulate.study.roles import assign_roles

    check_output(model, runs)
    check_not_a_table(model)
    table = read_runs([runs], run_id, None, [label, *(categories or [])], decimal=decimal, sheet=sheet)
    labels = table[matching([label], list(table))]
    coded = table.assign(**{name: as_numbers(column) for name, column in labels.items()})
    roles = assign_roles(coded, outputs=[label], inputs=inputs, id=run_id, categories=categories or [])
    tell(f"{roles}\n")
    x = with_categories(roles.x, categories)
    classifier = emulate.classify(x, labels.set_axis(x.index), exclude=split(exclude), seed=seed)
    classifier.save(model)
    show(classifier, as_json)
    tell(f"\nWrote {model}. Before you rely on it, run: {shlex.join(['emulate', 'validate', str(model)])}")
