"""The statistics that are wanted of an output's distribution, and the tables that hold them."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd

from emulate.analysis.intervals import COLUMNS
from emulate.gp.arrays import Array

GRID = np.r_[0.001, 0.002, 0.005, np.arange(1, 100) / 100, 0.995, 0.998, 0.999]
"""The probabilities at which the whole distribution is given."""


class WantedStatistics(NamedTuple):
    """The probabilities of the quantiles, each output's thresholds, and whether a run's noise is included."""

    quantiles: Array
    thresholds: dict[Hashable, Array]
    noise: bool

    def labels(self, output: Hashable) -> list[str]:
        quantiles = (f"{100 * probability:g}% quantile" for probability in self.quantiles)
        return ["mean", "sd", *quantiles, *(f"P(> {threshold:.12g})" for threshold in self.thresholds[output])]


class OutputStatistics(NamedTuple):
    """One output's statistics, each with an estimate, low, high and sd."""

    mean: pd.Series
    variance: pd.Series
    quantiles: pd.DataFrame
    distribution: pd.DataFrame
    above: pd.DataFrame

    @classmethod
    def of(cls, table: Array, quantiles: Array, thresholds: Array) -> "OutputStatistics":
        columns = [*COLUMNS, "sd"]
        at_quantiles, at_grid, above = np.split(table[2:], np.cumsum([len(quantiles), len(GRID)]))
        return cls(
            pd.Series(table[0], columns, name="mean"),
            pd.Series(table[1], columns, name="variance"),
            pd.DataFrame(at_quantiles, pd.Index(quantiles, name="probability"), columns),
            pd.DataFrame(at_grid, pd.Index(GRID, name="probability"), columns),
            pd.DataFrame(above, pd.Index(thresholds, name="threshold"), columns),
        )
