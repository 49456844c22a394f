"""The covariance of the measurements about the emulator's mean: its own error, the discrepancy, and theirs."""

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.inverse.error_correlations import error_patterns
from emulate.analysis.inverse.measurements import Measurements
from emulate.gp.arrays import Array, Indices, row_blocks

LENGTHS = np.array([0.15, 0.3, 0.6, 1.2])
"""The discrepancy's possible correlation lengths, where the runs span 0 to 1 in each setting."""
PRIOR_SCALE = 0.5
"""An unknown discrepancy sd is half-normal, with this share of the output's sd over the runs as its scale."""
_MOST_SIZES = 4  # more outputs than this share one multiplier
_MOST_PATTERNS = 40


class Errors:
    """A diagonal plus a low-rank covariance, so that a curve of hundreds of measurements stays cheap.

    The discrepancy is a Gaussian process over the settings (Kennedy and O'Hagan 2001), and along a curve's index.
    Its unknowns, `names`, are further coordinates of the unit cube, called `extra` here.
    """

    def __init__(self, unknowns: Unknowns, measured: Measurements, estimate: bool, typical: Array) -> None:
        self._unknowns, self._measured, self._estimate = unknowns, measured, estimate
        emulator = unknowns.emulator
        self._index = emulator.output_index if emulator.blocks[0].is_field else None
        self._groups = np.unique(measured.columns)
        self._spreads = emulator.runs.y[emulator.runs.used].std().to_numpy()
        self._shared = self._index is not None or len(self._groups) > _MOST_SIZES
        self._has_discrepancy = estimate or bool(measured.discrepancy_sd.any())
        self._has_length = self._has_discrepancy and (len(measured.settings) > 1 or self._index is not None)
        sizes = (
            ["discrepancy sd / spread"]
            if self._shared
            else [f"discrepancy sd of {emulator.outputs[column]}" for column in self._groups]
        )
        self.names = sizes if estimate else []
        self.count = len(self.names) + self._has_length
        self._emulator_factor = self._emulator_patterns(typical)
        own = self.places(unknowns, measured.rows, measured.columns)
        factors = [self._discrepancy_patterns(own, length) for length in (LENGTHS if self._has_length else LENGTHS[:1])]
        rank = max(factor.shape[1] for factor in factors)
        self._discrepancy_factors = np.array([np.pad(each, ((0, 0), (0, rank - each.shape[1]))) for each in factors])

    def values(self, extra: Array) -> Array:
        """The unknown sizes in natural units, a column for each of `names`."""
        multipliers = PRIOR_SCALE * ndtri(0.5 + extra[:, : len(self.names)] / 2.000001)
        return multipliers if self._shared or not self._estimate else multipliers * self._spreads[self._groups]

    def discrepancy_sd(self, extra: Array, columns: Indices | None = None) -> Array:
        """For each measurement, or else for these measured outputs."""
        measured = self._measured
        if not self._estimate:
            typical = np.bincount(measured.columns, measured.discrepancy_sd) / np.maximum(
                np.bincount(measured.columns), 1
            )
            return np.tile(measured.discrepancy_sd if columns is None else typical[columns], (len(extra), 1))
        columns, sizes = measured.columns if columns is None else columns, self.values(extra)
        return sizes * self._spreads[columns] if self._shared else sizes[:, np.searchsorted(self._groups, columns)]

    def length_choice(self, extra: Array) -> Indices:
        if not self._has_length:
            return np.zeros(len(extra), dtype=int)
        return np.minimum(extra[:, -1] * len(LENGTHS), len(LENGTHS) - 1).astype(int)

    def parts(self, sd: Array, extra: Array) -> tuple[Array, Array]:
        """For each point, d and U in the covariance diag(d) + UU'."""
        size, measured = self.discrepancy_sd(extra), self._measured
        factor = np.concatenate(
            [
                sd[..., None] * self._emulator_factor,
                size[..., None] * self._discrepancy_factors[self.length_choice(extra)],
            ],
            axis=2,
        )
        floor = (1e-9 * self._spreads[measured.columns] + 1e-12 * np.abs(measured.values) + 1e-100) ** 2
        rest = np.maximum(sd**2 + size**2 - np.einsum("pmk,pmk->pm", factor, factor), 1e-6 * size**2)
        return rest + measured.observation_sd**2 + floor, factor

    def misfit(self, mean: Array, sd: Array, extra: Array) -> Array:
        """Minus the log likelihood, less a constant, by Woodbury's identity."""
        misfits, rank = np.empty(len(mean)), self._emulator_factor.shape[1] + self._discrepancy_factors.shape[2]
        for rows in row_blocks(len(mean), (rank + 1) * (rank + mean.shape[1]), 2**20):
            diagonal, factor = self.parts(sd[rows], extra[rows])
            # The last pivot of this bordered matrix is 1 plus the squared Mahalanobis distance.
            bordered = np.concatenate([factor, (self._measured.values - mean[rows])[..., None]], axis=2)
            bordered /= np.sqrt(diagonal)[..., None]
            pivots = np.linalg.cholesky(np.eye(rank + 1) + bordered.mT @ bordered).diagonal(axis1=1, axis2=2)
            misfits[rows] = (pivots[:, -1] ** 2 - 1 + np.log(diagonal).sum(axis=1)) / 2 + np.log(pivots[:, :-1]).sum(
                axis=1
            )
        return misfits

    def places(self, unknowns: Unknowns, rows: Indices, columns: Indices) -> Array:
        """Coordinates in which the discrepancy is stationary. Different outputs lie far apart, unless on a curve."""
        points, numeric = (
            unknowns.points(np.full((1, len(unknowns)), 0.5))[rows],
            unknowns.emulator.encoding.numeric_count,
        )
        points[:, numeric:] *= 1e3
        along = 1e3 * columns if self._index is None else self._index[columns] / (np.ptp(self._index) or 1.0)
        return np.column_stack([points, along])

    def correlation(self, places: Array, others: Array, length: float) -> Array:
        return np.exp(-cdist(places, others, "sqeuclidean") / (2 * length**2))

    def _discrepancy_patterns(self, places: Array, length: float) -> Array:
        if not self._has_discrepancy:
            return np.empty((len(places), 0))
        columns = self._measured.columns  # which ascend
        groups = [places] if self._index is not None else [places[columns == column] for column in self._groups]
        return block_diag(*(_leading(self.correlation(group, group, length), 1e-5) for group in groups))

    def _emulator_patterns(self, typical: Array) -> Array:
        """The emulator's errors are correlated between outputs and between settings, as at these `typical` points."""
        measured, emulator = self._measured, self._unknowns.emulator
        between = np.zeros((len(measured.settings),) * 2)
        for column in self._groups[:: -(-len(self._groups) // _MOST_SIZES)]:
            block, position = emulator.block_of(emulator.outputs[column])
            for points in np.split(self._unknowns.points(typical), len(typical)):
                covariance = block.covariance(points, points, position)
                covariance += np.diag(block.noise(points)[:, position] + 1e-100)
                between += covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
        across = error_patterns(emulator)[measured.columns]
        correlation = np.where(np.equal.outer(measured.columns, measured.columns), 1.0, across @ across.T)
        correlation *= (between / between[0, 0])[np.ix_(measured.rows, measured.rows)]
        return _leading(correlation, 1e-3)[:, :_MOST_PATTERNS]


def _leading(correlation: Array, least: float) -> Array:
    """A factor from the eigenvalues above `least`, largest first. A single measurement needs none."""
    if len(correlation) == 1:
        return np.empty((1, 0))
    values, vectors = np.linalg.eigh(correlation)
    return (vectors[:, values > least] * np.sqrt(values[values > least]))[:, ::-1]
