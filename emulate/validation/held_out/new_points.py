"""The points at which an emulator will be used, and how well the held-out runs stand for them."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from designs.inputs import Categories, Input, LogRange, Range
from designs.nearby import are_close
from designs.space import Space
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array
from emulate.validation.held_out.forecasts import LEVEL
from emulate.validation.held_out.levels import input_name, stepped_inputs
from emulate_support.errors import InputError

_PROBES, _MOST_PREDICTIONS = 1000, 10**7
_FEWEST_PROBES = 20
_BEYOND_CHANCE = 0.005


def spanned_space(emulator: Emulator) -> Space:
    """The region that the runs span. An input that they have at a few levels may lie anywhere between."""
    x, encoding = emulator.runs.used_x, emulator.encoding
    stepped = {input_name(emulator, column) for column in stepped_inputs(emulator)}
    inputs: dict[str, Input] = {}
    for (name, values), stretch in zip(x.items(), encoding.stretch, strict=True):
        inputs[str(name)] = Space.spanning(values.to_frame("input")).inputs[0]
        if name in encoding.levels and values.nunique() > 1:
            inputs[str(name)] = Categories(values.unique().tolist())
        elif name in stepped or (stretch and values.min() > 0 and inputs[str(name)].kind == "continuous"):
            inputs[str(name)] = (LogRange if stretch and values.min() > 0 else Range)(values.min(), values.max())
    return Space(inputs)


def new_points(emulator: Emulator, seed: int) -> pd.DataFrame:
    """A sample of the points that the emulator claims to predict: within its runs' range, and likely to run."""
    count = int(np.clip(_MOST_PREDICTIONS // len(emulator.outputs), _PROBES // 10, _PROBES))
    try:
        points = (emulator.space or spanned_space(emulator)).sample(count, seed)
    except InputError:  # A model file holds no constraint, and the runs' own region then stands in for the space.
        points = spanned_space(emulator).sample(count, seed)
    points = points.set_axis(emulator.inputs, axis=1)
    prediction = emulator.predict(points, quiet=True)
    is_claimed = ~(prediction.outside | prediction.near_failed)
    # Runs may lie in a sliver of the space. They are then the only sample of it that there is.
    return points[is_claimed] if is_claimed.sum() >= _FEWEST_PROBES else emulator.runs.used_x.iloc[:count]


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
    """The squares of the 95% intervals' widths, with a row for each probe and a column for each output."""
    low, high = emulator.predict(probes, quiet=True).interval(LEVEL)
    return np.reshape(np.asarray(high - low) ** 2, (len(probes), -1))
