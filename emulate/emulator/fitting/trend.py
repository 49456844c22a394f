"""The regression mean that the settings ask for, and its coefficients in the user's units."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from emulate import gp
from emulate.emulator.data.columns import as_table, is_labelled, numbers
from emulate.emulator.data.encoding import Encoding
from emulate.emulator.fitting.settings import TREND_DEGREES
from emulate.gp.arrays import Array
from emulate_support.errors import InputError


@dataclass(frozen=True, eq=False)
class UserTerms(gp.Mean):
    """A constant, and the `kept` columns of a function of the user's inputs, each shifted and scaled to unit size."""

    function: Callable[[Any], Any]
    encoding: Encoding
    names: tuple[str, ...] = ()
    kept: tuple[int, ...] = ()
    centre: Any = 0.0
    spread: Any = 1.0

    def __call__(self, x: Array) -> Array:
        scaled = (numbers(self.table(x)) - self.centre) / self.spread
        return np.column_stack([np.ones(len(x)), scaled[:, list(self.kept)]])

    def table(self, x: Array) -> pd.DataFrame:
        inputs = self.encoding.table(x)
        answer = self.function(inputs if self.encoding.by_name else inputs.to_numpy())
        table = as_table(answer, "trend's terms")
        if len(table) != len(x):
            raise InputError(f"The trend function gave {len(table)} rows for {len(x)} points. Give a column per term.")
        return table if is_labelled(answer) else table.rename(columns=lambda position: f"term {position + 1}")


def regression_mean(trend: str | Callable[[Any], Any], encoding: Encoding, points: Array) -> gp.Mean:
    """The terms asked for. Those that these points cannot tell from earlier ones, such as a switch squared, go."""
    if isinstance(trend, str):
        full = gp.Polynomial.of_degree(TREND_DEGREES[trend], range(encoding.numeric_count))
        return gp.Polynomial(tuple(full.terms[position] for position in _independent(full(points))))
    terms = UserTerms(trend, encoding)
    table = terms.table(points)
    values = numbers(table)
    span = np.ptp(values, axis=0)
    spread = np.where(span > 1e-13 * np.abs(values[0]), span, np.inf)
    terms = replace(
        terms, names=tuple(map(str, table.columns)), kept=tuple(range(len(span))), centre=values[0], spread=spread
    )
    return replace(terms, kept=tuple(position - 1 for position in _independent(terms(points))[1:]))


def in_user_units(mean: gp.Mean, encoding: Encoding) -> pd.DataFrame:
    """Each of the mean's terms (columns) as a sum of named terms in the user's units (rows). The constant is first."""
    if isinstance(mean, UserTerms):
        sums = [{"constant": 1.0}]
        sums += [{"constant": -mean.centre[j] / mean.spread[j], mean.names[j]: 1 / mean.spread[j]} for j in mean.kept]
    else:
        assert isinstance(mean, gp.Polynomial)
        sums = [_multiplied_out(term, encoding.axes()) for term in mean.terms]
    return pd.DataFrame(sums).fillna(0.0).T


def _multiplied_out(term: tuple[int, ...], axes: pd.DataFrame) -> dict[str, float]:
    """A product of factors (x - low) / span."""
    factors = [
        [(None, -axis.low / axis.span), (axis.label, 1 / axis.span)] for axis in axes.iloc[list(term)].itertuples()
    ]
    total: dict[str, float] = defaultdict(float)
    for choice in product(*factors):
        labels = [label for label, _ in choice if label]
        name = f"{labels[0]}^2" if len(labels) == 2 and labels[0] == labels[1] else " * ".join(labels) or "constant"
        total[name] += float(np.prod([size for _, size in choice]))
    return dict(total)


def _independent(terms: Array) -> list[int]:
    """The columns that are not combinations of earlier ones."""
    basis, kept = np.empty((len(terms), 0)), []
    for position, column in enumerate(terms.T):
        rest = column - basis @ (basis.T @ column)
        rest -= basis @ (basis.T @ rest)  # a second pass restores orthogonality
        if np.linalg.norm(rest) > 1e-7 * np.linalg.norm(column):
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
            kept.append(position)
    return kept
