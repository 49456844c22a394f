"""Choosing the grid: as far as enough runs go, and as fine as their curves need."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, floor, log10
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from emulate.emulator.data.grids.trace import ROUNDING, Trace

if TYPE_CHECKING:
    from emulate.gp.arrays import Array

RESOLVED = 0.005  # of the range of all the values: what straight lines between the grid's points may miss
_EVEN_STEPS = 50, 100, 200  # An even grid is the easiest to read, and suits a feature wherever it moves to.
_MOST_POINTS = 500  # Fitting, validation and the report all take longer with each point.
_LEAST_SHARE = 0.25  # of the runs, which must reach a place for it to be emulated
_NEARLY = 0.02  # of the span. Solvers start late or overshoot by a step, and such ends are not worth any gaps.
_MOST_HOLES = 0.1  # of a shared grid's points. A run that lacks more has coarser steps of its own.


def shared_grid(grids: Sequence[pd.Index]) -> pd.Index | None:
    """The longest of the runs' places if they all have those, but for early ends and a few holes. Otherwise None."""
    longest = max(grids, key=len)
    for grid in (grid for grid in grids if len(grid) and not grid.equals(longest)):
        found = longest.get_indexer(grid)
        if found.min() < 0 or np.ptp(found) + 1 - len(grid) > max(1, _MOST_HOLES * len(grid)):
            return None
    reached = np.sum([longest.isin(grid) for grid in grids], axis=0) >= _LEAST_SHARE * len(grids)
    return longest[reached]


def resolving_grid(traces: Sequence[Trace]) -> Array:
    """The coarsest even grid that resolves the curves, on a linear or logarithmic axis, or else a graded one."""
    may_be_log = all(t.places[0] > 0 for t in traces) and 2 * sum(t.is_logarithmic for t in traces) > len(traces)
    ends, allowed = _ends(traces, may_be_log), RESOLVED * value_range(traces)
    if not ends[0][0] < ends[1][0]:
        return np.empty(0)
    most = 2 * max(len(trace.places) for trace in traces)  # A finer grid would hold nothing but interpolation.
    for steps in _EVEN_STEPS:
        for is_log in (True, False) if may_be_log else (False,):
            grid = _even(ends, min(steps, most), is_log)
            if misses(traces, grid, is_log).max() <= allowed:
                return grid
    grid = _even(ends, min(_EVEN_STEPS[0], most), may_be_log)
    while len(grid) < _MOST_POINTS:
        worst = misses(traces, grid, may_be_log).max(axis=0)
        chosen = np.argsort(-worst, kind="stable")[: min((worst > allowed).sum(), _MOST_POINTS - len(grid))]
        finer = np.union1d(grid, [_middle(grid[at], grid[at + 1], may_be_log) for at in chosen])
        if len(finer) == len(grid):
            break
        grid = finer
    return grid


def misses(traces: Sequence[Trace], grid: Array, is_log: bool) -> Array:
    """For each run and step of the grid, how far the straight line across it is from the run's own points."""
    axis, found = np.log if is_log else np.asarray, np.zeros((len(traces), len(grid) - 1))
    for row, trace in zip(found, traces, strict=True):
        within = (grid[0] < trace.places) & (trace.places < grid[-1]) & ~(trace.at_jump | np.roll(trace.at_jump, 1))
        line = np.interp(axis(trace.places[within]), axis(grid), trace.at(grid)[0])
        steps = np.searchsorted(grid, trace.places[within]) - 1
        np.maximum.at(row, steps, np.nan_to_num(np.abs(line - trace.values[within])))
    return found


def value_range(traces: Sequence[Trace]) -> float:
    """That of all the runs' values. A constant has the range of its size, so that rounding errors are small in it."""
    values = np.concatenate([trace.values for trace in traces])
    return float(np.nanmax(values) - np.nanmin(values)) or float(np.nanmax(np.abs(values))) or 1.0


def _ends(traces: Sequence[Trace], is_log: bool) -> list[tuple[float, bool]]:
    """The first and last place that enough runs reach, each with whether the runs were made to stop just there."""
    places = np.array([trace.places[[0, -1]] for trace in traces])
    outwards = (np.log(places) if is_log else places) * [-1, 1]
    reached = np.sort(outwards, axis=0)[-ceil(_LEAST_SHARE * len(traces))]
    ends, span = [], reached.sum()
    for own, distances, limit in zip(places.T, outwards.T, reached, strict=True):
        near = np.flatnonzero(np.abs(distances - limit) <= _NEARLY * abs(span))
        is_set = len(near) > 1 and np.ptp(distances[near]) <= ROUNDING * span
        ends.append((float(own[near[distances[near].argmin()]]), bool(is_set)))
    return ends


def _even(ends: list[tuple[float, bool]], steps: int, is_log: bool) -> Array:
    """About so many round steps. An end that was set for all the runs is a point too."""
    axis = np.log10 if is_log else np.asarray
    low, high = axis([place for place, _ in ends])
    step = _round_step((high - low) / steps)
    slack = ROUNDING * (high - low) / 2
    marks = step * np.arange(ceil((low - slack) / step), floor((high + slack) / step) + 1)
    grid = [_tidy(10**mark, 10**mark * step) if is_log else _tidy(mark, step) for mark in marks]
    # Rounding may have taken a point beyond an end.
    grid = [place for place in grid if low - slack <= axis(place) <= high + slack]
    for place in (place for place, is_set in ends if is_set or len(grid) < 2):
        gaps = np.abs(axis(np.array(grid)) - axis(place))
        if not (gaps <= slack).any():
            grid = [*(each for each, gap in zip(grid, gaps, strict=True) if gap > step / 4), place]
    return np.unique(grid)


def _round_step(step: float) -> float:
    """The largest of 1, 2, 2.5 and 5 times a power of ten that is hardly more than this."""
    unit = 10.0 ** floor(log10(1.05 * step))
    return unit * max(digit for digit in (1, 2, 2.5, 5) if digit * unit <= 1.051 * step)


def _middle(low: float, high: float, is_log: bool) -> float:
    return _tidy(np.sqrt(low) * np.sqrt(high) if is_log else (low + high) / 2, high - low)


def _tidy(place: float, step: float) -> float:
    """With no more digits than a hundredth of the step calls for, as each place becomes part of a name."""
    return round(float(place), 2 - floor(log10(step))) + 0.0
