"""The steps at which a solver wrote a curve: repeated at a breakpoint or a restart, or going backwards."""

import math
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Any

from emulate_support.errors import InputError

_SAME = 1e-6  # Values that differ by less than this share were written twice, perhaps with other digits.


def without_repeats(places: Sequence[Any], values: Sequence[Any], along: str) -> dict[Any, Any]:
    """The value at each place, in the order given. `InputError` says, of "it", why there is no such curve.

    A point that was written again, as after a restart, is kept once. Two values in a row at one place are the sides of
    a jump, and the first is put at the floating-point number just before it.
    """
    points: dict[Any, Any] = {}
    jumps: dict[Any, Any] = {}
    for place, rows in groupby(zip(places, values, strict=True), key=lambda row: row[0]):
        first, *later = (value for _, value in rows)
        last = later[-1] if later else first
        if place in points and not _are_same(points[place], last):
            raise InputError(going_back(places, along) if _is_number(place) else f"it repeats its {along} {place}.")
        points.setdefault(place, last)
        if not _are_same(first, last):
            jumps[place] = first
    if not jumps:
        return points
    if 2 * len(jumps) > len(points) or not all(map(_is_number, points)):
        raise InputError(f"it has several values at one {along}, as at {next(iter(jumps))}. Keep one row for each.")
    if fault := going_back(list(points), along):
        raise InputError(fault)
    order = list(points)
    if order[0] > order[-1]:  # In a falling sweep, the side that came later is the lower one.
        jumps, points = {place: points[place] for place in jumps}, points | jumps
    sides = {math.nextafter(place, -math.inf): value for place, value in jumps.items() if place != min(order)}
    return dict(sorted((points | sides).items()))


def going_back(places: Sequence[float], along: str) -> str | None:
    """Where the places turn round, if they do. A sweep may fall as well as rise."""
    steps = list(pairwise(places))
    way = 1 if sum(a < b for a, b in steps) >= sum(a > b for a, b in steps) else -1
    for row, (earlier, later) in enumerate(steps, start=2):
        if way * (later - earlier) < 0:
            return (
                f"its {along} goes backwards, from {earlier:g} to {later:g} at point {row}. If the solver was "
                "restarted, delete the rows that it did again; if the rows are only out of order, sort them."
            )
    return None


def is_before_jump(place: Any, places: Any) -> bool:
    """Whether `without_repeats` made this one of the `places`."""
    return isinstance(place, float) and math.nextafter(place, math.inf) in places


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def _are_same(one: Any, other: Any) -> bool:
    if _is_number(one) and _is_number(other):
        return math.isclose(one, other, rel_tol=_SAME) or (math.isnan(one) and math.isnan(other))
    return bool(one == other)
