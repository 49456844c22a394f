"""Priors on hyperparameters. Each is a density on the natural value, and its settings may be given per entry."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import gammaln

from emulate.gp.arrays import Array
from emulate.gp.hyperparameters.parameters import Prior
from emulate_support.errors import InputError


@dataclass(frozen=True, eq=False)
class Normal(Prior):
    """The normal prior, with density proportional to exp(-(value - mean)^2 / (2 sd^2)).

    Args:
        mean: The mean.
        sd: The standard deviation.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> print(gp.Normal(0.0, 1.0).log_density(np.array(0.0))[0].round(3))
        -0.919
    """

    mean: Any = 0.0
    sd: Any = 1.0

    def __post_init__(self) -> None:
        _hold_positive(self, "sd")

    def log_density(self, value: Array) -> tuple[float, Array]:
        z = (value - self.mean) / self.sd
        return -(0.5 * z * z + np.log(self.sd * np.sqrt(2 * np.pi))).sum(), -z / self.sd


@dataclass(frozen=True, eq=False)
class LogNormal(Prior):
    """The log-normal prior: log(value) is normal, with mean log(median) and standard deviation `log_sd`.

    Args:
        median: The median of the value.
        log_sd: The standard deviation of its natural logarithm.

    Examples:
        >>> from emulate import gp
        >>> length = gp.Parameter(0.5, prior=gp.LogNormal(median=0.5, log_sd=1.0))
    """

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
    """The inverse gamma prior, with density proportional to value^-(shape + 1) exp(-scale / value).

    It all but rules out values far below `scale`, and has a long tail above.

    Args:
        shape: The larger it is, the narrower the prior.
        scale: The scale, in the units of the value.

    Examples:
        >>> from emulate import gp
        >>> gp.InverseGamma.centred(0.5, strength=4).scale
        1.0
    """

    @classmethod
    def centred(cls, centre: Any, strength: Any) -> Self:
        """The prior under which 1 / value has `Gamma.centred(1 / centre, strength)`.

        Args:
            centre: A typical value.
            strength: The degrees of freedom. The more there are, the narrower the prior.

        Returns:
            The prior with shape strength / 2 and scale strength * centre / 2.
        """
        return cls(np.divide(strength, 2), np.multiply(strength, centre) / 2)

    def log_density(self, value: Array) -> tuple[float, Array]:
        ratio = self.scale / value
        density = (self.shape * np.log(ratio) - ratio - np.log(value) - gammaln(self.shape)).sum()
        return density, (ratio - self.shape - 1) / value


class Gamma(_ShapeAndScale):
    """The gamma prior, with density proportional to value^(shape - 1) exp(-value / scale).

    It all but rules out values far above shape * scale, and allows very small ones.

    Args:
        shape: The larger it is, the narrower the prior.
        scale: The scale, in the units of the value.

    Examples:
        >>> from emulate import gp
        >>> gp.Gamma.centred(0.5, strength=4).scale
        0.25
    """

    @classmethod
    def centred(cls, centre: Any, strength: Any) -> Self:
        """A chi-squared distribution, scaled to have a given mean.

        Args:
            centre: The mean.
            strength: The degrees of freedom. The more there are, the narrower the prior.

        Returns:
            The prior with shape strength / 2 and scale 2 centre / strength.
        """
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
