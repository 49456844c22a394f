"""A tree's hyperparameters as a table, with one row for each entry."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from emulate.gp.hyperparameters.parameters import Node, Parameter, ParameterGradients, named_parameters


class ParameterRow(NamedTuple):
    """One entry of a hyperparameter, in natural units. `slope` is the log marginal likelihood's gradient, or NaN."""

    name: str
    value: float
    slope: float
    low: float
    high: float
    fixed: bool
    prior: str


class ParameterTable(list[ParameterRow]):
    """Prints as a table. `pandas.DataFrame(table)` has the same columns."""

    def __repr__(self) -> str:
        return text_table(ParameterRow._fields, self)


def parameter_table(tree: Node, slopes: ParameterGradients | None = None) -> ParameterTable:
    """List the hyperparameters of a model or a kernel.

    A shared one is listed once, under its first name. The free rows are in the order of the optimiser's vector.

    Args:
        tree: A model, a kernel or anything else that holds `Parameter`s.
        slopes: The gradients to show, as in `Evidence.parameters`.

    Returns:
        A list of rows (name, value, slope, low, high, fixed, prior) that prints as a table.

    Examples:
        >>> from emulate import gp
        >>> [row.name for row in gp.parameter_table(2.0 * gp.Matern52([0.5, 0.5]))]
        ['kernel.lengths[0]', 'kernel.lengths[1]', 'variance']
    """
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
            table.append(ParameterRow(f"{name}{list(index) or ''}", value, slope, low, high, bool(fixed), described))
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
