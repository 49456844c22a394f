"""A mixture of Student t distributions fitted to draws, as a proposal that reaches every mode."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import gammaln, logsumexp, softmax

from emulate.gp.arrays import Array

_MOST_COMPONENTS, _MOST_POINTS, _POINTS_PER_INPUT = 12, 8000, 30
_STEPS = 25
_DOF = 6.0
_WEIGHT_POWER = 0.7  # below 1, so that a minor mode is proposed more than its share, and particles can leave it


@dataclass(frozen=True, eq=False)
class StudentMixture:
    """Each component has a weight, a centre and the Cholesky factor of its scale matrix."""

    weights: Array
    centres: Array
    factors: Array

    @classmethod
    def fit(cls, points: Array, rng: np.random.Generator) -> StudentMixture:
        """By expectation maximisation, from centres that are chosen to lie apart, as in k-means++."""
        points, inputs = rng.permutation(points)[:_MOST_POINTS], points.shape[1]
        spreads = points.std(axis=0) + 1e-12
        scaled = points / spreads
        distances = cdist(scaled, scaled[:1], "sqeuclidean")
        for _ in range(min(_MOST_COMPONENTS, len(points) // (_POINTS_PER_INPUT * inputs)) - 1):
            chosen = np.argmax(distances.min(axis=1) / rng.exponential(size=len(points)))
            distances = np.hstack([distances, cdist(scaled, scaled[[chosen]], "sqeuclidean")])
        shares = np.eye(distances.shape[1])[distances.argmin(axis=1)].T
        for _ in range(_STEPS):
            shares = shares[shares.sum(axis=1) >= min(2 * inputs, shares.sum(axis=1).max())]
            counts = shares.sum(axis=1)
            centres = shares @ points / counts[:, None]
            offsets = points - centres[:, None]
            scales = (shares[..., None] * offsets).mT @ offsets / counts[:, None, None]
            # A few correlated points understate a mode's width, and particles would stick in its tails, so widen it.
            ridge = np.eye(inputs) * (2 * scales * inputs / counts[:, None, None] + 1e-10 * spreads**2)
            mixture = cls(counts / counts.sum(), centres, np.linalg.cholesky(scales + ridge))
            shares = softmax(mixture._log_components(points), axis=0)
        weights = mixture.weights**_WEIGHT_POWER
        return cls(weights / weights.sum(), mixture.centres, mixture.factors)

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        chosen = rng.choice(len(self.weights), size, p=self.weights)
        white = rng.standard_normal((size, self.centres.shape[1])) * np.sqrt(_DOF / rng.chisquare(_DOF, (size, 1)))
        return self.centres[chosen] + np.einsum("pij,pj->pi", self.factors[chosen], white)

    def log_density(self, points: Array) -> Array:
        inputs = points.shape[1]
        constant = gammaln((_DOF + inputs) / 2) - gammaln(_DOF / 2) - inputs / 2 * np.log(_DOF * np.pi)
        return logsumexp(self._log_components(points), axis=0) + constant

    def _log_components(self, points: Array) -> Array:
        white = (points - self.centres[:, None]) @ np.linalg.inv(self.factors).mT
        heights = np.log(self.weights) - np.log(self.factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return heights[:, None] - (_DOF + points.shape[1]) / 2 * np.log1p((white**2).sum(axis=2) / _DOF)
