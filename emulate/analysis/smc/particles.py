"""Sequential Monte Carlo in the unit cube: a crowd of Markov chains that are all moved by one call to the emulator.

An emulator answers for hundreds of points in little more time than for one. The moves need no gradients, so they
cope with categories, constraints and hard thresholds.
"""

from collections import deque
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri, softmax

from designs.space import Space
from emulate.analysis.smc.mixture import Mixture
from emulate.gp.arrays import Array
from emulate_support.progress import track

Score: TypeAlias = Callable[[Array], Array]
"""How badly each point of the unit cube fits."""

_MOST_ROUNDS = 10  # of one move of each kind
_FORGOTTEN = 0.5  # the correlation with their starts at which walkers have moved enough
_TAIL_DOF = 7.0
_LEAPS = 6  # in each round, once there is a mixture to leap by
_KEPT = 0.2  # at each step towards a threshold
_MOST_LEVELS = 45  # which reach a share of 1e-30


class Walkers:
    """Points `unit` of a space, with their `scores`. `share` follows the volume that `narrow` leaves them."""

    def __init__(self, space: Space, score: Score, unit: Array, rng: np.random.Generator) -> None:
        self._space, self._score, self._rng = space, score, rng
        self.unit, self.scores, self.share = unit, score(unit), 1.0
        self.trail = [unit]
        self._recent = deque([unit], maxlen=8)
        self._reach = {self._along_differences: 1 / np.sqrt(len(space)), self._from_ellipse: 0.7}
        self._mixture: Mixture | None = None

    def narrow(self, threshold: float, size: int) -> bool:
        """Become `size` uniform draws from where the score is at most `threshold`, unless no such place is found.

        This is subset simulation (Au and Beck 2001): the level falls by steps that each keep a fifth of the walkers.
        """
        for _ in track(range(_MOST_LEVELS), "Narrowing, at most"):
            best, level = self.scores.min(), max(threshold, float(np.quantile(self.scores, _KEPT, method="lower")))
            if level > threshold and level == self.scores.max() > best:  # ties, as among categories
                level = max(threshold, self.scores[self.scores < level].max())
            bottomed_out = np.median(self.scores) - best <= 0.01 * (best - threshold) and len(self.trail) > 3
            if best > threshold and (bottomed_out or best == np.inf):
                break
            kept = self.scores <= level
            self.share *= kept.mean()
            if level == threshold and kept.sum() >= size:
                self.unit, self.scores = self.unit[kept][:size], self.scores[kept][:size]
                return True
            self.refill(level, size)
            if level == threshold:
                return True
        self.share = 0.0
        return False

    def refill(self, level: float, size: int, rounds: int = _MOST_ROUNDS) -> None:
        """Become `size` descendants of the walkers whose score is at most `level`."""
        self._resample(1.0 * (self.scores <= level), size)
        self.shake(lambda scores: np.where(scores <= level, 0.0, -np.inf), rounds)
        self.trail.append(self.unit)

    def temper(self, size: int) -> None:
        """Become `size` draws from the density exp(-score), by steps that each keep half the effective sample."""
        power = 0.0
        while power < 1:
            excess = self.scores - self.scores.min()

            def surplus(log_step: float, excess: Array = excess) -> float:
                return 1 / np.sum(softmax(-np.exp(log_step) * excess) ** 2) - min(size, len(excess)) / 2

            rest = np.log(1 - power)
            step = np.exp(brentq(surplus, -600.0, rest, xtol=0.01)) if surplus(rest) < 0 else 1.0
            self._resample(softmax(-min(step, 1 - power) * excess), size)
            power = min(1.0, power + step)
            self.shake(lambda scores, power=power: -power * scores)  # type: ignore[misc]

    def learn_from(self, draws: Array) -> None:
        """From now on also leap, by a mixture fitted to other crowds' `draws`. Local moves seldom change mode."""
        self._mixture = Mixture.fit(_normal_scores(draws), self._rng)

    def shake(self, log_density: Callable[[Array], Array], rounds: int = _MOST_ROUNDS) -> None:
        """Metropolis moves under this function of the score, until the walkers have largely forgotten their starts."""
        start = self.unit - self.unit.mean(axis=0)
        for done in range(rounds):
            for move in self._reach:
                self._sweep(move, log_density)
            if self._mixture:
                for _ in range(_LEAPS):
                    self._leap(self._mixture, log_density)
            now = self.unit - self.unit.mean(axis=0)
            norms = np.linalg.norm(start, axis=0) * np.linalg.norm(now, axis=0)
            if done and ((start * now).sum(axis=0) <= _FORGOTTEN * norms).all():
                return

    def _resample(self, weights: Array, size: int) -> None:
        """Systematic resampling, which keeps relatives side by side."""
        totals = np.cumsum(weights)
        rows = np.searchsorted(totals, totals[-1] * (np.arange(size) + self._rng.random()) / size, side="right")
        self.unit, self.scores = self.unit[rows], self.scores[rows]
        self._recent = deque([self.unit], maxlen=8)

    def _sweep(self, move: Callable[..., tuple[Array, Array]], log_density: Callable[[Array], Array]) -> None:
        """Each half is guided by where the other has been, so that no walker's proposal depends on its own past."""
        halves, guides = np.array_split(self.unit, 2), np.array_split(np.stack(self._recent, axis=1), 2)[::-1]
        offers = [
            move(half, guide.reshape(-1, half.shape[1]), self._reach[move])
            for half, guide in zip(halves, guides, strict=True)
        ]
        proposals, corrections = (np.concatenate(parts) for parts in zip(*offers, strict=True))
        taken = self._offer(proposals, corrections, log_density)
        self._reach[move] = min(1.0, self._reach[move] * np.exp(2 * (taken - 0.25)))
        self._recent.append(self.unit)

    def _leap(self, mixture: Mixture, log_density: Callable[[Array], Array]) -> None:
        """Offer each walker an independent draw from a mixture in normal scores."""
        here, there = _normal_scores(self.unit), mixture.draw(len(self.unit), self._rng)
        old, new = (mixture.log_density(normal) + (normal**2).sum(axis=1) / 2 for normal in (here, there))
        self._offer(ndtr(there), old - new, log_density)

    def _offer(self, proposals: Array, corrections: Array, log_density: Callable[[Array], Array]) -> float:
        """Metropolis-Hastings, given log ratios of the proposal's densities. Returns the share that move."""
        rows = np.flatnonzero(((proposals > 0) & (proposals < 1)).all(axis=1))
        if len(rows):
            rows = rows[self._space.feasible_unit(proposals[rows])]
        scores = self._score(proposals[rows]) if len(rows) else np.empty(0)
        gains = log_density(scores) - log_density(self.scores[rows]) + corrections[rows]
        taken = gains > -self._rng.exponential(size=len(rows))
        self.unit, self.scores = self.unit.copy(), self.scores.copy()
        self.unit[rows[taken]], self.scores[rows[taken]] = proposals[rows[taken]], scores[taken]
        return float(taken.sum() / len(self.unit))

    def _along_differences(self, unit: Array, guide: Array, reach: float) -> tuple[Array, Array]:
        """Differential evolution (ter Braak 2006). A whole difference now and then leads from one mode to another."""
        rng, size = self._rng, (len(unit), 1)
        differences = guide[rng.integers(len(guide), size=len(unit))] - guide[rng.integers(len(guide), size=len(unit))]
        lengths = np.where(rng.random(size) < 0.15, 1.0, reach * rng.lognormal(0, 0.7, size))
        return unit + lengths * differences * rng.normal(1, 0.01, unit.shape), np.zeros(len(unit))

    def _from_ellipse(self, unit: Array, guide: Array, reach: float) -> tuple[Array, Array]:
        """A Crank-Nicolson step in normal scores, which would keep a Student t fitted to the guide as it is."""
        rng, inputs = self._rng, unit.shape[1]
        here, scores = _normal_scores(unit), _normal_scores(guide)
        centre, covariance = scores.mean(axis=0), np.atleast_2d(np.cov(scores.T))
        factor = np.linalg.cholesky(covariance + np.diag(1e-6 * covariance.diagonal() + 1e-24))
        old = solve_triangular(factor, (here - centre).T, lower=True).T
        spreads = np.sqrt((_TAIL_DOF + (old**2).sum(axis=1)) / rng.chisquare(_TAIL_DOF + inputs, len(unit)))
        new = np.sqrt(1 - reach**2) * old + reach * spreads[:, None] * rng.standard_normal(unit.shape)
        there = centre + new @ factor.T

        def log_ratio(normal: Array, white: Array) -> Array:
            return ((_TAIL_DOF + inputs) * np.log(_TAIL_DOF + (white**2).sum(axis=1)) - (normal**2).sum(axis=1)) / 2

        return ndtr(there), log_ratio(there, new) - log_ratio(here, old)


def _normal_scores(unit: Array) -> Array:
    return ndtri(np.clip(unit, 1e-16, 1 - 1e-16))
