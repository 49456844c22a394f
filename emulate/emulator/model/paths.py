"""Joint draws that are functions: they can be evaluated anywhere, in time and memory linear in the points."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import lapack, solve_triangular

from emulate.emulator.model.block import Block
from emulate.emulator.model.joint import student_scales
from emulate.emulator.model.process import Process
from emulate.gp.arrays import Array, Indices, row_blocks
from emulate.threads import blas_threads_for
from emulate_support.progress import track

if TYPE_CHECKING:
    from emulate.emulator.emulator import Emulator

_FEWEST_ANCHORS, _MOST_ANCHORS = 400, 2000
_PROBES = 64
_WAVES = 128
_DETERMINED = 2e-3  # a share of a point's variance; much below it, posterior covariances are rounding error
REGION_POINTS = 2048


class ErrorDraws:
    """Draws of a process's deviation from its mean, on the modelled scale. The variance at every point is exact.

    The process is drawn exactly at some anchors and kriged from them with its own covariance. The variance
    that this leaves over varies too quickly for the anchors to see, and is filled with short waves. All columns
    take the correlation of the most uncertain one. The anchors are the first points of `region`.
    """

    def __init__(self, process: Process, region: Array, count: int, rng: np.random.Generator) -> None:
        self._process = process
        anchors = region[: np.clip(2 * len(process.posteriors[0].x), _FEWEST_ANCHORS, _MOST_ANCHORS)]
        variances = process.predict(anchors, False)[1]
        self._lead = int(variances.sum(axis=0).argmax())
        self._loadings = np.eye(process.width)[self._lead]
        self._anchors, self._whitener = _whitening(process.covariance(anchors, anchors, self._loadings), anchors)
        self._frequencies = self._short_waves(region[-_PROBES:], rng)
        shape = (len(self._anchors) + 2 * _WAVES, count, variances.shape[1])
        self._weights = rng.standard_normal(shape, dtype=np.float32)
        self._weights *= student_scales(process.dof, count * shape[2], rng).reshape(shape[1:])

    def __call__(self, points: Array) -> Array:
        """Shape (points, draws, columns)."""
        variances = self._process.predict(points, False)[1]
        kriged, left = self._kriged(points, variances)
        phases, amplitude = points @ self._frequencies, np.sqrt(left / _WAVES)[:, None]
        features = np.hstack([kriged, amplitude * np.cos(phases), amplitude * np.sin(phases)])
        features /= np.linalg.norm(features, axis=1, keepdims=True) + 1e-300
        return np.tensordot(features.astype(np.float32), self._weights, 1) * np.sqrt(variances)[:, None]

    def _kriged(self, points: Array, variances: Array) -> tuple[Array, Array]:
        """A factor of the covariance that the anchors explain, and the variance that they leave."""
        kriged = self._process.covariance(points, self._anchors, self._loadings) @ self._whitener
        return kriged, np.maximum(variances[:, self._lead] - (kriged**2).sum(axis=1), 0.0)

    def _short_waves(self, probes: Array, rng: np.random.Generator) -> Array:
        """Frequencies under which changing one input decorrelates the waves as much as what they stand for."""
        inputs, others = probes.shape[1], np.roll(probes, 1, axis=0)
        moved = np.where(np.eye(inputs + 1, inputs, dtype=bool)[:, None], others, probes).reshape(-1, inputs)
        kriged, left = self._kriged(moved, self._process.predict(moved, False)[1])
        covariance = self._process.covariance(moved, probes, self._loadings) - kriged @ kriged[-len(probes) :].T
        covariance = covariance.reshape(-1, len(probes), len(probes)).diagonal(axis1=1, axis2=2)[:-1]
        sds = np.sqrt(left).reshape(-1, len(probes))
        rates = np.r_[0.0, np.geomspace(0.01, 300.0, 80)]
        modelled = (sds[:-1] * sds[-1] * np.exp(-((rates[:, None, None] * (others - probes).T) ** 2) / 2)).sum(axis=2)
        rates = rates[np.abs(modelled - covariance.sum(axis=1)).argmin(axis=0)]
        frequencies = rates[:, None] * rng.standard_normal((inputs, _WAVES))
        # Long waves would move averages over the inputs, which the anchors have already settled.
        return frequencies * np.maximum(np.linalg.norm(rates) / (np.linalg.norm(frequencies, axis=0) + 1e-300), 1.0)


def _whitening(covariance: Array, anchors: Array) -> tuple[Array, Array]:
    """The anchors that the others do not determine, and the matrix that turns their values into independent ones."""
    sd = np.sqrt(np.maximum(covariance.diagonal(), 0.0))
    scale = np.divide(1.0, sd, out=np.zeros_like(sd), where=sd > 0)
    factor, order, rank, _ = lapack.dpstrf(covariance * np.outer(scale, scale), tol=_DETERMINED, lower=True)
    kept = order[:rank] - 1
    return anchors[kept], solve_triangular(factor[:rank, :rank], np.diag(scale[kept]), lower=True).T


class BlockPaths:
    """`count` draws of one block's outputs. A field is drawn on its few latent functions, which are then mixed."""

    def __init__(self, block: Block, region: Array, count: int, rng: np.random.Generator) -> None:
        self.block, self.count, self._region, self._rng = block, count, region, rng

    def outputs(self, columns: Indices, mean: Array, deviations: Array | None = None) -> Array:
        """The block's `columns` in the user's units, from the latent mean and any latent deviations from it.

        The deviations have the shape of the mean, or (points, draws, latent functions).
        """
        block = self.block.only(columns)
        values = block.mixing.mean(mean)
        if deviations is not None:
            values = (values if deviations.ndim == 2 else values[:, None]) + block.mixing.deviation(deviations)
        return block.transform.inverse(values)

    def central(self, points: Array, columns: Indices) -> Array:
        """The median of the draws, of shape (points, columns)."""
        return self.outputs(columns, self.block.latent_mean(points))

    def draws(self, points: Array, columns: Indices, noise: Array | float = 0.0) -> Array:
        """Shape (points, draws, columns). `noise` is added to the latent functions."""
        errors = np.concatenate([errors(points) for errors in self._errors], axis=2)
        return self.outputs(columns, self.block.latent_mean(points), errors + noise)

    def batches(self, rows: int, columns: Indices, points_per_row: int = 1) -> list[slice]:
        """Slices of rows whose draws take little memory."""
        width = max(self.count * max(len(columns), len(self.block.mixing.loadings)), _MOST_ANCHORS)
        return row_blocks(rows, width * points_per_row, 2**23)

    @cached_property
    def _errors(self) -> list[ErrorDraws]:
        return [ErrorDraws(process, self._region, self.count, self._rng) for process in self.block.processes]


class Paths:
    """Functions that the simulator could be, from `Emulator.paths`. Call it with points, as often as you like."""

    def __init__(self, emulator: Emulator, region: Array, count: int, rng: np.random.Generator) -> None:
        self._emulator, self.count, self._is_flat = emulator, count, emulator.runs.flat_output
        streams = rng.spawn(len(emulator.blocks))
        self._blocks = {
            block: BlockPaths(block, region, count, stream)
            for block, stream in zip(emulator.blocks, streams, strict=True)
        }

    def __call__(self, x: Any, output: Hashable | None = None) -> Array:
        """Noise-free values in the shape of `Emulator.sample`'s, or of shape (draws, points) for one `output`."""
        return self.at(self._emulator.encode(x), output)

    def at(self, points: Array, output: Hashable | None = None, noise: np.random.Generator | None = None) -> Array:
        """The same at encoded points. With a generator, each value gets a new run's noise."""
        if output is not None or self._is_flat:
            block, column = self._emulator.block_of(output)
            return self._values(self._blocks[block], points, np.array([column]), noise)[:, :, 0]
        values = np.empty((self.count, len(points), len(self._emulator.outputs)))
        for block, paths in self._blocks.items():
            columns = list(block.columns)
            values[:, :, columns] = self._values(paths, points, np.arange(len(columns)), noise)
        return values

    def _values(self, paths: BlockPaths, points: Array, columns: Indices, rng: np.random.Generator | None) -> Array:
        values = np.empty((self.count, len(points), len(columns)))
        with blas_threads_for(len(paths.block.points)):
            for rows in track(paths.batches(len(points), columns), "Drawing"):
                sd = np.sqrt(paths.block.latent_noise(points[rows]))[:, None]
                noise = sd * rng.standard_normal((len(sd), self.count, sd.shape[2])) if rng and sd.any() else 0.0
                values[:, rows] = paths.draws(points[rows], columns, noise).swapaxes(0, 1)
        return values


def region_of(runs: Array, numeric: int, rng: np.random.Generator) -> Array:
    """Random encoded points in the box around the runs, whose first `numeric` columns are not categories."""
    region = np.take_along_axis(runs, rng.integers(len(runs), size=(REGION_POINTS, runs.shape[1])), axis=0)
    low, high = runs[:, :numeric].min(axis=0), runs[:, :numeric].max(axis=0)
    region[:, :numeric] = rng.uniform(low, high, (REGION_POINTS, numeric))
    return region
