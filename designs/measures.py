"""How good a design is."""

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from designs import cube
from designs.space import Space
from emulate_support.errors import InputError
from emulate_support.progress import working

_MEANINGS = {
    "separation": "distance between the closest two runs; larger is better",
    "MaxPro": "crowding in subsets of the inputs; smaller is better",
    "discrepancy": "departure from an even spread; smaller is better",
    "correlation": "largest between two inputs; smaller is better",
}


@dataclass(frozen=True, repr=False)
class Quality:
    """Measures of a design in the unit cube, for comparing designs of the same size and space.

    Attributes:
        separation: The distance between the closest two runs (the maximin criterion). Larger is better.
        maxpro: The criterion that `maxpro` minimises. It is infinite if two runs share a value of an input.
        discrepancy: The squared centred L2 discrepancy (Hickernell 1998), as SciPy gives it. Smaller is better.
        correlation: The largest absolute correlation between two inputs. Smaller is better.
    """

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


@working("Measuring the design")
def quality(space: Space | int, x: Any) -> Quality:
    """Measure a design over its continuous inputs, each mapped to the unit interval by its distribution.

    Args:
        space: A `Space`, or the number of inputs of a unit cube.
        x: The runs.

    Returns:
        Four measures, which print with their meanings.

    Examples:
        >>> import designs
        >>> designs.quality(2, [[0.0, 0.0], [0.3, 0.4], [1.0, 1.0]]).separation
        0.5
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
