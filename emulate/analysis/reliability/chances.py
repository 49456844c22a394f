"""The chance of breaking each limit and any of them, with intervals for the emulator's and the sampler's errors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr, softmax

from emulate.analysis.intervals import interval
from emulate.analysis.reliability.limit_state import LimitState
from emulate.analysis.reliability.sampling import RAREST, Effort, WeightedSample, weighted_sample, with_any
from emulate.analysis.reliability.wording import NEGLIGIBLE
from emulate.gp.arrays import Array, Indices, Mask

_HEAVIER_TAILS = 1.3  # paths are Student t, so points are chosen for them as if the errors were this much larger
_NEAR, _FAR = 0.1, 0.5  # beyond the runs, as shares of their range


@dataclass(frozen=True, eq=False)
class Chances:
    """The chances of the events, which are that each side is broken and, last, that any is.

    The median prediction is cheap, so it gives the estimates from the whole `sample`. Sample paths are dear, so they
    give only the changes to those, from the points that are in doubt.

    Attributes:
        estimates: Each event's chance under the median prediction.
        by_path: The same under each path, with a row for each.
        errors: Draws of the sampler's relative error, in the same shape.
        rows: The points of the sample at which the paths were evaluated.
        influence: For each of those, how much of the paths' relative error in the last event arises there.
    """

    state: LimitState
    sample: WeightedSample
    estimates: Array
    by_path: Array
    errors: Array
    rows: Indices
    influence: Array

    @classmethod
    def of(cls, state: LimitState, effort: Effort, rng: np.random.Generator) -> Chances:
        sample = weighted_sample(state, effort, rng)
        events = sample.events
        estimates = np.where(events.all(axis=0), 1.0, np.minimum(sample.weights @ events, 1.0))
        sds = np.sqrt(sample.weights**2 @ (events - estimates) ** 2)  # of a self-normalised estimate
        errors = rng.standard_normal((effort.paths, 1)) * sds / (estimates + 1e-300)
        rows, weights = _in_doubt(sample, effort.path_points, rng)
        broken = with_any(state.path_failures(sample.scores[rows], sample.margins[rows], effort.paths, rng))
        changes = broken.astype(np.int8) - events[rows, None]
        by_path = np.clip(estimates + np.einsum("i,ipe->pe", weights, changes), 0.0, 1.0)
        # Each path counts once at most, so that a freak one cannot outweigh all those that set the interval.
        scales = np.maximum(by_path[:, -1], max(estimates[-1], sample.unseen))
        influence = weights * (np.abs(changes[:, :, -1]) / scales).mean(axis=1)
        return cls(state, sample, estimates, by_path, errors, rows, influence)

    def table(self, level: float, with_sampler: bool = True) -> Array:
        """A row for each event, of the estimate, low, high and sd.

        Paths are rougher than the median prediction, which makes rare events likelier. The simulator may be as smooth
        as the prediction, so the interval also holds the paths' chances after they are scaled down to centre on it.

        If an event lies beyond the runs, nothing has tested the error bars out there. Its interval then allows for
        either outcome at every point that is far from the runs.
        """
        drawn = self.by_path * np.exp(self.errors * with_sampler)
        centred = drawn * np.minimum(self.estimates / (np.median(drawn, axis=0) + 1e-300), 1.0)
        estimate, low, high = interval(self.estimates, level, drawn, centred).T
        unseen = -np.log((1 - level) / 2) * self.sample.unseen * with_sampler  # a chance that no point need have met
        far = self.sample.weights * (self._excess > _FAR)
        low = low - unseen - self.is_beyond * (far @ self.sample.events)
        high = high + unseen + self.is_beyond * (far @ ~self.sample.events)
        high = np.maximum(np.minimum(high, high[-1]), RAREST)
        return np.clip(np.c_[estimate, low, high, drawn.std(axis=0)], 0.0, 1.0)

    def is_settled(self, precision: float, level: float) -> bool:
        """Whether more runs would be wasted. They cannot lessen the sampler's error, so that is left out."""
        estimate, low, high, _ = self.table(level, with_sampler=False)[-1]
        is_narrow = max(estimate - low, high - estimate) <= precision * estimate
        return bool(high < NEGLIGIBLE or (is_narrow and not self.is_beyond[-1]))

    @cached_property
    def is_beyond(self) -> Mask:
        """Whether most of each event lies outside the runs' inputs, or at a limit that no run's output comes near."""
        sample, is_reached = self.sample, self.state.nearest_runs() < 2 * _NEAR  # the runs span -1 to 1
        seen = with_any((sample.margins < 0) & is_reached & (self._excess < _NEAR)[:, None])
        return sample.weights @ seen <= self.estimates / 2

    @cached_property
    def _excess(self) -> Array:
        """How far each point lies outside the box around the runs, as a share of its width."""
        emulator = self.state.emulator
        numeric = emulator.encoding.numeric_count
        points, runs = self.state.points(self.sample.scores)[:, :numeric], emulator.domain.points[:, :numeric]
        low, high = runs.min(axis=0), runs.max(axis=0)
        return (np.maximum(low - points, points - high) / (high - low + 1e-12)).max(axis=1, initial=0.0)


def _in_doubt(sample: WeightedSample, count: int, rng: np.random.Generator) -> tuple[Indices, Array]:
    """About `count` points, chosen by how much they could change any event's chance, and their new weights."""
    standardized = np.c_[sample.standardized, sample.standardized.min(axis=1)]
    doubts = log_ndtr(-np.abs(standardized) / _HEAVIER_TAILS)
    # Choosing by weight alone would starve the failure region whenever the bulk is in slight doubt.
    shares = softmax(doubts + np.log(sample.weights)[:, None], axis=0) + softmax(doubts, axis=0)
    return thinned(shares[:, :-1].mean(axis=1) + shares[:, -1], sample.weights, count, rng)


def thinned(priorities: Array, weights: Array, count: int, rng: np.random.Generator) -> tuple[Indices, Array]:
    """Priority sampling (Duffield, Lund and Thorup 2007): `count` rows, and weights that keep every sum unbiased."""
    priorities = priorities + 1e-12 * priorities.max()
    keys = priorities / (1 - rng.random(len(priorities)))
    order = np.argsort(-keys)
    rows, threshold = order[:count], keys[order[count]] if count < len(keys) else 0.0
    return rows, weights[rows] * np.maximum(threshold / priorities[rows], 1.0)
