"""The likelihood of the measurements, with the emulator's error, the model discrepancy and the observation error."""

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.inverse.error_correlations import error_correlation_factor
from emulate.analysis.inverse.measurements import Measurements
from emulate.gp.arrays import Array, Indices, row_blocks

LENGTHS = np.array([0.15, 0.3, 0.6, 1.2])
"""The discrepancy's possible correlation lengths, where the runs span 0 to 1 in each setting."""
PRIOR_SCALE = 0.5
"""An unknown discrepancy sd is half-normal, with this share of the output's sd over the runs as its scale."""
_MOST_SIZES = 4  # more outputs than this share one multiplier
_MOST_COMPONENTS = 40


class MeasurementLikelihood:
    """A Gaussian whose covariance is diagonal plus low rank, so that a curve of hundreds of measurements stays cheap.

    The discrepancy is a Gaussian process over the settings (Kennedy and O'Hagan 2001), and along a curve's index. Its
    `count` hyperparameters are sampled as further coordinates of the unit cube, which the methods take as `extra`. They
    are the unknown sizes, which have `names`, and then the correlation length.
    """

    def __init__(self, unknowns: Unknowns, measured: Measurements, estimate: bool, typical: Array) -> None:
        self.unknowns, self.measured, self._estimate = unknowns, measured, estimate
        emulator = unknowns.emulator
        self._index = emulator.output_index if emulator.blocks[0].is_field else None
        self._groups = np.unique(measured.columns)
        self._spreads = emulator.runs.y[emulator.runs.used].std().to_numpy()
        self._shared = self._index is not None or len(self._groups) > _MOST_SIZES
        self._has_discrepancy = estimate or bool(measured.discrepancy_sd.any())
        self._has_length = self._has_discrepancy and (len(measured.settings) > 1 or self._index is not None)
        own_sizes = [f"discrepancy sd of {emulator.outputs[column]}" for column in self._groups]
        self.names = [] if not estimate else ["discrepancy sd / spread"] if self._shared else own_sizes
        self.count = len(self.names) + self._has_length
        self._emulator_factor = self._emulator_error_factor(typical)
        self._own = self._coordinates(unknowns, measured.rows, measured.columns)
        factors = [self._discrepancy_factor(length) for length in (LENGTHS if self._has_length else LENGTHS[:1])]
        rank = max(factor.shape[1] for factor in factors)
        self._discrepancy_factors = np.array([np.pad(each, ((0, 0), (0, rank - each.shape[1]))) for each in factors])

    def sizes(self, extra: Array) -> Array:
        """The unknown sizes in natural units, a column for each of `names`."""
        multipliers = PRIOR_SCALE * ndtri(0.5 + extra[:, : len(self.names)] / 2.000001)
        return multipliers if self._shared or not self._estimate else multipliers * self._spreads[self._groups]

    def discrepancy_sd(self, extra: Array, columns: Indices | None = None) -> Array:
        """The discrepancy's sd in each draw, for each measurement or else for the measured outputs in `columns`."""
        measured = self.measured
        if not self._estimate:
            counts = np.maximum(np.bincount(measured.columns), 1)
            typical = np.bincount(measured.columns, measured.discrepancy_sd) / counts
            return np.tile(measured.discrepancy_sd if columns is None else typical[columns], (len(extra), 1))
        columns, sizes = measured.columns if columns is None else columns, self.sizes(extra)
        return sizes * self._spreads[columns] if self._shared else sizes[:, np.searchsorted(self._groups, columns)]

    def length_choice(self, extra: Array) -> Indices:
        if not self._has_length:
            return np.zeros(len(extra), dtype=int)
        return np.minimum(extra[:, -1] * len(LENGTHS), len(LENGTHS) - 1).astype(int)

    def covariance(self, sd: Array, extra: Array) -> tuple[Array, Array]:
        """For each point, d and U in the covariance diag(d) + UU'."""
        size, measured = self.discrepancy_sd(extra), self.measured
        discrepancy_factor = size[..., None] * self._discrepancy_factors[self.length_choice(extra)]
        factor = np.concatenate([sd[..., None] * self._emulator_factor, discrepancy_factor], axis=2)
        floor = (1e-9 * self._spreads[measured.columns] + 1e-12 * np.abs(measured.values) + 1e-100) ** 2
        rest = np.maximum(sd**2 + size**2 - np.einsum("pmk,pmk->pm", factor, factor), 1e-6 * size**2)
        return rest + measured.observation_sd**2 + floor, factor

    def negative_log(self, mean: Array, sd: Array, extra: Array) -> Array:
        """The negative log likelihood, up to a constant, by Woodbury's identity."""
        found, rank = np.empty(len(mean)), self._emulator_factor.shape[1] + self._discrepancy_factors.shape[2]
        for rows in row_blocks(len(mean), (rank + 1) * (rank + mean.shape[1]), 2**20):
            diagonal, factor = self.covariance(sd[rows], extra[rows])
            # The last pivot of this bordered matrix is 1 plus the squared Mahalanobis distance.
            bordered = np.concatenate([factor, (self.measured.values - mean[rows])[..., None]], axis=2)
            bordered /= np.sqrt(diagonal)[..., None]
            pivots = np.linalg.cholesky(np.eye(rank + 1) + bordered.mT @ bordered).diagonal(axis1=1, axis2=2)
            found[rows] = (pivots[:, -1] ** 2 - 1 + np.log(diagonal).sum(axis=1)) / 2
            found[rows] += np.log(pivots[:, :-1]).sum(axis=1)
        return found

    def _coordinates(self, unknowns: Unknowns, rows: Indices, columns: Indices) -> Array:
        """Coordinates in which the discrepancy is stationary. Different outputs lie far apart, unless on a curve."""
        points = unknowns.points(np.full((1, len(unknowns)), 0.5))[rows]
        points[:, unknowns.emulator.encoding.numeric_count :] *= 1e3
        along = 1e3 * columns if self._index is None else self._index[columns] / (np.ptp(self._index) or 1.0)
        return np.column_stack([points, along])

    def discrepancy(self, there: Unknowns, columns: Indices, means: Array, sds: Array, extras: Array) -> Array:
        """The discrepancy's mean and variance at the settings of `there`, given each draw's residuals.

        `means`, `sds` and `extras` have a row for each draw. The result has shape (2, draws, settings, columns).
        """
        count = len(there.settings)
        new_rows, new_columns = np.repeat(np.arange(count), len(columns)), np.tile(columns, count)
        new = self._coordinates(there, new_rows, new_columns)
        correlations = [_correlation(new, self._own, length) for length in LENGTHS]
        found = []
        for residuals, sd, extra in zip(self.measured.values - means, sds[:, None], extras[:, None], strict=True):
            (diagonal,), (factor,) = self.covariance(sd, extra)
            size = self.discrepancy_sd(extra, new_columns)[0]
            cross = size[:, None] * correlations[self.length_choice(extra)[0]] * self.discrepancy_sd(extra)
            scaled = factor / diagonal[:, None]
            inner = np.eye(factor.shape[1]) + factor.T @ scaled
            weights = cross / diagonal - cross @ scaled @ np.linalg.solve(inner, scaled.T)
            found.append([weights @ residuals, np.maximum(size**2 - (weights * cross).sum(axis=1), 0)])
        return np.swapaxes(found, 0, 1).reshape(2, len(means), count, len(columns))

    def _discrepancy_factor(self, length: float) -> Array:
        own, columns = self._own, self.measured.columns  # the columns ascend, so each output's rows are together
        if not self._has_discrepancy:
            return np.empty((len(own), 0))
        groups = [own] if self._index is not None else [own[columns == column] for column in self._groups]
        return block_diag(*(_low_rank_factor(_correlation(group, group, length), 1e-5) for group in groups))

    def _emulator_error_factor(self, typical: Array) -> Array:
        """The emulator's errors are correlated between outputs and between settings, as at these `typical` points."""
        measured, emulator = self.measured, self.unknowns.emulator
        between = np.zeros((len(measured.settings),) * 2)
        for column in self._groups[:: -(-len(self._groups) // _MOST_SIZES)]:
            block, position = emulator.block_of(emulator.outputs[column])
            for points in np.split(self.unknowns.points(typical), len(typical)):
                covariance = block.covariance(points, points, position)
                covariance += np.diag(block.noise(points)[:, position] + 1e-100)
                between += covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
        across = error_correlation_factor(emulator)[measured.columns]
        correlation = np.where(np.equal.outer(measured.columns, measured.columns), 1.0, across @ across.T)
        correlation *= (between / between[0, 0])[np.ix_(measured.rows, measured.rows)]
        return _low_rank_factor(correlation, 1e-3)[:, :_MOST_COMPONENTS]


def _correlation(points: Array, others: Array, length: float) -> Array:
    return np.exp(-cdist(points, others, "sqeuclidean") / (2 * length**2))


def _low_rank_factor(correlation: Array, least: float) -> Array:
    """A factor from the eigenvalues above `least`, largest first. A single measurement needs none."""
    if len(correlation) == 1:
        return np.empty((1, 0))
    values, vectors = np.linalg.eigh(correlation)
    return (vectors[:, values > least] * np.sqrt(values[values > least]))[:, ::-1]
