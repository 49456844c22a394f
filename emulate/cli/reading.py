"""Reading what a command is given: emulators, tables, and options that give columns a value."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import emulate
from emulate.cli.common import split, tell
from emulate.notices import listing
from emulate_support.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from emulate.study.study_file import Study


def load_emulator(model: Path) -> emulate.Emulator:
    from emulate.analysis.required import require_emulator

    return require_emulator(emulate.load(model), str(model))


def refuse_lost_constraint(emulator: emulate.Emulator) -> None:
    """A model file holds no code, so a constraint has to be given again."""
    from designs.space import MissingConstraint

    if emulator.space and isinstance(emulator.space.constraint, MissingConstraint):
        raise InputError("The emulator was fitted under a constraint, which its file lacks. Add --space study.toml.")


def read_study_for(emulator: emulate.Emulator, path: Path | None) -> Study | None:
    """The study file that says where to search, or None to search the emulator's own region."""
    if path:
        return read_matching_study(emulator, path)
    refuse_lost_constraint(emulator)
    if not emulator.space:
        tell("The inputs stay within the range of the runs. For other ranges, add --space study.toml.")
    return None


def read_matching_study(emulator: emulate.Emulator, path: Path) -> Study:
    """A study file, unless it has changed an input that was the same in all the emulator's runs."""
    from emulate.analysis.required import require_same_constants

    study = emulate.read_study(path)
    require_same_constants(emulator, study.space, path)
    return study


def read_for(
    emulator: emulate.Emulator | emulate.Classifier,
    columns: Sequence[Hashable],
    paths: Sequence[Path],
    run_id: list[str] | None = None,
    along: str | None = None,
    missing: list[str] | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """These of an emulator's columns from a table, labelled by its run ids. Constant inputs may be left out."""
    from emulate.emulator.data.grids.tables import on_grids_of
    from emulate.study.joining import read_runs
    from emulate.study.roles.assignment import select_columns
    from emulate.study.tables.arrays import is_nameless
    from emulate.study.tables.names import called
    from emulate.study.tables.reading import about_file

    words = text_inputs(emulator)
    if isinstance(emulator, emulate.Classifier) and emulator.output in columns:
        words.append(str(emulator.output))
    reading["fidelity"] = (fidelity := emulator.runs.fidelity) and str(fidelity.name)
    table = read_runs(paths, id=run_id, along=along, onto=columns, categories=words, missing=split(missing), **reading)
    if is_nameless(paths, table) and set(table).isdisjoint(columns) and table.shape[1] == len(columns):
        table = table.set_axis([str(name) for name in columns], axis=1)
    table = on_grids_of(table, columns)
    if fidelity and called(str(fidelity.name), list(table)):
        columns = [*columns, fidelity.name]
    absent = [name for name in emulator.encoding.constants if not called(str(name), list(table))]
    table = table.assign(**{str(name): column.iloc[0] for name, column in emulator.runs.used_x[absent].items()})
    with about_file(paths[0]):
        return select_columns(table, [str(name) for name in columns], id=run_id).set_axis(list(columns), axis=1)


def split_fidelity(table: pd.DataFrame, option: str | None) -> tuple[pd.DataFrame, pd.Series | None]:
    """The table without the column that `--fidelity` names, and that column, in the order of any levels listed."""
    import pandas as pd

    from emulate.emulator.data.columns import as_text
    from emulate.study.tables.names import matching

    if option is None:
        return table, None
    name, _, listed = option.partition("=")
    column = table[matching([name], list(table))[0]]
    if levels := list(dict.fromkeys(split([listed]))):
        texts = column.map(as_text, na_action="ignore")
        if others := sorted(set(texts.dropna()) - set(levels)):
            raise InputError(f"--fidelity lists {listing(levels)}, but {name!r} also holds {listing(others)}.")
        column = texts.astype(pd.CategoricalDtype(levels, ordered=True))
    return table.drop(columns=column.name), column


def read_check(
    emulator: emulate.Emulator | emulate.Classifier,
    paths: Sequence[Path] | None,
    noise: list[str] | None,
    run_id: list[str] | None,
    along: str | None,
    gradients: str | None = None,
    **reading: Any,
) -> dict[str, Any]:
    """The arguments by which `emulate.validate` takes validation runs."""
    from emulate.study.gradients import gradients_in, like_those_of

    if not paths:
        return {"noise": noise, "gradients": gradients}
    outputs, derivatives = outputs_of(emulator), like_those_of(emulator.runs, gradients) if gradients else {}
    columns = list(dict.fromkeys([*emulator.inputs, *outputs, *noise_columns(noise)]))
    columns += [column for by_input in derivatives.values() for column in by_input.values()]
    table = read_for(emulator, columns, paths, run_id, along, **reading)
    sds = known_noise(noise, table, outputs) if noise else None
    return {"x": table, "noise": sds, "gradients": gradients_in(table, derivatives) or None}


def outputs_of(model: emulate.Emulator | emulate.Classifier) -> list[Hashable]:
    return [model.output] if isinstance(model, emulate.Classifier) else model.outputs


def text_inputs(model: emulate.Emulator | emulate.Classifier) -> list[str]:
    """The inputs whose cells must be read as text, even where they look like numbers."""
    return [str(name) for name, column in model.runs.x.items() if str in map(type, column.unique())]


def noise_columns(settings: list[str] | None) -> list[str]:
    """The columns that `--noise` names."""
    values = (setting.rpartition("=")[2].strip() for setting in split(settings))
    return list(dict.fromkeys(value for value in values if _as_number(value) is None))


def known_noise(settings: list[str], table: pd.DataFrame, outputs: Sequence[Hashable]) -> pd.DataFrame:
    """A standard deviation for each run and output, from options that give each output a column or a number."""
    import pandas as pd

    sources = by_column(settings, outputs)
    if without := [name for name in outputs if name not in sources]:
        raise InputError(f"--noise gives none for {listing(without)}. Add it, as in --noise {without[0]}=0.1.")
    if not all("=" in s for s in split(settings)[1:]):
        raise InputError(f"Say which output each noise is for, as in --noise {outputs[0]}=COLUMN.")
    sds = {name: table[source] if source in table else _as_number(source) for name, source in sources.items()}
    return pd.DataFrame(sds, table.index)


def _as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def columns_named(patterns: list[str], columns: Sequence[Hashable]) -> list[Hashable]:
    """The columns that names or patterns select. An option is text, but a column's name may be a number."""
    from emulate.study.tables.names import matching

    named = {str(name): name for name in columns}
    return [named[name] for name in matching(patterns, list(named), curves=True)]


def by_column(settings: list[str] | None, columns: Sequence[Hashable]) -> dict[Any, str]:
    """Each column's value, from options such as `flow=0.5`, `'mass_*=2%'` or `a=1,b=2`. A value alone is for all."""
    values: dict[Any, str] = {}
    for option in settings or ():
        for setting in option.split(",") if all("=" in part for part in option.split(",")) else [option]:
            pattern, _, value = setting.rpartition("=")
            values |= dict.fromkeys(columns_named([pattern or "*"], columns), value.strip())
    return values


def bounds_by_column(settings: list[str] | None, columns: Sequence[Hashable]) -> dict[Any, Any]:
    """Each column's lower and upper bound, from options such as `flow=0:1` or `stress=:250`."""
    return {name: _ends(text) for name, text in by_column(settings, columns).items()}


def _ends(text: str) -> tuple[float | None, float | None]:
    try:
        low, high = (float(end) if end.strip() else None for end in text.split(":"))
    except ValueError:
        raise InputError(f"Give bounds as LOW:HIGH, such as 0:1, or 0: for no upper one, not {text!r}.") from None
    return low, high
