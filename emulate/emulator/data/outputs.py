"""What the outputs' names say: which of them form a curve, and at what places."""

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from emulate.emulator.data.columns import as_table, numbers, plain
from emulate.gp.arrays import Array, Indices
from emulate.notices import listing
from emulate_support.errors import InputError

FIELD_FROM = 21  # outputs
LEAST_POINTS = 13  # Fewer outputs than this can each have a page and a row of their own.
_NUMBERED = re.compile(r"(?s)^(.*?)(-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)(\D*)$")  # the last number, and the text around it
_ANY_OUTPUT = re.compile(r"|[yfgzor]|out|outputs?|res|results?|response( fn)?|qoi|obj|objective|target|col|column|var")


@dataclass(frozen=True, eq=False)
class Curve:
    """The outputs at `columns`. If they lie along a line, `index` has their places. Otherwise they are a field.

    A curve that `is_aligned` was fitted with its moving features aligned, and so on one scale along its length.
    """

    name: str
    columns: Indices
    index: Array | None
    is_aligned: bool = False


def named_curves(names: Sequence[Hashable], least: int) -> list[Curve]:
    """The curves of at least this many outputs that the names alone show, like gain_100, gain_200 and so on."""
    families: dict[str, list[int]] = {}
    for column, output in enumerate(names):
        families.setdefault(stem(output), []).append(column)
    found = (
        Curve(family, np.array(columns), read_index(None, [names[at] for at in columns], len(columns) >= FIELD_FROM))
        for family, columns in families.items()
        if len(columns) >= least
    )
    return [curve for curve in found if curve.index is not None]


def stem(name: object) -> str:
    """An output's name without its last number."""
    return _NUMBERED.sub(r"\1\3", str(name), 1).strip(" _-.=@[]()") or "output"


def common_name(names: Sequence[Hashable]) -> str:
    return stem(names[0]) if stem(names[0]) == stem(names[-1]) else "output"


def read_index(index: Any, outputs: Collection[Hashable], may_be_field: bool) -> Array | None:
    """A number for each output: as given, or else from names that differ only in a number, such as mass_2020.

    Names such as y1, y2 and y3 only count the outputs, so they make no curve unless the outputs `may_be_field`.
    """
    if index is False:
        return None
    if index is None:
        parts = [_NUMBERED.fullmatch(str(name)) for name in outputs]
        found = [part for part in parts if part]
        is_series = len(found) == len(parts) > 2 and len({(part[1], part[3]) for part in found}) == 1
        if not is_series or (not may_be_field and _ANY_OUTPUT.fullmatch(plain(found[0][1] + found[0][3]))):
            return None
        values = np.array([float(part[2]) for part in found])
        is_hyphen = found[0][1][-1:].isalpha() and (values <= 0).all()  # as in "mass-2020"
        return np.abs(values) if is_hyphen else values
    if isinstance(index, Mapping) or (isinstance(index, pd.Series) and set(index.index) == set(outputs)):
        if absent := [repr(name) for name in outputs if name not in index]:
            raise InputError(f"The index has no number for {listing(absent)}. Give one for each output.")
        index = [index[name] for name in outputs]
    values = numbers(as_table(np.ravel(index), "index"))[:, 0]
    if len(values) != len(outputs):
        raise InputError(f"The index has {len(values)} numbers for {len(outputs)} outputs. Give one for each.")
    return values
