"""Priors on parameters. Each is a density on the natural value; its settings may be given per entry."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaln

from emulate.gp.arrays import Array
from emulate.gp.parameters import Prior


@dataclass(frozen=True, eq=False)
class Normal(Prior):
    mean: Any = 0.0
    sd: Any = 1.0

    def log_density(self, value: Array) -> tuple[float, Array]:
        z = (value - self.mean) / self.sd
        return -(0.5 * z * z + np.log(self.sd * np.sqrt(2 * np.pi))).sum(), -z / self.sd


@dataclass(frozen=True, eq=False)
class LogNormal(Prior):
    """The logarithm of the value is normal about log(median), with standard deviation `log_sd`."""

    median: Any = 1.0
    log_sd: Any = 1.0

    def log_density(self, value: Array) -> tuple[float, Array]:
        z = np.log(value / self.median) / self.log_sd
        density = -(0.5 * z * z + np.log(value * (self.log_sd * np.sqrt(2 * np.pi)))).sum()
        return density, -(z / self.log_sd + 1) / value


@dataclass(frozen=True, eq=False)
class InverseGamma(Prior):
    """Density proportional to value^-(shape + 1) exp(-scale / value): a wall below `scale` and a long tail above."""

    shape: Any
    scale: Any

    def log_density(self, value: Array) -> tuple[float, Array]:
        ratio = self.scale / value
        density = (self.shape * np.log(ratio) - ratio - np.log(value) - gammaln(self.shape)).sum()
        return density, (ratio - self.shape - 1) / value
