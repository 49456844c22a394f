"""The noise of a random simulator, where it is known for each run or varies with the inputs."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from designs.errors import InputError
from emulate import gp
from emulate.emulator.columns import as_table, cell, is_labelled, numbers
from emulate.emulator.transforms import Transform
from emulate.gp.arrays import Array, Mask


class KnownRuns(NamedTuple):
    """Runs with known standard deviations. Those that are not `used` still say how noisy a run at their site is."""

    points: Array
    outputs: Array
    sds: Array
    used: Mask

    def likelihoods(self, column: int, transform: Transform) -> tuple[gp.KnownNoise, gp.KnownNoise]:
        """One output's noise on its modelled scale: of the used runs, and of all."""
        variances = (self.sds[:, column] * transform.slope(self.outputs[:, column])) ** 2
        return gp.KnownNoise(self.points[self.used], variances[self.used]), gp.KnownNoise(self.points, variances)


def read_sds(noise: Any, y: pd.DataFrame, index: pd.Index) -> Array:
    """A standard deviation for each entry of `y`, from one for all, one per run, or a table like `y`.

    `index` is that of the user's outputs, whose order pandas objects may differ from.
    """
    table = as_table(np.full(len(y), noise) if np.ndim(noise) == 0 and not is_labelled(noise) else noise, "noise")
    if isinstance(noise, dict) and len(table) == 1:
        table = table.loc[table.index.repeat(len(y))]
    elif is_labelled(noise) and index.is_unique and table.index.is_unique and set(table.index) == set(index):
        table = table.loc[index]
    if y.columns.isin(table.columns).all():
        table = table[y.columns]
    if len(table) != len(y) or table.shape[1] not in (1, y.shape[1]):
        raise InputError(f"Give the noise as one standard deviation, {len(y)} of them, or a table like the outputs.")
    sds = np.broadcast_to(numbers(table.set_axis(y.index), True), y.shape).copy()
    for row, column in np.argwhere(~(np.isfinite(sds) & (sds >= 0)) & np.isfinite(y.to_numpy()))[:1]:
        raise InputError(f"{cell(y, row, y.columns[column])} has the noise {sds[row, column]}. Give zero or more.")
    return sds


def with_varying_noise(models: list[gp.Model], points: Array, values: Array) -> list[gp.Model]:
    """Models with constant noise, fitted again under the pattern of noise that the first one finds."""
    lead = gp.fit_varying_noise(models[0], points, values)
    assert isinstance(lead.model.likelihood, gp.VaryingNoise)
    rest = []
    for model in models[1:]:
        assert isinstance(model.likelihood, gp.ConstantNoise)
        start = replace(model, likelihood=gp.VaryingNoise(model.likelihood.variance, lead.model.likelihood.surface))
        rest.append(gp.maximize(start, lead.inference.objective(points, values), tolerance=0.5, evaluations=30).best)
    return [lead.model, *rest]
