"""Which of an emulator's outputs are one quantity at many places, however they were fitted."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from emulate.emulator.fitting.related import FIELD_FROM
from emulate.emulator.fitting.settings import read_index
from emulate.gp.arrays import Array, Indices

if TYPE_CHECKING:
    from emulate.emulator.emulator import Emulator

LEAST_POINTS = 13  # Fewer outputs than this can each have a page and a row of their own.
_MOST_CURVES = 8  # More than this are taken to be the rows of one field.
_LAST_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?(?=\D*$)")


@dataclass(frozen=True, eq=False)
class Curve:
    """The outputs at `columns`. If they lie along a line, `index` has their places. Otherwise they are a field."""

    name: str
    columns: Indices
    index: Array | None


def curves_of(emulator: Emulator, least: int = LEAST_POINTS) -> list[Curve]:
    """The curves and fields that have at least this many outputs.

    Outputs whose names differ only in their last number belong together, like gain_1 and gain_2. So an emulator may
    have several curves, and single outputs beside them.
    """
    names, block = emulator.outputs, emulator.blocks[0]
    if len(names) < least:
        return []
    everything, first, last = np.arange(len(names)), _stem(names[0]), _stem(names[-1])
    name = first if first == last else "output"
    if emulator.output_index is not None:
        return [Curve(name, everything, emulator.output_index)]
    families: dict[str, list[int]] = {}
    for column, output in enumerate(names):
        families.setdefault(_stem(output), []).append(column)
    found = [
        Curve(
            family,
            np.array(columns),
            read_index(None, [names[column] for column in columns], len(columns) >= FIELD_FROM),
        )
        for family, columns in families.items()
        if least
        <= len(columns)
        < len(names)  # Had all the names been places on one curve, the fit would have an index.
    ]
    is_field = block.is_field and len(names) >= FIELD_FROM
    found = [curve for curve in found if curve.index is not None]
    return [Curve(name, everything, None)] if is_field and not 0 < len(found) <= _MOST_CURVES else found


def _stem(name: object) -> str:
    return _LAST_NUMBER.sub("", str(name), 1).strip(" _-.=@[]()") or "output"
