"""From the user's inputs to the unit cube that the mathematics works in."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from designs.space import Space
from emulate.emulator.data.columns import codes, is_labelled, rows_named, select, with_defaults
from emulate.emulator.data.runs import Runs
from emulate.emulator.data.ties.search import find_ties
from emulate.gp.arrays import Array, Indices, Mask
from emulate.gp.hyperparameters.parameters import Node
from emulate_support.compiling import njit
from emulate_support.errors import InputError

LOG_FLOOR = 0.01  # below this share of the lowest run's value, a logarithmic axis is continued linearly
_LEAST_RATIO = 3.0  # that the middle 80% of the runs must span, on an axis that is found to be logarithmic


@dataclass(frozen=True, eq=False)
class Encoding(Node):
    """Scales each input so that the runs span 0 to 1, and drops those that never vary or only repeat another.

    An input with `levels` counts as its position among them. Three or more levels without an order are
    `categorical`, and stay whole-number codes. Where `stretch` c is positive, the scaled value u becomes
    log(1 + c u) / log(1 + c). A point has the `active` inputs, categorical ones last.
    """

    names: tuple[Hashable, ...]
    by_name: bool
    levels: dict[Hashable, tuple[Any, ...]]
    categorical: Mask
    low: Array
    span: Array
    stretch: Array
    active: Indices

    @classmethod
    def of(cls, runs: Runs, space: Space | None, find_stretch: bool, drop_repeats: bool = False) -> Encoding:
        names = tuple(runs.x.columns)
        levels = find_levels(runs, space)
        values = codes(runs.used_x, levels)
        categorical = np.array(
            [len(levels.get(name, ())) > 2 and not _is_ordered(runs.x, name, space) for name in names]
        )
        low, span, stretch = values.min(axis=0), np.ptp(values, axis=0), np.zeros(len(names))
        varies = _varies(low, span)
        for column in np.flatnonzero(varies):
            name = names[column]
            if space is not None and space[str(name)].log:
                if low[column] <= 0:
                    where = rows_named(runs.x.index[runs.used], values[:, column].argmin())
                    raise InputError(f"The space makes {name!r} logarithmic, but it is not positive in {where}.")
                stretch[column] = span[column] / low[column]
            elif find_stretch and name not in levels:
                stretch[column] = _likeliest_stretch((values[:, column] - low[column]) / span[column])
        if not varies.any():
            raise InputError("No input differs between the runs. Vary at least one.")
        if drop_repeats:
            ties = find_ties(values, {names.index(name): len(known) for name, known in levels.items()})
            for repeat, source in (tie.columns for tie in ties if tie.is_repeat):
                varies[repeat] &= not varies[source]  # so that one input of a chain of repeats is always kept
        active = np.concatenate([np.flatnonzero(varies & ~categorical), np.flatnonzero(varies & categorical)])
        return cls(names, runs.named_inputs, levels, categorical, low, span, stretch, active)

    @property
    def numeric_count(self) -> int:
        """How many of a point's columns come before the categorical ones."""
        return int((~self.categorical[self.active]).sum())

    @property
    def varies(self) -> Mask:
        """Whether each input differs between the runs. One that does and is not `active` repeats another."""
        return _varies(self.low, self.span)

    @property
    def constants(self) -> dict[Hashable, Any]:
        """The value of each input that never varied. Points that are given by name may leave these out."""
        if len(self.active) == len(self.names):
            return {}
        values = {self.names[j]: float(self.low[j]) for j in np.flatnonzero(~self.varies)}
        return {name: self.levels[name][int(v)] if name in self.levels else v for name, v in values.items()}

    def values(self, x: Any) -> tuple[Array, pd.Index | None]:
        """Any form of inputs as checked floats with a column per name, and the index if `x` was a table."""
        is_plain = type(x) is np.ndarray and x.dtype.kind in "fiu" and x.shape[1:] == (len(self.names),)
        # Avoiding pandas saves 94% of a one-point mean.
        if is_plain and not self.levels and np.count_nonzero(np.isfinite(x)) == x.size:
            return np.ascontiguousarray(x, dtype=float), None
        table = select(with_defaults(x, self.constants) if self.by_name else x, self.names, "inputs", self.by_name)
        return codes(table, self.levels), table.index if is_labelled(x) else None

    def points(self, values: Array) -> Array:
        """The encoded points for inputs as `values` gives them."""
        values = np.ascontiguousarray(values)
        return _scaled(values, self.active, self.categorical, self.low, self.span, self.stretch)

    def encode(self, x: Any) -> Array:
        """Any form of inputs as points."""
        return self.points(self.values(x)[0])

    def gradients(self, values: Array) -> Array:
        """The derivative of each column of `points` with respect to its input."""
        low, span, stretch = self.low[self.active], self.span[self.active], self.stretch[self.active]
        ratio = np.maximum(1 + stretch * (values[:, self.active] - low) / span, LOG_FLOOR)
        return np.divide(stretch, np.log1p(stretch), out=np.ones(len(span)), where=stretch > 0) / (span * ratio)

    def values_at(self, points: Array) -> Array:
        """The inverse of `points`. Inputs that are not `active` get their lowest values."""
        values = np.tile(self.low, (len(points), 1))
        for position, column in enumerate(self.active):
            scaled, stretch = points[:, position], self.stretch[column]
            if stretch:
                logarithm = scaled * np.log1p(stretch)
                held = np.maximum(logarithm, np.log(LOG_FLOOR))
                scaled = (np.expm1(held) + (logarithm - held) * LOG_FLOOR) / stretch
            values[:, column] = scaled if self.categorical[column] else self.low[column] + self.span[column] * scaled
        return values

    def table(self, points: Array) -> pd.DataFrame:
        """Points in the user's names and units."""
        return self.labelled(self.values_at(points))

    def labelled(self, values: Array) -> pd.DataFrame:
        """The inverse of `values`."""
        table = pd.DataFrame(values, columns=list(self.names))
        for name, levels in self.levels.items():
            table[name] = pd.Index(levels).take(np.rint(table[name]).clip(0, len(levels) - 1).astype(int))
        return table

    def axes(self) -> pd.DataFrame:
        """For each numeric column of a point, by input name: the `label` of what it is linear in, `low` and `span`."""
        rows = {}
        for column in self.active[: self.numeric_count]:
            name, low, span, stretch = self.names[column], self.low[column], self.span[column], self.stretch[column]
            if stretch:
                origin = low - span / stretch
                label = f"log({name})" if abs(origin) <= 1e-9 * abs(low) else f"log({name} {-origin:+.6g})"
                rows[name] = label, np.log(span / stretch), np.log1p(stretch)
            elif len(self.levels.get(name, ())) == 2:
                rows[name] = f"{name}={self.levels[name][1]}", low, span
            else:
                rows[name] = str(name), low, span
        return pd.DataFrame(list(rows.values()), list(rows), ["label", "low", "span"])


def find_levels(runs: Runs, space: Space | None) -> dict[Hashable, tuple[Any, ...]]:
    """The levels of each input that is declared to have them, or that holds text and no numbers."""
    levels = {}
    for name, dtype in runs.x.dtypes.items():
        declared = space[str(name)] if space is not None else None
        if dtype.kind in "fiub" and not (declared and declared.levels):
            continue
        column = runs.x[name]
        seen = list(dict.fromkeys(column.dropna().tolist()))
        if declared is not None and declared.levels:
            codes(runs.x[[name]][~runs.excluded], {name: declared.levels})
            present = set(column.tolist())
            levels[name] = tuple(level for level in declared.levels if level in present or declared.kind == "ordinal")
        elif isinstance(column.dtype, pd.CategoricalDtype):
            levels[name] = tuple(
                (column if column.cat.ordered else column.cat.remove_unused_categories()).cat.categories.tolist()
            )
        elif seen and (declared is None or declared.kind == "fixed") and all(map(_is_word, seen)):
            if len(seen) > max(len(column) / 2, 3):
                raise InputError(
                    f"Column {name!r} holds {len(seen)} different pieces of text in {len(column)} runs, too many to "
                    "learn as categories. If it labels the runs, make it the index; if it holds numbers, convert it."
                )
            levels[name] = tuple(sorted(seen))
    return levels


# Compiling this saves 19% of a one-point mean, and 35% if an input is logarithmic.
@njit(nogil=True, error_model="numpy")
def _scaled(values: Array, active: Indices, categorical: Mask, low: Array, span: Array, stretch: Array) -> Array:
    points = np.empty((len(values), len(active)))
    for row in range(len(values)):
        for position, column in enumerate(active):
            value = values[row, column] if categorical[column] else (values[row, column] - low[column]) / span[column]
            if stretch[column]:
                ratio = 1 + stretch[column] * value
                held = max(ratio, LOG_FLOOR)
                value = (np.log(held) + (ratio - held) / LOG_FLOOR) / np.log1p(stretch[column])
            points[row, position] = value
    return points


def _varies(low: Array, span: Array) -> Mask:
    return span > 1e-14 * np.abs(low)


def _is_word(value: Any) -> bool:
    return isinstance(value, str) and pd.isna(pd.to_numeric(value, errors="coerce"))


def _is_ordered(x: pd.DataFrame, name: Hashable, space: Space | None) -> bool:
    if space is not None and space[str(name)].levels:
        return space[str(name)].kind == "ordinal"
    return bool(getattr(x[name].dtype, "ordered", False))


def _likeliest_stretch(scaled: Array) -> float:
    """The stretch under which the runs are most nearly uniform, or 0 unless they clearly span decades."""
    inner = np.unique(scaled)[1:-1]  # the ends are at 0 and 1 by construction, and would reward any stretch
    stretches = np.logspace(1, 12, 111)[:, None]
    log_likelihoods = np.log(stretches / ((1 + stretches * inner) * np.log1p(stretches))).sum(axis=1)
    is_clear = log_likelihoods.max() > max(6.0, 0.3 * len(inner))
    if not is_clear:
        return 0.0
    # A cluster of runs with a few far above it also gains from a stretch, but the cluster itself spans no decades.
    stretch = float(stretches[log_likelihoods.argmax(), 0])
    low, high = 1 + stretch * np.quantile(inner, [0.1, 0.9])
    return stretch if high > _LEAST_RATIO * low else 0.0
