"""A graph as functions made of loops, in the syntax that C and JavaScript share.

The functions work on one array `w`, which starts with the inputs. Most steps are never stored there: they are computed
inside the loop that needs them. The others give up their place in `w` after their last use.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from math import prod
from typing import NamedTuple, SupportsFloat, TypeAlias

import numpy as np

from emulate.export.graph.expression import ELEMENTWISE, REDUCTIONS, Constant, Expression, Shape
from emulate.export.graph.program import ancestors
from emulate.gp.arrays import Array

Index: TypeAlias = tuple[str, ...]
"""For each axis, the name of a loop's counter, or "0"."""
Layout: TypeAlias = Callable[[Constant], Array]
"""Puts a table's numbers in the order in which a loop reads them."""

_STRIP = 4  # columns of a matrix that are multiplied at once
_LINES = 80  # A function ends after about this many lines. Compilers are slow on long ones, and browsers give up.
_LONGEST = 60  # characters of an expression that is not given a name
_FORMS = {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "divide": "({} / {})",
    "minimum": "lesser({}, {})",
    "maximum": "greater({}, {})",
    "less": "({} < {} ? 1.0 : 0.0)",
    "less_equal": "({} <= {} ? 1.0 : 0.0)",
    "equal": "({} == {} ? 1.0 : 0.0)",
    "where": "({} != 0.0 ? {} : {})",
    "absolute": "fabs({})",
} | {name: f"{name}({{}})" for name in ("sqrt", "exp", "log", "sin", "trunc")}
_STARTS = {"sum": "0.0", "prod": "1.0", "min": "INFINITY", "max": "-INFINITY"}


class Syntax(NamedTuple):
    """How a language declares a fixed number, a changing one and a counter, and makes a whole number of a float."""

    fixed: str
    changing: str
    counter: str
    whole: str


class Routine(NamedTuple):
    """Calling the `functions` in turn on an array of `work` numbers leaves each result at its place there."""

    functions: list[str]
    work: int
    places: dict[str, int]


def literal(number: SupportsFloat) -> str:
    """It reads back as the same double. JavaScript is given the names that C has for what is not finite."""
    return repr(float(number)).replace("inf", "INFINITY").replace("nan", "NAN")


class Code:
    """The `functions` and `tables` of all the routines of one file, by name. A function is a list of lines."""

    def __init__(self, syntax: Syntax, inputs: int) -> None:
        self.syntax, self.inputs = syntax, inputs
        self.functions: dict[str, list[str]] = {}
        self.tables: dict[str, Array] = {}
        self._names: dict[tuple[Expression, Layout], str] = {}

    def routine(self, name: str, results: Mapping[str, Expression]) -> Routine:
        steps = ancestors(results.values())
        stored = _stored(steps, set(results.values()))
        places, work = _places(steps, stored, set(results.values()), self.inputs)
        writer, functions = _Writer(self, steps, places), list[list[str]]()
        for step in (step for step in steps if step in stored and step.operation != "input"):
            if not functions or len(functions[-1]) >= _LINES:
                functions.append([])
            functions[-1] += writer.lines_of(step)
        names = [f"{name}_{number}" for number in range(1, len(functions) + 1)]
        self.functions |= dict(zip(names, functions, strict=True))
        return Routine(names, work, {key: places[result] for key, result in results.items()})

    def table(self, constant: Constant, layout: Layout) -> str:
        if (constant, layout) not in self._names:
            self._names[constant, layout] = name = f"table_{len(self._names) + 1}"
            self.tables[name] = layout(constant)
        return self._names[constant, layout]


def _by_rows(constant: Constant) -> Array:
    return constant.value.ravel()


def _by_columns(constant: Constant) -> Array:
    return constant.value.T.ravel()


def _in_strips(matrix: Constant) -> Array:
    """One strip of columns after another, each by rows. Those of a triangle end at the diagonal."""
    (rows, width), strips = matrix.shape, []
    for first in range(0, width, _STRIP):
        strip = matrix.value[: first + _STRIP if matrix.is_triangular else rows, first : first + _STRIP]
        strips.append(np.pad(strip, ((0, 0), (0, _STRIP - strip.shape[1]))).ravel())
    return np.concatenate(strips)


def _stored(steps: list[Expression], results: set[Expression]) -> set[Expression]:
    """The steps that are kept in `w`: those that are read out of order, or that would otherwise be computed again.

    A matrix is computed again by each loop that needs it, as storing it would take too much of the stack.
    """
    stored, loops = set(results), defaultdict[Expression, set[Hashable]](set)
    for step in reversed(steps):
        if isinstance(step, Constant):
            continue
        is_matrix = len(_squeezed(step.shape)) > 1 and step.operation not in REDUCTIONS
        is_total = step.operation in REDUCTIONS and step.size == 1  # so that what it adds up can be let go at once
        if (
            step.operation in ("input", "join", "matmul")
            or is_total
            or _is_wide(step)
            or (len(loops[step]) > 1 and not is_matrix)
        ):
            stored.add(step)
        own: set[Hashable] = {step.serial} if step in stored else loops[step]
        for position, operand in enumerate(step.operands):
            if not isinstance(operand, Constant) and not _is_read_in_step(step, position):
                stored.add(operand)
            loops[operand] |= (
                own if step.operation in (*ELEMENTWISE, "reshape") else {(step.serial, position, each) for each in own}
            )
    return stored


def _is_wide(step: Expression) -> bool:
    """Whether it reduces a short axis, such as the inputs, for each entry of a long one, such as the runs."""
    return step.operation in REDUCTIONS and step.ndim == 1 and step.size > step.operands[0].shape[step.detail or 0]


def _is_read_in_step(step: Expression, position: int) -> bool:
    """Whether the step's loop reads each entry of this operand once, at an index that is made of its counters."""
    operand = step.operands[position]
    if step.operation == "reshape":
        return _squeezed(operand.shape) == _squeezed(step.shape)
    if step.operation == "take":
        return operand.size == step.size if position else _is_row_of_table(operand)
    return operand.size == step.size if step.operation in ELEMENTWISE else step.operation != "matmul"


def _is_row_of_table(step: Expression) -> bool:
    """Such a row can be read where it lies, in any order. A copy of a cell's factor would overflow the stack."""
    return step.operation == "take" and isinstance(step.operands[0], Constant) and step.operands[1].ndim == 0


def _places(
    steps: list[Expression], stored: set[Expression], results: set[Expression], inputs: int
) -> tuple[dict[Expression, int], int]:
    """Where in `w` each stored step starts, and the length of `w`. A step takes the first gap that is wide enough."""
    reads: dict[Expression, set[Expression]] = {}
    last_reader: dict[Expression, Expression] = {}
    for step in steps:
        reads[step] = set().union(*({operand} if operand in stored else reads[operand] for operand in step.operands))
        if step in stored:
            last_reader |= dict.fromkeys(reads[step], step)
    places, taken, length = {}, {0: inputs}, inputs
    for step in (step for step in steps if step in stored):
        start = 0
        if step.operation != "input":
            for place, size in sorted(taken.items()):
                if place - start >= step.size:
                    break
                start = place + size
        places[step], taken[start], length = start, step.size, max(length, start + step.size)
        for read in reads[step] - results:
            if last_reader[read] is step:
                del taken[places[read]]
    return places, length


class _Writer:
    """Writes the statements that compute one stored step at a time."""

    def __init__(self, code: Code, steps: list[Expression], places: dict[Expression, int]) -> None:
        self._code, self._syntax, self._places = code, code.syntax, places
        self._uses = Counter(operand for step in steps for operand in step.operands)
        self._numbers, self._lines = count(1), list[str]()
        self._known: list[dict[tuple[Expression, Index], str]] = []  # what has a name, in each open block
        self._openings: list[int] = []  # the line on which each open loop starts

    def lines_of(self, step: Expression) -> list[str]:
        self._lines, self._known, start = [], [{}], self._places[step]
        if step.operation == "join":
            for part in step.operands:
                self._fill(start, part, whole=False)
                start += part.size
        elif step.operation == "matmul":
            self._matmul(start, *step.operands)
        elif _is_wide(step):
            self._wide_reduction(start, step)
        else:
            self._fill(start, step, whole=True)
        return self._lines

    def _fill(self, start: int, step: Expression, whole: bool) -> None:
        with self._loops(step.shape) as index:
            value = self._computed(step, index) if whole else self._value(step, index)
            self._say(f"w[{_offset(start, index, step.shape)}] = {_bare(value)};")

    def _wide_reduction(self, start: int, step: Expression) -> None:
        """The long loop is inside, where compilers make vector code of it. At -O2, gcc needs an even count for that."""
        (operand,), axis, even = step.operands, step.detail or 0, step.size // 2 * 2
        with self._loops(step.shape) as (entry,):
            self._say(f"w[{start} + {entry}] = {_STARTS[step.operation]};")
        with self._loops((operand.shape[axis],)) as (along,):
            for first, end in [(0, even)] + [(even, step.size)] * (even < step.size):
                with self._loops((end,), str(first)) as (entry,):
                    value, total = (
                        self._value(operand, (entry, along) if axis else (along, entry)),
                        f"w[{start} + {entry}]",
                    )
                    self._say(f"{total} = {_bare(_FORMS[REDUCTIONS[step.operation]].format(total, value))};")

    def _matmul(self, start: int, vector: Expression, matrix: Expression) -> None:
        """The sums of a strip of columns are taken together, so that no addition has to wait for the one before it."""
        assert isinstance(matrix, Constant)
        (rows, width), table = matrix.shape, self._code.table(matrix, _in_strips)
        at, sums = f"r{next(self._numbers)}", [f"s{next(self._numbers)}" for _ in range(_STRIP)]
        self._say(f"{self._syntax.counter} {at} = 0;")
        self._say(f"for ({self._syntax.counter} first = 0; first < {width}; first += {_STRIP}) {{")
        end = f"first + {_STRIP} < {rows} ? first + {_STRIP} : {rows}" if matrix.is_triangular else rows
        lines = [
            f"{self._syntax.changing} {', '.join(f'{total} = 0.0' for total in sums)};",
            f"for ({self._syntax.counter} row = 0, end = {end}; row < end; row++, {at} += {_STRIP}) {{",
            f"    {self._syntax.fixed} factor = {self._read(vector, 'row')};",
            *(f"    {total} += factor * {table}[{at} + {step}];" for step, total in enumerate(sums)),
            "}",
            *(f"if (first + {step} < {width}) w[{start + step} + first] = {total};" for step, total in enumerate(sums)),
        ]
        for line in lines:
            self._say(f"    {line}")
        self._say("}")

    def _value(self, step: Expression, index: Index) -> str:
        if isinstance(step, Constant) or step in self._places:
            return self._entry(step, index)
        for known in self._known:
            if (step, index) in known:
                return known[step, index]
        value = self._computed(step, index)
        if self._uses[step] > 1 or len(value) > _LONGEST:
            value = self._known[-1][step, index] = self._named(value)
        return value

    def _entry(self, step: Expression, index: Index) -> str:
        """A table is laid out in the order of the loops. What a loop does not move along is read before it starts."""
        if isinstance(step, Constant):
            if (step.value == step.value.flat[0]).all():
                return self._read(step, "0")
            order = -1 if step.ndim == 2 and "0" not in index and index[0] > index[1] else 1
            return self._read(
                step, _offset(0, index[::order], step.shape[::order]), _by_columns if order < 0 else _by_rows
            )
        entry = self._read(step, _offset(0, index, step.shape))
        if not self._openings or f"i{len(self._openings)}" in index:
            return entry
        if (step, index) not in self._known[-2]:
            self._known[-2][step, index] = name = f"t{next(self._numbers)}"
            self._lines.insert(
                self._openings[-1], f"{'    ' * len(self._openings)}{self._syntax.fixed} {name} = {entry};"
            )
            self._openings[-1] += 1
        return self._known[-2][step, index]

    def _read(self, step: Expression, offset: str, layout: Layout = _by_rows) -> str:
        if not isinstance(step, Constant):
            start = self._places[step]
            return f"w[{start + int(offset)}]" if offset.isdigit() else f"w[{f'{start} + ' * bool(start)}{offset}]"
        if offset.isdigit():
            number = literal(step.value.flat[int(offset)])
            return f"({number})" if number.startswith("-") else number
        return f"{self._code.table(step, layout)}[{offset}]"

    def _computed(self, step: Expression, index: Index) -> str:
        if isinstance(step, Constant):
            return self._value(step, index)
        first = step.operands[0]
        if step.operation in REDUCTIONS:
            return self._reduced(step, index)
        if step.operation == "take":
            return self._taken(step, index)
        if step.operation != "reshape":
            operands = (self._value(operand, _broadcast(index, operand.shape)) for operand in step.operands)
            return _FORMS[step.operation].format(*operands).replace(" ? 1.0 : 0.0) != 0.0", ")")
        if _squeezed(first.shape) != _squeezed(step.shape):
            return self._read(first, _offset(0, index, step.shape))
        counters = (counter for counter, size in zip(index, step.shape, strict=True) if size > 1)
        return self._value(first, tuple(next(counters) if size > 1 else "0" for size in first.shape))

    def _reduced(self, step: Expression, index: Index) -> str:
        (operand,), axis, total = step.operands, step.detail or 0, f"s{next(self._numbers)}"
        self._say(f"{self._syntax.changing} {total} = {_STARTS[step.operation]};")
        with self._loops((operand.shape[axis],)) as along:
            value = self._value(operand, index[:axis] + along + index[axis:])
            self._say(f"{total} = {_bare(_FORMS[REDUCTIONS[step.operation]].format(total, value))};")
        return total

    def _taken(self, step: Expression, index: Index) -> str:
        """A computed position is checked, so that no input, however absurd, makes the code read outside a table."""
        table, positions = step.operands
        position = self._value(positions, index[: positions.ndim])
        if not isinstance(positions, Constant):
            position = self._named(position)
            position = f"({position} >= 0.0 && {position} < {len(table)}.0 ? {position} : 0.0)"
        row = position[:-2] if re.fullmatch(r"\d+\.0", position) else self._syntax.whole.format(position)
        entry = (row, *index[positions.ndim :])
        if isinstance(table, Constant) or table in self._places:
            return self._read(table, _offset(0, entry, table.shape))
        return self._taken(table, entry)

    def _named(self, value: str) -> str:
        if re.fullmatch(r"\w+", value):
            return value
        self._say(f"{self._syntax.fixed} {(name := f't{next(self._numbers)}')} = {_bare(value)};")
        return name

    @contextmanager
    def _loops(self, shape: Shape, first: str = "0") -> Iterator[Index]:
        index, depth = [], len(self._known)
        for size in shape:
            index.append(counter := "0" if size == 1 else f"i{len(self._known)}")
            if size > 1:
                self._openings.append(len(self._lines))
                self._say(f"for ({self._syntax.counter} {counter} = {first}; {counter} < {size}; {counter}++) {{")
                self._known.append({})
        yield tuple(index)
        while len(self._known) > depth:
            self._known.pop()
            self._openings.pop()
            self._say("}")

    def _say(self, line: str) -> None:
        self._lines.append("    " * len(self._known) + line)


def _squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size > 1)


def _broadcast(index: Index, shape: Shape) -> Index:
    return tuple(
        counter if size > 1 else "0" for counter, size in zip(index[len(index) - len(shape) :], shape, strict=True)
    )


def _offset(start: int, index: Index, shape: Shape) -> str:
    """The position of an entry in row-major order."""
    terms = []
    for axis, counter in enumerate(index):
        stride = prod(shape[axis + 1 :])
        if counter.isdigit():
            start += int(counter) * stride
        else:
            terms.append(counter if stride == 1 else f"{stride} * {counter}")
    return " + ".join([str(start)] * bool(start or not terms) + terms)


def _bare(value: str) -> str:
    """Without the brackets around the whole. Only a whole expression starts with one."""
    return value[1:-1] if value.startswith("(") else value
