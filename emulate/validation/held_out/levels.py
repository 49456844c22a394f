"""Designs whose runs share a few values of an input, and what such runs cannot show.

A run of a grid shares each of its values with other runs, and a new point shares none. So only holding out a whole
level tests the emulator between the levels, and with two or three levels nothing can.
"""

from collections.abc import Hashable
from math import prod

import numpy as np

from emulate.emulator.emulator import Emulator
from emulate.emulator.fitting.automatic.folds import few_levels
from emulate.emulator.model.blind_spots import unvaried_pairs
from emulate.gp.arrays import Indices
from emulate.notices import listing

_MOST_LEVELS = 12  # An input with more is as good as scattered, unless the runs fill a grid.
_MOST_CODED = 5  # Designs code their levels as -2 to 2 at most. More whole numbers than that are a count.


def stepped_inputs(emulator: Emulator) -> dict[int, Indices]:
    """The inputs that the runs have at only a few levels, though they could lie between, with each run's level.

    The keys are columns of the encoded points. Without a space, an input of consecutive whole numbers is a count or a
    switch if other inputs are scattered. In a design that has nothing but levels, a few are taken to be coded levels.
    """
    encoding, x, space = emulator.encoding, emulator.runs.used_x, emulator.space
    points = emulator.encode(x)
    coarse = few_levels(points[:, : encoding.numeric_count], len(np.unique(points, axis=0)))
    is_grid, stepped = len(coarse) == encoding.numeric_count, {}
    fills_grid = is_grid and prod(int(levels.max()) + 1 for levels in coarse.values()) <= 2 * len(x)
    for column, levels in coarse.items():
        name = input_name(emulator, column)
        if name in encoding.levels or x[name].dtype.kind == "b" or (levels.max() >= _MOST_LEVELS and not fills_grid):
            continue
        values = np.unique(x[name].to_numpy(dtype=float))
        is_consecutive = not (values % 1).any() and np.ptp(values) == len(values) - 1
        is_continuous = space[str(name)].kind == "continuous" if space else is_grid and len(values) <= _MOST_CODED
        if is_continuous or not is_consecutive:
            stepped[column] = levels
    return stepped


def input_name(emulator: Emulator, column: int) -> Hashable:
    """The input that a column of the encoded points stands for."""
    return emulator.inputs[emulator.encoding.active[column]]


def blind_spot(emulator: Emulator, untested: list[int]) -> str:
    """Why the emulator's own runs cannot test it, if they cannot. No level was held out of the `untested` inputs."""
    points = emulator.encode(emulator.runs.used_x)[:, : emulator.encoding.numeric_count]
    # Switches that exclude each other are a category that was written as several columns.
    is_ranged = np.array([len(np.unique(column)) > 2 for column in points.T], dtype=bool)
    for pair in np.argwhere(np.triu(unvaried_pairs(points)[1]) & np.outer(is_ranged, is_ranged)):
        if all(input_name(emulator, column) not in emulator.encoding.levels for column in pair):
            first, second = (input_name(emulator, column) for column in pair)
            return f"no run moves {first} and {second} together, so nothing shows how the inputs interact"
    if correlations := [tie for tie in emulator.domain.ties if not tie.is_exact]:
        return f"{correlations[0].describe(emulator.inputs)} in them, so nothing shows the other combinations"
    if untested:
        names = listing((input_name(emulator, column) for column in untested), 3)
        return f"they have too few levels of {names} to show what happens between them"
    return ""
