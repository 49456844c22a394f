"""A block: some of an emulator's outputs, which are modelled together on the runs that have any of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from emulate.emulator.data.gaps import padded
from emulate.emulator.model.ensemble.process import Process
from emulate.emulator.model.error_correlation import covariance_of_sums
from emulate.emulator.model.gaps import Gaps, left_out
from emulate.emulator.model.mixing import Mixing
from emulate.emulator.model.structure import Structure
from emulate.emulator.model.transforms import OutputTransform
from emulate.gp.arrays import Array, Indices
from emulate.gp.model import Posterior


@dataclass(frozen=True, eq=False)
class Block:
    """Outputs that are mixed from the latent functions of processes, and share one kind of transform.

    An output that was fitted by itself is a block with one latent function. A field has one for each principal
    component, and linked outputs have one each. Answers are on the modelled scale, with a column for each output.

    Attributes:
        structure: What was fitted.
        columns: The outputs' positions in the runs' `y`.
        rows: The positions among the runs of those that it was conditioned on.
        points: Those runs' encoded inputs.
        gaps: Which of those runs each process rests on, if some of them lack some of the outputs.
    """

    structure: Structure
    columns: tuple[int, ...]
    rows: Indices
    points: Array
    transform: OutputTransform
    processes: tuple[Process, ...]
    mixing: Mixing
    gaps: Gaps | None = None

    @property
    def is_field(self) -> bool:
        return self.structure.basis is not None

    @cached_property
    def dof(self) -> float:
        """That of the processes with the most runs. The variance of one with fewer already allows for its own."""
        counts = [rows.sum() for rows in self.gaps.rows] if self.gaps else [0] * len(self.processes)
        return min(process.dof for process, count in zip(self.processes, counts, strict=True) if count == max(counts))

    @property
    def posteriors(self) -> list[Posterior]:
        return [posterior for process in self.processes for posterior in process.posteriors]

    def only(self, positions: Indices) -> Block:
        """The block of the outputs at these positions, which spares the work of mixing the others."""
        columns, transform = tuple(np.take(self.columns, positions).tolist()), self.transform.column(positions)
        gaps = self.gaps and self.gaps.of_columns(positions)
        return replace(self, columns=columns, transform=transform, mixing=self.mixing.of_columns(positions), gaps=gaps)

    def mean(self, points: Array) -> Array:
        return self._sole.mean(points) if self._sole else self.mixing.mean(self.latent_mean(points))

    def predict(self, points: Array, noise: bool) -> tuple[Array, Array]:
        """The mean and the variance, with or without a new run's noise."""
        if self._sole:
            return self._sole.predict(points, noise)
        mean, variance = self.latent_moments(points, noise)
        return self.mixing.mean(mean), self.mixing.variance(variance)

    def deviation(self, points: Array, latent: Array) -> Array:
        """How far the outputs move when the latent functions do, perhaps in several draws at each point."""
        return self.mixing.deviation(latent)

    def noise(self, points: Array) -> Array:
        """The variance of a new run's noise."""
        return self.mixing.variance(self.latent_noise(points))

    def regression(self, points: Array) -> Array:
        """The part of the mean that the regression terms give."""
        return self.mixing.mean(_joined([process.regression(points) for process in self.processes]))

    def leave_one_out(self, inflated: bool = False) -> tuple[Array, Array]:
        """For each of the `rows`, its error and that error's variance when it is predicted from the others.

        The hyperparameters are held. The variances get the ensembles' inflation only if asked, and never in the noise.
        Both are NaN where a run lacks an output.
        """
        errors, variances = self._mixed_errors(*self.latent_leave_one_out(inflated))
        if self.gaps is None:
            return errors, variances
        return errors + self.gaps.offsets, np.where(np.isnan(self.gaps.offsets), np.nan, variances)

    def latent_leave_one_out(self, inflated: bool = False) -> tuple[Array, Array]:
        return left_out(self.processes, self.points, self.gaps.rows if self.gaps else None, inflated)

    def covariance(self, points: Array, others: Array, column: int) -> Array:
        """One output's covariance, without noise."""
        if self.mixing.root is not None:
            weights = self.mixing.error_loadings[:, column]
            return covariance_of_sums(self.processes, self.mixing.root, (points, weights), (others, weights))
        shares = self.by_process(self.mixing.error_loadings[:, column])
        return reduce(np.add, (process.covariance(points, others, loadings) for process, loadings in shares))

    def cross_covariance(self, points: Array, first: int, second: int, noise: bool) -> Array:
        """The covariance between two outputs of a field, from the variances of their sum and their difference."""
        one, other = self.mixing.error_loadings[:, [first, second]].T
        signed = ((sign, *share) for sign in (1, -1) for share in self.by_process((one + sign * other) / 2))
        covariance = reduce(np.add, (sign * process.covariance(points, points, own) for sign, process, own in signed))
        return covariance + np.diag(self.latent_noise(points) @ (one * other) * noise)

    def mean_gradient(self, points: Array, column: int) -> Array:
        shares = self.by_process(self.mixing.loadings[:, column])
        return reduce(np.add, (process.mean_gradient(points, loadings) for process, loadings in shares))

    def variance_gradient(self, points: Array, column: int) -> Array:
        """The gradient of one output's variance, without noise."""
        weights, root = self.mixing.error_loadings[:, column], self.mixing.root
        if root is None:
            return reduce(np.add, (process.variance_gradient(points, own) for process, own in self.by_process(weights)))
        sds = np.sqrt(self.latent_moments(points, False)[1])
        by_latent = np.divide(sds * weights @ root @ root.T * weights, sds, out=np.zeros_like(sds), where=sds > 0)
        gradients = [process.variance_gradient(points, np.ones(1)) for process in self.processes]
        return np.einsum("pk,kpi->pi", by_latent, gradients)

    def latent_mean(self, points: Array) -> Array:
        return _joined([process.mean(points) for process in self.processes])

    def latent_moments(self, points: Array, noise: bool) -> tuple[Array, Array]:
        means, variances = zip(*[process.predict(points, noise) for process in self.processes], strict=True)
        return _joined(means), _joined(variances)

    def latent_noise(self, points: Array) -> Array:
        return _joined([process.noise(points) for process in self.processes])

    def by_process(self, loadings: Array) -> Iterator[tuple[Process, Array]]:
        """Each process, with its own part of one output's `loadings`."""
        start = 0
        for process in self.processes:
            yield process, loadings[start : start + process.width]
            start += process.width

    def _mixed_errors(self, errors: Array, variances: Array) -> tuple[Array, Array]:
        """The outputs' leave-one-out errors and variances, from those of the latent functions."""
        return errors @ self.mixing.loadings, self.mixing.variance(variances)

    @cached_property
    def _sole(self) -> Process | None:
        """The one process whose functions are the outputs, if any. Mixing would slow a one-point prediction by 20%."""
        return self.processes[0] if len(self.processes) == 1 and self.mixing.is_identity else None


def by_run(blocks: Sequence[Block], answers: Sequence[Array], filler: float = 0.0) -> Array:
    """Each block's answers for its own `rows` side by side, with a row for each run that any of them rests on."""
    rows = np.unique(np.concatenate([block.rows for block in blocks]))
    pairs = zip(blocks, answers, strict=True)
    return _joined([padded(answer, np.isin(rows, block.rows), filler) for block, answer in pairs])


def _joined(answers: list[Array] | tuple[Array, ...]) -> Array:
    return np.concatenate(answers, axis=1)
