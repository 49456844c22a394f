"""Splitting an emulator's outputs into curves and single outputs, which have nothing to gain from one basis."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from emulate.emulator.data.outputs import FIELD_FROM, named_curves
from emulate.emulator.data.runs import Runs
from emulate.emulator.fitting.settings import Settings
from emulate.emulator.model.structure import Structure
from emulate.gp.arrays import Array, Indices

MOST_CURVES = 8  # More than this are taken to be the rows of one field.


def by_quantity(
    runs: Runs, settings: Settings, estimate: Callable[[Runs, Settings], Iterable[Structure]]
) -> tuple[Structure, ...]:
    """The structures that `estimate` finds for each long curve by itself, and for all the other outputs together."""
    structures = []
    for columns, own_settings in _with_gradients_apart(runs, settings):
        own = replace(runs, y=runs.y.iloc[:, columns], sds=None if runs.sds is None else runs.sds[:, columns])
        # A run that the whole emulator does not use must not come back because these outputs are present in it.
        for structure in estimate(replace(own, excluded=~runs.used), own_settings):
            structures.append(replace(structure, columns=tuple(columns[list(structure.columns)].tolist())))
    return tuple(structures)


def _with_gradients_apart(runs: Runs, settings: Settings) -> list[tuple[Indices, Settings]]:
    """The columns and settings of each quantity. Outputs with gradients are neither linked nor part of a field."""
    apart = runs.y.columns.isin(list(runs.gradients))
    found: list[tuple[Indices, Settings]] = []
    if apart.any():
        found.append((np.flatnonzero(apart), replace(settings, layout="separate", index=None)))
    if len(others := np.flatnonzero(~apart)):
        rest = replace(settings, index=None if settings.index is None else settings.index[others])
        quantities = _quantities(replace(runs, y=runs.y.iloc[:, others]), rest)
        found += [(others[columns], replace(settings, index=index)) for columns, index in quantities]
    return found


def _quantities(runs: Runs, settings: Settings) -> list[tuple[Indices, Array | None]]:
    """The columns of each quantity, and their places if they are one curve.

    Curves whose names differ only in a number, like those of the probes p1 and p2, are the rows of one field.
    """
    everything = np.arange(runs.y.shape[1])
    if settings.layout in ("separate", "field") or settings.index is not None:
        return [(everything, settings.index)]
    kinds: dict[str, list[tuple[Indices, Array | None]]] = {}
    for curve in named_curves(runs.y.columns.tolist(), FIELD_FROM):
        kinds.setdefault(re.sub(r"[-+.\d]+", "", curve.name), []).append((curve.columns, curve.index))
    found = [rows[0] if len(rows) == 1 else (np.hstack([own for own, _ in rows]), None) for rows in kinds.values()]
    if not 0 < len(found) <= MOST_CURVES:
        return [(everything, None)]
    others = np.setdiff1d(everything, np.hstack([columns for columns, _ in found]))
    return [(np.sort(columns), index) for columns, index in found] + [(others, None)] * bool(len(others))
