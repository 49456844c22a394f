"""Finding the outputs that are best modelled as a sum of multiples of others, plus a remainder.

Separate fits of two outputs that nearly agree can differ by more than the outputs do. No correlation between their
draws makes up for that, so the second is modelled as a multiple of the first and a remainder, as in autoregressive
cokriging (Kennedy and O'Hagan 2000). The multiples make the remainder as easy to emulate as can be: they come from a
regression of the outputs' leave-one-out errors under one shared model, which are linear in the outputs.

An output that some runs lack is linked in the same way to outputs that those runs have, if that predicts it better.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import stdtrit

from emulate.emulator.data.gaps import by_pattern, whole_rows
from emulate.emulator.data.ties.stepwise import stepwise
from emulate.emulator.fitting.outputs.related import component_problem, left_out_errors, shared_problem
from emulate.emulator.fitting.problem import Problem
from emulate.emulator.fitting.settings import Settings
from emulate.emulator.model.conditioning.processes import process_of
from emulate.emulator.model.ensemble.process import Process
from emulate.emulator.model.structure import Ensemble, Links, Structure
from emulate.emulator.model.transforms import OutputTransform
from emulate.gp.arrays import Array, Mask
from emulate.gp.model import Inference

_TIGHT = 0.1  # of the errors' variance, left by the regression. Correlated draws serve where more is left
_TOLERATED = 1.15  # times the error of an output's own model. Another seed moves that figure by as much
_HELPFUL = 1 / _TOLERATED  # times that error, which a link must beat if it is only there to fill gaps
_CONFIDENCE = 0.975
_ROUNDS = 3  # of fitting the multiples and the remainder's model in turn
_EXACT = 1e-7  # of an output's range. A smaller remainder is rounding error, and has nothing to teach

Fit = Callable[[Array], tuple[Ensemble, Array]]
"""From a column of values that span -1 to 1, to their ensemble and its leave-one-out errors."""


@dataclass(frozen=True, eq=False)
class Remainder:
    """The `ensemble` models values @ `weights` + `offset`, where the values have a column for each output."""

    weights: Array
    offset: float
    ensemble: Ensemble


@dataclass(frozen=True, eq=False)
class _Trial:
    """Fits columns of values at the runs of a `problem`, and judges them at the `probes`."""

    problem: Problem
    inference: Inference
    probes: Array
    fit: Callable[[Problem], tuple[Ensemble, Any]]

    def process(self, ensemble: Ensemble, column: Array) -> Process:
        return process_of(ensemble, self.inference, self.problem.points, column)

    def errors(self, process: Process) -> Array:
        """Few runs say little of how large the errors are, so they are scaled to the process's own error bars."""
        errors = process.leave_one_out()[0]
        return errors * np.sqrt(process.predict(self.probes, False)[1].mean() / (np.mean(errors**2) + 1e-300))

    def fitted(self, column: Array) -> tuple[Ensemble, Array]:
        ensemble = self.fit(replace(self.problem, values=column))[0]
        return ensemble, self.errors(self.process(ensemble, column))


def can_link(settings: Settings, outputs: int) -> bool:
    """Only the automatic fit of a deterministic simulator links outputs. Other options ask for particular models."""
    is_free = settings.is_automatic and settings.layout == "auto" and settings.transform != "boxcox"
    return is_free and outputs > 1 and not settings.noise


def linked(
    separate: list[Structure],
    whole: Problem,
    parts: Sequence[Problem],
    outputs: Array,
    scaling: Callable[[Array], OutputTransform],
    fit: Callable[[Problem], tuple[Ensemble, Any]],
) -> list[Structure]:
    """The `separate` structures, one for each column of `outputs`, with each set of tightly related ones joined.

    `parts` has the problem of each set of outputs that `by_pattern` finds.
    """
    values, bounds = scaling(outputs).forward(outputs), [(each.transform.low, each.transform.high) for each in separate]
    filled, (errors, misses), earlier = np.nan_to_num(values), np.zeros((2, *values.shape)), list[int]()
    latent = [Remainder(row, 0.0, each.ensemble) for row, each in zip(np.eye(len(separate)), separate, strict=True)]
    for columns, part in zip(by_pattern(values), parts, strict=True):
        rows = whole_rows(values[:, columns])
        trial = _Trial(part, separate[columns[0]].inference, whole.probes, fit)
        for column in columns.tolist():
            own = trial.process(separate[column].ensemble, values[rows][:, [column]])
            errors[rows, column], misses[rows, column] = trial.errors(own)[:, 0], own.leave_one_out()[0][:, 0]
            if rows.all():
                continue
            filled[~rows, column] = own.mean(whole.points[~rows])[:, 0]
            donors = [at for at in earlier if bounds[at] == bounds[column] and _can_fill(values[:, at], rows)]
            if helped := _helped(filled[rows], errors[rows], misses[rows], column, donors, trial):
                latent[column], errors[rows, column], misses[rows, column] = helped
        if len(columns) > 1:
            cells = np.ix_(np.flatnonzero(rows), columns)
            shared = left_out_errors(shared_problem(part, part.values), values[cells])
            found = _remainders(values[cells], errors[cells], shared, [bounds[at] for at in columns], trial.fitted)
            for at, each in found.items():
                latent[columns[at]] = replace(each, weights=each.weights @ np.eye(len(separate))[columns])
        earlier += columns.tolist()
    weights, structures = np.transpose([each.weights for each in latent]), []
    count, labels = connected_components(weights != 0)
    for columns in (np.flatnonzero(labels == label) for label in range(count)):
        first, (ensemble, *others) = separate[columns[0]], (latent[column].ensemble for column in columns)
        if others:
            links = Links(weights[np.ix_(columns, columns)], np.array([latent[c].offset for c in columns]), (*others,))
            transform = replace(scaling(outputs[:, columns]), low=first.transform.low, high=first.transform.high)
            fullest = separate[min(columns.tolist(), key=earlier.index)]
            first = Structure(tuple(columns.tolist()), transform, ensemble, fullest.inference, links=links)
        structures.append(first)
    return structures


def _can_fill(donor: Array, rows: Mask) -> bool:
    """Whether an output can help one that only the marked runs have: it must have most of those runs, and others."""
    has = ~np.isnan(donor)
    return bool(has[~rows].any() and has[rows].mean() > 0.5 and np.ptp(donor[has & rows]) > 0)


def _helped(
    values: Array, errors: Array, misses: Array, output: int, donors: list[int], trial: _Trial
) -> tuple[Remainder, Array, Array] | None:
    """The remainder of an output with gaps, and its new errors and misses, if other outputs predict it clearly better.

    The arrays have the runs that have this output. `misses` are the leave-one-out errors as they are, and `errors` are
    those scaled to the error bars. The link must lower both, the misses by a paired t test of their logarithms.
    """
    multiples = _gap_multiples(values, output, donors, trial.problem)
    if not multiples.any():
        return None
    found, left = _fitted(values, np.eye(len(multiples))[output] - multiples, trial.fitted)
    process = trial.process(found.ensemble, (values @ found.weights + found.offset)[:, None])
    missed = misses @ multiples + process.leave_one_out()[0][:, 0] / found.weights[output]
    gains, size = (
        np.log((np.abs(misses[:, output]) + _EXACT) / (np.abs(missed) + _EXACT)),
        np.linalg.norm(errors[:, output]),
    )
    is_significant = gains.mean() > stdtrit(len(gains) - 1, _CONFIDENCE) * gains.std(ddof=1) / np.sqrt(len(gains))
    if not is_significant or np.linalg.norm(errors @ multiples + left) > _HELPFUL * size:
        return None
    # Among few runs, some multiple may make the remainder look simple by chance. So its error bars go back towards
    # the output's own, the further the more parameters there are to each run: multiples, lengths, mean and variance.
    doubt = min((int(np.count_nonzero(multiples)) + trial.problem.points.shape[1] + 2) / len(values), 1.0) ** 2
    widening = max(float(size / np.linalg.norm(left)), 1.0) ** doubt if left.any() else 1.0
    ensemble = replace(found.ensemble, variance_inflation=widening**2 * found.ensemble.variance_inflation)
    return replace(found, ensemble=ensemble), errors @ multiples + widening * left, missed


def _gap_multiples(values: Array, output: int, donors: list[int], problem: Problem) -> Array:
    """As `_multiples`, but the shared model is fitted in turn to the remainder, which may be much smoother."""
    multiples = np.zeros(values.shape[1])
    for _ in range(_ROUNDS if donors else 0):
        if np.ptp(remainder := values[:, output] - values @ multiples) < _EXACT:
            break
        multiples[:] = _multiples(
            left_out_errors(component_problem(problem, remainder[:, None]), values), output, donors, 1
        )
        if not multiples.any():
            break
    return multiples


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


def _multiples(errors: Array, output: int, others: list[int], tight: float = _TIGHT) -> Array:
    """For every output, its coefficient in the regression of this one's errors on the `others`': zeros unless tight."""
    columns, multiples = errors[:, [*others, output]], np.zeros(errors.shape[1])
    scaled = columns / np.linalg.norm(columns, axis=0)
    chosen, left = stepwise(scaled.T @ scaled, len(errors), min(len(others), len(errors) // 3))
    if left < tight:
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
