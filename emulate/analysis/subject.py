"""What an analysis is about: some outputs of an emulator, under a distribution of its inputs."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from designs.space import Seed, generator
from emulate.analysis.inputs.assumptions import read_inputs
from emulate.analysis.inputs.distributions import Declared, Inputs
from emulate.analysis.intervals import checked_level
from emulate.analysis.required import require_emulator
from emulate.analysis.selection import by_block
from emulate.emulator.emulator import Emulator
from emulate.emulator.fitting.settings import check_choice
from emulate.emulator.model.paths import REGION_POINTS, BlockPaths
from emulate.gp.arrays import Array, Indices
from emulate.notices import counted, listing
from emulate_support.errors import InputError
from emulate_support.progress import track

_STATIONS = 16  # of each kind
MOST_LISTED = 12


class Part(NamedTuple):
    """The chosen `columns` of one block, which are the outputs at `positions` among the chosen ones.

    Paths are followed only at the `stations`, which count among the columns. With their `weights`, the stations'
    variances add up to about those of all the columns.
    """

    paths: BlockPaths
    columns: Indices
    positions: Indices
    stations: Indices
    weights: Array


@dataclass(frozen=True, eq=False)
class Subject:
    emulator: Emulator
    outputs: pd.Index
    inputs: Inputs
    notes: list[str]
    failing: float
    level: float
    seed: int

    @classmethod
    def of(
        cls, emulator: Emulator, space: Any, correlation: Any, sample: Any, outputs: Any, level: float, seed: Seed
    ) -> Subject:
        require_emulator(emulator)
        checked_level(level)
        rng, names = generator(seed), emulator.runs.y.columns
        chosen = names if outputs is None else _chosen(outputs, names)
        return cls(
            emulator, chosen, *read_inputs(emulator, space, correlation, sample, rng), level, int(rng.integers(2**62))
        )

    def only(self, output: Hashable) -> Subject:
        return replace(self, outputs=_chosen([output], self.outputs))

    @property
    def output(self) -> Hashable:
        """The only one."""
        if len(self.outputs) > 1:
            raise InputError(f"There are several outputs, so choose one, as in result[{self.outputs.tolist()[0]!r}].")
        return self.outputs[0]

    def rng(self, *purpose: int) -> np.random.Generator:
        """Random numbers that depend on nothing that was asked for before."""
        return np.random.default_rng([self.seed, *purpose])

    @cached_property
    def index(self) -> Array | None:
        """Each output's place along a curve."""
        index = self.emulator.output_index
        return None if index is None else index[self._numbers]

    @property
    def independent(self) -> Declared | None:
        """The inputs, if they are independent of each other."""
        return self.inputs if type(self.inputs) is Declared and self.inputs.space.constraint is None else None

    @property
    def held(self) -> list[Hashable]:
        """The inputs that are given a single value."""
        items = self.inputs.space.inputs if isinstance(self.inputs, Declared) else []
        return [name for name, item in zip(self.emulator.inputs, items, strict=False) if item.kind == "fixed"]

    @property
    def is_curve(self) -> bool:
        """Whether the outputs are one quantity at many places, so that their variances can be added."""
        return self.index is not None or any(block.is_field for block in self.emulator.blocks)

    @property
    def title(self) -> str:
        return listing(self.outputs) if len(self.outputs) <= 3 else counted(len(self.outputs), "output")

    @cached_property
    def run_variances(self) -> Array:
        """Exactly 0 for an output that is the same in every run."""
        runs = self.emulator.runs
        values = runs.y.to_numpy()[np.ix_(runs.used, self._numbers)]
        return (values - values[0]).var(axis=0)

    def parts(self, draws: int, description: str) -> Iterator[Part]:
        region = self.inputs.points(self.inputs.draw(REGION_POINTS, self.rng(0)))
        for block, columns, positions in track(list(by_block(self.emulator, self._numbers)), description):
            paths = BlockPaths(block, region, draws, self.rng(1, self.emulator.blocks.index(block)))
            yield Part(paths, columns, positions, *_stations(self.run_variances[positions]))

    def listed(self, available: list[Hashable]) -> list[Hashable]:
        """Of these outputs, as many as can be read in a table, evenly spread."""
        if len(available) <= MOST_LISTED:
            return available
        steps = np.linspace(0, len(self.outputs) - 1, MOST_LISTED)[:, None]
        return [available[at] for at in np.unique(np.abs(self.outputs.get_indexer(available) - steps).argmin(axis=1))]

    @cached_property
    def _numbers(self) -> Indices:
        return self.emulator.runs.y.columns.get_indexer(self.outputs)


def _chosen(outputs: Any, names: pd.Index) -> pd.Index:
    wanted = list(outputs) if pd.api.types.is_list_like(outputs) else [outputs]
    for name in wanted or [None]:
        check_choice("output", name, names)
    return names[names.isin(wanted)]


def _stations(variances: Array) -> tuple[Indices, Array]:
    """Some at even steps, and some at even steps of the variance, of which each stands for an equal share."""
    if len(variances) <= 2 * _STATIONS or not variances.any():
        stations = np.arange(min(len(variances), 2 * _STATIONS))
        return stations, np.ones(len(stations))
    share = variances.sum() / _STATIONS
    weighty = np.searchsorted(variances.cumsum(), (np.arange(_STATIONS) + 0.5) * share)
    stations = np.union1d(weighty, np.linspace(0, len(variances) - 1, _STATIONS).round().astype(int))
    weights = np.bincount(weighty, share / variances[weighty], len(variances))
    return stations, weights[stations].astype(float)
