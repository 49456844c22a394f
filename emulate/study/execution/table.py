"""The stored runs' outputs as one table. Each run keeps its curves as it wrote them, and they meet only here."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import pandas as pd

from emulate.emulator.data.grids.tables import NOTES, places_in
from emulate.study.curves.layout import laid_out
from emulate.study.simulators.outputs import Output


def output_table(
    runs: Mapping[Any, Mapping[str, float]], outputs: Mapping[str, Output], onto: Iterable[Hashable] = ()
) -> tuple[pd.DataFrame, dict[Any, str]]:
    """A row for each of the `runs`, from its values by name, and what any of them lacks.

    A curve `along` an axis may have steps of its own, and is then interpolated to a shared grid.
    `onto` may hold an emulator's outputs, whose grids are kept.
    """
    curves: dict[str, dict[Any, pd.Series]] = {name: {} for name, output in outputs.items() if output.is_curve}
    rest = {run: dict(values) for run, values in runs.items()}
    for run, values in rest.items():
        for name, places in places_in(name for name in values if name not in outputs).items():
            if name in curves:
                curves[name][run] = pd.Series([values.pop(column) for column in places], list(places.values()))
    fullest = max(rest.values(), key=len, default={})
    columns = list(dict.fromkeys([*fullest, *(name for values in rest.values() for name in values)]))
    tables, notes = [pd.DataFrame(list(rest.values()), list(rest), columns, dtype=float)], dict[str, str]()
    faults: dict[Any, str] = {}
    for name, each in curves.items():
        if each:
            curve = laid_out(name, str(outputs[name].along), each, onto)
            tables.append(curve.table.reindex(list(rest)))
            faults |= {run: f"cannot use {name}: {fault}" for run, fault in curve.faults.items()}
            notes |= {name: curve.note} if curve.note else {}
    table = pd.concat(tables, axis=1)
    table = table[sorted(table, key=lambda column: _position(column, list(outputs)))]
    for run, absent in table[table.isna().any(axis=1)].isna().iterrows():
        faults.setdefault(run, f"it has {(~absent).sum()} of {len(absent)} values, and no {absent.idxmax()}")
    table = table if table.shape[1] else table.reindex(columns=list(outputs))
    table.attrs = {NOTES: notes} if notes else {}
    return table, faults


def _position(column: str, outputs: list[str]) -> int:
    """That of the output which the column belongs to."""
    owners = [name for name in outputs if column == name or column.startswith(f"{name}_")]
    return outputs.index(max(owners, key=len)) if owners else len(outputs)
