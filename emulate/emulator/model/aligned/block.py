"""The block of an aligned field, whose outputs are no linear function of its latent ones."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np

from emulate.emulator.model.aligned.mixing import AlignedMixing
from emulate.emulator.model.block import Block
from emulate.emulator.model.ensemble.members import central_differences
from emulate.emulator.model.ensemble.process import Process
from emulate.gp.arrays import Array

_STEP = 2e-4  # With a smaller one, the rounding errors of a variance would show in its differences.


@dataclass(frozen=True, eq=False, kw_only=True)
class AlignedBlock(Block):
    """Each output is taken as Student t about the curve at the predicted landmarks, as `AlignedMixing` describes.

    Attributes:
        latent: The latent functions' values at the runs.
    """

    mixing: AlignedMixing
    latent: Array

    def predict(self, points: Array, noise: bool) -> tuple[Array, Array]:
        mean, variance = self.latent_moments(points, False)
        variance = self.mixing.variance_about(mean, variance)
        return self.mixing.mean(mean), variance + self.noise(points) if noise else variance

    def deviation(self, points: Array, latent: Array) -> Array:
        mean = self.latent_mean(points)
        central = self.mixing.mean(mean)
        return self.mixing.drawn(mean, latent) - (central if latent.ndim == 2 else central[:, None])

    def noise(self, points: Array) -> Array:
        if not (noise := self.latent_noise(points)).any():
            return np.zeros((len(points), len(self.columns)))
        return self.mixing.variance_about(self.latent_mean(points), noise)

    def covariance(self, points: Array, others: Array, column: int) -> Array:
        return self._covariance((points, column), (others, column))

    def cross_covariance(self, points: Array, first: int, second: int, noise: bool) -> Array:
        covariance = self._covariance((points, first), (points, second))
        if noise:
            mean, sd = self.latent_mean(points), np.sqrt(self.latent_noise(points))
            one, other = (self._factors(mean, sd, column) for column in (first, second))
            pairs = zip(one[0] + one[1], other[0] + other[1], strict=True)
            covariance += np.diag(reduce(np.add, ((left * right).sum(axis=1) for left, right in pairs)))
        return covariance

    def mean_gradient(self, points: Array, column: int) -> Array:
        slopes = self.mixing.of_columns(np.array([column])).slopes(self.latent_mean(points))
        return reduce(np.add, (process.mean_gradient(points, own.T) for process, own in self.by_process(slopes.T)))

    def variance_gradient(self, points: Array, column: int) -> Array:
        one = self.only(np.array([column]))
        return central_differences(lambda moved: one.predict(moved, False)[1][:, 0], points, _STEP)

    def _mixed_errors(self, errors: Array, variances: Array) -> tuple[Array, Array]:
        mean = self.latent - errors
        return self.mixing.mean(self.latent) - self.mixing.mean(mean), self.mixing.variance_about(mean, variances)

    def _covariance(self, here: tuple[Array, int], there: tuple[Array, int]) -> Array:
        """Between two outputs, each given with its points. The variances are exactly those of `predict`.

        The parts of an error that change sign with a latent function's are correlated as that is. The others are
        mostly its square, whose correlation is the square of its own.
        """
        sides = []
        for points, column in (here, there):
            mean, variance = self.latent_moments(points, False)
            sds = [own.T for _, own in self.by_process(np.sqrt(variance).T)]
            sides.append(zip(*self._factors(mean, np.sqrt(variance), column), sds, strict=True))
        covariance = np.zeros((len(here[0]), len(there[0])))
        for process, (odd, even, sd), (other_odd, other_even, other_sd) in zip(self.processes, *sides, strict=True):
            correlation = _correlation(process, (here[0], sd), (there[0], other_sd))
            covariance += correlation * (odd @ other_odd.T + correlation * (even @ other_even.T))
        return covariance

    def _factors(self, mean: Array, sd: Array, column: int) -> tuple[list[Array], list[Array]]:
        """The two kinds of `AlignedMixing.error_factors`, each gathered by process."""
        _, odd, even = zip(*self.mixing.of_columns(np.array([column])).error_factors(mean, sd), strict=True)
        ends = list(pairwise(np.cumsum([0, *(process.width for process in self.processes)])))
        gathered = [[np.hstack(kind[start:end]) for start, end in ends] for kind in (odd, even)]
        return gathered[0], gathered[1]


def _correlation(process: Process, here: tuple[Array, Array], there: tuple[Array, Array]) -> Array:
    """That of a process's errors between two sets of points, given with their sds. Its functions share one."""
    lead = int(process.posteriors[0].variance.argmax())
    scale = np.outer(here[1][:, lead], there[1][:, lead])
    covariance = process.covariance(here[0], there[0], np.eye(process.width)[lead])
    return np.divide(covariance, scale, out=np.zeros_like(scale), where=scale > 0)
