"""Run ids: recognising them, and labelling rows with them."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from emulate.emulator.data.columns import LABEL_NAME, RUN_NAME, is_inner_diameter, is_run_label, plain
from emulate.notices import listing
from emulate.study.tables.names import BATCH_NAME, ROW, Patterns, called, matching
from emulate.study.text import is_word, to_number
from emulate_support.errors import InputError

_MOST_DIGITS = 18  # a 64-bit integer holds any number of this length
_NO_INTEGER = re.compile(rf"^(0\d+|\d{{{_MOST_DIGITS + 1},}})$", re.MULTILINE)


def are_text_ids(name: str, cells: list[str], *, declared: bool) -> bool:
    """Whether these are ids that would not survive as numbers: `007`, twenty digits, `17b` or, if declared, `1.10`."""
    if not declared and not LABEL_NAME.fullmatch(plain(name)):
        return False
    if "".join(cells).isdecimal():
        return bool(_NO_INTEGER.search("\n".join(cells)))
    if any((to_number(cell) or 0) % 1 for cell in cells):
        return declared  # a column of fractions that is merely called ID may be an inner diameter
    return (declared or bool(RUN_NAME.fullmatch(plain(name)))) and any(map(is_word, cells))


def is_whole(column: pd.Series) -> bool:
    return is_numeric_dtype(column) and bool((column.dropna() % 1 == 0).all())


def named_labels(table: pd.DataFrame, columns: list[str]) -> list[str]:
    """The columns that both name and values mark as labels of runs, the likeliest id first."""
    found = [name for name in columns if is_run_label(name, table)]
    return sorted(found, key=lambda name: not RUN_NAME.fullmatch(plain(name)))


def with_batch(table: pd.DataFrame, name: str, columns: list[str]) -> list[str]:
    """The id column, after the column that numbers batches of runs if there is one: ids may restart in each."""
    batches = [other for other in columns if other != name and BATCH_NAME.fullmatch(plain(other))]
    return [*[batch for batch in batches if is_whole(table[batch]) or not is_numeric_dtype(table[batch])][:1], name]


def id_columns(table: pd.DataFrame, id: Patterns | None) -> list[str]:
    """The columns that `id` names, or else those whose names say that they identify the runs; maybe none."""
    columns = list(table.columns)
    if id:
        return matching(id, columns)
    # In a table of curves an id is repeated, as an inner diameter would be. But here one is needed.
    repeated = [name for name in columns if plain(name) == "id" and is_whole(table[name])]
    labels = named_labels(table, columns) or [name for name in repeated if not is_inner_diameter(name, table)]
    return with_batch(table, labels[0], columns) if labels else []


def labels(table: pd.DataFrame, ids: list[str]) -> pd.Index:
    """Each row's id. The values of several columns are joined, as in `2/17`."""
    for name in ids:
        if (absent := table[name].isna()).any():
            raise InputError(f"Row {table.index[absent][0]} has no id in column {name!r}. Give every run one.")
    parts = [table[name].astype(np.int64) if is_whole(table[name]) else table[name] for name in ids]
    values = parts[0] if len(ids) == 1 else ["/".join(map(str, row)) for row in zip(*parts, strict=True)]
    return pd.Index(values, name=f"{ROW} id" if ids == [ROW] else "/".join(ids))


def apart_by_level(table: pd.DataFrame, id: Patterns | None, fidelity: str | None) -> pd.DataFrame:
    """The table with ids such as `fine/7`, if runs at different levels of the column `fidelity` share their ids."""
    levels = called(fidelity, list(table))[:1] if fidelity else []
    if not levels or not (ids := [name for name in id_columns(table, id) if name not in levels]):
        return table
    columns = table[[*ids, *levels]]
    if columns.isna().any(axis=None) or not columns.drop_duplicates().duplicated(ids).any():
        return table
    return table.assign(**{ids[-1]: labels(table, [*levels, ids[-1]])})


def index_by(table: pd.DataFrame, ids: list[str]) -> pd.DataFrame:
    """The table with the id columns as its index, which must tell the runs apart. Without ids, the table as it is."""
    if not ids:
        return table
    index = labels(table, ids)
    if index.has_duplicates:
        repeated = index[index.duplicated()][0]
        raise InputError(
            f"Rows {listing(table.index[index == repeated])} have the same id, {index.name} {repeated}. "
            "Give each run its own, or name several columns with --id."
        )
    return table.drop(columns=ids).set_axis(index)


def spelt_like(ids: pd.Index, known: pd.Index) -> pd.Index:
    """The ids as `known` spells them, where a program or a spreadsheet has turned `007` into 7 on one side."""
    if ids.isin(known).all():
        return ids
    exact, loose = set(known), {_without_zeros(label): label for label in known}
    if len(loose) < len(known):
        return ids
    return ids.map(lambda label: label if label in exact else loose.get(_without_zeros(label), label))


def _without_zeros(label: object) -> str:
    return re.sub(r"(?<![^/])0+(?=\d+(/|$))", "", str(label))


def numbered_after(design: pd.DataFrame, earlier: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The design with run ids that go on from those of the earlier tables, so that no id is used twice."""
    ids = {str(label) for table in earlier if table.index.name != ROW for label in table.index}
    unlabelled = sum(len(table) for table in earlier if table.index.name == ROW)
    last = max(
        [len(ids) + unlabelled, *(int(label) for label in ids if label.isdecimal() and len(label) <= _MOST_DIGITS)]
    )
    return design.set_axis(pd.RangeIndex(last + 1, last + 1 + len(design), name="run"))
