"""Reading the gradients of a simulator's outputs, such as those of an adjoint solver."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from emulate.emulator.data.columns import as_table, cell, ids_in, is_counting, is_labelled, numbers
from emulate.emulator.data.pairing import id_columns, order_by_label
from emulate.emulator.data.runs import Runs
from emulate.gp.arrays import Array
from emulate.notices import counted, listing, suggestion
from emulate_support.errors import InputError


def read_gradients(runs: Runs, given: Any, x: Any) -> Runs:
    """The runs with the `given` gradients, if any, whose rows go with the inputs `x` as the user gave them."""
    if given is None:
        return runs
    if runs.fidelity and runs.fidelity.are_several:
        raise InputError("Gradients cannot go with several fidelities. Leave out the gradients, or the cheaper runs.")
    outputs = runs.y.columns
    is_by_output = isinstance(given, Mapping) and (
        len(outputs) > 1 or outputs[0] in given or any(np.ndim(part) == 2 for part in given.values())
    )
    if not is_by_output and len(outputs) > 1:
        raise InputError(
            f"There are several outputs, so give the gradients as a dict of tables, as in {{{outputs[0]!r}: table}}."
        )
    tables = dict(given) if is_by_output else {outputs[0]: given}
    for name in (name for name in tables if name not in outputs):
        raise InputError(f"The gradients name {name!r}, which is not an output. {suggestion(name, outputs)}")
    read = {name: _entries(table, runs, x, name) for name, table in tables.items() if table is not None}
    return replace(runs, gradients={name: entries for name, entries in read.items() if np.isfinite(entries).any()})


def _entries(given: Any, runs: Runs, x: Any, output: Hashable) -> Array:
    what = f"gradients of {output!r}"
    table = as_table(given, what)
    if len(table) != len(runs.x):
        raise InputError(
            f"There are {counted(len(runs.x), 'run')}, but the {what} have {counted(len(table), 'row')}. "
            "Give a row for each run and a column for each input, with NaN where a derivative is unknown."
        )
    if (ids := ids_in(given, runs.x.index.name)) is not None:
        table = table.iloc[order_by_label(runs.x.index, ids, len(table), what)]
    elif isinstance(given, pd.DataFrame | pd.Series):
        has_own = isinstance(x, pd.DataFrame | pd.Series) and given.index.name != runs.x.index.name
        table = table.iloc[order_by_label(x.index if has_own else runs.x.index, given.index, len(table), what)]
    is_named = is_labelled(given) and not is_counting(table.columns) and not isinstance(given, pd.Series)
    if is_named and (runs.named_inputs or table.columns.isin(runs.x.columns).any()):
        table = _by_name(table.drop(columns=id_columns(table, runs.x.columns)), runs.x.columns, what)
    elif table.shape[1] != runs.x.shape[1]:
        raise InputError(
            f"The {what} need {counted(runs.x.shape[1], 'column')} ({listing(runs.x.columns)}), but have "
            f"{table.shape[1]}. Give a column for each input, with NaN where a derivative is unknown."
        )
    table = table.set_axis(runs.x.columns, axis=1).set_axis(runs.x.index)
    entries, counts = np.full(runs.x.shape, np.nan), ~(runs.excluded | runs.failed)
    try:
        entries[counts] = numbers(table[counts], missing_allowed=True)
    except InputError as error:
        fault = str(error).partition(" Correct it")[0]
        raise InputError(f"In the {what}: {fault} Leave a derivative empty if it is unknown.") from None
    for row, column in np.argwhere(np.isinf(entries))[:1]:
        raise InputError(f"In the {what}: {cell(table, row, table.columns[column])} is infinite. Make it NaN.")
    return entries


def _by_name(table: pd.DataFrame, inputs: pd.Index, what: str) -> pd.DataFrame:
    """An input without a column has no known derivatives."""
    if others := [repr(name) for name in table if name not in inputs]:
        absent = [repr(name) for name in inputs if name not in table]
        raise InputError(
            f"The {what} have columns that are not inputs: {listing(others)}. Name each column after its input"
            + (f"; there is none for {listing(absent)}." if absent else ", and remove the others.")
        )
    return table.reindex(columns=inputs)
