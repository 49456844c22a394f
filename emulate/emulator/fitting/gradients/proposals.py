"""Guessing by least squares what may be wrong with some gradients: a sign, a unit, or two columns exchanged."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import TypeAlias

import numpy as np
from scipy.spatial.distance import cdist

from emulate.emulator.fitting import constants as c
from emulate.emulator.model.structure import GradientFault
from emulate.gp.arrays import Array

Prediction: TypeAlias = Callable[[Array], Array]
"""A linear function of the gradients, which gives something that the values also show."""


def corrected(gradients: Array, units: Array, faults: Sequence[GradientFault]) -> Array:
    """The gradients with these faults mended. Multiplied by `units` they are as the user gave them."""
    gradients = gradients.copy()
    for fault in sorted(faults, key=lambda fault: fault.factor is not None):
        columns = list(fault.columns)
        if fault.factor is None:
            gradients[:, columns] = (gradients * units)[:, columns[::-1]] / units[:, columns]
        else:
            gradients[:, columns] *= fault.factor
    return gradients


def secants(points: Array, values: Array, inputs: int) -> tuple[Prediction, Array]:
    """The changes between neighbouring runs: from the gradients by the trapezoid rule, and from the values.

    They need no model, so they serve where there are too few runs for one. The first `inputs` columns are numeric.
    """
    distances = cdist(points, points)
    distances[(distances == 0) | (points[:, None, inputs:] != points[:, inputs:]).any(axis=2)] = np.inf
    nearest = distances.argsort(axis=1, kind="stable")[:, : c.SECANTS_PER_RUN]
    start, end = np.repeat(np.arange(len(points)), nearest.shape[1]), nearest.ravel()
    start, end = (ends[np.isfinite(distances[start, end])] for ends in (start, end))
    steps, lengths = (points[end] - points[start])[:, :inputs], distances[start, end]

    def changes(gradients: Array) -> Array:
        return np.einsum("ij,ij->i", gradients[start] + gradients[end], steps) / (2 * lengths)

    return changes, (values[end] - values[start]) / lengths


def proposed(
    gradients: Array, units: Array, expected: Array, predict: Prediction, target: Array
) -> list[GradientFault]:
    """The few faults whose mending brings `predict(gradients)` nearest to the `target`, found greedily.

    Unknown entries count as `expected`. A fault is taken if it lowers the misfit by more than the best of its kind
    would by chance, as in the risk inflation criterion for choosing regressors.
    """
    (runs, inputs), everything = gradients.shape, tuple(range(gradients.shape[1]))
    usable = [column for column in everything if np.nan_to_num(gradients[:, column]).any()]

    def fitted(faults: list[GradientFault]) -> tuple[float, list[GradientFault]]:
        """The log of the misfit, and the faults with their best factors."""
        swaps = [fault for fault in faults if fault.factor is None]
        own = [fault.columns for fault in faults if fault.factor is not None and fault.columns != everything]
        groups = own + [tuple(j for j in usable if (j,) not in own)] * (len(swaps) + len(own) < len(faults))
        given = corrected(gradients, units, swaps)
        misfit = target - predict(np.where(np.isnan(given), expected, given))
        if groups:
            parts = np.column_stack([predict(np.nan_to_num(given) * np.isin(everything, each)) for each in groups])
            sizes, misfit = np.linalg.norm(parts, axis=0) + 1e-300, misfit + parts.sum(axis=1)
            factors = np.linalg.lstsq(parts / sizes, misfit)[0] / sizes
            misfit, swaps = misfit - parts @ factors, swaps + list(map(GradientFault, groups, factors.tolist()))
        return float(np.log(misfit @ misfit + 1e-300)), swaps

    kinds = [GradientFault(everything, 1.0)], [GradientFault((j,), 1.0) for j in usable if inputs > 1]
    options = [(fault, len(kind)) for kind in kinds for fault in kind]
    largest = sorted(sorted(usable, key=lambda j: -np.nansum(gradients[:, j] ** 2))[: c.MOST_EXCHANGED])
    options += [(GradientFault(pair), len(largest)) for pair in combinations(largest, 2)]
    chosen: list[GradientFault] = []
    misfit, found = fitted(chosen)
    while options and len(chosen) < min(c.MOST_FAULTS, runs / 3):
        tries = [fitted([*chosen, fault]) for fault, _ in options]
        gains = [
            runs / 2 * (misfit - each[0]) - np.log(rivals) - 1 for each, (_, rivals) in zip(tries, options, strict=True)
        ]
        if gains[best := int(np.argmax(gains))] <= 0:
            break
        chosen.append(last := options.pop(best)[0])
        if last.factor is None:  # A column is in one exchange at most.
            options = [each for each in options if each[0].factor or not set(each[0].columns) & set(last.columns)]
        misfit, found = tries[best]
    return [fault for fault in found if fault.columns and not is_near_one(fault.factor or 0.0)]


def is_near_one(factor: float) -> bool:
    return 1 / c.LEAST_FAULTY_FACTOR < factor < c.LEAST_FAULTY_FACTOR
