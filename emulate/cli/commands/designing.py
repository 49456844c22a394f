"""`emulate init`, `emulate design` and `emulate next`."""

from collections.abc import Hashable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import emulate
from emulate.cli import options
from emulate.cli.common import emit_table, split, tell
from emulate.cli.overwriting import check_outputs
from emulate.cli.reading import by_column, columns_named, load_emulator, read_for, read_study_for
from emulate.notices import listing
from emulate.shell import join_command
from emulate_support.errors import InputError


def init(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="The file to write.")] = Path("study.toml"),
    solver: Annotated[
        str | None, typer.Option("--for", metavar="SOLVER", help="ngspice or calculix: a study that runs as it is.")
    ] = None,
) -> None:
    """Write a commented study file to start from."""
    from emulate.study.example import write_example

    path = path / "study.toml" if path.is_dir() else path
    written = listing(write_example(path, solver))
    advice = "Try it as it is, or put in your own model" if solver else "Put in your inputs, outputs and simulator"
    tell(f"Wrote {written}. {advice}, then run: emulate study {join_command([path])}")


def design(
    study_file: options.StudyFile,
    n: Annotated[
        int | None,
        typer.Option(
            "--runs",
            "-n",
            metavar="N",
            help="How many. By default ten for each input, or with --validation three for each and at least 20.",
        ),
    ] = None,
    output: options.OutputFile = None,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="maxpro (the default), maximin, close-pairs, latin-hypercube, sobol, halton, factorial, "
            "fractional-factorial, plackett-burman, box-behnken or central-composite.",
        ),
    ] = None,
    extend: Annotated[
        list[Path] | None, typer.Option(metavar="RUNS", help="Give more runs, in the gaps among these. Repeatable.")
    ] = None,
    validation: Annotated[
        list[Path] | None, typer.Option(metavar="RUNS", help="Give runs that check an emulator of these. Repeatable.")
    ] = None,
    effort: Annotated[str | None, typer.Option(metavar="NAME", help="Of the search: low, default or high.")] = None,
    nested: Annotated[
        list[str] | None,
        typer.Option(metavar="COUNTS", help="Runs at each fidelity, the cheapest first, such as 80,12."),
    ] = None,
    levels: Annotated[int | None, typer.Option(metavar="N", help="Of each input, in a factorial design.")] = None,
    seed: options.StudySeed = None,
    encoding: options.Encoding = None,
    as_json: options.AsJson = False,
) -> None:
    """Choose where to run the simulator.

    Writes a table with a run id and a column for each input.
    """
    import pandas as pd

    import designs
    from emulate.study.tables.ids import numbered_after

    earlier_files = [*(extend or ()), *(validation or ())]
    if (extend and validation) or (earlier_files and (method or levels)) or (validation and effort):
        raise InputError(
            "Give only one of --method, --extend and --validation, and no setting that belongs to another."
        )
    if nested and (earlier_files or method or levels or n):
        raise InputError("--nested gives the numbers of runs and the design. Leave out the other ways to choose them.")
    study = emulate.read_study(study_file).with_settings(seed=seed)
    space, seed = study.space, study.settings.seed
    check_outputs([output], study_file, *earlier_files, can_remake=partial(_is_design, space.names))
    if n is None and not validation and designs.takes_size(method or designs.DEFAULT_METHOD):
        n = max(10, 10 * sum(item.kind != "fixed" for item in space.inputs))
    settings: dict[str, Any] = {
        name: value for name, value in {"effort": effort, "levels": levels}.items() if value is not None
    }
    earlier = [space.select(study.read_design(path, encoding=encoding)) for path in earlier_files]
    if nested:
        counts: list[Any] = [_number_or_text(count) for count in split(nested)]
        points = designs.nested(space, counts, seed, **settings)
    elif earlier:
        choose: Any = designs.extend if extend else designs.validation
        points = choose(space, pd.concat(earlier), n, seed, **settings)
    else:
        points = designs.generate(method or designs.DEFAULT_METHOD, space, n, seed, **settings)
    emit_table(numbered_after(points, earlier), as_json, output)


def next_runs(
    model: options.ModelFile,
    n: Annotated[int, typer.Option("--runs", "-n", metavar="N", help="How many runs to choose.")] = 10,
    output: options.OutputFile = None,
    space: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A study file with the inputs' ranges and any constraint.")
    ] = None,
    pending: Annotated[
        list[Path] | None, typer.Option(metavar="RUNS", help="Runs that are begun or planned. Repeatable.")
    ] = None,
    outputs: Annotated[
        list[str] | None, typer.Option(metavar="COLUMNS", help="The outputs to improve. By default, all.")
    ] = None,
    threshold: Annotated[
        list[str] | None, typer.Option(metavar="[OUTPUT=]VALUE", help="Refine the contour where this is crossed.")
    ] = None,
    costs: Annotated[
        list[str] | None,
        typer.Option(metavar="NUMBERS", help="What a run costs at each fidelity, such as 1,20, to choose among them."),
    ] = None,
    adapt: Annotated[bool, typer.Option(help="Go where the runs so far were hardest to predict.")] = True,
    seed: options.Seed = 0,
    encoding: options.Encoding = None,
    as_json: options.AsJson = False,
) -> None:
    """Choose the runs that would improve an emulator most.

    Writes a table as `emulate design` does, with the most useful run first.
    """
    import pandas as pd

    from emulate.study.tables.ids import numbered_after

    emulator = load_emulator(model)
    columns = emulator.inputs
    if emulator.fidelity:
        columns.insert(emulator.fidelity.position, emulator.fidelity.name)
    check_outputs([output], model, space, *pending or (), can_remake=partial(_is_design, columns))
    study = read_study_for(emulator, space)
    begun = [read_for(emulator, emulator.inputs, [path], encoding=encoding) for path in pending or ()]
    points = emulate.next_runs(
        emulator,
        n,
        space=study.space if study else None,
        pending=pd.concat(begun) if begun else None,
        outputs=columns_named(outputs, emulator.outputs) if outputs else None,
        tolerance=study.tolerance(list(map(str, emulator.outputs))) if study else None,
        threshold=by_column(threshold, emulator.outputs),
        costs=[_number_or_text(cost) for cost in split(costs)] if costs else None,
        adapt=adapt,
        seed=seed,
    )
    if not isinstance(points, pd.DataFrame):
        points = pd.DataFrame(points, columns=study.space.names if study else columns)
    emit_table(numbered_after(points, [emulator.runs.x, *begun]), as_json, output)


def _number_or_text(text: str) -> Any:
    """Text that is no number is passed on as it is, so that the message that refuses it can show it."""
    import pandas as pd

    try:
        return pd.to_numeric(text)
    except ValueError:
        return text


def _is_design(inputs: Sequence[Hashable], table: Path) -> bool:
    """Whether the table has just the columns of a design for these inputs, and so holds no results."""
    from emulate.study.tables.reading import read_table

    return list(read_table(table)) == ["run", *map(str, inputs)]
