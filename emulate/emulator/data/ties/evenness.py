"""How evenly a column's values are spread, which tells chosen values from drawn or computed ones."""

import numpy as np


def unevenness(values: np.ndarray, or_log: bool = True) -> float:
    """The Kolmogorov-Smirnov distance from a uniform distribution, on a linear `or_log` scale, times √n.

    It is near 0 for a Latin hypercube or a balanced grid. For uniform random values it is about 0.8, and rarely
    above 1.6.
    """
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < 2 or (counts.min() > 1 and np.ptp(counts) <= 1):
        return 0.0
    middles = np.cumsum(counts) - counts / 2
    scales = [levels, np.log(levels)] if or_log and levels[0] > 0 else [levels]
    distance = min(np.abs(_unit(scale) - _unit(middles)).max() for scale in scales)
    imbalance = np.abs(np.cumsum(counts) / len(values) - np.arange(1, len(levels) + 1) / len(levels)).max()
    return float(max(distance, imbalance) * np.sqrt(len(values)))


def _unit(increasing: np.ndarray) -> np.ndarray:
    return (increasing - increasing[0]) / max(increasing[-1] - increasing[0], np.finfo(float).tiny)
