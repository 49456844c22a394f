"""The user's choices, which an emulator keeps so that it can be fitted again in the same way."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from designs.space import Space
from emulate import gp
from emulate.emulator.data.outputs import named_curves
from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import Node
from emulate.notices import suggestion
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


def read_units(units: Any, inputs: list[Hashable], outputs: list[Hashable]) -> dict[Hashable, str]:
    """From None, or the units of some inputs, outputs and curves by name. An output's own unit outranks its curve's."""
    if units is None:
        return {}
    if not (isinstance(units, Mapping) and all(isinstance(unit, str) for unit in units.values())):
        raise InputError(f"Give the units as text by name, such as {{'flow': 'm3/yr'}}, not {units!r}.")
    columns = dict.fromkeys([*inputs, *outputs])
    curves = {curve.name: curve.columns for curve in named_curves(outputs, 1) if curve.name not in columns}
    choices = columns | curves
    for name in units:
        check_choice("input or output", name, choices)
    of_curves = {outputs[column]: unit for name, unit in units.items() for column in curves.get(name, ())}
    return of_curves | {name: unit for name, unit in units.items() if name in columns}


def check_choice(what: str, choice: Any, choices: Collection[Any]) -> None:
    if not isinstance(choice, Hashable) or choice not in choices:
        raise InputError(f"There is no {what} {choice!r}. {suggestion(choice, choices)}")
