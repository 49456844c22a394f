"""The region in which an emulator is asked for new runs."""

from typing import Any

from designs.errors import InputError
from designs.inputs import Categories, Integer, LogRange, Ordinal
from designs.space import Space
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Mask
from emulate.notices import listing


def likely_to_run(emulator: Emulator, x: Any) -> Mask:
    """Whether the simulator is expected to give a result at each point."""
    return ~emulator.predict(x, quiet=True).near_failed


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
