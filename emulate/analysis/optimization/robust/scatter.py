"""How the real inputs differ from the chosen ones."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtr

from designs.inputs import Distribution, Fixed, Input
from designs.space import Space
from emulate.analysis.inputs.assumptions import space_in_words
from emulate.analysis.inputs.tied_space import TiedSpace
from emulate.display import number
from emulate.emulator.data.encoding import Encoding
from emulate.emulator.emulator import Emulator
from emulate.emulator.fitting.settings import check_choice
from emulate.gp.arrays import Array
from emulate.notices import listing
from emulate_support.errors import InputError

_FURTHEST_CENTRE = 2.0  # half-widths of a scatter's central 95%, by which its median may lie from zero


class Deviation(NamedTuple):
    """What is added to a chosen value: a draw from the `distribution`, times that value if it `is_share`."""

    distribution: Distribution
    is_share: bool
    words: str

    @classmethod
    def read(cls, name: str, given: Any) -> Deviation:
        if hasattr(given, "ppf") or hasattr(given, "icdf") or isinstance(given, Distribution):
            item = given if isinstance(given, Distribution) else Distribution(given)
            low, median, high = item.from_unit(np.array([0.025, 0.5, 0.975]))
            if abs(median) > _FURTHEST_CENTRE * (high - low) / 2:
                raise InputError(
                    f"The scatter of {name!r} is added to its chosen value, but {item!r} lies around {number(median)}. "
                    "Give a distribution about 0. If the input cannot be chosen, put this distribution in the space."
                )
            return cls(item, False, f"by {item!r}")
        is_share = isinstance(given, str) and given.strip().endswith("%")
        size = pd.to_numeric(given.strip().removesuffix("%"), errors="coerce") if isinstance(given, str) else given
        if isinstance(size, bool) or not isinstance(size, Real) or not 0 < float(size) < np.inf:
            raise InputError(
                f"Give the scatter of {name!r} as a positive sd, a share such as '2%' or a distribution, not {given!r}."
            )
        sd = float(size) / 100 if is_share else float(size)
        return cls(Distribution(stats.norm(0, sd)), is_share, f"with an sd of {float(size):g}{'%' * is_share}")

    def around(self, value: float) -> Input:
        """The distribution of the real value."""
        frozen = self.distribution.distribution
        if self.is_share:
            return Distribution(stats.norm(value, abs(value) * frozen.std())) if value else Fixed(value)
        shapes = (frozen.dist.shapes or "").replace(",", " ").split()
        parameters = dict(zip([*shapes, "loc", "scale"], frozen.args, strict=False)) | frozen.kwds
        return Distribution(frozen.dist(**parameters | {"loc": parameters.get("loc", 0) + value}))


class Scenarios(NamedTuple):
    """Some outcomes of the scatter. In each, the real inputs are `gains` times the chosen ones plus `shifts`."""

    gains: Array
    shifts: Array
    encoding: Encoding

    def values(self, points: Array) -> Array:
        """The real inputs for each of these encoded designs, with the rows of one design together."""
        return np.concatenate(self.encoding.values_at(points)[:, None] * self.gains + self.shifts)

    def points(self, points: Array) -> Array:
        return self.encoding.points(self.values(points))

    def pull_back(self, points: Array, gradients: Array) -> Array:
        """The chain rule: from gradients at the scenarios' points to those at the designs, by design and scenario."""
        encoding, shape = self.encoding, (len(points), len(self.gains), -1)
        by_value = (gradients * encoding.gradients(self.values(points))).reshape(shape) * self.gains[:, encoding.active]
        return by_value / encoding.gradients(encoding.values_at(points))[:, None]


@dataclass(frozen=True, eq=False)
class Scatter:
    """The `deviations` of inputs from their chosen values, and the distributions of the `uncontrolled` inputs."""

    deviations: dict[str, Deviation]
    uncontrolled: dict[str, Input]

    @classmethod
    def read(cls, emulator: Emulator, space: TiedSpace, scatter: Any, uncontrolled: Any) -> Scatter:
        if scatter is not None and not isinstance(scatter, Mapping | pd.Series):
            raise InputError("Give the scatter by input, such as {'width': 0.05} or {'width': '2%'}.")
        scatter = dict({} if scatter is None else scatter)
        if uncontrolled is None:
            uncontrolled = [name for name in space if isinstance(space[name], Distribution) and name not in scatter]
        names = [uncontrolled] if isinstance(uncontrolled, str) else list(uncontrolled)
        for name in (*scatter, *names):
            check_choice("input", name, emulator.inputs)
            if not emulator.encoding.varies[emulator.inputs.index(name)]:
                raise InputError(f"{name!r} is the same in every run, so the effect of its scatter is unknown.")
            if any(tie.is_exact and name in space.members(tie) for tie in emulator.domain.ties):
                raise InputError(
                    f"{name!r} is tied to other inputs in the runs, so it cannot vary by itself. Fit the emulator "
                    "without one of the tied inputs."
                )
            if name in names and (name in scatter or space[name].kind == "fixed"):
                raise InputError(f"{name!r} is uncontrolled, so it cannot also be fixed or have a scatter.")
            if name in scatter and name in emulator.encoding.levels:
                raise InputError(
                    f"{name!r} has levels, so it cannot scatter. If it cannot be chosen, it is uncontrolled."
                )
        if not scatter and not names:
            raise InputError("Nothing varies. Give some inputs a scatter, or a distribution in the space.")
        deviations = {name: Deviation.read(name, given) for name, given in scatter.items()}
        return cls(deviations, {name: space[name] for name in names})

    def chosen(self, space: TiedSpace) -> TiedSpace:
        """The space of the designs, in which each uncontrolled input is held at its median."""
        middle = np.array([0.5])
        return space.with_inputs({name: Fixed(item.from_unit(middle)[0]) for name, item in self.uncontrolled.items()})

    def around(self, design: pd.DataFrame) -> Space:
        """The distribution of the real inputs, for a table of one design."""
        held: dict[str, Input] = {name: Fixed(column.iloc[0]) for name, column in design.items()}
        scattered = {name: each.around(float(design[name].iloc[0])) for name, each in self.deviations.items()}
        return Space(held | scattered | self.uncontrolled)

    def scenarios(self, encoding: Encoding, scores: Array) -> Scenarios:
        """The outcomes for these normal scores, which have a column for each of the emulator's inputs."""
        gains, shifts = np.ones(scores.shape), np.zeros(scores.shape)
        for column, name in enumerate(encoding.names):
            if deviation := self.deviations.get(str(name)):
                drawn = deviation.distribution.from_unit(ndtr(scores[:, column]))
                (gains if deviation.is_share else shifts)[:, column] += drawn
            elif item := self.uncontrolled.get(str(name)):
                drawn, levels = item.from_unit(ndtr(scores[:, column])), encoding.levels.get(name)
                codes = pd.Index(levels, dtype=object).get_indexer(pd.Index(drawn, dtype=object)) if levels else drawn
                gains[:, column], shifts[:, column] = 0.0, codes
        return Scenarios(gains, shifts, encoding)

    def in_words(self) -> str:
        alike: dict[str, list[str]] = {}
        for name, deviation in self.deviations.items():
            alike.setdefault(deviation.words, []).append(name)
        clauses = "; ".join(f"{listing(names, 100)} {words}" for words, names in alike.items())
        sentences = [f"Scattered about the chosen values, each by itself: {clauses}."] if alike else []
        return " ".join(sentences + [space_in_words("Not chosen", Space(each)) for each in [self.uncontrolled] if each])
