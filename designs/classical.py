"""The classical designs of pydoe, whose size follows from the number of inputs.

Their low, middle and high settings are an input's lower bound, median and upper bound. An unbounded end is replaced
by the 1% or 99% quantile. Inputs with levels that a design cannot take as a factor are crossed with the whole of it.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from designs import cube
from designs.inputs import Input
from designs.space import Space
from emulate_support.errors import InputError, whole_number
from emulate_support.warning import warn_user

TAIL = 0.01


def factorial(space: Space | int, levels: int = 2) -> Any:
    """A full factorial design (a grid): every combination of the inputs' settings.

    Args:
        space: A `Space`, or the number of inputs of a unit cube.
        levels: The number of evenly spaced settings of each number. Categories and ordinals use all their levels.

    Returns:
        A DataFrame with a row per run, or for a unit cube an array.

    Examples:
        >>> import designs
        >>> designs.factorial(2, levels=3).shape
        (9, 2)
    """
    import pydoe

    def grid(d: int) -> np.ndarray:
        cube.run_count(whole_number(levels, "levels", least=2) ** d)
        return pydoe.fullfact([levels] * d) * 2 / (levels - 1) - 1

    return _classical(space, "factorial", grid, least=1)


def fractional_factorial(space: Space | int, resolution: int = 4) -> Any:
    """A two-level fractional factorial design.

    Args:
        space: A `Space`, or the number of inputs of a unit cube.
        resolution: At 3, main effects are not confounded with each other. At 4, they are not confounded with two-input
            interactions either. At 5, nor are those interactions confounded with each other.

    Returns:
        A DataFrame with a row per run, or for a unit cube an array.

    Examples:
        >>> import designs
        >>> designs.fractional_factorial(7, resolution=3).shape
        (8, 7)
    """
    import pydoe

    whole_number(resolution, "resolution", least=3)
    return _classical(
        space, "fractional factorial", lambda d: pydoe.fracfact_by_res(d, resolution), least=2, two_level=True
    )


def plackett_burman(space: Space | int) -> Any:
    """A two-level screening design (Plackett & Burman 1946).

    Its size is the next multiple of four above the number of inputs.

    Args:
        space: A `Space`, or the number of inputs of a unit cube.

    Returns:
        A DataFrame with a row per run, or for a unit cube an array.

    Examples:
        >>> import designs
        >>> designs.plackett_burman(11).shape
        (12, 11)
    """
    import pydoe

    return _classical(space, "Plackett-Burman", pydoe.pbdesign, least=1, two_level=True)


def box_behnken(space: Space | int) -> Any:
    """A three-level design for fitting a quadratic, with no run in a corner (Box & Behnken 1960).

    Args:
        space: A `Space` with at least three numeric inputs, or the number of inputs of a unit cube.

    Returns:
        A DataFrame with a row per run, or for a unit cube an array.

    Examples:
        >>> import designs
        >>> designs.box_behnken(3).shape
        (13, 3)
    """
    import pydoe

    return _classical(space, "Box-Behnken", lambda d: pydoe.bbdesign(d, center=1), least=3)


def central_composite(space: Space | int, *, inscribed: bool = False) -> Any:
    """A central composite design: the corners, the centres of the faces, and the centre (Box & Wilson 1951).

    Args:
        space: A `Space`, or the number of inputs of a unit cube.
        inscribed: Whether to move the corners inwards, which makes the design rotatable.

    Returns:
        A DataFrame with a row per run, or for a unit cube an array.

    Examples:
        >>> import designs
        >>> designs.central_composite(3).shape
        (15, 3)
    """
    import pydoe

    def composite(d: int) -> np.ndarray:
        cube.run_count(2**d + 2 * d + 1)
        return pydoe.ccdesign(d, center=(0, 1), alpha="rotatable", face="inscribed" if inscribed else "faced")

    return _classical(space, "central composite", composite, least=2)


def _classical(
    space: Space | int, title: str, coded: Callable[[int], np.ndarray], least: int, two_level: bool = False
) -> Any:
    """Place a design that `coded(d)` gives from -1 to 1 in the space, without repeats or infeasible runs."""
    inputs = cube.as_space(space)
    is_factor = cube.columns_of(inputs, "continuous", "integer")
    if two_level:
        is_factor |= [len(item.levels) == 2 for item in inputs.inputs]
    d = int(is_factor.sum())
    if 0 < d < least:
        raise InputError(f"a {title} design needs at least {least} numeric inputs, not {d}: use a factorial design")
    try:
        settings = (coded(d) + 1) / 2 if d else np.empty((1, 0))
    except ValueError as error:
        raise InputError(f"cannot make a {title} design for {d} inputs: {error}") from None

    counts = [1 if factor else max(1, len(item.levels)) for item, factor in zip(inputs.inputs, is_factor, strict=True)]
    cube.run_count(len(settings) * math.prod(counts))
    crossed = np.array(list(itertools.product(*((np.arange(count) + 0.5) / count for count in counts))))
    unit = np.repeat(crossed, len(settings), axis=0)
    for column, setting in zip(np.flatnonzero(is_factor), settings.T, strict=True):
        unit[:, column] = np.tile(np.interp(setting, [0, 0.5, 1], _anchors(inputs.inputs[column])), len(crossed))

    unit = unit[np.sort(np.unique(cube.snap(inputs, unit), axis=0, return_index=True)[1])]
    feasible = inputs.feasible_unit(unit)
    if not feasible.any():
        raise InputError(f"no run of the {title} design meets the constraint: use a maximin design, which follows it")
    if not feasible.all():
        message = f"{np.sum(~feasible)} of the {title} design's {len(unit)} runs break the constraint and are left out"
        warn_user(f"{message}, so it is no longer balanced; a maximin design follows it")
    return cube.deliver(space, unit[feasible])


def _anchors(item: Input) -> list[float]:
    """The probabilities of an input's low, middle and high settings."""
    low = TAIL if math.isinf(item.low) or (item.log and item.low == 0) else 0.0
    return [low, 0.5, 1 - TAIL if math.isinf(item.high) else 1.0]
