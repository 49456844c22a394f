"""Which fidelity each run was made at."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from designs.inputs import Fidelities, listed_values
from designs.space import Space
from emulate.emulator.data.columns import as_table, as_text, cell, is_counting, is_labelled, plain
from emulate.gp.arrays import Indices
from emulate.gp.hyperparameters.parameters import Node
from emulate.notices import listing, suggestion
from emulate_support.errors import InputError

_RANKED_WORDS = "low lo lf cheap coarse", "medium mid middle intermediate", "high hi hf dear expensive fine"


@dataclass(frozen=True, eq=False)
class Fidelity(Node):
    """The column of fidelities, which is kept apart from the inputs.

    Attributes:
        name: The column's name.
        position: Its place among the columns of an array.
        levels: Its values that have runs, the cheapest first. If a space declares it, there may be only the dearest.
        of_runs: Each run's position in `levels`.
        level: The position of the level that is being emulated.
        costs: What a run costs at each level, if the space said so.
    """

    name: Hashable
    position: int
    levels: tuple[Any, ...]
    of_runs: Indices
    level: int
    costs: tuple[float, ...] = ()

    @classmethod
    def split_off(cls, x: Any, name: Hashable, space: Space | None) -> tuple[Any, Fidelity, Space | None]:
        """The inputs without the column `name`, that column, and the space without it."""
        table = as_table(x, "inputs")
        if not isinstance(name, Hashable):
            raise InputError("`fidelity` is the name of a column. Put the levels among the inputs, and give that name.")
        if space is not None and is_counting(table.columns) and table.shape[1] == len(space):
            x = table = table.set_axis(space.names, axis=1)
            name = space.names[name] if isinstance(name, int) and -len(space) <= name < len(space) else name
        elif is_counting(table.columns) and isinstance(name, int) and name < 0:
            name += table.shape[1]
        item = space[str(name)] if space is not None and str(name) in space else None
        if isinstance(item, Fidelities) and name not in table.columns:
            table = table.assign(**{str(name): item.values[-1]})
        if name not in table.columns:
            raise InputError(f"The inputs have no column {name!r} of fidelities. {suggestion(name, table.columns)}")
        levels = _levels(table[name], listed_values(item) if item else ())
        if len(levels) < 2 and not isinstance(item, Fidelities):
            found = f"Every run has {name} = {levels[0]}" if levels else f"Column {name!r} is empty"
            raise InputError(f"{found}, so there are no dear runs beside cheaper ones. Add them, or name no fidelity.")
        costs = tuple(item.costs[item.values.index(level)] for level in levels) if isinstance(item, Fidelities) else ()
        fidelity = cls(name, table.columns.get_loc(name), levels, np.empty(0, dtype=int), len(levels) - 1, costs)
        rest = table.drop(columns=name)
        fidelity = replace(fidelity, of_runs=fidelity.positions(table[[name]]))
        _refuse_companions(rest if space is None else rest.filter(space.names), fidelity)
        return rest if is_labelled(x) else rest.to_numpy(), fidelity, space and space.without(str(name))

    def taken_from(self, x: Any, inputs: int) -> tuple[Any, Indices | None]:
        """Points without this column, and their levels if they had it. An array has it if it is one column too wide."""
        if isinstance(x, pd.Series):
            x = x.to_frame().T if self.name in x.index and not is_counting(x.index) else x
        if is_labelled(x):
            table = as_table(x, "inputs")
            return (
                (table.drop(columns=self.name), self.positions(table[[self.name]])) if self.name in table else (x, None)
            )
        if np.shape(x)[-1:] != (inputs + 1,) or (np.ndim(x) == 1 and inputs == 1):
            return x, None
        rows = np.atleast_2d(x if isinstance(x, np.ndarray) else np.array(x, dtype=object))
        column = pd.DataFrame({self.name: rows[:, self.position]})
        return np.delete(rows, self.position, axis=1), self.positions(column)

    def added_to(self, x: pd.DataFrame, levels: Indices) -> pd.DataFrame:
        """The inverse of `taken_from`, for a table."""
        table = x.drop(columns=self.name, errors="ignore")
        table.insert(min(self.position, table.shape[1]), self.name, pd.Index(self.levels).take(levels))
        return table

    def positions(self, column: pd.DataFrame) -> Indices:
        """The level of each row. Values are compared as text, since files turn 1 into 1.0 or "1"."""
        known = {as_text(level): position for position, level in enumerate(self.levels)}
        found = np.array([known.get(as_text(value), -1) for value in column.iloc[:, 0].tolist()], dtype=int)
        for row in np.flatnonzero(found < 0)[:1]:
            value = column.iloc[:, 0].tolist()[row]
            fault = "is empty" if pd.isna(value) else f"is {value!r}"
            having = f"The fidelities are {listing(self.levels)}"
            having = having if self.are_several else f"The runs all have {self.named()}"
            advice = "" if pd.isna(value) else " To add another, fit anew with its runs."
            raise InputError(f"{cell(column, row, self.name)} {fault}. {having}.{advice}")
        return found

    def other_level(self, space: Space) -> str | None:
        """'mesh = coarse', if the space holds this column at a level that is not the one being emulated."""
        if str(self.name) not in space or (item := space[str(self.name)]).kind != "fixed":
            return None
        held, own = as_text(listed_values(item)[-1]), self.levels[-1 if isinstance(item, Fidelities) else self.level]
        return None if held == as_text(own) else f"{self.name} = {held}"

    @property
    def are_several(self) -> bool:
        return len(self.levels) > 1

    @property
    def is_dearest(self) -> bool:
        return self.level == len(self.levels) - 1

    def named(self, level: int | None = None) -> str:
        """'mesh = fine'."""
        return f"{self.name} = {as_text(self.levels[self.level if level is None else level])}"


def _refuse_companions(inputs: pd.DataFrame, fidelity: Fidelity) -> None:
    """A count of cells would set every dear run far from all the cheap ones, which could then teach it nothing."""
    levels = inputs.groupby(fidelity.of_runs)
    if levels.size().min() > 1:
        for name in inputs.columns[(levels.nunique().max() == 1) & (inputs.nunique() > 1)][:1]:
            raise InputError(
                f"{name!r} has one value at each level of {fidelity.name!r}, so it is part of the fidelity and cannot "
                "be an input. Leave it out of the inputs."
            )


def _levels(column: pd.Series, declared: tuple[Any, ...]) -> tuple[Any, ...]:
    """The levels that have runs, in the order that was declared, or else that of their numbers or usual words."""
    if not declared and isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        declared = tuple(column.cat.categories.tolist())
    seen = list(dict.fromkeys(column.dropna().tolist()))
    if declared:
        present = set(map(as_text, seen))
        if as_text(declared[-1]) not in present:
            raise InputError(
                f"There are no runs at the dearest fidelity, {column.name} = {declared[-1]}. Add some, or fit the "
                "cheap runs without naming a fidelity."
            )
        levels = tuple(level for level in declared if as_text(level) in present)
    else:
        ranks = pd.to_numeric(pd.Series(seen, dtype=object), errors="coerce")
        if ranks.isna().any():
            words = {word: rank for rank, alike in enumerate(_RANKED_WORDS) for word in alike.split()}
            ranks = pd.Series([words.get(plain(level).removesuffix(" fidelity")) for level in seen], dtype=float)
        for first, second in combinations(seen if ranks.duplicated().any() else (), 2):
            if plain(first) == plain(second):
                raise InputError(f"Column {column.name!r} has both {first!r} and {second!r}. Spell each level one way.")
        if len(seen) > 1 and (ranks.isna().any() or ranks.duplicated().any()):
            example = f"{column.name}={','.join(map(as_text, seen[:3]))}"
            raise InputError(
                f"It is not clear which of {listing(map(repr, seen))} in {column.name!r} is the dearest. Give their "
                f"order, the cheapest first: as an ordered pandas category, or as in --fidelity {example}."
            )
        levels = tuple(seen[at] for at in np.argsort(ranks.to_numpy(dtype=float)))
    return levels
