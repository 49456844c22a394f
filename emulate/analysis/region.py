"""The region in which an emulator is asked questions, and where in it the emulator has little to go by."""

from typing import Any

import numpy as np
import pandas as pd

from designs.errors import InputError
from designs.inputs import Categories, Integer, LogRange, Ordinal
from designs.space import Space
from emulate.emulator.domain import Domain
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array, Mask
from emulate.gp.sites import Sites
from emulate.notices import listing


def likely_to_run(emulator: Emulator, x: Any) -> Mask:
    """Whether the simulator is expected to give a result at each point."""
    if emulator.failure_model is None:  # which saves the prediction
        return np.ones(len(x), dtype=bool)
    return ~emulator.predict(x, quiet=True).near_failed


def is_new(emulator: Emulator, table: pd.DataFrame, *begun: pd.DataFrame) -> Mask:
    """Whether each row differs from all the runs and from the rows before it. A noisy run is worth repeating."""
    if emulator.settings.noise is not None:
        return np.ones(len(table), dtype=bool)
    runs = emulator.runs
    values = np.vstack([emulator.encoding.values(x)[0] for x in (runs.x[~runs.excluded], *begun, table)])
    return (Sites(values).find(values) == np.arange(len(values)))[-len(table) :]


def beyond_runs(emulator: Emulator, values: Array) -> Mask:
    """For each row of `Encoding.values` and each input, whether the emulator extrapolates."""
    return Domain(emulator.runs, emulator.encoding).outside(values)


def space_of(emulator: Emulator, space: Space | None) -> Space:
    """The space given, or else the emulator's own, or else the region that its runs span."""
    if space is None:
        return emulator.space or _spanned(emulator)
    space = space if isinstance(space, Space) else Space(space)
    if not {name for name in space if space[name].kind != "fixed"} <= set(emulator.inputs) <= set(space):
        raise InputError(
            f"The space has the inputs {listing(space, 25)}, but the emulator has {listing(emulator.inputs, 25)}. "
            "Give both the same ones."
        )
    return space


def _spanned(emulator: Emulator) -> Space:
    runs, encoding = emulator.runs, emulator.encoding
    inputs: dict[str, Any] = {}
    for column, (name, values) in enumerate(runs.x[~runs.excluded].items()):
        distinct = values.drop_duplicates().tolist()
        if len(distinct) == 1:
            inputs[name] = distinct[0]
        elif name in encoding.levels:
            inputs[name] = (Categories if encoding.categorical[column] else Ordinal)(encoding.levels[name])
        elif values.dtype.kind == "b":
            inputs[name] = Categories([False, True])
        elif (values % 1 == 0).all():
            inputs[name] = Integer(int(min(distinct)), int(max(distinct)))
        elif encoding.stretch[column] and min(distinct) > 0:
            inputs[name] = LogRange(min(distinct), max(distinct))
        else:
            inputs[name] = min(distinct), max(distinct)
    return Space(inputs)
