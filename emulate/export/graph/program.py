"""The steps from the inputs to some results, in order and each taken once."""

from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from emulate.export.graph.expression import ELEMENTWISE, REDUCTIONS, Constant, Expression, Value, as_expression, take
from emulate.gp.arrays import Array


def ancestors(results: Iterable[Value]) -> list[Expression]:
    """The results and all that they are made from, in the order in which they were stated."""
    waiting, found = [as_expression(result) for result in results], set()
    while waiting:
        if (step := waiting.pop()) not in found:
            found.add(step)
            waiting += step.operands
    return sorted(found, key=attrgetter("serial"))


def merged(results: Mapping[str, Value]) -> dict[str, Expression]:
    """The same results, from a graph in which equal steps are one, and every step but a table needs the inputs."""
    ends = {name: as_expression(result) for name, result in results.items()}
    known: dict[Hashable, Expression] = {}
    new: dict[Expression, Expression] = {}
    for step in ancestors(ends.values()):
        if isinstance(step, Constant):
            new[step] = known.setdefault(step.key, step)
            continue
        operands = [new[operand] for operand in step.operands]
        key = step.operation, step.shape, step.detail, *(operand.serial for operand in operands)
        if key not in known and operands and all(isinstance(operand, Constant) for operand in operands):
            known[key] = Constant(step.shape, partial(_folded, step, operands), key)
        elif key not in known:
            known[key] = Expression(step.operation, operands, step.shape, step.detail)
        new[step] = known[key]
    return {name: new[end] for name, end in ends.items()}


def _folded(step: Expression, tables: list[Any]) -> Array:
    return _apply(step, [table.value for table in tables])


def stored_numbers(results: Iterable[Expression]) -> int:
    """How many numbers the results' tables hold."""
    return sum(step.count for step in ancestors(results) if isinstance(step, Constant))


def evaluate(results: Mapping[str, Expression], points: Array) -> dict[str, Array]:
    """Each result at each row of `points`, by NumPy. This defines what the operations mean."""
    steps, rows = ancestors(results.values()), []
    for point in points:
        values: dict[Expression, Array] = {}
        with np.errstate(all="ignore"):  # `where` discards some of what it is given
            for step in steps:
                operands = [values[operand] for operand in step.operands]
                values[step] = point if step.operation == "input" else np.asarray(_apply(step, operands), dtype=float)
        rows.append({name: values[result] for name, result in results.items()})
    return {name: np.array([row[name] for row in rows]) for name in results}


def _apply(step: Expression, operands: list[Array]) -> Value:
    if isinstance(step, Constant):
        return step.value
    match step.operation:
        case "reshape":
            return operands[0].reshape(step.shape)
        case "take":
            return take(*operands)
        case "join":
            return np.concatenate(operands)
        case "matmul":
            return operands[0] @ operands[1]
        case name if name in REDUCTIONS:
            return getattr(operands[0], name)(axis=step.detail)
        case name:
            return ELEMENTWISE[name](*operands)
