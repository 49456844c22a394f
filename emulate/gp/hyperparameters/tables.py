"""A tree's parameters, one row for each entry."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from emulate.gp.hyperparameters.parameters import Node, Parameter, ParameterGradients, named_parameters


class Row(NamedTuple):
    """One entry of a parameter, in natural units. `slope` is the log evidence's derivative in it, if known."""

    name: str
    value: float
    slope: float
    low: float
    high: float
    fixed: bool
    prior: str


class ParameterTable(list[Row]):
    """Prints as a table. `pandas.DataFrame(table)` has the same columns."""

    def __repr__(self) -> str:
        return text_table(Row._fields, self)


def parameter_table(tree: Node, slopes: ParameterGradients | None = None) -> ParameterTable:
    """A shared parameter is listed once, under its first name. The free rows are in the order of `Flat`'s vector."""
    names: dict[Parameter, str] = {}
    for name, parameter in named_parameters(tree):
        names.setdefault(parameter, name)
    table = ParameterTable()
    for parameter, name in names.items():
        shape, prior = parameter.value.shape, parameter.prior
        slope = np.ravel((slopes or {}).get(parameter, np.full(shape, np.nan))).reshape(shape)
        columns = np.broadcast_arrays(parameter.value, slope, parameter.low, parameter.high, parameter.fixed)
        for index in np.ndindex(shape):
            value, slope, low, high, fixed = (column[index].item() for column in columns)
            settings = [_text(_entry(getattr(prior, f.name), shape, index)) for f in fields(prior)] if prior else []
            described = f"{type(prior).__name__}({', '.join(settings)})" if prior else "flat"
            table.append(Row(f"{name}{list(index) or ''}", value, slope, low, high, bool(fixed), described))
    return table


def text_table(header: Sequence[str], rows: Sequence[Sequence[Any]], most: int = 50) -> str:
    cells = [header, *([_text(cell) for cell in row] for row in rows[:most])]
    first, *others = (max(map(len, column)) for column in zip(*cells, strict=True))
    lines = ["  ".join([name.ljust(first), *map(str.rjust, rest, others)]) for name, *rest in cells]
    return "\n".join(lines) + (f"\nand {len(rows) - most} more" if len(rows) > most else "")


def _entry(setting: Any, shape: tuple[int, ...], index: tuple[int, ...]) -> Any:
    return np.broadcast_to(setting, shape)[index] if np.shape(setting) in (shape, shape[-1:]) else setting


def _text(cell: Any) -> str:
    return f"{cell:.4g}" if isinstance(cell, float) else str(cell)
