"""Finding the outputs that are best modelled as a sum of multiples of others, plus a remainder.

Separate fits of two outputs that nearly agree can differ by more than the outputs do. No correlation between their
draws makes up for that, so the second is modelled as a multiple of the first and a remainder, as in autoregressive
cokriging (Kennedy and O'Hagan 2000). The multiples make the remainder as easy to emulate as can be: they come from a
regression of the outputs' leave-one-out errors under one shared model, which are linear in the outputs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from emulate.emulator.data.ties.stepwise import stepwise
from emulate.emulator.fitting.problem import Problem
from emulate.emulator.fitting.related import left_out_errors, shared_problem
from emulate.emulator.fitting.settings import Settings
from emulate.emulator.model.conditioning import process_of
from emulate.emulator.model.structure import Ensemble, Links, Structure
from emulate.emulator.model.transforms import OutputTransform
from emulate.gp.arrays import Array

_TIGHT = 0.1  # of the errors' variance, left by the regression. Correlated draws serve where more is left
_TOLERATED = 1.15  # times the error of an output's own model. Another seed moves that figure by as much
_EXACT = 1e-7  # of an output's range. A smaller remainder is rounding error, and has nothing to teach

Fit = Callable[[Array], tuple[Ensemble, Array]]
"""From a column of values that span -1 to 1, to their ensemble and its leave-one-out errors."""


@dataclass(frozen=True, eq=False)
class Remainder:
    """The `ensemble` models values @ `weights` + `offset`, where the values have a column for each output."""

    weights: Array
    offset: float
    ensemble: Ensemble


def can_link(settings: Settings, outputs: int) -> bool:
    """Only the automatic fit of a deterministic simulator links outputs. Other options ask for particular models."""
    is_free = settings.is_automatic and settings.layout == "auto" and settings.transform != "boxcox"
    return is_free and outputs > 1 and not settings.noise


def linked(
    separate: list[Structure],
    whole: Problem,
    outputs: Array,
    scaling: Callable[[Array], OutputTransform],
    fit: Callable[[Problem], tuple[Ensemble, Any]],
) -> list[Structure]:
    """The `separate` structures, one for each column of `outputs`, with each set of tightly related ones joined."""
    values, inference = scaling(outputs).forward(outputs), separate[0].inference

    def errors_of(ensemble: Ensemble, column: Array) -> Array:
        """Few runs say little of how large the errors are, so they are scaled to the process's own error bars."""
        process = process_of(ensemble, inference, whole.points, column)
        errors = process.leave_one_out()[0]
        return errors * np.sqrt(process.predict(whole.probes, False)[1].mean() / (np.mean(errors**2) + 1e-300))

    def fitted(column: Array) -> tuple[Ensemble, Array]:
        ensemble = fit(replace(whole, values=column))[0]
        return ensemble, errors_of(ensemble, column)

    own = np.hstack([errors_of(each.ensemble, values[:, each.columns]) for each in separate])
    shared = left_out_errors(shared_problem(whole, whole.values), values)
    found = _remainders(values, own, shared, [(each.transform.low, each.transform.high) for each in separate], fitted)
    latent = [found.get(at, Remainder(row, 0.0, separate[at].ensemble)) for at, row in enumerate(np.eye(len(separate)))]
    weights, structures = np.transpose([each.weights for each in latent]), []
    count, labels = connected_components(weights != 0)
    for columns in (np.flatnonzero(labels == label) for label in range(count)):
        first, (ensemble, *others) = separate[columns[0]], (latent[column].ensemble for column in columns)
        if others:
            links = Links(weights[np.ix_(columns, columns)], np.array([latent[c].offset for c in columns]), (*others,))
            transform = replace(scaling(outputs[:, columns]), low=first.transform.low, high=first.transform.high)
            first = Structure(tuple(columns.tolist()), transform, ensemble, inference, links=links)
        structures.append(first)
    return structures


def _remainders(values: Array, own: Array, shared: Array, groups: Sequence[object], fit: Fit) -> dict[int, Remainder]:
    """The remainder of each output that is to be linked to others.

    Args:
        values: The outputs, each scaled onto -1 to 1.
        own: Their leave-one-out errors, each under its own model.
        shared: Those under one model for all.
        groups: Only outputs with equal entries here are linked.
        fit: Fits a remainder.
    """
    sizes, errors, found = np.linalg.norm(own, axis=0), own.copy(), dict[int, Remainder]()
    varying = np.flatnonzero(np.ptp(values, axis=0) > 0)
    # The outputs whose own models gain the most on the shared one come first, and keep those models.
    waiting = varying[np.argsort(sizes[varying] / np.linalg.norm(shared[:, varying], axis=0), kind="stable")].tolist()
    done, deferred = list[int](), set[int]()
    while waiting:
        output = waiting.pop(0)
        multiples = _multiples(shared, output, [other for other in done if groups[other] == groups[output]])
        parts, allowed = np.abs(multiples) * np.linalg.norm(errors, axis=0), _TOLERATED * sizes[output]
        largest = int(parts.argmax())
        is_movable = largest not in deferred and not any(each.weights[largest] for each in found.values())
        if parts[largest] > sizes[output] and is_movable:
            # A small leak is no good as inflow minus outflow, but inflow may be good as outflow plus the leak.
            deferred.add(largest)
            done.remove(largest)
            waiting.insert(0, largest)
        elif multiples.any() and np.linalg.norm(errors @ multiples) <= allowed:
            remainder, left = _fitted(values, np.eye(len(sizes))[output] - multiples, fit)
            if np.linalg.norm(total := errors @ multiples + left) <= allowed:
                found[output], errors[:, output] = remainder, total
        done.append(output)
    return found


def _multiples(errors: Array, output: int, others: list[int]) -> Array:
    """For every output, its coefficient in the regression of this one's errors on the `others`': zeros unless tight."""
    columns, multiples = errors[:, [*others, output]], np.zeros(errors.shape[1])
    scaled = columns / np.linalg.norm(columns, axis=0)
    chosen, left = stepwise(scaled.T @ scaled, len(errors), min(len(others), len(errors) // 3))
    if left < _TIGHT:
        multiples[np.take(others, chosen)] = np.linalg.lstsq(columns[:, chosen], columns[:, -1])[0]
    return multiples


def _fitted(values: Array, weights: Array, fit: Fit) -> tuple[Remainder, Array]:
    """The remainder with these weights, scaled onto -1 to 1, and its leave-one-out errors before that scaling."""
    column = values @ weights
    centre, spread = (column.max() + column.min()) / 2, np.ptp(column) / 2
    if spread < _EXACT:
        return Remainder(weights, -centre, fit(np.zeros((len(column), 1)))[0]), np.zeros(len(column))
    ensemble, errors = fit((column[:, None] - centre) / spread)
    return Remainder(weights / spread, -centre / spread, ensemble), spread * errors[:, 0]
