"""The family of models that the automatic emulator chooses from, and the steps between them.

Every parameter has a proper prior, so that the evidence of one recipe compares with that of another.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from emulate import gp
from emulate.emulator.fitting.kernels import level_kernels, with_levels
from emulate.emulator.fitting.problem import Candidate, Problem
from emulate.gp.arrays import Array
from emulate.gp.likelihoods.gaussian import Noise

_WARP_SDS = np.array([[1.5], [0.7], [0.4]])  # of a warp's rates: a plain tilt is likelier than a wiggle


@dataclass(frozen=True, eq=False)
class Recipe(Candidate):
    """A radial kernel with optional parts. Each step returns a start for a neighbouring recipe, or None if none.

    `weights` make the kernel an ANOVA product. `directions` add combinations of inputs to what it sees. `slopes`
    add a linear trend and `detail` a second, finer kernel. All of these act on the inputs as warped by `rates`.
    """

    smoothness: type[gp.Radial]
    lengths: gp.Parameter
    levels: tuple[gp.Levels, ...]
    mean: gp.Mean
    likelihood: Noise
    nugget: gp.Parameter | None
    weights: gp.Parameter | None = None
    directions: gp.Parameter | None = None
    slopes: gp.Parameter | None = None
    detail: gp.Kernel | None = None
    rates: gp.Parameter | None = None

    @classmethod
    def plain(cls, problem: Problem, lengths: Array) -> Recipe:
        levels = level_kernels(problem.encoding, np.random.default_rng(problem.settings.seed))
        noise, nugget = problem.likelihood(), None if problem.settings.noise else _nugget(1e-4)
        return cls(gp.Matern52, _radial_lengths(lengths, len(lengths)), levels, problem.mean, noise, nugget)

    def model(self) -> gp.Model:
        radial = self.smoothness(self.lengths)
        kernel: gp.Kernel = gp.Anova(radial, self.weights) if self.weights else radial
        kernel = gp.Projected(kernel, self.directions) if self.directions else kernel
        kernel = kernel + gp.Linear(self.slopes) if self.slopes else kernel
        kernel = kernel + self.detail if self.detail else kernel
        kernel = gp.Warped(kernel, self.rates) if self.rates else kernel
        return gp.Model(with_levels(kernel, self.levels), self.mean, self.likelihood, self.nugget)

    def restarted(self) -> Recipe:
        """With a large enough nugget to have a gradient, so that a changed model can take more if it needs it."""
        return replace(self, nugget=self.nugget and _nugget(max(self.nugget.value, 1e-7)))

    def smoother(self) -> Recipe | None:
        return replace(self, smoothness=gp.Gaussian) if self.smoothness is gp.Matern52 else None

    def rougher(self) -> Recipe | None:
        next_kind = {gp.Gaussian: gp.Matern52, gp.Matern52: gp.Matern32, gp.Matern32: gp.Matern12}.get(self.smoothness)
        return replace(self, smoothness=next_kind) if next_kind else None

    def warped(self, order: int) -> Recipe | None:
        """With `order` rates for each input."""
        if not self._inputs or (self.rates and len(self.rates.value) >= order):
            return None
        rates = np.zeros((order, self._inputs))
        rates[:1] = self.rates.value if self.rates else 0.0
        return replace(self, rates=gp.Parameter(rates, -10.0, 10.0, gp.Normal(0.0, _WARP_SDS[:order]), positive=False))

    def additive(self) -> Recipe | None:
        if self._inputs < 2 or self.weights:
            return None
        weights = _weights(np.clip(self.lengths.value**-2, 1e-3, 0.5))
        return replace(self, weights=weights, lengths=_anova_lengths(np.minimum(self.lengths.value, 0.5), self._inputs))

    def with_trend(self) -> Recipe | None:
        if not self._inputs or self.slopes or self.mean(np.zeros((1, self._inputs + len(self.levels)))).size > 1:
            return None
        return replace(self, slopes=gp.Parameter(np.full(self._inputs, 0.05), 1e-8, 1e4))

    def with_detail(self, lengths: Array) -> Recipe | None:
        if not self._inputs or self.detail:
            return None
        kernel = gp.Matern32(_radial_lengths(np.clip(lengths[: self._inputs] / 3, 0.1, 10.0), self._inputs))
        return replace(self, detail=kernel * gp.Parameter(1e-3, 1e-10, 10.0))

    def with_direction(self, problem: Problem) -> Recipe | None:
        """Adds the direction, across the present ones, in which the fitted surface changes most."""
        inputs = self._inputs
        known = self.directions.value if self.directions else np.empty((inputs, 0))
        if known.shape[1] >= inputs - 1:
            return None
        points = problem.points[:, :inputs]
        points, stretch = gp.Warped(gp.Gaussian(), self.rates).warp(points) if self.rates else (points, 1.0)
        first_output = np.eye(problem.values.shape[1])[0]
        gradients = problem.posterior(self).mean_gradient(problem.points, first_output)[:, :inputs] / stretch
        basis = np.linalg.qr(known)[0]
        direction = np.linalg.svd(gradients - gradients @ basis @ basis.T, full_matrices=False)[2][0]
        direction *= 0.3 / (1 + known.shape[1]) / max((points @ direction).std(), 0.03)
        directions = gp.Parameter(np.column_stack([known, direction]), prior=gp.Normal(), positive=False)
        if self.weights:
            lengths, weights = (
                _anova_lengths(np.r_[self.lengths.value, 1.0], inputs),
                _weights(np.r_[self.weights.value, 0.2]),
            )
            return replace(self, directions=directions, lengths=lengths, weights=weights)
        longer = np.r_[1.5 * self.lengths.value[:inputs], np.ones(known.shape[1] + 1)]
        return replace(self, directions=directions, lengths=_radial_lengths(longer, inputs))

    @property
    def is_plain(self) -> bool:
        return not (self.weights or self.directions or self.slopes or self.detail or self.rates)

    @property
    def _inputs(self) -> int:
        return len(self.directions.value) if self.directions else self.lengths.value.size


def _radial_lengths(lengths: Array, inputs: int) -> gp.Parameter:
    """Those after the inputs' own are held, as a direction's size already sets its length."""
    prior = gp.LogNormal(0.7 * np.sqrt(max(inputs, 1)), 2.0)
    return gp.Parameter(lengths, 1e-2, 1e3, prior, fixed=np.arange(len(lengths)) >= inputs)


def _anova_lengths(lengths: Array, inputs: int) -> gp.Parameter:
    return gp.Parameter(lengths, 2e-2, 1e2, gp.LogNormal(1.0, 1.2), fixed=np.arange(len(lengths)) >= inputs)


def _weights(weights: Array) -> gp.Parameter:
    return gp.Parameter(weights, 1e-7, 1.0, gp.LogNormal(0.05, 3.0))


def _nugget(variance: float) -> gp.Parameter:
    return gp.Parameter(variance, 1e-11, 10.0)
