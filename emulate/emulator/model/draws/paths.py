"""Joint draws that are functions: they can be evaluated anywhere, in time and memory linear in the points."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack, solve_triangular

from emulate.emulator.data.encoding import Encoding
from emulate.emulator.model.block import Block
from emulate.emulator.model.draws.joint import student_scales
from emulate.emulator.model.draws.together import Together
from emulate.emulator.model.ensemble.memory import remembering
from emulate.emulator.model.ensemble.process import Process
from emulate.gp.arrays import Array, Indices, row_blocks
from emulate.threads import blas_threads_for
from emulate_support.progress import track, working

_FEWEST_INDUCING, _MOST_INDUCING = 400, 2000
_TEST_POINTS = 64
_FREQUENCIES = 128
_DETERMINED = 2e-3  # a point is dropped when this share of its variance is left, since less is mostly rounding error
REGION_POINTS = 2048


class ErrorDraws:
    """Draws of a process's deviation from its mean, on the modelled scale. The variance at every point is exact.

    The process is drawn exactly at some inducing points, the first of `region`, and interpolated from them with its
    own covariance. The variance that this leaves over varies on a finer scale than their spacing, and is supplied by
    random Fourier features. All columns take the correlation of the most uncertain one.
    """

    def __init__(self, process: Process, region: Array, count: int, rng: np.random.Generator) -> None:
        self._process = process
        inducing = region[: np.clip(2 * len(process.posteriors[0].x), _FEWEST_INDUCING, _MOST_INDUCING)]
        with remembering():
            variances = process.predict(inducing, False)[1]
            self._lead = int(variances.sum(axis=0).argmax())
            self._loadings = np.eye(process.width)[self._lead]
            self._inducing, self._whitener = _whitening(
                process.covariance(inducing, inducing, self._loadings), inducing
            )
        with remembering() as memory:
            process.predict(self._inducing, False)
            self._at_inducing = {key: entry for key, entry in memory.items() if entry[0] is self._inducing}
            self._frequencies = self._fourier_frequencies(region[-_TEST_POINTS:], rng)
        shape = (len(self._inducing) + 2 * _FREQUENCIES, count, variances.shape[1])
        self._weights = rng.standard_normal(shape, dtype=np.float32)
        self.student_scales = student_scales(process.dof, count * shape[2], rng).reshape(shape[1:])

    def __call__(self, points: Array) -> tuple[Array, Array]:
        """Standard normal scores of shape (points, draws, columns), and the standard deviations that they go with."""
        with remembering(self._at_inducing):
            variances = self._process.predict(points, False)[1]
            kriged, left = self._kriged(points, variances)
        phases, amplitude = points @ self._frequencies, np.sqrt(left / _FREQUENCIES)[:, None]
        features = np.hstack([kriged, amplitude * np.cos(phases), amplitude * np.sin(phases)])
        features /= np.linalg.norm(features, axis=1, keepdims=True) + 1e-300
        return np.tensordot(features.astype(np.float32), self._weights, 1), np.sqrt(variances)[:, None]

    def _kriged(self, points: Array, variances: Array) -> tuple[Array, Array]:
        """A factor of the covariance that the inducing points explain, and the variance that they leave."""
        kriged = self._process.covariance(points, self._inducing, self._loadings) @ self._whitener
        return kriged, np.maximum(variances[:, self._lead] - (kriged**2).sum(axis=1), 0.0)

    def _fourier_frequencies(self, tested: Array, rng: np.random.Generator) -> Array:
        """Random frequencies, scaled so that the features have the leftover process's length in each input."""
        inputs, others = tested.shape[1], np.roll(tested, 1, axis=0)
        moved = np.where(np.eye(inputs + 1, inputs, dtype=bool)[:, None], others, tested).reshape(-1, inputs)
        kriged, left = self._kriged(moved, self._process.predict(moved, False)[1])
        covariance = self._process.covariance(moved, tested, self._loadings) - kriged @ kriged[-len(tested) :].T
        covariance = covariance.reshape(-1, len(tested), len(tested)).diagonal(axis1=1, axis2=2)[:-1]
        sds = np.sqrt(left).reshape(-1, len(tested))
        rates = np.r_[0.0, np.geomspace(0.01, 300.0, 80)]
        modelled = (sds[:-1] * sds[-1] * np.exp(-((rates[:, None, None] * (others - tested).T) ** 2) / 2)).sum(axis=2)
        rates = rates[np.abs(modelled - covariance.sum(axis=1)).argmin(axis=0)]
        frequencies = rates[:, None] * rng.standard_normal((inputs, _FREQUENCIES))
        # Low frequencies are raised. They would move averages over the inputs, which the inducing points account for.
        return frequencies * np.maximum(np.linalg.norm(rates) / (np.linalg.norm(frequencies, axis=0) + 1e-300), 1.0)


def _whitening(covariance: Array, inducing: Array) -> tuple[Array, Array]:
    """The points that the others do not determine, and the matrix that makes their values independent."""
    sd = np.sqrt(np.maximum(covariance.diagonal(), 0.0))
    scale = np.divide(1.0, sd, out=np.zeros_like(sd), where=sd > 0)
    factor, order, rank, _ = lapack.dpstrf(covariance * np.outer(scale, scale), tol=_DETERMINED, lower=True)
    kept = order[:rank] - 1
    return inducing[kept], solve_triangular(factor[:rank, :rank], np.diag(scale[kept]), lower=True).T


class LatentDraws:
    """Draws of the errors of several processes side by side, which are correlated through `root` if there is one."""

    def __init__(
        self, processes: Sequence[Process], root: Array | None, region: Array, count: int, rng: np.random.Generator
    ) -> None:
        self._processes, self._root = processes, root
        self._each = [ErrorDraws(process, region, count, rng) for process in processes]
        # Correlated functions share their Student t factors, which makes them one multivariate t.
        heaviest = self._each[int(np.argmin([process.dof for process in processes]))]
        self._scales = np.hstack([each.student_scales for each in self._each])
        if root is not None:
            self._scales[:] = heaviest.student_scales[:, :1]

    def __call__(self, points: Array) -> Array:
        """Shape (points, draws, latent functions)."""
        scores, sds = (np.dstack(part) for part in zip(*(each(points) for each in self._each), strict=True))
        return self._correlated(scores) * sds * self._scales

    def noise(self, points: Array, rng: np.random.Generator) -> Array | float:
        """A new run's noise for each point and draw."""
        sds = np.sqrt(np.hstack([process.noise(points) for process in self._processes]))[:, None]
        return sds * self._correlated(rng.standard_normal((len(points), *self._scales.shape))) if sds.any() else 0.0

    def _correlated(self, scores: Array) -> Array:
        return scores if self._root is None else scores @ self._root.T


class BlockPaths:
    """`count` draws of one block's outputs. A field is drawn on its few latent functions, which are then mixed."""

    def __init__(self, block: Block, region: Array, count: int, rng: np.random.Generator) -> None:
        self.block, self.count, self._region, self._rng = block, count, region, rng

    def outputs(self, columns: Indices, mean: Array, deviations: Array | None = None) -> Array:
        """The block's `columns` in the user's units, from the latent mean and any latent deviations from it.

        The deviations have the shape of the mean, or (points, draws, latent functions).
        """
        return _outputs(self.block.only(columns), mean, deviations)

    def central(self, points: Array, columns: Indices) -> Array:
        """The median of the draws, of shape (points, columns)."""
        return self.outputs(columns, self.block.latent_mean(points))

    def draws(self, points: Array, columns: Indices, noise: Array | float = 0.0) -> Array:
        """Shape (points, draws, columns). `noise` is added to the latent functions."""
        with remembering():
            errors = self._errors(points) + noise
            return self.outputs(columns, self.block.latent_mean(points), errors)

    def batches(self, rows: int, columns: Indices, points_per_row: int = 1) -> list[slice]:
        """Slices of rows whose draws take little memory."""
        return _batches(rows, self.count * max(len(columns), len(self.block.mixing.loadings)), points_per_row)

    @cached_property
    def _errors(self) -> LatentDraws:
        return LatentDraws(self.block.processes, self.block.mixing.root, self._region, self.count, self._rng)


class Paths:
    """Functions that the simulator could be, from `Emulator.paths`. Call it with points, as often as you like."""

    def __init__(
        self,
        blocks: Sequence[Block],
        together: Together | None,
        block_of: Callable[[Hashable | None], tuple[Block, int]],
        encoding: Encoding,
        is_flat: bool,
        region: Array,
        count: int,
        rng: np.random.Generator,
    ) -> None:
        self._block_of, self._encoding, self._is_flat, self.count = block_of, encoding, is_flat, count
        self._blocks = blocks
        # For each block, the draws of its latent functions' errors, and its place among those.
        self._errors: dict[Block, tuple[LatentDraws, slice]] = {}
        with blas_threads_for(len(blocks[0].points)):
            if together:
                shared = LatentDraws(together.processes, together.root, region, count, rng.spawn(1)[0])
                self._errors = {block: (shared, part) for block, part in together.parts.items()}
            for block in (block for block in blocks if block not in self._errors):
                self._errors[block] = LatentDraws(block.processes, None, region, count, rng.spawn(1)[0]), slice(None)

    def __call__(self, x: Any, output: Hashable | None = None) -> Array:
        """Noise-free values in the shape of `Emulator.sample`'s, or of shape (draws, points) for one `output`."""
        return self.at(self._encoding.encode(x), output)

    @working("Drawing")
    def at(self, points: Array, output: Hashable | None = None, noise: np.random.Generator | None = None) -> Array:
        """The values at encoded points. If `noise` is a generator, each value gets a new run's noise."""
        if output is None and not self._is_flat:
            return self._values({block: block for block in self._blocks}, points, noise)
        block, column = self._block_of(output)
        return self._values({block: replace(block.only(np.array([column])), columns=(0,))}, points, noise)[:, :, 0]

    def _values(self, wanted: dict[Block, Block], points: Array, rng: np.random.Generator | None) -> Array:
        """For each block, `wanted` holds the part of it to evaluate, whose `columns` are its place in the answer."""
        values = np.empty((self.count, len(points), sum(len(part.columns) for part in wanted.values())))
        width = max(values.shape[2], sum(len(block.mixing.loadings) for block in self._blocks))
        with blas_threads_for(len(self._blocks[0].points)):
            for rows in track(_batches(len(points), self.count * width), "Drawing"):
                needed = dict.fromkeys(self._errors[block][0] for block in wanted)
                errors = {each: each(points[rows]) + (each.noise(points[rows], rng) if rng else 0.0) for each in needed}
                for block, part in wanted.items():
                    source, place = self._errors[block]
                    drawn = _outputs(part, block.latent_mean(points[rows]), errors[source][:, :, place])
                    values[:, rows, list(part.columns)] = drawn.swapaxes(0, 1)
        return values


def _outputs(block: Block, mean: Array, deviations: Array | None) -> Array:
    values = block.mixing.mean(mean) if deviations is None else block.mixing.drawn(mean, deviations)
    return block.transform.inverse(values)


def _batches(rows: int, width: int, points_per_row: int = 1) -> list[slice]:
    return row_blocks(rows, max(width, _MOST_INDUCING) * points_per_row, 2**23)


def region_of(runs: Array, numeric: int, rng: np.random.Generator) -> Array:
    """Random encoded points in the box around the runs, whose first `numeric` columns are not categories."""
    region = np.take_along_axis(runs, rng.integers(len(runs), size=(REGION_POINTS, runs.shape[1])), axis=0)
    low, high = runs[:, :numeric].min(axis=0), runs[:, :numeric].max(axis=0)
    region[:, :numeric] = rng.uniform(low, high, (REGION_POINTS, numeric))
    return region
