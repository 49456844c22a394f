"""The scope of a sensitivity or uncertainty analysis: some outputs, under a distribution of the inputs."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from designs.space import Seed, generator
from emulate.analysis.inputs.assumptions import read_inputs
from emulate.analysis.inputs.distributions import DeclaredInputs, InputDistribution
from emulate.analysis.intervals import checked_level
from emulate.analysis.required import require_usable
from emulate.analysis.selection import by_block
from emulate.emulator.curves import LEAST_POINTS, Curve, curves_of
from emulate.emulator.emulator import Emulator
from emulate.emulator.fitting.settings import check_choice
from emulate.emulator.model.draws.paths import REGION_POINTS, BlockPaths
from emulate.emulator.record import Standing, standing
from emulate.gp.arrays import Array, Indices
from emulate.notices import counted, listing
from emulate_support.errors import InputError
from emulate_support.progress import track

_REPRESENTATIVES = 16  # this many at even steps, and as many again where the variance is
MOST_LISTED = 12


class OutputPaths(NamedTuple):
    """Sample paths for the analysed outputs of one block.

    Attributes:
        columns: The outputs' columns in the block.
        positions: Their positions among the analysed outputs.
        representatives: The positions among `columns` of the outputs that get intervals. The paths are evaluated only
            for these, since a field may have thousands of outputs.
        weights: With these, the representatives' variances add up to about the variance of all the `columns`.
    """

    paths: BlockPaths
    columns: Indices
    positions: Indices
    representatives: Indices
    weights: Array


@dataclass(frozen=True, eq=False)
class Scope:
    """What is analysed.

    Attributes:
        notes: What was assumed about the inputs, and any cautions.
        failing: The chance that a run drawn from the inputs' distribution fails.
        level: The probability that each interval holds.
    """

    emulator: Emulator
    outputs: pd.Index
    inputs: InputDistribution
    notes: list[str]
    failing: float
    level: float
    seed: int

    @classmethod
    def of(
        cls, emulator: Emulator, space: Any, correlation: Any, sample: Any, outputs: Any, level: float, seed: Seed
    ) -> Scope:
        require_usable(emulator)
        checked_level(level)
        rng, names = generator(seed), emulator.runs.y.columns
        chosen = names if outputs is None else _chosen(outputs, names)
        inputs, notes, failing = read_inputs(emulator, space, correlation, sample, rng, list(chosen))
        return cls(emulator, chosen, inputs, notes, failing, level, int(rng.integers(2**62)))

    def only(self, output: Hashable) -> Scope:
        return replace(self, outputs=_chosen([output], self.outputs))

    @property
    def output(self) -> Hashable:
        """The analysed output, if there is only one."""
        if len(self.outputs) > 1:
            raise InputError(f"There are several outputs, so choose one, as in result[{self.outputs.tolist()[0]!r}].")
        return self.outputs[0]

    def rng(self, *purpose: int) -> np.random.Generator:
        """A random stream for each purpose, so that a result does not depend on what was asked for before it."""
        return np.random.default_rng([self.seed, *purpose])

    @cached_property
    def index(self) -> Array | None:
        """Each output's place along a curve."""
        if self.curve is None or self.curve.index is None:
            return None
        return self.curve.index[np.searchsorted(self.curve.columns, self._numbers)]

    @cached_property
    def curve(self) -> Curve | None:
        """The curve or field that all the analysed outputs belong to, if there is one."""
        curves = curves_of(self.emulator, LEAST_POINTS if self.emulator.output_index is None else 1)
        return next((curve for curve in curves if np.isin(self._numbers, curve.columns).all()), None)

    @property
    def independent(self) -> DeclaredInputs | None:
        """The inputs' distribution if they are independent of each other, and otherwise None."""
        return self.inputs if type(self.inputs) is DeclaredInputs and self.inputs.space.constraint is None else None

    @property
    def held(self) -> list[Hashable]:
        """The inputs that are given a single value."""
        items = self.inputs.space.inputs if isinstance(self.inputs, DeclaredInputs) else []
        return [name for name, item in zip(self.emulator.inputs, items, strict=False) if item.kind == "fixed"]

    @property
    def repeats(self) -> dict[int, int]:
        """Among independent inputs, the position of each that only repeats another, and the position of that other."""
        return self.independent.repeats if self.independent else {}

    @property
    def is_curve(self) -> bool:
        """Whether the outputs are a curve or were fitted as a field, so that they may be very many."""
        return self.index is not None or any(block.is_field for block in self.emulator.blocks)

    @cached_property
    def is_one_quantity(self) -> bool:
        """Whether the outputs are one quantity at many places, so that their variances can be added."""
        kinds = {re.sub(r"[\W\d_]", "", str(name)) for name in self.outputs}
        return self.index is not None or (self.curve is not None and len(kinds) == 1)

    @cached_property
    def standing(self) -> Standing:
        return standing(self.emulator.validation)

    @property
    def title(self) -> str:
        if len(self.outputs) <= 3:
            return listing(self.outputs)
        count = counted(len(self.outputs), "output")
        return f"{self.curve.name} ({count})" if self.curve and self.curve.name != "output" else count

    @cached_property
    def run_variances(self) -> Array:
        """Each output's variance over the runs. It is exactly 0 for an output that is the same in every run."""
        runs = self.emulator.runs
        values = runs.y.to_numpy()[np.ix_(runs.used, self._numbers)]
        return np.nanvar(values - np.nanmin(values, axis=0), axis=0)

    def paths_by_block(self, draws: int, description: str) -> Iterator[OutputPaths]:
        region = self.inputs.points(self.inputs.draw(REGION_POINTS, self.rng(0)))
        for block, columns, positions in track(list(by_block(self.emulator, self._numbers)), description):
            paths = BlockPaths(block, region, draws, self.rng(1, self.emulator.blocks.index(block)))
            yield OutputPaths(paths, columns, positions, *_representatives(self.run_variances[positions]))

    def units(self, more: Mapping[Any, str] | None) -> dict[Hashable, str]:
        """The units for a plot: those that the emulator was fitted with, and any `more`."""
        return self.emulator.units | dict(more or {})

    def listed(self, available: list[Hashable]) -> list[Hashable]:
        """Of these outputs, as many as can be read in a table, evenly spread. A curve crowds out no single output."""
        if len(available) <= MOST_LISTED:
            return available
        steps = np.linspace(0, len(self.outputs) - 1, MOST_LISTED)[:, None]
        spread = {available[at] for at in np.abs(self.outputs.get_indexer(available) - steps).argmin(axis=1)}
        on_curves = [column for curve in curves_of(self.emulator) for column in curve.columns]
        singles = self.outputs[~np.isin(self._numbers, on_curves)][: MOST_LISTED * bool(on_curves)]
        return [name for name in self.outputs if name in spread or name in singles]

    @cached_property
    def _numbers(self) -> Indices:
        return self.emulator.runs.y.columns.get_indexer(self.outputs)


def _chosen(outputs: Any, names: pd.Index) -> pd.Index:
    wanted = list(outputs) if pd.api.types.is_list_like(outputs) else [outputs]
    for name in wanted or [None]:
        check_choice("output", name, names)
    return names[names.isin(wanted)]


def _representatives(variances: Array) -> tuple[Indices, Array]:
    """A few outputs that stand for all of a block's outputs, and the weight of each.

    Half lie at even steps along the outputs. The other half lie at even steps of the cumulative variance, so each of
    those stands for an equal share of the whole variance.
    """
    count = _REPRESENTATIVES
    if len(variances) <= 2 * count or not variances.any():
        chosen = np.arange(min(len(variances), 2 * count))
        return chosen, np.ones(len(chosen))
    share = variances.sum() / count
    by_variance = np.searchsorted(variances.cumsum(), (np.arange(count) + 0.5) * share)
    chosen = np.union1d(by_variance, np.linspace(0, len(variances) - 1, count).round().astype(int))
    return chosen, np.bincount(by_variance, share / variances[by_variance], len(variances))[chosen].astype(float)
