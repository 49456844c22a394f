"""The points at which an emulator will be used, and how well the held-out runs stand for them."""

from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.special import bdtrc

from designs.inputs import Range
from designs.nearby import are_close
from designs.space import Space
from emulate.analysis.inputs.region import space_of
from emulate.analysis.inputs.tied_space import TiedSpace
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array, Mask
from emulate.validation.held_out.forecasts import LEVEL
from emulate.validation.held_out.levels import input_name, stepped_inputs
from emulate_support.errors import InputError

_PROBES, _MOST_PREDICTIONS = 1000, 10**7
_FEWEST_PROBES = 20
_BEYOND_CHANCE = 0.005


def space_to_test(emulator: Emulator, *, keep_correlations: bool) -> Space:
    """The space that analyses use by default. An input that the runs have at a few levels may lie anywhere between."""
    space, x = space_of(emulator, None), emulator.runs.used_x
    inputs = {name: space[name] for name in space}
    for name in (input_name(emulator, column) for column in stepped_inputs(emulator)):
        if emulator.space is None and inputs[str(name)].kind == "integer":
            inputs[str(name)] = Range(float(x[name].min()), float(x[name].max()))
    ties = [tie for tie in space.ties if tie.is_exact or keep_correlations]
    return TiedSpace(inputs, space.constraint, emulator.encoding, ties)


def new_points(emulator: Emulator, seed: int) -> pd.DataFrame:
    """A sample of the points at which the emulator may be used: within its runs, and not beside a failed one.

    If none can be drawn, the runs themselves stand in. That is so for a model file, which holds no constraint.
    """
    count = int(np.clip(_MOST_PREDICTIONS // len(emulator.outputs), _PROBES // 10, _PROBES))
    with suppress(InputError):
        points = space_to_test(emulator, keep_correlations=True).sample(count, seed).set_axis(emulator.inputs, axis=1)
        outside = emulator.domain.outside(emulator.encoding.values(points)[0]).any(axis=1)
        if len(points := points[~outside & ~_beside_failures(emulator, points)]) >= _FEWEST_PROBES:
            return points
    return emulator.runs.used_x.iloc[:count]


def _beside_failures(emulator: Emulator, points: pd.DataFrame) -> Mask:
    """Whether each point's nearest run failed. The failure model would be sharper, but takes long to fit."""
    runs = emulator.runs
    if not runs.failed.any():
        return np.zeros(len(points), dtype=bool)
    tried = runs.used | runs.failed
    return np.asarray(runs.failed[tried][KDTree(emulator.encode(runs.x[tried])).query(emulator.encode(points))[1]])


def close_run_weights(emulator: Emulator, points: Array, probes: pd.DataFrame) -> Array | None:
    """Weights for validation runs at these encoded `points`, if more of them are close to training runs than is chance.

    Errors are small close to a run. So the close runs together get the weight of the share of the space that is as
    close (post-stratification). The weights add up to 1.
    """
    runs = emulator.encode(emulator.runs.used_x)
    is_close = are_close(points, runs)
    share, count = (are_close(emulator.encode(probes), runs).sum() + 0.5) / (len(probes) + 1), int(is_close.sum())
    if not count or bdtrc(count - 1, len(points), share) > _BEYOND_CHANCE:
        return None
    weights = np.where(is_close, share / count, (1 - share) / max(len(points) - count, 1))
    return weights / weights.sum()


def squared_widths(emulator: Emulator, probes: pd.DataFrame) -> Array:
    """The squares of the 95% intervals' widths, with a row for each probe and a column for each output.

    An output is NaN at a probe whose nearest run lacks it, unless that would leave it too few probes.
    """
    low, high = emulator.predict(probes, quiet=True).interval(LEVEL)
    squares, runs = np.reshape(np.asarray(high - low) ** 2, (len(probes), -1)), emulator.runs
    if not runs.partial.any():
        return squares
    lacks = runs.lacking[runs.used][KDTree(emulator.encode(runs.used_x)).query(emulator.encode(probes))[1]]
    return np.where(lacks & ((~lacks).sum(axis=0) >= _FEWEST_PROBES), np.nan, squares)
