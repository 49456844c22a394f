"""Importance sampling of the failure regions, which are first found by subset simulation and by descent."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.spatial.distance import cdist
from scipy.special import log_ndtr, logsumexp, ndtri, softmax

from designs.extension import farthest_first
from designs.space import Space
from emulate.analysis.inputs.distributions import SampledInputs, sobol_points
from emulate.analysis.reliability.design_points import FURTHEST, design_points
from emulate.analysis.reliability.limit_state import LimitState
from emulate.analysis.smc.mixture import StudentMixture
from emulate.analysis.smc.particles import Particles, normal_scores
from emulate.gp.arrays import Array, Indices, Mask, row_blocks

RAREST = 1e-12
"""Failure regions are sought down to this chance. Below it, only an upper limit is given."""
_MOST_GROUPS = 8  # of limits that are searched separately. A curve may have a limit at each of its points.
_CLUSTERS = 12
_WIDER = 1.7, 3.0  # sds of the draws that look for regions to which the margin does not lead from the centre
_ROUNDS = 2  # of moves at each level. The particles only guide the proposal, so they need not be independent.


class Effort(NamedTuple):
    """How many particles, descents and steps of each, weighted points, points for the paths, and paths to use."""

    particles: int
    starts: int
    steps: int
    points: int
    path_points: int
    paths: int


FULL = Effort(1500, 32, 30, 2**17, 3000, 500)
QUICK = Effort(400, 12, 10, 2**13, 1000, 200)
"""Enough to choose the next run, though not to give the answer."""
CAREFUL = QUICK._replace(points=2**15, path_points=2000)
"""Enough to tell whether the emulator's error is down to a few per cent."""


@dataclass(frozen=True, eq=False)
class NormalMixture:
    """Normal distributions with these weights and centres, and the same `sd` in every direction.

    With an sd of 1 they are the inputs' own distribution, shifted. That keeps the weights even however many inputs
    there are, where a fitted covariance would not.
    """

    weights: Array
    centres: Array
    sd: float = 1.0

    @classmethod
    def around(cls, points: Array, rng: np.random.Generator) -> NormalMixture:
        """With a component at each cluster of the points. Small clusters get more than their share."""
        count = min(_CLUSTERS, len(np.unique(points, axis=0)))
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # an empty cluster gets no weight
            centres, labels = kmeans2(points, count, iter=5, minit="++", rng=rng)
        sizes = np.sqrt(np.bincount(labels, minlength=count))
        return cls(sizes[sizes > 0] / sizes.sum(), centres[sizes > 0])

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """From Sobol' points, whose error is less than that of independent draws, by which the intervals reckon it."""
        unit = sobol_points(1 << (size - 1).bit_length(), 1 + self.centres.shape[1], rng)[:size]
        chosen = np.searchsorted(np.cumsum(self.weights)[:-1], unit[:, 0])
        return self.centres[chosen] + self.sd * ndtri(unit[:, 1:])

    def log_density(self, points: Array) -> Array:
        logs = np.log(self.weights) - cdist(points, self.centres, "sqeuclidean") / (2 * self.sd**2)
        top = logs.max(axis=1)
        constant = points.shape[1] * np.log(self.sd * np.sqrt(2 * np.pi))
        return top + np.log(np.exp(logs - top[:, None]).sum(axis=1)) - constant


Proposal: TypeAlias = list[tuple[float, NormalMixture | StudentMixture]]
"""Distributions to draw from, each with its relative share of the draws."""


@dataclass(frozen=True, eq=False)
class WeightedSample:
    """Points that stand for the whole of the inputs' distribution, and are dense where limits may be broken.

    Attributes:
        scores: The points, as normal scores.
        weights: The probability that each stands for. They add up to 1.
        margins: The median prediction's margin at each point, for each side.
        sds: The sds of the emulator's errors in those.
        unseen: The chance of a region that the sample would be expected to meet just once.
    """

    scores: Array
    weights: Array
    margins: Array
    sds: Array
    unseen: float

    @cached_property
    def events(self) -> Mask:
        """Whether each point breaks each side and, last, any of them."""
        return with_any(self.margins < 0)

    @property
    def fails(self) -> Mask:
        return self.events[:, -1]

    @cached_property
    def standardized(self) -> Array:
        """Each margin over its sd."""
        return self.margins / (self.sds + 1e-100)

    @cached_property
    def log_doubt(self) -> Array:
        """About the log of the chance that the emulator is wrong on whether each point fails."""
        return log_ndtr(-np.abs(self.standardized.min(axis=1)))


def with_any(broken: Mask) -> Mask:
    return np.concatenate([broken, broken.any(axis=-1, keepdims=True)], axis=-1)


def weighted_sample(state: LimitState, effort: Effort, rng: np.random.Generator) -> WeightedSample:
    """Draw from a proposal that covers each limit's failure regions, and the places where they are in doubt."""
    if isinstance(inputs := state.inputs, SampledInputs):  # its rows are all that is known of the distribution
        scores = ndtri(inputs.draw(max(effort.points, inputs.size * (effort is FULL)), rng))
        scores = np.c_[scores, rng.standard_normal((len(scores), state.dimensions - inputs.count))]
        return WeightedSample(scores, np.full(len(scores), 1 / len(scores)), *state.moments(scores), 1 / len(scores))
    origin = np.zeros((1, state.dimensions))
    own, *wider = (NormalMixture(np.ones(1), origin, sd) for sd in (1.0, *_WIDER))
    groups = np.array_split(np.arange(len(state.sides)), min(len(state.sides), _MOST_GROUPS))
    found = [each for sides in groups for each in _explored(state, sides, wider[-1], effort, rng)]
    first: Proposal = [(0.15, own), *((0.15, each) for each in wider)]
    first += [(share / len(groups), each) for share, each in found]
    pilot = _drawn(state, first, effort.points // 4, rng)
    # The pilot weighs the regions against each other, and shows where the emulator's doubt matters.
    log_weights, second = np.log(pilot.weights), Proposal()
    for logs in (np.where(pilot.fails, log_weights, -np.inf), log_weights + pilot.log_doubt):
        if np.isfinite(logs).any():
            points = pilot.scores[rng.choice(len(logs), 2 * effort.particles, p=softmax(logs))]
            second.append((0.5, NormalMixture.around(points, rng)))
    # Common failures are best counted by plain draws.
    return _drawn(state, [*first, *second, (20 * pilot.weights[pilot.fails].sum(), own)], effort.points, rng)


def _explored(
    state: LimitState, sides: Indices, wide: NormalMixture, effort: Effort, rng: np.random.Generator
) -> Proposal:
    """Proposals for where any of these sides is broken, and for the way there."""
    margin = state.least_margin(sides)
    cube = Space({str(at): (0, 1) for at in range(state.dimensions)})
    feasible = Space(dict.fromkeys(cube, (0, 1)), lambda unit: state.feasible(normal_scores(unit.to_numpy())))
    start = feasible.sample(effort.particles, rng).to_numpy()
    particles = Particles(cube, lambda unit: margin(normal_scores(unit)), start, rng)
    particles.narrow(-1e-300, effort.particles, RAREST / 100, _ROUNDS)
    last, trail = normal_scores(particles.unit), normal_scores(np.vstack(particles.trail))
    proposal: Proposal = [
        (0.3, NormalMixture.around(last, rng)),
        (0.3, StudentMixture.fit(last, rng)),
        (0.2, NormalMixture.around(rng.permutation(trail)[: 2 * effort.particles], rng)),
    ]
    far = np.clip(wide.draw(4 * effort.particles, rng), -FURTHEST, FURTHEST)
    starts = spread_out(np.vstack([last[:1], far[margin(far) < 0]]), effort.starts)
    ends, on_boundary = design_points(margin, starts, state.continuous, effort.steps)
    if on_boundary.any():
        ends = spread_out(ends[on_boundary], effort.starts, apart=0.5)
        proposal.append((0.3, NormalMixture(softmax(-(ends**2).sum(axis=1) / 4), ends)))
    return proposal


def _drawn(state: LimitState, proposal: Proposal, count: int, rng: np.random.Generator) -> WeightedSample:
    """Each point is weighted against the whole mixture, whichever part drew it (Owen and Zhou 2000)."""
    shares = np.array([share for share, _ in proposal])
    parts = [(int(size), part) for size, (_, part) in zip(count * shares / shares.sum(), proposal, strict=True)]
    parts = [(size, part) for size, part in parts if size]
    scores = np.vstack([part.draw(size, rng) for size, part in parts])
    scores = scores[(np.abs(scores) < FURTHEST).all(axis=1)]
    scores = scores[state.feasible(scores)]
    pieces = [scores[rows] for rows in row_blocks(len(scores), max(state.dimensions, len(state.sides)), 2**17)]
    densities = [logsumexp([np.log(size) + part.log_density(z) for size, part in parts], axis=0) for z in pieces]
    weights = softmax(-(scores**2).sum(axis=1) / 2 - np.concatenate(densities)) + 1e-300
    margins, sds = map(np.vstack, zip(*map(state.moments, pieces), strict=True))
    return WeightedSample(scores, weights, margins, sds, RAREST)


def spread_out(points: Array, count: int, apart: float = 0.0) -> Array:
    """The first point, and then each time the furthest from those chosen, while it is more than `apart` from them."""
    return points[farthest_first(points, np.full(len(points), np.inf), count, apart)]
