"""Laying out the runs' curves with a row for each run, whether or not they were written at the same places."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from emulate.emulator.data.grids.choice import shared_grid
from emulate.emulator.data.grids.tables import column_name, places_in, resampled
from emulate.emulator.data.grids.trace import Trace
from emulate.notices import counted
from emulate.study.curves.steps import going_back, is_before_jump
from emulate_support.errors import InputError


@dataclass(frozen=True)
class LaidOut:
    """One curve's `table` by run, a `note` of what it lost, and the `faults` of the runs that are not in it."""

    table: pd.DataFrame
    note: str
    faults: dict[Any, str]
    is_resampled: bool


def laid_out(curve: str, along: str, runs: Mapping[Any, pd.Series], onto: Iterable[Hashable] = ()) -> LaidOut:
    """Put the runs' curves side by side. Values are interpolated only if the runs do not share their places.

    Args:
        curve: The quantity's name.
        along: The name of the axis.
        runs: Each run's values by place, as `without_repeats` gives them.
        onto: An emulator's outputs. If this curve is among them, it is given at their places.
    """
    wanted = places_in(onto).get(curve)
    plain = {run: _without_jumps(own) for run, own in runs.items()}
    grid = shared_grid([own.index for own in plain.values()])
    names = [] if grid is None else [column_name(curve, place) for place in grid]
    if grid is not None and (not wanted or wanted.keys() <= set(names)):
        table = pd.DataFrame([own.reindex(grid).to_numpy() for own in plain.values()], list(runs), names)
        longest = max(map(len, plain.values()))
        note = f"Fewer than a quarter of the runs give {curve} at {counted(longest - len(grid), 'value')} of {along}"
        return LaidOut(table, f"{note}, and those are left out." * (longest > len(grid)), {}, False)
    traces, faults = {}, {}
    for run, own in runs.items():
        _require_numbers(curve, along, run, own)
        if fault := grid is None and going_back(own.index.tolist(), along):
            faults[run] = fault
        elif trace := Trace.of(own.index, own):
            traces[run] = trace
    table, note = resampled(curve, along, traces, wanted) if traces else (pd.DataFrame(), "")
    return LaidOut(table, note, faults, True)


def _without_jumps(own: pd.Series) -> pd.Series:
    if own.index.dtype.kind != "f" or not np.isin(np.nextafter(own.index, np.inf), own.index).any():
        return own
    return own[[not is_before_jump(place, own.index) for place in own.index]]


def _require_numbers(curve: str, along: str, run: Any, own: pd.Series) -> None:
    if len(own) and not is_numeric_dtype(own.index):
        raise InputError(
            f"The runs do not share their values of {along}, and those are not numbers, so nothing can be "
            f"interpolated: run {run} has {own.index[0]!r}. Give {along} as a number."
        )
    for place in own.index[pd.to_numeric(own, errors="coerce").isna() & own.notna()][:1]:
        raise InputError(f"Run {run} has the text {own[place]!r} for {curve} at {along} {place}. Correct it.")
