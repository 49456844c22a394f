"""The region in which an emulator is analysed, and the parts of it that the runs do not support."""

from typing import Any

import numpy as np
import pandas as pd

from designs.inputs import Categories, Ordinal
from designs.space import Space
from emulate.emulator.data.domain import Domain
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array, Mask
from emulate.gp.linalg.sites import Sites
from emulate.notices import listing
from emulate_support.errors import InputError


def likely_to_run(emulator: Emulator, x: Any) -> Mask:
    """Whether the simulator is expected to give a result at each point."""
    if emulator.failure_model is None:  # which saves the prediction
        return np.ones(len(x), dtype=bool)
    return ~emulator.predict(x, quiet=True).near_failed


def is_new(emulator: Emulator, table: pd.DataFrame, *begun: pd.DataFrame) -> Mask:
    """Whether each row differs from the runs and from earlier rows. With noise all count as new, as repeats help."""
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
    """The space that the runs span, with the levels and the logarithmic scales that the emulator found."""
    runs, encoding = emulator.runs, emulator.encoding
    x = runs.x[~runs.excluded]
    stretched = [name for name, stretch in zip(x, encoding.stretch, strict=True) if stretch]
    spanned = Space.spanning(x, log=[name for name in stretched if x[name].min() > 0 and (x[name] % 1).any()])
    inputs = dict(zip(spanned.names, spanned.inputs, strict=True))
    for name, is_categorical in zip(spanned, encoding.categorical, strict=True):
        if name in encoding.levels and inputs[name].kind != "fixed":
            inputs[name] = (Categories if is_categorical else Ordinal)(encoding.levels[name])
    return Space(inputs)
