"""Acquisition functions, as costs. Each takes a predicted mean and sd, and gives the cost and its two derivatives."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy.special import erfcx, log_ndtr

from emulate.gp.arrays import Array

Cost: TypeAlias = Callable[[Array, Array], tuple[Any, Any, Any]]

UTILITIES = ("sd", "variance", "target", "log")
"""Tpros's utilities 1 to 4 (Gibbs and MacKay)."""
_LEAST_SD = 1e-12
_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


def utility_cost(name: str, sign: float, risk: float, target: float) -> Cost:
    """`sign` is 1 to minimise and -1 to maximise. Either way, uncertainty is a cost if `risk` is positive."""

    def cost(mean: Array, sd: Array) -> tuple[Any, Any, Any]:
        if name == "sd":
            return sign * mean + risk * sd, sign, risk
        if name == "variance":
            return sign * mean + risk * sd**2 / 2, sign, risk * sd
        if name == "target":
            return sign * (mean - target) ** 2 + risk * sd**2, 2 * sign * (mean - target), 2 * risk * sd
        mean = np.maximum(mean, 1e-50)
        penalty = risk * (sd / mean) ** 2
        return sign * np.log(mean) + penalty / 2, (sign - penalty) / mean, risk * sd / mean**2

    return cost


def improvement_cost(best: float | Array, sign: float) -> Cost:
    """Minus the log of the expected improvement on `best`. The log keeps a gradient where that is tiny (Ament 2023)."""

    def cost(mean: Array, sd: Array) -> tuple[Any, Any, Any]:
        sd = np.maximum(sd, _LEAST_SD)
        z = np.clip(sign * (best - mean) / sd, -1e4, None)  # further out, rounding swamps 1 + z * mills
        mills = np.sqrt(np.pi / 2) * erfcx(-np.minimum(z, 20) / np.sqrt(2))  # the normal's cdf over its density
        log_gain = np.log1p(np.minimum(z, 20) * mills) - z**2 / 2 - _LOG_ROOT_TWO_PI
        log_gain = np.where(z < 20, log_gain, np.log(np.maximum(z, 20)))
        return -np.log(sd) - log_gain, sign * mills / (1 + z * mills) / sd, -1 / (1 + z * mills) / sd

    return cost


def closeness_cost(target: float, miss: float) -> Cost:
    """Minus the log of the expected improvement on missing `target` by `miss`, up to a constant.

    The improvement is a triangle about the target. It is replaced by a Gaussian curve of the same variance.
    """

    def cost(mean: Array, sd: Array) -> tuple[Any, Any, Any]:
        variance = sd**2 + miss**2 / 6 + _LEAST_SD**2
        ratio = (mean - target) ** 2 / variance
        return (ratio + np.log(variance)) / 2, (mean - target) / variance, (1 - ratio) * sd / variance

    return cost


def feasibility_cost(limit: float, side: float) -> Cost:
    """Minus the log probability of keeping to a limit, which is an upper one if `side` is 1 and a lower one if -1."""

    def cost(mean: Array, sd: Array) -> tuple[Any, Any, Any]:
        sd = np.maximum(sd, _LEAST_SD)
        z = np.clip(side * (limit - mean) / sd, -1e6, 20)
        hazard = 1 / (np.sqrt(np.pi / 2) * erfcx(-z / np.sqrt(2)))
        return -log_ndtr(z), side * hazard / sd, hazard * z / sd

    return cost


def excess_cost(limit: float, side: float, margin: float) -> Cost:
    """How far the mean, with `margin` standard deviations added on that side, passes the limit."""
    return lambda mean, sd: (side * (mean - limit) + margin * sd, side, margin)
