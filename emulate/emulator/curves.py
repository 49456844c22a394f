"""Which of an emulator's outputs are one quantity at many places, however they were fitted."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from emulate.emulator.data.outputs import FIELD_FROM, LEAST_POINTS, Curve, common_name, named_curves
from emulate.emulator.fitting.outputs.quantities import MOST_CURVES

if TYPE_CHECKING:
    from emulate.emulator.emulator import Emulator

__all__ = ["LEAST_POINTS", "Curve", "curves_of"]


def curves_of(emulator: Emulator, least: int = LEAST_POINTS) -> list[Curve]:
    """The curves and fields that have at least this many outputs.

    Outputs whose names differ only in their last number belong together, like gain_1 and gain_2. So an emulator may
    have several curves, and single outputs beside them.
    """
    aligned = {block.columns[0] for block in emulator.blocks if block.structure.alignment}
    return [replace(curve, is_aligned=curve.columns[0] in aligned) for curve in _curves(emulator, least)]


def _curves(emulator: Emulator, least: int) -> list[Curve]:
    names = emulator.outputs
    if len(names) < least:
        return []
    if emulator.output_index is not None:
        return [Curve(common_name(names), np.arange(len(names)), emulator.output_index)]
    # Had all the names been places on one curve, the fit would have an index.
    found = [curve for curve in named_curves(names, least) if len(curve.columns) < len(names)]
    for block in emulator.blocks:
        columns = np.array(block.columns)
        within = [curve for curve in found if np.isin(curve.columns, columns).all()]
        if block.is_field and len(columns) >= max(FIELD_FROM, least) and not 0 < len(within) <= MOST_CURVES:
            field = Curve(common_name([names[column] for column in columns]), columns, None)
            found = [*(curve for curve in found if curve not in within), field]
    return found
