"""From the latent functions of an aligned field to its outputs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from emulate.emulator.model.mixing import Mixing
from emulate.emulator.model.registration.warp import Warp
from emulate.gp.arrays import Array, Indices, row_blocks

NODES, NODE_WEIGHTS = (each[3:] for each in np.polynomial.hermite_e.hermegauss(6))
"""The positive half of a Gauss-Hermite rule, over which a landmark's error is integrated."""
NODE_WEIGHTS = NODE_WEIGHTS / (2 * NODE_WEIGHTS.sum())
_MOST_EXCESS = 100.0  # times the shape's variance. More would say only that the shape has next to none there.
_STEP = 1e-5  # for derivatives by a landmark's latent function, which spans -1 to 1


@dataclass(frozen=True, eq=False, kw_only=True)
class AlignedMixing(Mixing):
    """The latent functions are those of the `landmarks`, then of the `shape`, then of the `remainder`.

    Each of these is a linear mixing. With u_j the place to which the `warp` takes output j, given the landmarks, and
    B the cubic B-spline about 0,

        output j = sum over i of B(u_j - i) shape_i + remainder_j

    The remainder is what interpolation loses of the runs, so that they are still reproduced. The variance is that of
    the shape and the remainder in this sum, plus, for each landmark, the mean square of the change that its error
    makes. That is no linear change: an error in a peak's position can only lower the value at its top.

    The inherited `offset` and `loadings` have their usual shapes but hold NaN, as no linear map gives these outputs.
    """

    warp: Warp
    landmarks: Mixing
    shape: Mixing
    remainder: Mixing

    @classmethod
    def of(cls, warp: Warp, landmarks: Mixing, shape: Mixing, remainder: Mixing) -> AlignedMixing:
        none = np.full((sum(len(part.loadings) for part in (landmarks, shape, remainder)), len(warp.places)), np.nan)
        return cls(none[0], none, none[0], warp=warp, landmarks=landmarks, shape=shape, remainder=remainder)

    def calibrated(self, latent: Array, errors: Array, variances: Array) -> AlignedMixing:
        """With the shape's errors widened wherever the runs' own exceed what independent latent errors would give.

        That is so at a kink, and under noise, as interpolation smooths both. `latent` holds the functions' values at
        the runs, and the other two the errors and the variances of leaving each run out.
        """
        mean, count = latent - errors, len(self.landmarks.loadings)
        in_shape = np.isin(np.arange(errors.shape[1]), count + np.arange(len(self.shape.loadings)))
        expected = self.variance_about(mean, variances) + 1e-300
        excess = (self.mean(latent) - self.mean(mean)) ** 2 - self.variance_about(mean, errors**2)
        start, weights = self.warp.stencil(self.landmarks.mean(latent[:, :count]))

        def by_place(values: Array) -> Array:
            each = (
                np.bincount((start + at).ravel(), (w * values).ravel(), self.warp.size) for at, w in enumerate(weights)
            )
            return np.sum(list(each), axis=0)

        of_shape = by_place(self.variance_about(mean, in_shape * errors**2) / expected)
        ratios = np.divide(by_place(excess / expected), of_shape, out=np.zeros(self.warp.size), where=of_shape > 1e-9)
        factors = np.sqrt(1 + np.clip(ratios, 0.0, _MOST_EXCESS))
        return replace(self, shape=replace(self.shape, error_scales=factors * self.shape.error_scales))

    def linearized(self) -> Mixing:
        steps = _STEP * np.eye(len(self.loadings))
        loadings = (self.mean(steps) - self.mean(-steps)) / (2 * _STEP)
        return Mixing(self.mean(0 * steps[:1])[0], loadings, np.ones(len(self.offset)))

    @property
    def is_identity(self) -> bool:
        return False

    @property
    def is_linear(self) -> bool:
        return False

    def of_columns(self, columns: Indices) -> AlignedMixing:
        warp, remainder = replace(self.warp, places=self.warp.places[columns]), self.remainder.of_columns(columns)
        return self.of(warp, self.landmarks, self.shape, remainder)

    def mean(self, latent: Array) -> Array:
        return self._by_rows(latent, None)

    def drawn(self, mean: Array, deviations: Array) -> Array:
        mean = np.broadcast_to(mean if deviations.ndim == 2 else mean[:, None], deviations.shape)
        flat = self._by_rows(mean.reshape(-1, mean.shape[-1]), deviations.reshape(-1, mean.shape[-1]))
        return flat.reshape(*deviations.shape[:-1], len(self.offset))

    def deviation(self, latent: Array) -> Array:
        raise TypeError("An aligned field's deviations depend on its latent mean. Use `drawn`.")

    def variance(self, latent: Array) -> Array:
        raise TypeError("An aligned field's variance depends on its latent mean. Use `variance_about`.")

    def variance_about(self, mean: Array, variance: Array) -> Array:
        """The outputs' mean square deviation from `self.mean(mean)`, if the latent errors have these variances."""
        batches = row_blocks(len(mean), self.warp.size + len(self.offset))
        return np.vstack([self._variance_about(mean[rows], variance[rows]) for rows in batches])

    def slopes(self, mean: Array) -> Array:
        """The derivatives of the first output by each latent function, with a row for each row of `mean`."""
        steps = _STEP * np.eye(len(self.landmarks.loadings), mean.shape[1])
        by_landmark = [(self.mean(mean + step) - self.mean(mean - step))[:, 0] / (2 * _STEP) for step in steps]
        return np.c_[np.transpose(by_landmark), self._linear_slopes(mean, self.shape.loadings, self.remainder.loadings)]

    def error_factors(self, mean: Array, sd: Array) -> Iterator[tuple[int, Array, Array]]:
        """The first output's error in independent parts, whose squares add up to its variance.

        Yields:
            For each latent function, its position and two arrays with a row for each row of `mean`: the parts that
            change sign with that function's error, and those that do not.
        """
        count = len(self.landmarks.loadings)
        for at in range(count):
            ahead, behind = np.array(list(self._shifts(mean, sd, at)))[..., 0].transpose(1, 2, 0)
            yield at, (ahead - behind) * np.sqrt(NODE_WEIGHTS / 2), (ahead + behind) * np.sqrt(NODE_WEIGHTS / 2)
        linear = self._linear_slopes(mean, self.shape.error_loadings, self.remainder.error_loadings) * sd[:, count:]
        for at, part in enumerate(linear.T, count):
            yield at, part[:, None], np.empty((len(mean), 0))

    def _split(self, latent: Array) -> list[Array]:
        return np.split(latent, np.cumsum([len(self.landmarks.loadings), len(self.shape.loadings)]), axis=1)

    def _by_rows(self, mean: Array, deviations: Array | None) -> Array:
        values, parts = np.empty((len(mean), len(self.offset))), (self.landmarks, self.shape, self.remainder)
        for rows in row_blocks(len(mean), self.warp.size + len(self.offset)):
            means = self._split(mean[rows])
            landmarks, coefficients, remainder = (
                map(Mixing.mean, parts, means)
                if deviations is None
                else map(Mixing.drawn, parts, means, self._split(deviations[rows]))
            )
            values[rows] = self.warp.restored(coefficients, landmarks) + remainder
        return values

    def _variance_about(self, mean: Array, variance: Array) -> Array:
        _, of_shape, of_remainder = self._split(variance)
        start, weights = self.warp.stencil(self.landmarks.mean(self._split(mean)[0]))
        total = self.remainder.variance(of_remainder)
        for apart, products in enumerate(self.neighbours_products):
            covariances = of_shape @ products
            for at in range(len(weights) - apart):
                pair = weights[at] * weights[at + apart] * (2 if apart else 1)
                total += pair * np.take_along_axis(covariances, start + at, axis=1)
        for at in range(len(self.landmarks.loadings)):
            for weight, (ahead, behind) in zip(NODE_WEIGHTS, self._shifts(mean, np.sqrt(variance), at), strict=True):
                total += weight * (ahead**2 + behind**2)
        return np.maximum(total, 0.0)

    def _shifts(self, mean: Array, sd: Array, at: int) -> Iterator[list[Array]]:
        """For each of the `NODES`, the outputs' changes when one landmark is that many sds higher, and lower."""
        landmarks, shape, _ = self._split(mean)
        coefficients, step = self.shape.mean(shape), np.outer(sd[:, at], self.landmarks.error_loadings[at])
        places = self.landmarks.mean(landmarks)
        central = self.warp.restored(coefficients, places)
        for node in NODES:
            yield [self.warp.restored(coefficients, places + way * step) - central for way in (node, -node)]

    def _linear_slopes(self, mean: Array, of_shape: Array, of_remainder: Array) -> Array:
        """The first output's derivatives by the functions of the shape and the remainder, given their loadings."""
        start, weights = self.warp.stencil(self.landmarks.mean(self._split(mean)[0]))
        by_shape = sum(weight[:, :1] * of_shape.T[start[:, 0] + at] for at, weight in enumerate(weights))
        return np.c_[by_shape, np.tile(of_remainder[:, 0], (len(mean), 1))]

    @cached_property
    def neighbours_products(self) -> list[Array]:
        """Each function's covariance, per unit of its variance, between coefficients that are 0 to 3 places apart."""
        loadings = self.shape.error_loadings
        return [loadings[:, : self.warp.size - apart] * loadings[:, apart:] for apart in range(4)]
