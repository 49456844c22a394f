"""Rounding a design to the digits that its placeholders write, so that the recorded inputs are those that were run."""

from collections.abc import Collection, Sequence
from itertools import chain, count
from typing import Any

import numpy as np
import pandas as pd

from designs.inputs import Input, listed_values
from designs.space import Space
from emulate.study.simulators.placeholders import formats_of, written
from emulate_support.errors import InputError

# A format must tell an input's quartiles apart. For a distribution without bounds, the ends are likely extremes.
_QUARTILES = np.array([1e-4, 0.25, 0.5, 0.75, 1 - 1e-4])


class Rounding:
    """The formats of a simulator's inputs. Making one refuses those that do not suit their input."""

    def __init__(self, space: Space, braced: Collection[str]) -> None:
        self._space = space
        formats = {name: specs for name in space if (specs := formats_of(name, braced))}
        for name, specs in formats.items():
            for spec in specs:
                _check_format(name, space[name], spec)
        self._formats = {name: specs for name, specs in formats.items() if space[name].kind == "continuous"}

    def __call__(self, points: pd.DataFrame) -> pd.DataFrame:
        """The nearest points that can be written. A value is rounded the other way if that keeps its point allowed."""
        if not self._formats or not len(points):
            return points
        nearest, other = points.copy(), points.copy()
        for name, specs in self._formats.items():
            pairs = [_neighbours(name, value, specs, self._space[name]) for value in points[name].tolist()]
            nearest[name], other[name] = np.array(pairs).T
        rounded = nearest.copy()
        broken = self._space.feasible(points) & ~self._space.feasible(nearest)
        for names in chain(([name] for name in self._formats), [list(self._formats)]):
            if broken.any():
                trial = nearest.assign(**{name: other[name].to_numpy() for name in names})
                mended = broken & self._space.feasible(trial)
                rounded.loc[mended, names] = trial.loc[mended, names].to_numpy()
                broken &= ~mended
        if broken.any():
            raise InputError(
                f"Row {points.index[broken][0]} of the design breaks the constraint once it is rounded as its "
                "placeholders write it. Give their formats more digits."
            )
        return rounded


def _check_format(name: str, item: Input, spec: str) -> None:
    """Refuse a format that has no room for the input's values, blurs most of them together, or changes a level."""
    if levels := listed_values(item):
        is_coarse = not all(_survives(name, level, spec) for level in levels)
    elif item.kind == "integer":  # of two neighbours, at least one needs all its digits
        quartiles = item.from_unit(_QUARTILES).tolist()
        is_coarse = not all(_survives(name, value, spec) for value in [*quartiles, quartiles[-1] - 1])
    else:
        values = {_neighbours(name, value, [spec], item)[0] for value in item.from_unit(_QUARTILES).tolist()}
        is_coarse = len(values) < len(_QUARTILES)
    if is_coarse:
        raise InputError(
            f"The placeholder {{{name}:{spec}}} has too few digits for the values of {name}. Give it more."
        )


def _survives(name: str, value: Any, spec: str) -> bool:
    text = written(name, value, spec)
    return isinstance(value, bool) or (value in text if isinstance(value, str) else float(text) == value)


def _rounded(name: str, value: float, specs: Sequence[str]) -> float:
    """The value with only those digits that all the formats write."""
    for spec in specs:
        value = float(written(name, value, spec))
    return value + 0.0  # minus zero would be stored as another run than zero


def _neighbours(name: str, value: float, specs: Sequence[str], item: Input) -> tuple[float, float]:
    """The values on either side that can be written, the nearer first. One that leaves the range is not offered."""
    nearest = _rounded(name, value, specs)
    if nearest == value:
        return value, value
    further = (_rounded(name, value + (value - nearest) * 2**power, specs) for power in count())
    both = nearest, next(each for each in further if each != nearest)
    inside = [each for each in both if item.low <= each <= item.high and (each > 0 or not item.log)]
    return (inside[0], inside[-1]) if inside else both
