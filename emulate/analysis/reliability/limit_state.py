"""The limit state: how far the emulator's outputs are inside their limits, as a function of normal scores."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from emulate.analysis.inputs.distributions import DeclaredInputs, InputDistribution
from emulate.analysis.limits import Limits
from emulate.analysis.selection import by_block, modelled
from emulate.emulator.emulator import Emulator
from emulate.emulator.model.block import Block
from emulate.emulator.model.draws.paths import LatentDraws
from emulate.emulator.model.draws.together import Together
from emulate.gp.arrays import Array, Indices, Mask, row_blocks

_ROUNDING = 1e-9  # so that an output which is constant at its limit keeps to it
_FAR = 1e9  # on the modelled scale, where the runs span -1 to 1


class Side(NamedTuple):
    """One end of an output's limits. `sign` is 1 for an upper limit and -1 for a lower one."""

    output: Hashable
    value: float
    sign: float

    def __str__(self) -> str:
        return f"{self.output} {'>' if self.sign > 0 else '<'} {self.value:.12g}"


def sides_of(limits: Limits) -> tuple[Side, ...]:
    ends = (Side(name, end, sign) for name, pair in limits.items() for end, sign in zip(pair, (-1, 1), strict=True))
    return tuple(side for side in ends if np.isfinite(side.value))


class _Part(NamedTuple):
    """A block cut down to a column for each of its sides, their `positions` among all, and its latent functions'."""

    block: Block
    positions: Indices
    latents: slice


@dataclass(frozen=True, eq=False)
class LimitState:
    """Each side has a margin on its output's modelled scale, which is negative where the limit is broken.

    A point is a row of independent standard normal scores. There is one for each input, and then, if the `noise` of a
    noisy simulator counts, one for each latent function.
    """

    emulator: Emulator
    inputs: InputDistribution
    sides: tuple[Side, ...]
    noise: bool

    @cached_property
    def dimensions(self) -> int:
        is_noisy = self.noise and self.emulator.settings.noise is not None
        return self.inputs.count + is_noisy * self._parts[-1].latents.stop

    @property
    def outputs(self) -> list[Hashable]:
        return list(dict.fromkeys(side.output for side in self.sides))

    @cached_property
    def continuous(self) -> Mask:
        """Which scores can be changed without a jump in the inputs."""
        items = self.inputs.space.inputs if isinstance(self.inputs, DeclaredInputs) else []
        smooth = [item.kind in ("continuous", "fixed") for item in items]
        return np.array(smooth + [True] * (self.dimensions - len(items)))

    def unit(self, scores: Array) -> Array:
        """The inputs' probabilities, each under its own distribution."""
        return ndtr(self.inputs.correlated(scores[:, : self.inputs.count]))

    def values(self, scores: Array) -> Array:
        return self.inputs.values(self.unit(scores))

    def table(self, scores: Array) -> pd.DataFrame:
        return self.inputs.encoding.labelled(self.values(scores))

    def runs(self, scores: Array) -> pd.DataFrame:
        """As `table`, but with whole numbers as a simulator should be given them."""
        if not isinstance(self.inputs, DeclaredInputs):
            return self.table(scores)
        return self.inputs.space.from_unit(self.unit(scores)).set_axis(self.emulator.inputs, axis=1)

    def points(self, scores: Array) -> Array:
        return self.emulator.encoding.points(self.values(scores))

    def feasible(self, scores: Array) -> Mask:
        return self.inputs.feasible(self.unit(scores))

    def margins(self, scores: Array) -> Array:
        """Those of the median prediction, with a column for each side."""
        return self.moments(scores, with_sd=False)[0]

    def moments(self, scores: Array, with_sd: bool = True) -> tuple[Array, Array]:
        """The margins, and the sds of the emulator's errors in them."""
        points, (means, sds) = self.points(scores), np.empty((2, len(scores), len(self.sides)))
        for block, positions, latents in self._parts:
            means[:, positions], sds[:, positions] = modelled(block, points, False, with_sd)
            if self.dimensions > self.inputs.count:
                noise = scores[:, self.inputs.count :]
                noise = noise if self._root is None else noise @ self._root.T
                means[:, positions] += block.deviation(points, noise[:, latents] * np.sqrt(block.latent_noise(points)))
        return self._signs * (self._thresholds - means), sds

    def path_failures(self, scores: Array, margins: Array, count: int, rng: np.random.Generator) -> Mask:
        """Whether each of `count` sample paths breaks each side, with the shape (points, paths, sides)."""
        points = self.points(scores)
        processes = [process for part in self._parts for process in part.block.processes]
        draws = LatentDraws(processes, self._root, rng.permutation(points), count, rng)
        broken = np.empty((len(points), count, len(self.sides)), dtype=bool)
        for rows in row_blocks(len(points), count * max(len(self.sides), self._parts[-1].latents.stop), 2**22):
            errors = draws(points[rows])
            for block, positions, latents in self._parts:
                deviations = self._signs[positions] * block.deviation(points[rows], errors[:, :, latents])
                broken[rows, :, positions] = deviations > margins[rows, None, positions]
        return broken

    def nearest_runs(self) -> Array:
        """For each side, the least margin at any run."""
        margins = np.empty(len(self.sides))
        for block, positions, _ in self._parts:
            margins[positions] = (
                self._signs[positions] * (self._thresholds[positions] - block.mean(block.points))
            ).min(0)
        return margins

    def covariance(self, points: Array, side: int) -> tuple[Array, Array]:
        """The covariance of one side's margin among encoded points, and the variance of a new run's noise at each."""
        block, column = self.emulator.block_of(self.sides[side].output)
        return block.covariance(points, points, column), block.noise(points)[:, column]

    def least_margin(self, sides: Indices) -> Callable[[Array], Array]:
        """The function that gives the least of these sides' margins. It is infinite where the constraint is not met."""
        own = LimitState(self.emulator, self.inputs, tuple(self.sides[at] for at in sides), self.noise)
        # Leaving out the other outputs saves their cost, but would renumber the scores of the noise.
        state, columns = (own, slice(None)) if self.dimensions == self.inputs.count else (self, sides)
        return lambda scores: np.where(self.feasible(scores), state.margins(scores)[:, columns].min(axis=1), np.inf)

    @cached_property
    def _parts(self) -> list[_Part]:
        parts, start = [], 0
        for block, columns, positions in self._blocks:
            latents = slice(start, start := start + len(block.mixing.loadings))
            parts.append(_Part(block.only(columns), positions, latents))
        return parts

    @cached_property
    def _blocks(self) -> list[tuple[Block, Indices, Indices]]:
        numbers = pd.Index(self.emulator.outputs).get_indexer([side.output for side in self.sides])
        return list(by_block(self.emulator, numbers))

    @cached_property
    def _root(self) -> Array | None:
        """A root of the correlation among the latent functions' errors."""
        blocks = [block for block, _, _ in self._blocks]
        if len(singles := [block for block in blocks if not block.is_field]) == 0 or len(blocks) == 1:
            return blocks[0].mixing.root
        # A field's errors are taken as independent of other outputs'.
        own = np.flatnonzero(np.concatenate([[not block.is_field] * len(block.mixing.loadings) for block in blocks]))
        root = np.eye(self._parts[-1].latents.stop)
        root[np.ix_(own, own)] = Together(singles).root
        return root

    @cached_property
    def _signs(self) -> Array:
        return np.array([side.sign for side in self.sides], dtype=float)

    @cached_property
    def _thresholds(self) -> Array:
        """The limits on the modelled scales. One at or past an output's own bound is never broken, or always is."""
        thresholds, values = np.empty(len(self.sides)), np.array([side.value for side in self.sides])
        for block, positions, _ in self._parts:
            own, is_upper, transform = values[positions], self._signs[positions] > 0, block.transform
            is_below = np.where(is_upper, own < transform.low, own <= transform.low)
            is_above = np.where(is_upper, own >= transform.high, own > transform.high)
            thresholds[positions] = transform.forward(own) + _FAR * (1.0 * is_above - is_below)
        return thresholds + _ROUNDING * self._signs
