"""How good a design is."""

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from designs import cube
from designs.space import Space
from emulate_support.errors import InputError

_MEANINGS = {
    "separation": "distance between the closest two runs; larger is better",
    "MaxPro": "crowding in subsets of the inputs; smaller is better",
    "discrepancy": "departure from an even spread; smaller is better",
    "correlation": "largest between two inputs; smaller is better",
}


@dataclass(frozen=True, repr=False)
class Quality:
    """Measures of a design in the unit cube, for comparing designs of the same size and space."""

    separation: float
    maxpro: float
    discrepancy: float
    correlation: float

    def __repr__(self) -> str:
        return "\n".join(f"{name:<12}{value:>10}  {meaning}" for name, value, meaning in self._rows())

    def _repr_html_(self) -> str:
        rows = "".join("<tr><th>{}</th><td>{}</td><td>{}</td></tr>".format(*row) for row in self._rows())
        return f"<table>{rows}</table>"

    def _rows(self) -> list[tuple[str, str, str]]:
        return [(name, f"{value:.4g}", _MEANINGS[name]) for name, value in zip(_MEANINGS, astuple(self), strict=True)]


def quality(space: Space | int, x: Any) -> Quality:
    """Measure the runs `x` over their continuous inputs, each mapped to the unit interval by its distribution.

    The MaxPro measure is the mean over pairs of 1 / (product of squared differences), to the power 1 / inputs; it is
    infinite if two runs share a value. The discrepancy is the centred L2 one, squared, as SciPy gives it.
    """
    from scipy.spatial import KDTree
    from scipy.stats import qmc

    unit = cube.unit_runs(space, x)[:, cube.columns_of(cube.as_space(space), "continuous")]
    if len(unit) < 2 or not unit.shape[1]:
        raise InputError("measuring a design needs at least two runs and a continuous input")
    if len(unit) > cube.MOST_SEARCHED_RUNS:
        raise InputError(f"at most {cube.MOST_SEARCHED_RUNS:,} runs can be measured: measure a part of the design")
    varying = unit[:, np.ptp(unit, axis=0) > 0]
    correlations = np.triu(np.corrcoef(varying.T), 1) if varying.shape[1] > 1 else 0.0
    return Quality(
        separation=float(KDTree(unit).query(unit, k=[2])[0].min()),
        maxpro=_maxpro(unit),
        discrepancy=float(qmc.discrepancy(np.clip(unit, 0, 1))),
        correlation=float(np.max(np.abs(correlations))),
    )


def _maxpro(unit: np.ndarray) -> float:
    n, d = unit.shape
    with np.errstate(divide="ignore"):  # in logarithms, since products of many differences underflow
        rows = [np.logaddexp.reduce(-2 * np.log(np.abs(unit[:i] - unit[i])).sum(axis=1)) for i in range(1, n)]
    return float(np.exp((np.logaddexp.reduce(rows) - np.log(n * (n - 1) / 2)) / d))
