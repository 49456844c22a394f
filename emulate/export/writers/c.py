"""One C99 file and its header. They need only libm, allocate nothing and keep no state."""

from collections.abc import Iterator

from emulate.export.description import Description
from emulate.export.writers.loops import Code, Syntax, literal
from emulate.export.writers.text import rendered
from emulate.gp.arrays import Array
from emulate_support.errors import InputError
from emulate_support.progress import track

MOST_STACK = 2**19
"""Bytes. It is half of what Windows gives a thread."""

_SYNTAX = Syntax("const double", "double", "int", "(int){}")
_NUMBERS_A_LINE = 5


def write(description: Description, name: str) -> list[bytes]:
    return [text.encode() for text in source_and_header(description, name)]


def source_and_header(description: Description, name: str) -> tuple[str, str]:
    """The source does not include the header, so that either file can be renamed."""
    code, results = Code(_SYNTAX, len(description.inputs)), description.results
    groups = {key: [key] for key in results if key != "sd"} | ({"both": ["mean", "sd"]} if "sd" in results else {})
    routines = {key: code.routine(key, description.keeping(*group).results) for key, group in groups.items()}
    stack = 8 * max(routine.work for routine in routines.values())
    if stack > MOST_STACK:
        raise InputError(
            f"In C, this model would need {stack // 1024:,} KiB of stack, and the limit is {MOST_STACK // 1024} KiB. "
            "Export fewer outputs (outputs=, or --outputs), or an .onnx file."
        )
    helpers = [
        helper
        for helper in ("lesser", "greater")
        if any(helper in line for lines in code.functions.values() for line in lines)
    ]
    values = {"description": description, "name": name, "routines": routines, "stack": -(-stack // 1024)}
    source = rendered(
        "c/model.c",
        **values,
        code=code,
        tables=track(list(code.tables.items()), "Writing"),
        helpers=helpers,
        rows=_rows,
    )
    return source, rendered("c/model.h", **values)


def _rows(table: Array) -> Iterator[str]:
    numbers = list(map(literal, table.tolist()))
    return (", ".join(numbers[start : start + _NUMBERS_A_LINE]) for start in range(0, len(numbers), _NUMBERS_A_LINE))
