"""Priors on parameters. Each is a density on the natural value; its settings may be given per entry."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import gammaln

from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import Prior
from emulate_support.errors import InputError


@dataclass(frozen=True, eq=False)
class Normal(Prior):
    mean: Any = 0.0
    sd: Any = 1.0

    def __post_init__(self) -> None:
        _hold_positive(self, "sd")

    def log_density(self, value: Array) -> tuple[float, Array]:
        z = (value - self.mean) / self.sd
        return -(0.5 * z * z + np.log(self.sd * np.sqrt(2 * np.pi))).sum(), -z / self.sd


@dataclass(frozen=True, eq=False)
class LogNormal(Prior):
    """The logarithm of the value is normal about log(median), with standard deviation `log_sd`."""

    median: Any = 1.0
    log_sd: Any = 1.0

    def __post_init__(self) -> None:
        _hold_positive(self, "median", "log_sd")

    def log_density(self, value: Array) -> tuple[float, Array]:
        z = np.log(value / self.median) / self.log_sd
        density = -(0.5 * z * z + np.log(value * (self.log_sd * np.sqrt(2 * np.pi)))).sum()
        return density, -(z / self.log_sd + 1) / value


@dataclass(frozen=True, eq=False)
class _ShapeAndScale(Prior):
    shape: Any
    scale: Any

    def __post_init__(self) -> None:
        _hold_positive(self, "shape", "scale")


class InverseGamma(_ShapeAndScale):
    """Density proportional to value^-(shape + 1) exp(-scale / value): a wall below `scale` and a long tail above."""

    @classmethod
    def centred(cls, centre: Any, strength: Any) -> Self:
        """The prior under which 1 / value has `Gamma.centred(1 / centre, strength)`."""
        return cls(np.divide(strength, 2), np.multiply(strength, centre) / 2)

    def log_density(self, value: Array) -> tuple[float, Array]:
        ratio = self.scale / value
        density = (self.shape * np.log(ratio) - ratio - np.log(value) - gammaln(self.shape)).sum()
        return density, (ratio - self.shape - 1) / value


class Gamma(_ShapeAndScale):
    """Density proportional to value^(shape - 1) exp(-value / scale): a wall above `scale` and a long tail below."""

    @classmethod
    def centred(cls, centre: Any, strength: Any) -> Self:
        """A chi-squared of `strength` degrees of freedom, scaled to have its mean at `centre`."""
        return cls(np.divide(strength, 2), 2 * np.divide(centre, strength))

    def log_density(self, value: Array) -> tuple[float, Array]:
        ratio = value / self.scale
        density = (self.shape * np.log(ratio) - ratio - np.log(value) - gammaln(self.shape)).sum()
        return density, (self.shape - 1 - ratio) / value


def _hold_positive(prior: Prior, *names: str) -> None:
    for name in names:
        setting = np.array(getattr(prior, name), dtype=float)
        if not (np.isfinite(setting) & (setting > 0)).all():
            raise InputError(f"The {name} of a {type(prior).__name__} prior must be positive, but is {setting}.")
        object.__setattr__(prior, name, setting if setting.ndim else float(setting))
