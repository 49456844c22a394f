"""`emulate.uncertainty`."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from designs.space import Seed
from emulate.analysis.intervals import integration_errors, interval
from emulate.analysis.subject import Part, Subject
from emulate.analysis.uncertainty.result import GRID, Figures, Question, Uncertainty
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array, Indices, row_blocks
from emulate.notices import suggestion
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError
from emulate_support.progress import track

_POINTS = 2**17  # at which the central surface is evaluated
_FOLLOWED = 4096  # at which the paths are
_NEAR = 1024  # and as many again, for each threshold
_DRAWS, _DRAWS_OF_CURVES = 1000, 200
_RAREST = 1e-4


def uncertainty(
    emulator: Emulator,
    space: Any = None,
    *,
    threshold: Any = None,
    quantiles: Any = (0.05, 0.5, 0.95),
    correlation: Any = None,
    sample: Any = None,
    outputs: Any = None,
    noise: bool = True,
    level: float = 0.95,
    seed: Seed = 0,
) -> Uncertainty:
    """Find the distribution of the output when the inputs are uncertain.

    Each figure has an interval for what is not known about it, because the emulator is not the simulator.

    Args:
        emulator: From `emulate.fit` or `emulate.load`.
        space: The inputs' distributions. This, `correlation`, `sample` and `outputs` are as in `emulate.sensitivity`.
        threshold: One or more values whose chance of being passed is wanted, or a dict of them by output.
        quantiles: The probabilities whose quantiles are wanted.
        noise: With a noisy simulator, whether the output is a new run's result or its noise-free mean.
        level: The probability that an interval holds the simulator's own figure.
        seed: The same seed gives the same result.
    """
    subject = Subject.of(emulator, space, correlation, sample, outputs, level, seed)
    probabilities = _numbers(quantiles, "quantiles")
    if ((probabilities < _RAREST) | (probabilities > 1 - _RAREST)).any():
        raise InputError(f"Give quantiles as probabilities from {_RAREST} to {1 - _RAREST}, not {quantiles!r}.")
    return _analyse(subject, Question(probabilities, _thresholds(threshold, subject.outputs), noise))


def _numbers(given: Any, what: str) -> Array:
    try:
        values = np.array([] if given is None else given, dtype=float).ravel()
    except (TypeError, ValueError):
        values = np.array([np.nan])
    if not np.isfinite(values).all():
        raise InputError(f"The {what} must be one or more finite numbers, not {given!r}.")
    return pd.unique(values)


def _thresholds(threshold: Any, outputs: pd.Index) -> dict[Hashable, Array]:
    if not isinstance(threshold, Mapping | pd.Series):
        return dict.fromkeys(outputs, _numbers(threshold, "threshold"))
    given = dict(threshold)
    for name in given.keys() - set(outputs):
        raise InputError(f"A threshold is given for {name!r}, which is not analysed. {suggestion(name, outputs)}")
    return {name: _numbers(given.get(name), "threshold") for name in outputs}


def _analyse(subject: Subject, question: Question) -> Uncertainty:
    inputs, count = subject.inputs, subject.inputs.fewest_replicates
    size = 2 ** int(np.log2(_POINTS / count))
    replicates = [inputs.points(inputs.draw(size, subject.rng(3, replicate), replicate)) for replicate in range(count)]
    followed = inputs.points(inputs.draw(_FOLLOWED, subject.rng(4)))
    draws = _DRAWS_OF_CURVES if subject.is_curve and len(subject.outputs) > 1 else _DRAWS
    figures: dict[Hashable, Figures] = {}
    with blas_threads_for(len(subject.emulator.runs.x)):
        for part in subject.parts(draws, "Uncertainty"):
            figures |= _at_stations(subject, question, part, replicates, followed)
    rest = partial(_on_every_column, subject, question, followed)
    return Uncertainty(subject, question, figures, rest, partial(_analyse, question=question))


def _at_stations(
    subject: Subject, question: Question, part: Part, replicates: list[Array], followed: Array
) -> dict[Hashable, Figures]:
    """The central surface is cheap, and gives the figures from many points. The paths' changes to them need few."""
    paths, columns, rng = part.paths, part.columns[part.stations], subject.rng(5)

    def noise_at(points: Array) -> Array:
        sd = np.sqrt(paths.block.latent_noise(points))
        return sd * rng.standard_normal(sd.shape) * question.noise

    def draws(points: Array, noise: Array, columns: Indices) -> Array:
        batches = paths.batches(len(points), columns)
        return np.concatenate([paths.draws(points[rows], columns, noise[rows, None]) for rows in batches])

    points = np.vstack([*replicates, followed])
    batches = row_blocks(len(points), max(len(paths.block.mixing.loadings), 32), 2**20)
    noise = np.vstack([noise_at(points[rows]) for rows in batches]).astype(np.float32)
    many, ends = len(points) - len(followed), np.cumsum([len(each) for each in replicates])

    def central_at(rows: slice) -> Array:
        return paths.outputs(columns, paths.block.latent_mean(points[rows]), noise[rows])

    steps = [partial(draws, followed, noise[many:], columns), *(partial(central_at, rows) for rows in batches)]
    drawn, *pieces = (step() for step in track(steps, "Uncertainty"))
    central = np.vstack(pieces)

    found = {}
    for station, position in enumerate(part.positions[part.stations]):
        name, (values, base) = subject.outputs[position], np.split(central[:, station], [many])
        thresholds, probabilities = question.thresholds[name], np.r_[question.quantiles, GRID]
        statistics = partial(_statistics, probabilities=probabilities, thresholds=thresholds)
        changes = list(_changes(base, drawn[:, :, station], probabilities))
        for threshold in thresholds:
            gaps = np.abs(values - threshold)
            near = np.argsort(gaps)[: _NEAR if len(columns) == 1 else 0]
            far = np.abs(base - threshold) > gaps[near].max(initial=-1.0)
            changes.append(_crossings(base[far], drawn[far, :, station], threshold) / len(base))
            if len(near):
                close = draws(points[near], noise[near], columns)[:, :, 0]
                changes[-1] += _crossings(values[near], close, threshold) / many
        estimate = statistics(values)
        errors = integration_errors(
            np.array([statistics(each) for each in np.split(values, ends[:-1])]), paths.count, rng
        )
        table = _table(estimate, np.transpose(changes), errors, subject.level, len(thresholds), many)
        if subject.run_variances[position] == 0:
            table[:] = np.c_[np.tile(statistics(values[:1])[:, None], 3), 0 * estimate]
        found[name] = Figures.of(table, question.quantiles, thresholds)
    return found


def _statistics(values: Array, probabilities: Array, thresholds: Array) -> Array:
    """The mean, the variance, the quantiles and the shares above the thresholds, along the first axis."""
    above = [(values > threshold).mean(axis=0) for threshold in thresholds]
    quantiles = np.quantile(values, probabilities, axis=0, method="hazen")
    return np.array([values.mean(axis=0), values.var(axis=0), *quantiles, *above])


def _changes(central: Array, drawn: Array, probabilities: Array) -> Array:
    """In the mean, the variance and the quantiles. A quantile moves as its neighbours do, which is far less noisy."""
    shifts = np.sort(drawn, axis=0) - np.sort(central)[:, None]
    reach = np.minimum(np.minimum(probabilities, 1 - probabilities) / 2, 0.02)
    windows = np.c_[np.floor((probabilities - reach) * len(central)), np.ceil((probabilities + reach) * len(central))]
    quantiles = [shifts[start:end].mean(axis=0) for start, end in windows.astype(int)]
    return np.array([shifts.mean(axis=0), drawn.var(axis=0) - central.var(), *quantiles])


def _crossings(central: Array, drawn: Array, threshold: float) -> Array:
    return (drawn > threshold).sum(axis=0) - (central > threshold).sum()


def _table(central: Array, changes: Array, errors: Array, level: float, thresholds: int, points: int) -> Array:
    """Estimate, low, high and sd for each figure. The estimate is the average over the paths.

    Their roughness spreads the output out. So the interval also holds them as centred on the central surface,
    which is how they would lie if the simulator were as smooth as that.
    """
    drawn, shift = central + changes + errors, changes.mean(axis=0)
    table = np.c_[interval(central + shift, level, drawn, drawn - shift), drawn.std(axis=0)]
    table[1] = np.maximum(table[1], 0.0)
    if thresholds:  # a count cannot resolve less than a few points
        unseen = -np.log((1 - level) / 2) / points
        table[-thresholds:] = np.clip(table[-thresholds:] + unseen * np.array([0, -1, 1, 0]), 0.0, 1.0)
    return table


def _on_every_column(subject: Subject, question: Question, points: Array) -> pd.DataFrame:
    """Estimates for all of a field's outputs, from one independent draw of the prediction at each point."""
    [part], rng = subject.parts(1, "Uncertainty"), subject.rng(7)
    mean, variance = part.paths.block.latent_moments(points, question.noise)
    deviations, tables = np.sqrt(variance) * rng.standard_normal(variance.shape), []
    for batch in track(row_blocks(len(part.columns), len(points), 2**22), "Outputs"):
        values = part.paths.outputs(part.columns[batch], mean, deviations)
        figures = _statistics(values, question.quantiles, np.empty(0)).T
        for name, row, column in zip(subject.outputs[batch], figures, values.T, strict=True):
            above = (column > question.thresholds[name][:, None]).mean(axis=1)
            tables.append(dict(zip(question.labels(name), [row[0], np.sqrt(row[1]), *row[2:], *above], strict=True)))
    return pd.DataFrame(tables, subject.outputs)
