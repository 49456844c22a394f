"""A member that predicts one fidelity from the next cheaper one.

    dear(x) = gain * cheap(x) + difference(x, m(x), slopes of m at x),    m = the cheap emulator's mean

This is the recursive co-kriging of Le Gratiet and Garnier (2014). As the difference also sees m, the link may be
nonlinear (Perdikaris et al. 2017). As it sees the slopes, the dear simulator may be the cheap one at shifted inputs.
"""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from emulate.emulator.model.conditioning.processes import process_of
from emulate.emulator.model.ensemble.members import central_differences
from emulate.emulator.model.fidelity.cheaper import SLOPE_STEP, Cheaper, combined
from emulate.emulator.model.structure import Coupling
from emulate.gp.arrays import Array
from emulate.gp.likelihoods.gaussian import KnownNoise, Likelihood, NoNoise
from emulate.gp.linalg.sites import Sites
from emulate.gp.model import Inference

_TAPER_SHARE = 0.3  # of the usual distance between cheap runs


class Coupled:
    """A `Coupling` conditioned on the dear runs. Its variance is the difference's, plus the cheap emulator's.

    The cheap error counts with the slope of the dear mean in the cheap one. A dear run at which no cheap run was made
    settles that error too, so it is tapered to zero there.
    """

    def __init__(
        self,
        coupling: Coupling,
        cheaper: Cheaper,
        inference: Inference,
        points: Array,
        values: Array,
        likelihood: Likelihood,
    ) -> None:
        self.gain, self.cheaper, self.points, self._sites = coupling.gain, cheaper, points, Sites(points)
        self.lifted_runs, self.cheap_at_runs = cheaper.lifted(points)
        noise = None
        if isinstance(likelihood, KnownNoise):
            known = KnownNoise(self.lifted_runs, likelihood.evaluate(points)[0])
            noise = known, known
        differences = values - self.gain * self.cheap_at_runs
        self.offset = differences.mean(axis=0)
        self.difference = process_of(coupling.difference, inference, self.lifted_runs, differences - self.offset, noise)
        self.posterior, self._is_noisy = self.difference.posteriors[0], not isinstance(likelihood, NoNoise)
        self.heaviest = self.difference.heaviest()  # It alone gives the slopes, which saves a third of the time.
        self._twins = Sites(cheaper.block.points).find(points)
        self.lone_runs = points[:0] if self._is_noisy else points[self._twins < 0]
        sites = np.unique(cheaper.block.points, axis=0)
        self.taper_length = _TAPER_SHARE * float(np.median(KDTree(sites).query(sites, 2)[0][:, 1]))

    def mean(self, points: Array) -> Array:
        lifted, cheap = self._lifted(points)
        return self.offset + self.gain * cheap + self.difference.mean(lifted)

    def predict(self, points: Array) -> tuple[Array, Array]:
        lifted, cheap = self._lifted(points)
        mean, variance = self.difference.predict(lifted, False)
        carried = self._carrying(points, lifted) ** 2 * self.cheaper.block.predict(points, False)[1]
        return self.offset + self.gain * cheap + mean, variance + carried

    def leave_one_out(self) -> tuple[Array, Array]:
        """A cheap run at the same inputs is left out too, since a new point has none."""
        (errors, variances), block = self.difference.leave_one_out(), self.cheaper.block
        changes, cheap_variances = np.zeros(errors.shape), block.predict(self.points, False)[1]
        if (twinned := self._twins >= 0).any() and not self._is_noisy:
            points, (missed, spread) = self.points[twinned], block.leave_one_out(inflated=True)
            nuggets = block.mean(points) - self.cheaper.mean(points)
            changes[twinned] = missed[self._twins[twinned]] - nuggets
            cheap_variances[twinned] = spread[self._twins[twinned]]
        slopes, inflation = self._slopes(self.lifted_runs), self.difference.ensemble.variance_inflation
        return errors + slopes * changes, inflation * variances + slopes**2 * cheap_variances

    def regression(self, points: Array) -> Array:
        own = self.offset + self.difference.regression(self._lifted(points)[0])
        return own + self.gain * self.cheaper.block.regression(points)

    def covariance(self, points: Array, others: Array, loadings: Array) -> Array:
        here = self._lifted(points)[0]
        there = here if others is points else self._lifted(others)[0]
        carried = combined(self.cheaper.block, loadings[:, None]).covariance(points, others, 0) if loadings.any() else 0
        factors = self._carrying(points, here)
        others_factors = factors if others is points else self._carrying(others, there)
        return self.difference.covariance(here, there, loadings) + factors * others_factors.T * carried

    def mean_gradient(self, points: Array, loadings: Array) -> Array:
        rows = np.repeat(np.broadcast_to(loadings, (len(points), loadings.shape[-1])), points.shape[1], axis=0)
        return central_differences(lambda x: (self.mean(x) * rows).sum(axis=1), points)

    def variance_gradient(self, points: Array, loadings: Array) -> Array:
        return central_differences(lambda x: self.predict(x)[1] @ loadings**2, points)

    def _lifted(self, points: Array) -> tuple[Array, Array]:
        """At a run, both are the very ones that it was conditioned with, which rounding could otherwise move."""
        lifted, cheap = self.cheaper.lifted(points)
        run = self._sites.find(points)
        lifted[run >= 0], cheap[run >= 0] = self.lifted_runs[run[run >= 0]], self.cheap_at_runs[run[run >= 0]]
        return lifted, cheap

    def _slopes(self, lifted: Array) -> Array:
        """A column of the dear mean's slopes in the cheap one."""
        if self.cheaper.guides is not self.cheaper.block:
            return np.full((len(lifted), 1), self.gain)
        step = SLOPE_STEP * np.eye(lifted.shape[1])[self.points.shape[1]]
        above, below = np.split(self.heaviest.mean(np.vstack([lifted + step, lifted - step])), 2)
        return self.gain + (above - below) / (2 * SLOPE_STEP * self.cheaper.scale[0])

    def _carrying(self, points: Array, lifted: Array) -> Array:
        """A column of the factors by which the cheap emulator's error enters."""
        nearest = cdist(points, self.lone_runs, "sqeuclidean").min(axis=1, initial=np.inf, keepdims=True)
        return self._slopes(lifted) * np.sqrt(-np.expm1(-nearest / self.taper_length**2))
