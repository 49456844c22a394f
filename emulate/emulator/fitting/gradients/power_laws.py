"""Finding from the gradients which inputs are better taken on a logarithmic scale."""

from dataclasses import replace

import numpy as np

from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.runs import Runs
from emulate.emulator.fitting import constants as c
from emulate.gp.arrays import Array


def with_power_laws(encoding: Encoding, runs: Runs) -> Encoding:
    """The encoding, with a logarithmic scale for each positive input in which the outputs follow a power law.

    Such an output, or its logarithm, has a much steadier derivative in log x than in x. A warp can imitate the
    logarithm among the runs, but not closely enough for a product of inputs, nor beyond the runs.
    """
    if not runs.gradients:
        return encoding
    stretch, values = encoding.stretch.copy(), encoding.values(runs.used_x)[0]
    for column in encoding.active[: encoding.numeric_count]:
        low, span = encoding.low[column], encoding.span[column]
        if low <= 0 or encoding.names[column] in encoding.levels:
            continue
        gains = [
            _unsteadiness(own, y) - _unsteadiness(own * values[:, column], y)
            for name, gradients in runs.gradients.items()
            for own, y in [(gradients[runs.used, column], runs.y[name].to_numpy()[runs.used])]
        ]
        if np.mean(gains) > np.log(c.POWER_LAW_STEADINESS):
            stretch[column] = span / low
    return replace(encoding, stretch=stretch)


def _unsteadiness(derivatives: Array, y: Array) -> float:
    """The log of the typical deviation of the derivatives, or of those of log y, as a share of their typical size."""
    known = np.isfinite(derivatives + y)
    derivatives, y = derivatives[known], y[known]
    if len(y) < c.FEWEST_FOR_A_POWER_LAW:
        return 0.0
    kinds = [derivatives, derivatives / y] if (y > 0).all() or (y < 0).all() else [derivatives]
    shares = (np.median(np.abs(each - np.median(each))) / (np.median(np.abs(each)) + 1e-300) for each in kinds)
    return float(np.log(min(shares) + 1e-6))  # The addition keeps rounding errors from deciding between exact laws.
