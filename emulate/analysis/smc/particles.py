"""Sequential Monte Carlo in the unit cube (Del Moral, Doucet & Jasra 2006): subset simulation and tempering.

All the particles are moved by one call to the emulator, which answers for hundreds of points in little more time than
for one. The moves need no gradients, so they cope with categories, constraints and hard thresholds.
"""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri, softmax

from designs.space import Space
from emulate.analysis.smc.mixture import StudentMixture
from emulate.gp.arrays import Array
from emulate_support.progress import track

Score: TypeAlias = Callable[[Array], Array]
"""How badly each point of the unit cube fits."""

_MOST_ROUNDS = 10  # a round makes one move of each kind
_DECORRELATED = 0.5  # particles have moved enough when their correlation with their starts is this low
_TAIL_DOF = 7.0
_INDEPENDENT_MOVES = 6  # in each round, once a proposal has been fitted
_KEPT = 0.2  # the share of the particles that each level of subset simulation keeps
_MOST_LEVELS = 45  # enough to reach a share of 1e-30
_REDRAWN, _MOST_REDRAWN = 5, 50  # proposals for each particle in a batch, and batches
_FARTHEST = 8.0  # Greater normal scores round to the cube's edge.


class Particles:
    """A population of particles, which its methods resample and move in place.

    Attributes:
        unit: The particles, as points of the space's unit cube.
        scores: Each particle's score.
        share: The probability of the region that `narrow` has confined them to.
        share_variance: The variance of the logarithm of `share`, from the finite number of particles.
        trail: The particles at the start, and after each level of `narrow`.
    """

    def __init__(self, space: Space, score: Score, unit: Array, rng: np.random.Generator) -> None:
        self._space, self._score, self._rng = space, score, rng
        self.unit, self.scores, self.share = unit, score(unit), 1.0
        self.trail, self.share_variance = [unit], 0.0
        self._recent = deque([unit], maxlen=8)
        self._steps = {self._differential_evolution: 1 / np.sqrt(len(space)), self._crank_nicolson: 0.7}
        self._mixture: StudentMixture | None = None

    def narrow(self, threshold: float, size: int, rarest: float = 0.0, rounds: int = _MOST_ROUNDS) -> bool:
        """Turn into `size` uniform draws from where the score is at most `threshold`. False if no such place is found.

        This is subset simulation (Au and Beck 2001). The level falls by steps that each keep a fifth of the particles.
        The search ends once the share is below `rarest`. Each level makes at most `rounds` rounds of moves.
        """
        for _ in track(range(_MOST_LEVELS), "Narrowing, at most"):
            best, level = self.scores.min(), max(threshold, float(np.quantile(self.scores, _KEPT, method="lower")))
            if level > threshold and level == self.scores.max() > best:  # ties, as among categories
                level = max(threshold, self.scores[self.scores < level].max())
            bottomed_out = np.median(self.scores) - best <= 0.01 * (best - threshold) and len(self.trail) > 3
            if self.share < rarest or (best > threshold and (bottomed_out or best == np.inf)):
                break
            kept = self.scores <= level
            self.share *= kept.mean()
            self.share_variance += (1 - kept.mean()) / max(kept.sum(), 1)  # binomial, as the particles have mixed
            if level == threshold and kept.sum() >= size:
                self.unit, self.scores = self.unit[kept][:size], self.scores[kept][:size]
                return True
            self.resample_below(level, size, rounds)
            if level == threshold:
                return True
        self.share = 0.0
        return False

    def resample_below(self, level: float, size: int, rounds: int = _MOST_ROUNDS) -> None:
        """Resample `size` particles from those whose score is at most `level`, and move them within that region."""
        self._resample(1.0 * (self.scores <= level), size)
        self.move(lambda scores: np.where(scores <= level, 0.0, -np.inf), rounds)
        self.trail.append(self.unit)

    def redraw_below(self, level: float) -> None:
        """Swap the particles for nearly independent ones, by importance sampling from a mixture that is fitted to them.

        Under a random score, a particle that was lucky in a poor place seldom moves, and its copies make a false mode.
        The particles stay if the mixture fits so badly that its draws would be worth less.
        """
        mixture, size = StudentMixture.fit(normal_scores(self.unit), self._rng), len(self.unit)
        found, worth = np.empty((0, self.unit.shape[1] + 2)), 0.0  # Rows hold a point, its score and its log weight.
        for _ in track(range(_MOST_REDRAWN), "Drawing, at most"):
            normal = mixture.draw(_REDRAWN * size, self._rng)
            normal = normal[(np.abs(normal) < _FARTHEST).all(axis=1)]
            normal = normal[self._space.feasible_unit(ndtr(normal))]
            scores = self._score(ndtr(normal))
            rows = np.c_[ndtr(normal), scores, -_log_proposal_density(mixture, normal)]
            found = np.vstack([found, rows[scores <= level]])
            if len(found) and (worth := 1 / np.sum(softmax(found[:, -1]) ** 2)) >= 2 * size:
                break
        if worth >= size / 2:
            self.unit, self.scores = found[:, :-2], found[:, -2]
            self._resample(softmax(found[:, -1]), size)

    def temper(self, size: int) -> None:
        """Turn into `size` draws from the density exp(-score). Each step halves the effective sample size."""
        power = 0.0
        while power < 1:
            excess = self.scores - self.scores.min()

            def surplus(log_step: float, excess: Array = excess) -> float:
                return 1 / np.sum(softmax(-np.exp(log_step) * excess) ** 2) - min(size, len(excess)) / 2

            rest = np.log(1 - power)
            step = np.exp(brentq(surplus, -600.0, rest, xtol=0.01)) if surplus(rest) < 0 else 1.0
            self._resample(softmax(-min(step, 1 - power) * excess), size)
            power = min(1.0, power + step)
            self.move(partial(np.multiply, -power))

    def fit_proposal(self, draws: Array) -> None:
        """Add moves proposed by a mixture fitted to other populations' `draws`. Local moves seldom change mode."""
        self._mixture = StudentMixture.fit(normal_scores(draws), self._rng)

    def move(self, log_density: Callable[[Array], Array], rounds: int = _MOST_ROUNDS) -> None:
        """Make Metropolis moves, whose target is `log_density` of the score, until the particles are decorrelated."""
        start = self.unit - self.unit.mean(axis=0)
        for done in range(rounds):
            for propose in self._steps:
                self._local_move(propose, log_density)
            if self._mixture:
                for _ in range(_INDEPENDENT_MOVES):
                    self._independent_move(self._mixture, log_density)
            now = self.unit - self.unit.mean(axis=0)
            norms = np.linalg.norm(start, axis=0) * np.linalg.norm(now, axis=0)
            if done and ((start * now).sum(axis=0) <= _DECORRELATED * norms).all():
                return

    def _resample(self, weights: Array, size: int) -> None:
        """Systematic resampling, which keeps the copies of a particle side by side."""
        totals = np.cumsum(weights)
        rows = np.searchsorted(totals, totals[-1] * (np.arange(size) + self._rng.random()) / size, side="right")
        self.unit, self.scores = self.unit[rows], self.scores[rows]
        self._recent = deque([self.unit], maxlen=8)

    def _local_move(self, propose: Callable[..., tuple[Array, Array]], log_density: Callable[[Array], Array]) -> None:
        """Each half's proposals are shaped by the other half's recent points, so none depends on its own past."""
        halves, histories = np.array_split(self.unit, 2), np.array_split(np.stack(self._recent, axis=1), 2)[::-1]
        step, inputs = self._steps[propose], self.unit.shape[1]
        offers = [propose(half, past.reshape(-1, inputs), step) for half, past in zip(halves, histories, strict=True)]
        proposals, log_ratios = (np.concatenate(parts) for parts in zip(*offers, strict=True))
        accepted = self._metropolis_hastings(proposals, log_ratios, log_density)
        self._steps[propose] = min(1.0, step * np.exp(2 * (accepted - 0.25)))
        self._recent.append(self.unit)

    def _independent_move(self, mixture: StudentMixture, log_density: Callable[[Array], Array]) -> None:
        """Propose for each particle an independent draw from the mixture, which is fitted to normal scores."""
        here, there = normal_scores(self.unit), mixture.draw(len(self.unit), self._rng)
        old, new = (_log_proposal_density(mixture, normal) for normal in (here, there))
        self._metropolis_hastings(ndtr(there), old - new, log_density)

    def _metropolis_hastings(self, proposals: Array, log_ratios: Array, log_density: Callable[[Array], Array]) -> float:
        """Metropolis-Hastings, given log ratios of the proposal's densities. Returns the share that move."""
        rows = np.flatnonzero(((proposals > 0) & (proposals < 1)).all(axis=1))
        if len(rows):
            rows = rows[self._space.feasible_unit(proposals[rows])]
        scores = self._score(proposals[rows]) if len(rows) else np.empty(0)
        gains = log_density(scores) - log_density(self.scores[rows]) + log_ratios[rows]
        accepted = gains > -self._rng.exponential(size=len(rows))
        self.unit, self.scores = self.unit.copy(), self.scores.copy()
        self.unit[rows[accepted]], self.scores[rows[accepted]] = proposals[rows[accepted]], scores[accepted]
        return float(accepted.sum() / len(self.unit))

    def _differential_evolution(self, unit: Array, others: Array, step: float) -> tuple[Array, Array]:
        """Differential evolution (ter Braak 2006). Some steps take a whole difference, which can change mode."""
        rng, size = self._rng, (len(unit), 1)
        first, second = (others[rng.integers(len(others), size=len(unit))] for _ in range(2))
        lengths = np.where(rng.random(size) < 0.15, 1.0, step * rng.lognormal(0, 0.7, size))
        return unit + lengths * (first - second) * rng.normal(1, 0.01, unit.shape), np.zeros(len(unit))

    def _crank_nicolson(self, unit: Array, others: Array, step: float) -> tuple[Array, Array]:
        """A preconditioned Crank-Nicolson step in normal scores, about a Student t that is fitted to the `others`."""
        rng, inputs = self._rng, unit.shape[1]
        here, scores = normal_scores(unit), normal_scores(others)
        centre, covariance = scores.mean(axis=0), np.atleast_2d(np.cov(scores.T))
        factor = np.linalg.cholesky(covariance + np.diag(1e-6 * covariance.diagonal() + 1e-24))
        old = solve_triangular(factor, (here - centre).T, lower=True).T
        spreads = np.sqrt((_TAIL_DOF + (old**2).sum(axis=1)) / rng.chisquare(_TAIL_DOF + inputs, len(unit)))
        new = np.sqrt(1 - step**2) * old + step * spreads[:, None] * rng.standard_normal(unit.shape)
        there = centre + new @ factor.T

        def log_ratio(normal: Array, white: Array) -> Array:
            return ((_TAIL_DOF + inputs) * np.log(_TAIL_DOF + (white**2).sum(axis=1)) - (normal**2).sum(axis=1)) / 2

        return ndtr(there), log_ratio(there, new) - log_ratio(here, old)


def _log_proposal_density(mixture: StudentMixture, normal: Array) -> Array:
    """In the unit cube, and up to a constant."""
    return mixture.log_density(normal) + (normal**2).sum(axis=1) / 2


def normal_scores(unit: Array) -> Array:
    return ndtri(np.clip(unit, 1e-16, 1 - 1e-16))
