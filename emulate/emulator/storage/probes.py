"""A few predictions that are saved with a model, and that the loaded model must repeat."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from emulate.emulator.model.block import Block
from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import Node

_POINTS, _MOST_OUTPUTS = 16, 12
# A median may move by this share of its standard deviation, plus this share of the output's half range. Between BLAS
# kernels, the medians of ill-conditioned fits were measured to move by about a thousandth of that sum at most.
_SHARE_OF_SD, _SHARE_OF_RANGE = 0.1, 1e-4
CHANCE_TOLERANCE = 0.01


@dataclass(frozen=True, eq=False)
class Probes(Node):
    """A model's `answers` at encoded `points`, and how far each may move on another machine or in a later version."""

    points: Array
    answers: Array
    tolerances: Array | float

    def check(self, answers: Array) -> None:
        if not np.allclose(answers, self.answers, rtol=1e-12, atol=self.tolerances):
            raise ValueError("it does not predict what it predicted when it was saved")


def probe_points(runs: Array, numeric: int) -> Array:
    """Points between pairs of encoded runs. At a run itself, any kernel and trend would give the same answer.

    The first `numeric` columns are interpolated. The others hold categories, and each takes one of the pair's levels.
    """
    rng = np.random.default_rng(0)
    distinct = np.unique(runs, axis=0)
    first, second = np.swapaxes([rng.choice(distinct, 2, replace=False) for _ in range(_POINTS)], 0, 1)
    shares = rng.integers(2, size=first.shape).astype(float)
    shares[:, :numeric] = rng.uniform(0.2, 0.8, (_POINTS, 1))
    return first + shares * (second - first)


def probes_of(blocks: Sequence[Block], points: Array) -> Probes:
    """An emulator's probes. They hold medians alone, so that a later version is free to widen the error bars."""
    tolerances = []
    for block in _probed(blocks):
        mean, variance = block.predict(points, noise=False)
        slack = _SHARE_OF_SD * np.sqrt(variance) + _SHARE_OF_RANGE
        low, median, high = block.transform.inverse(np.array([mean - slack, mean, mean + slack]))
        tolerances.append(np.maximum(high - median, median - low))
    return Probes(points, medians(blocks, points), np.hstack(tolerances))


def medians(blocks: Sequence[Block], points: Array) -> Array:
    """The medians of the probed outputs, in the user's units."""
    return np.hstack([block.transform.inverse(block.mean(points)) for block in _probed(blocks)])


def _probed(blocks: Sequence[Block]) -> list[Block]:
    """Every block, but only some of the outputs of a large field. Stored probes depend on this choice."""
    return [block.only(np.arange(0, len(block.columns), 1 + len(block.columns) // _MOST_OUTPUTS)) for block in blocks]
