"""Finding the columns of a table of runs that hold gradients."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from emulate.notices import listing
from emulate_support.errors import InputError

if TYPE_CHECKING:  # reading a study file should not wait for Numba
    from emulate.emulator.data.runs import Runs

GradientColumns: TypeAlias = Mapping[Any, Mapping[Any, str]]
"""For each output, the column that holds its derivative in each input."""
_DERIVATIVE = re.compile(r"(d_?)(.+?)([_/ ]d_?)(.+)")


def column_name(pattern: str, output: Hashable, input: Hashable) -> str:
    names = {"{output}": str(output), "{input}": str(input)}
    return re.sub(r"\{output\}|\{input\}", lambda found: names[found[0]], pattern)


def gradient_columns(pattern: str, outputs: Iterable[Hashable], inputs: Sequence[Hashable]) -> GradientColumns:
    """The names that a pattern such as 'd_{output}_d_{input}' gives."""
    columns = {output: {name: column_name(pattern, output, name) for name in inputs} for output in outputs}
    if "{input}" not in pattern or ("{output}" not in pattern and len(columns) > 1):
        needed = "{input}" if len(columns) == 1 else "{output} and {input}"
        raise InputError(f"The gradients' pattern {pattern!r} needs {needed}, as in 'd_{{output}}_d_{{input}}'.")
    return columns


def like_those_of(runs: "Runs", pattern: str) -> GradientColumns:
    """The names of the derivatives that these runs have."""
    if not runs.gradients:
        raise InputError("The model was fitted without gradients. Leave out --gradients, or fit it again with them.")
    named = gradient_columns(pattern, runs.gradients, list(runs.x))
    known = {output: runs.x.columns[pd.notna(entries).any(axis=0)] for output, entries in runs.gradients.items()}
    return {output: {name: named[output][name] for name in inputs} for output, inputs in known.items()}


def derivative_columns(pattern: str, columns: Sequence[str]) -> list[str]:
    """The columns that the pattern makes from the names of others, whether or not those are to be emulated."""
    form = _expression(pattern, "|".join(map(re.escape, columns)))
    if pattern == "{input}" or not (found := [name for name in columns if form.fullmatch(name)]):
        raise InputError(
            f"No column is named like {pattern!r}, with the names of other columns for {{output}} and {{input}}. "
            f"The columns are {listing(columns, 25)}."
        )
    return found


def likely_pattern(columns: Sequence[str]) -> str | None:
    """The pattern of any columns that are named as derivatives usually are, such as d_lift_d_span or dlift/dspan."""
    for name in columns:
        found = _DERIVATIVE.fullmatch(name)
        if found and found[2] in columns and found[4] in columns:
            return f"{found[1]}{{output}}{found[3]}{{input}}"
    return None


def found_by_pattern(
    pattern: str, table: pd.DataFrame, outputs: Sequence[str], inputs: Sequence[str]
) -> dict[Hashable, pd.DataFrame]:
    """The gradients that `table` holds. A column with a misspelt name must not pass for one of the `inputs`."""
    wanted = gradient_columns(pattern, outputs, inputs)
    if not (gradients := gradients_in(table, wanted)):
        example = wanted[outputs[0]][inputs[0]]
        raise InputError(f"There are no gradients of {listing(outputs)}, such as a column {example!r}.")
    for output, found in gradients.items() if "{output}" in pattern else ():
        form = _expression(column_name(pattern, output, "{input}"), ".+")
        odd = [name for name in inputs if form.fullmatch(name)]
        if odd and (absent := [name for name in inputs if name not in found and name not in odd]):
            raise InputError(
                f"Column {odd[0]!r} is named like a gradient, but of no input, and there is no column "
                f"{wanted[output][absent[0]]!r}. Rename it, or name the inputs with --inputs."
            )
    return gradients


def gradients_in(table: pd.DataFrame, columns: GradientColumns) -> dict[Hashable, pd.DataFrame]:
    """What `emulate.fit` takes as gradients, from those of the `columns` that the table has, in any letter case."""
    present = {str(name).casefold(): name for name in table} | {name: name for name in table}
    gradients = {}
    for output, by_input in columns.items():
        found = {name: present.get(column, present.get(column.casefold())) for name, column in by_input.items()}
        if known := {name: table[column] for name, column in found.items() if column is not None}:
            gradients[output] = pd.DataFrame(known)
    return gradients


def _expression(pattern: str, names: str) -> re.Pattern[str]:
    return re.compile(f"(?:{names})".join(map(re.escape, re.split(r"\{output\}|\{input\}", pattern))), re.IGNORECASE)
