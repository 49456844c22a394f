"""Which output belongs to which inputs. Where the labels leave that in doubt, the user is asked."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd

from emulate.emulator.data.columns import RUN_NAME, is_counting, is_run_label, plain
from emulate.gp.arrays import Indices
from emulate.notices import counted
from emulate_support.errors import InputError


def id_columns(table: pd.DataFrame, keep: Collection[Hashable] = ()) -> list[Hashable]:
    """The columns of a table that label its runs, apart from those to `keep`."""
    return [name for name in table.columns if name not in keep and is_run_label(name, table)]


def pair(
    x: Any, y: Any, x_column: pd.Index | None, y_column: pd.Index | None, rows: tuple[int, int]
) -> tuple[pd.Index, Indices]:
    """The runs' labels, and the row of `y` for each row of `x`.

    Ids from columns come first, then the indexes of pandas objects. Anything else goes by position.
    """
    if rows[0] != rows[1]:
        raise InputError(
            f"There are {counted(rows[0], 'row')} of inputs but {rows[1]} of outputs. Give one row per run."
            + " Is one of the tables transposed?" * (rows[1] in np.shape(x)[1:] or rows[0] in np.shape(y)[1:])
        )
    x_index, y_index = (data.index if isinstance(data, pd.DataFrame | pd.Series) else None for data in (x, y))
    x_ids, y_ids = _ids(x_column, x_index, [y_column, y_index]), _ids(y_column, y_index, [x_column, x_index])
    labels = [
        index for index in (x_ids, y_ids, x_column, x_index, y_index) if index is not None and not is_counting(index)
    ]
    if x_ids is not None and y_ids is not None:
        x_index, y_index = x_ids, y_ids
    return labels[0] if labels else pd.RangeIndex(rows[0]), order_by_label(x_index, y_index, rows[0], "outputs")


def order_by_label(wanted: pd.Index | None, given: pd.Index | None, count: int, what: str) -> Indices:
    """The position in `given` of each label in `wanted`. If either has no labels of its own, the order is kept."""
    if wanted is None or given is None or wanted.equals(given):
        return np.arange(count)
    are_same = wanted.is_unique and given.is_unique and wanted.isin(given).all()
    is_unlabelled = is_counting(wanted) or is_counting(given)
    if are_same and not is_unlabelled:
        return given.get_indexer(wanted)
    if is_unlabelled and not are_same:
        return np.arange(count)
    row = int(np.argmax(wanted.to_numpy() != given.to_numpy()))
    raise InputError(
        f"The {what} are indexed differently from the rest: {given.tolist()[row]!r} stands beside "
        f"{wanted.tolist()[row]!r}. To pair rows by label, put them in the same order with .loc; to pair them by "
        f"position, pass the {what} as an array (.to_numpy())."
    )


def _ids(from_column: pd.Index | None, index: pd.Index | None, others: list[pd.Index | None]) -> pd.Index | None:
    """The column or the index that holds run ids: one with a name like 'run', or else one named as in `others`."""
    named = [ids for ids in (from_column, index) if ids is not None and ids.name is not None]
    sure = [ids for ids in named if RUN_NAME.fullmatch(plain(ids.name))]
    shared = [ids for ids in named if any(other is not None and other.name == ids.name for other in others)]
    return next(iter(sure + shared), None)
