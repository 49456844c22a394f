"""From a column of class labels to whole numbers."""

from typing import Any

import numpy as np
import pandas as pd

from emulate.emulator.data.columns import as_table, is_labelled, rows_named
from emulate.emulator.data.runs import Runs
from emulate.notices import suggestion
from emulate_support.errors import InputError

MOST_CLASSES = 20


def coded_labels(labels: Any, known: tuple[Any, ...] | None = None) -> tuple[Any, tuple[Any, ...]]:
    """Each label's position among the classes (NaN if it is missing) in the labels' own form, and the classes."""
    table = as_table(labels, "labels")
    if table.shape[1] != 1:
        raise InputError(f"The labels must be one column with a class for each run, not {table.shape[1]} columns.")
    column = table.iloc[:, 0]
    values = [None if pd.isna(value) else _plain(value) for value in column.tolist()]
    classes = _classes(column, values) if known is None else known
    positions: dict[Any, float] = {None: np.nan} | {label: float(code) for code, label in enumerate(classes)}
    if known:  # a file's labels are read as text
        positions = {str(label): float(code) for code, label in enumerate(known)} | positions
        values = [value if value in positions or str(value) not in positions else str(value) for value in values]
    for row, value in enumerate(values):
        if value not in positions:
            raise InputError(
                f"The label in {rows_named(table.index, row)} is {value!r}, a class that the classifier has no runs "
                f"for. {suggestion(value, classes)}"
            )
    codes = np.array([positions[value] for value in values])
    name = None if isinstance(table.columns, pd.RangeIndex) else column.name
    return (pd.Series(codes, table.index, name=name) if is_labelled(labels) else codes), classes


def require_labels(runs: Runs) -> None:
    if runs.failed.any():
        raise InputError(f"There is no label in {runs.named(runs.failed)}. Give every run one, or leave it out.")


def _plain(label: Any) -> Any:
    """A label in its standard form: " a " becomes "a", 2.0 becomes 2, and blank text becomes None."""
    if isinstance(label, float) and label.is_integer():
        return int(label)
    return label if isinstance(label, int | float) else str(label).strip() or None


def _classes(column: pd.Series, values: list[Any]) -> tuple[Any, ...]:
    seen = set(values) - {None}
    if len(seen) > MOST_CLASSES or (len(seen) > 2 and len(seen) > len(values) / 2):
        raise InputError(
            f"The labels have {len(seen):,} different values in {len(values):,} runs, too many to learn as classes. "
            "Merge the rare ones, or use emulate.fit if they measure something."
        )
    if isinstance(column.dtype, pd.CategoricalDtype):
        return tuple(label for label in dict.fromkeys(map(_plain, column.cat.categories.tolist())) if label in seen)
    return tuple(sorted(seen, key=lambda label: (isinstance(label, str), label)))
