"""The user's choices, which an emulator keeps so that it can be fitted again in the same way."""

import re
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from designs.space import Space
from emulate import gp
from emulate.emulator.data.columns import as_table, numbers, plain
from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import Node
from emulate.notices import listing, suggestion
from emulate_support.errors import InputError, whole_number

KERNELS: dict[str, type[gp.Radial]] = {
    "gaussian": gp.Gaussian,
    "matern52": gp.Matern52,
    "matern32": gp.Matern32,
    "matern12": gp.Matern12,
}
TREND_DEGREES = {"auto": 0, "constant": 0, "linear": 1, "quadratic": 2}
TRANSFORMS = ("auto", "none", "log", "boxcox")
INFERENCES = ("auto", "exact", "vecchia", "mcmc")
LAYOUTS = ("auto", "separate", "field", "aligned")
PRIORS = ("robust", "flat")
_ANY_OUTPUT = re.compile(r"|[yfgzor]|out|outputs?|res|results?|response( fn)?|qoi|obj|objective|target|col|column|var")


@dataclass(frozen=True, eq=False)
class Settings(Node):
    """See `emulate.fit`. Known standard deviations are kept with the runs, and `noise` is then "known"."""

    space: Space | None
    kernel: str | gp.Kernel
    trend: str | Callable[[Any], Any]
    transform: str
    noise: str | None
    prior: str | gp.Prior
    lengths: str | dict[Hashable, float]
    bounds: dict[Hashable, tuple[float, float]]
    inference: str
    layout: str
    index: Array | None
    seed: int
    units: dict[Hashable, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.kernel, gp.Kernel):
            check_choice("kernel", self.kernel, ["auto", *KERNELS])
        if not callable(self.trend):
            check_choice("trend", self.trend, TREND_DEGREES)
        if not isinstance(self.prior, gp.Prior):
            check_choice("prior", self.prior, PRIORS)
        whole_number(self.seed, "seed", 0)
        check_choice("inference", self.inference, INFERENCES)
        if self.noise == "known" and (self.transform == "boxcox" or self.layout in ("field", "aligned")):
            raise InputError(
                'Known noise cannot go with transform="boxcox" or layout="field" or "aligned". Leave that option out.'
            )
        check_choice("layout", self.layout, LAYOUTS)
        check_choice("transform", self.transform, TRANSFORMS)
        if self.lengths and self.kernel not in KERNELS:
            raise InputError('Lengths can be set only for a kernel given by name. Add kernel="matern52", for example.')

    @property
    def is_automatic(self) -> bool:
        return self.kernel == "auto"


def read_lengths(lengths: Any, inputs: Collection[Hashable]) -> str | dict[Hashable, float]:
    """From None, "shared", a length per input in order, one for all, or some of them by name."""
    if isinstance(lengths, str):
        check_choice("lengths", lengths, ["shared"])
        return lengths
    if lengths is None:
        return {}
    try:
        if not hasattr(lengths, "keys"):
            lengths = dict(zip(inputs, np.broadcast_to(lengths, len(inputs)), strict=True))
        fixed = {name: float(length) for name, length in dict(lengths).items()}
    except (TypeError, ValueError):
        raise InputError(f"Give the lengths as {len(inputs)} numbers, or as a dict by input name.") from None
    for name, length in fixed.items():
        check_choice("input", name, inputs)
        if not 0 < length < np.inf:
            raise InputError(f"The length of {name!r} must be positive and finite, but is {length}.")
    return fixed


def read_bounds(bounds: Any, outputs: Collection[Hashable]) -> dict[Hashable, tuple[float, float]]:
    """From None, one (low, high) for all outputs, or some by name. Either end may be None."""
    by_name = bounds if isinstance(bounds, Mapping) else {} if bounds is None else dict.fromkeys(outputs, bounds)
    checked = {}
    for name, ends in by_name.items():
        check_choice("output", name, outputs)
        try:
            low, high = ends
            checked[name] = float(-np.inf if low is None else low), float(np.inf if high is None else high)
        except (TypeError, ValueError):
            raise InputError(f"Give the bounds of {name!r} as (low, high), such as (0, None), not {ends!r}.") from None
        if not checked[name][0] < checked[name][1]:
            raise InputError(f"The lower bound of {name!r} must be below the upper one, but they are {ends}.")
    return checked


def read_units(units: Any, columns: Collection[Hashable]) -> dict[Hashable, str]:
    """From None, or the units of some inputs and outputs by name."""
    if units is not None and not (isinstance(units, Mapping) and all(isinstance(unit, str) for unit in units.values())):
        raise InputError(f"Give the units as text by name, such as {{'flow': 'm3/yr'}}, not {units!r}.")
    for name in units or ():
        check_choice("input or output", name, columns)
    return dict(units or {})


def read_index(index: Any, outputs: Collection[Hashable], may_be_field: bool) -> Array | None:
    """A number for each output: as given, or else from names that differ only in a number, such as mass_2020.

    Names such as y1, y2 and y3 only count the outputs, so they make no curve unless the outputs `may_be_field`.
    """
    if index is False:
        return None
    if index is None:
        parts = [re.fullmatch(r"(.*?)(-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)(\D*)", str(name)) for name in outputs]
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


def check_choice(what: str, choice: Any, choices: Collection[Any]) -> None:
    if not isinstance(choice, Hashable) or choice not in choices:
        raise InputError(f"There is no {what} {choice!r}. {suggestion(choice, choices)}")
