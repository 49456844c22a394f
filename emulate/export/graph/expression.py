"""An array whose value is not known yet. NumPy's operators and functions record what is done to it.

A formula is thus plain NumPy. Whatever in it depends only on the runs is computed at once, and the rest becomes a graph
of the few operations below, which are all that a writer has to know. Every value is a float, and truths are 0 and 1.

| operation | result |
|---|---|
| input, constant | the user's inputs, and a table of numbers |
| those of `ELEMENTWISE` | as in NumPy, with broadcasting |
| those of `REDUCTIONS` | along the axis that `detail` gives |
| reshape | the same numbers in another shape |
| take | the rows of the first operand whose positions the second one holds |
| join | vectors, end to end |
| matmul | a vector times a constant matrix |
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from hashlib import blake2b
from itertools import count
from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from emulate.gp.arrays import Array

Value: TypeAlias = Any
"""An `Expression`, an array or a number."""
Shape: TypeAlias = tuple[int, ...]

ELEMENTWISE: dict[str, Callable[..., Any]] = {
    name: getattr(np, name)
    for names in (
        "add subtract multiply divide minimum maximum",
        "less less_equal equal where",
        "absolute sqrt exp log sin trunc",
    )
    for name in names.split()
}
REDUCTIONS = {"sum": "add", "prod": "multiply", "min": "minimum", "max": "maximum"}
"""Each with the elementwise operation that it repeats."""

_NEUTRAL = {"add": 0.0, "multiply": 1.0, "minimum": np.inf, "maximum": -np.inf}
_NEUTRAL_SECOND = _NEUTRAL | {"subtract": 0.0, "divide": 1.0}
_serials = count()


class Expression(NDArrayOperatorsMixin):
    """The result of one operation. Its `serial` is larger than those of its operands.

    Examples:
        >>> x = Expression("input", (), (3,))
        >>> y = np.exp(-np.square(x - np.zeros((5, 3)) - 1).sum(axis=-1))
        >>> y.operation, y.shape
        ('exp', (5,))
    """

    def __init__(self, operation: str, operands: Sequence[Value], shape: Shape, detail: int | None = None) -> None:
        self.operation, self.shape, self.detail = operation, shape, detail
        self.operands = tuple(as_expression(operand) for operand in operands)
        self.size, self.ndim, self.serial = prod(shape), len(shape), next(_serials)
        self._remembered: dict[Hashable, Any] = {}

    # As `==` records a comparison, expressions are told apart by identity alone, in dicts and sets but not in lists.
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        raise TypeError("A formula cannot branch on the inputs. Use np.where.")

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise TypeError("An expression has no value yet, so it cannot be put into an array. Use np.concatenate.")

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Value]:
        return (self[row] for row in range(len(self)))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Value, out: Any = None) -> Value:
        if method != "__call__" or (out and not isinstance(out[0], Expression)):  # `x += y` only renames an expression
            return NotImplemented
        name = ufunc.__name__
        return _elementwise(name, *operands) if name in ELEMENTWISE else self._by_name(name, *operands)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Value:
        return self._by_name(function.__name__, *arguments, **options)

    @staticmethod
    def _by_name(name: str, *arguments: Any, **options: Any) -> Value:
        if name not in _DERIVED:
            raise TypeError(f"A formula cannot use np.{name}. It can use {', '.join([*ELEMENTWISE, *_DERIVED])}.")
        return _DERIVED[name](*arguments, **options)

    def __getitem__(self, key: Any) -> Value:
        positions = np.arange(self.size).reshape(self.shape)[key]
        if np.array_equal(positions.ravel(), np.arange(self.size)):
            return self.reshape(positions.shape)
        flat, start = self.reshape((self.size,)), 0
        for part in flat.operands if flat.operation == "join" else ():  # taking back what was joined costs nothing
            if ((positions >= start) & (positions < start + part.size)).all():
                return (part.value if isinstance(part, Constant) else part)[positions - start]
            start += part.size
        return take(flat, positions)

    def remembered(self, key: Hashable, formula: Callable[[], Any]) -> Any:
        """The result of a formula of this expression, which is stated only the first time that its key is asked for."""
        if key not in self._remembered:
            self._remembered[key] = formula()
        return self._remembered[key]

    def reshape(self, shape: Shape) -> Expression:
        source = self.operands[0] if self.operation == "reshape" else self
        return source if source.shape == shape else Expression("reshape", [source], shape)

    def dot(self, other: Value) -> Value:
        return self @ other

    def sum(self, axis: int) -> Value:
        return self._reduced("sum", axis)

    def prod(self, axis: int) -> Value:
        return self._reduced("prod", axis)

    def min(self, axis: int) -> Value:
        return self._reduced("min", axis)

    def max(self, axis: int) -> Value:
        return self._reduced("max", axis)

    def _reduced(self, operation: str, axis: int) -> Expression:
        axis %= self.ndim
        shape = self.shape[:axis] + self.shape[axis + 1 :]
        return self.reshape(shape) if self.shape[axis] == 1 else Expression(operation, [self], shape, axis)


class Constant(Expression):
    """A table that is made only when it is read, so that an export which is too large is refused at no cost.

    Attributes:
        key: Tables that have the same key are equal.
        is_triangular: Whether it is a square matrix with zeros below the diagonal, which need not be stored.
        count: How many numbers have to be stored.
    """

    def __init__(self, shape: Shape, make: Callable[[], Array], key: Hashable, is_triangular: bool = False) -> None:
        super().__init__("constant", (), shape)
        self._make, self.key, self.is_triangular = make, key, is_triangular
        self.count = shape[0] * (shape[0] + 1) // 2 if is_triangular else self.size

    @cached_property
    def value(self) -> Array:
        return np.asarray(self._make(), dtype=float, order="C")


def as_expression(value: Value) -> Expression:
    if isinstance(value, Expression):
        return value
    array = np.array(value, dtype=float, order="C")
    return Constant(array.shape, lambda: array, (array.shape, blake2b(array.tobytes()).digest()))


def take(table: Value, positions: Value) -> Value:
    """`table[positions]`, where either may be an expression. A position outside the table gives its first row."""
    shape = np.shape(positions) + np.shape(table)[1:]
    if not prod(shape):
        return np.zeros(shape)
    if isinstance(table, Expression) or isinstance(positions, Expression):
        return Expression("take", [table, positions], shape)
    return np.asarray(table)[np.where((positions >= 0) & (positions < len(table)), positions, 0).astype(int)]


def _elementwise(operation: str, *operands: Value) -> Value:
    """What cannot change the result is left out, so that formulas need no special cases to be quick."""
    shape = np.broadcast_shapes(*map(np.shape, operands))
    if not prod(shape) or (operation == "subtract" and operands[0] is operands[1]):
        return np.zeros(shape)
    if len(operands) == 2:
        for kept, other, neutral in ((*operands, _NEUTRAL_SECOND), (*operands[::-1], _NEUTRAL)):
            if operation in neutral and _is_all(other, neutral[operation]) and np.shape(kept) == shape:
                return kept
    if operation == "multiply" and any(_is_all(operand, 0.0) for operand in operands):
        return np.zeros(shape)
    return Expression(operation, operands, shape)


def _is_all(value: Value, number: float) -> bool:
    return not isinstance(value, Expression) and bool(np.all(value == number))


def _matmul(first: Value, second: Value) -> Value:
    if np.ndim(second) == 1:
        return (first * second).sum(axis=-1)
    is_table = isinstance(second, Constant) or not isinstance(second, Expression)
    if is_table and np.ndim(first) == 1 and second.shape[1] > 1:
        return Expression("matmul", [first, second], second.shape[1:])
    return (first[..., None] * second).sum(axis=-2)


def _concatenate(parts: Sequence[Value], axis: int = 0) -> Value:
    parts = [part for part in parts if np.size(part)]
    if len(parts) == 1:
        return parts[0]
    ends = np.cumsum([np.size(part) for part in parts])
    joined = Expression("join", [part.reshape((part.size,)) for part in parts], (int(ends[-1]),))
    places = [np.arange(end - part.size, end).reshape(part.shape) for part, end in zip(parts, ends, strict=True)]
    return joined[np.concatenate(places, axis)]


def _power(base: Value, exponent: Value) -> Value:
    if isinstance(exponent, int) and exponent > 0:
        return prod([base] * exponent)
    return np.exp(exponent * np.log(base))


def _log1p(x: Value) -> Value:
    """The rounding error of 1 + x cancels in log(1 + x) / ((1 + x) - 1)."""
    rounded = (1 + x) - 1
    return np.where(rounded == 0, x, np.log(1 + x) * (x / np.where(rounded == 0, 1.0, rounded)))


_DERIVED: dict[str, Any] = {
    "shape": lambda x: x.shape,
    "ndim": lambda x: x.ndim,
    "size": lambda x: x.size,
    "where": lambda *operands: _elementwise("where", *operands),
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "negative": lambda x: 0.0 - x,
    "square": lambda x: x * x,
    "power": _power,
    "log1p": _log1p,
    "greater": lambda first, second: np.less(second, first),
    "greater_equal": lambda first, second: np.less_equal(second, first),
    "matmul": _matmul,
    "concatenate": _concatenate,
    "stack": lambda parts: np.concatenate([np.asarray(p)[None] if np.isscalar(p) else p[None] for p in parts]),
}
