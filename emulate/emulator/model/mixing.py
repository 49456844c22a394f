"""From latent functions to a block's outputs."""

from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np

from emulate.gp.arrays import Array, Indices


@dataclass(frozen=True, eq=False)
class Mixing:
    """On the modelled scale, the outputs' mean is `offset` + the latent mean @ `loadings`.

    The latent errors add up in some outputs and cancel in others. For linked outputs, they are correlated through
    `root`, as `error_correlation` describes. A field's are too many for that, so they are taken as independent, and
    each output's deviation from its mean is multiplied by its entry in `error_scales`. Methods take a column for each
    latent function, and give a column for each output.
    """

    offset: Array
    loadings: Array
    error_scales: Array
    root: Array | None = None

    @classmethod
    def identity(cls, outputs: int) -> "Mixing":
        """Each output is a latent function of its own."""
        return cls(np.zeros(outputs), np.eye(outputs), np.ones(outputs))

    @property
    def is_identity(self) -> bool:
        return all(map(np.array_equal, astuple(self), astuple(Mixing.identity(len(self.loadings)))))

    @property
    def is_linear(self) -> bool:
        """Whether `offset` and `loadings` give the outputs exactly, which for an aligned field they do not."""
        return True

    def linearized(self) -> "Mixing":
        """The linear mixing that is nearest to this one where the latent functions are zero."""
        return self

    def of_columns(self, columns: Indices) -> "Mixing":
        """The mixing for some of the outputs."""
        return Mixing(self.offset[columns], self.loadings[:, columns], self.error_scales[columns], self.root)

    @cached_property
    def error_loadings(self) -> Array:
        return self.loadings * self.error_scales

    def mean(self, latent: Array) -> Array:
        return self.offset + latent.dot(self.loadings)

    def drawn(self, mean: Array, deviations: Array) -> Array:
        """The outputs when the latent functions deviate from their mean, perhaps in several draws at each point."""
        values = self.mean(mean)
        return (values if deviations.ndim == 2 else values[:, None]) + self.deviation(deviations)

    def deviation(self, latent: Array) -> Array:
        """This one also takes a stack of draws."""
        return np.tensordot(latent, self.error_loadings, 1)

    def variance(self, latent: Array) -> Array:
        if self.root is None:
            return latent.dot(self._squared_error_loadings)
        sds = np.sqrt(latent)
        return np.transpose([np.square(sds * each @ self.root).sum(axis=1) for each in self.error_loadings.T])

    @cached_property
    def _squared_error_loadings(self) -> Array:
        return self.error_loadings**2
