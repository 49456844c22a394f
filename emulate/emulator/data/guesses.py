"""Sentences on the roles and types of columns that were guessed, and could be meant otherwise."""

from collections.abc import Collection, Hashable

import pandas as pd

from emulate.emulator.data.columns import RUN_NAME, is_count, is_inner_diameter, plain
from emulate.notices import listing


def guesses(inputs: pd.DataFrame, labels: Collection[Hashable], declared: Collection[Hashable] | None) -> list[str]:
    """About a table of inputs, whose columns `labels` were taken to label the runs. A space `declared` the inputs."""
    remarks = [
        f"Column {name!r} was taken as a label of the runs. If it is an input, rename it or declare it in `space`."
        for name in labels
        if not _is_surely_label(name, inputs[name])
    ]
    others = [name for name in inputs if name not in labels]
    if declared is not None:
        left = [repr(name) for name in others if name not in declared and inputs[name].nunique() > 1]
        return remarks + [f"Not in the space, and so not taken as inputs: {listing(left)}."] * bool(left)
    for name in others:
        column = inputs[name]
        if RUN_NAME.fullmatch(plain(name)) and not is_inner_diameter(name, inputs):
            remarks.append(f"Column {name!r} was taken as an input. If it labels the runs, make it the index.")
        elif _spells_numbers(column):
            remarks.append(f"The text in column {name!r} was taken as numbers. If it is a code, make it a category.")
    return remarks


def _is_surely_label(name: Hashable, column: pd.Series) -> bool:
    """An 'ID' may be an inner diameter, a 'run' a horizontal distance, and '#' a number of parts."""
    words = plain(name)
    if words in ("id", "run", "#") and column.dtype.kind in "fiu":
        return column.is_unique and (words != "id" or is_count(column))
    return bool(RUN_NAME.fullmatch(words))


def _spells_numbers(column: pd.Series) -> bool:
    """Whether the column is text that spells whole numbers, such as the steel grades 304 and 316."""
    is_text = pd.api.types.is_string_dtype(column) and not isinstance(column.dtype, pd.CategoricalDtype)
    return is_text and column.nunique() > 1 and bool(column.str.strip().str.isdecimal().all())
