"""Reading the known noise of a random simulator's runs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from emulate.emulator.data.columns import as_table, cell, is_counting, numbers, select
from emulate.emulator.data.pairing import order_by_label
from emulate.gp.arrays import Array, Indices
from emulate_support.errors import InputError


def read_sds(noise: Any, y: pd.DataFrame, given: pd.Index, order: Indices) -> Array:
    """A standard deviation for each entry of `y`, from one for all, one per run, or a table or dict by output.

    The noise goes with the user's outputs, which had the index `given`, and whose rows `order` make up `y`.
    """
    if isinstance(noise, bool):
        raise InputError('For noise of unknown size give noise="estimate", and for none, noise=None.')
    table = as_table([noise] if np.isscalar(noise) else noise, "noise")
    if isinstance(noise, Mapping) or (isinstance(noise, pd.DataFrame) and table.shape[1] > 1):
        table = select(table, y.columns, "noise's standard deviations", by_name=not is_counting(table.columns))
    if len(table) not in (1, len(y)) or table.shape[1] not in (1, y.shape[1]):
        raise InputError(f"Give the noise as one standard deviation, {len(y)} of them, or a table like the outputs.")
    if len(table) > 1:
        labels = table.index if isinstance(noise, pd.Series | pd.DataFrame) else None
        table = table.iloc[order_by_label(given, labels, len(y), "noise's standard deviations")[order]]
    sds = np.broadcast_to(numbers(table, True), y.shape).copy()
    for row, column in np.argwhere(~(np.isfinite(sds) & (sds >= 0)) & np.isfinite(y.to_numpy()))[:1]:
        raise InputError(f"{cell(y, row, y.columns[column])} has the noise {sds[row, column]}. Give zero or more.")
    return sds
