"""Intervals that hold both the emulator's uncertainty and the error of integration."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from emulate.gp.arrays import Array
from emulate_support.errors import InputError

COLUMNS = ["estimate", "low", "high"]


def checked_level(level: float) -> float:
    """Refuse a level above 0.99, because a few hundred draws cannot estimate so wide an interval."""
    if not 0.5 <= level <= 0.99:
        raise InputError(f"The level of the intervals must lie from 0.5 to 0.99, as 0.95 does, but is {level}.")
    return level


def percent(level: float) -> str:
    return f"{100 * level:.4g}%"


def integration_errors(replicates: Array, draws: int, rng: np.random.Generator) -> Array:
    """Draws of the Monte Carlo error in the mean of independent replicates, from a multivariate Student t."""
    count = len(replicates)
    weights = rng.standard_normal((draws, count)) / np.sqrt(count * rng.chisquare(count - 1, (draws, 1)))
    return np.tensordot(weights, replicates - replicates.mean(axis=0), 1)


def interval(estimate: Array, level: float, *draws: Array) -> Array:
    """`COLUMNS` along a new last axis. The interval holds the estimate and the central part of each set of draws."""
    # This kind of quantile leaves a new draw outside with just the stated chance, however few the draws are.
    ends = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=1, method="weibull")
    low, high = np.minimum(ends[0].min(axis=0), estimate), np.maximum(ends[1].max(axis=0), estimate)
    return np.stack([estimate, low, high], -1)


def worded(table: pd.DataFrame, words: Callable[[float], str]) -> list[str]:
    """Each row as 'estimate (low to high)'."""
    return ["{} ({} to {})".format(*map(words, row)) for row in table[COLUMNS].to_numpy()]
