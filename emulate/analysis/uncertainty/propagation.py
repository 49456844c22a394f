"""`emulate.uncertainty`: propagating the inputs' distribution through the emulator and its sample paths."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from designs.space import Seed
from emulate.analysis.intervals import integration_errors, interval
from emulate.analysis.reliability.chances import Chances
from emulate.analysis.reliability.limit_state import LimitState, Side
from emulate.analysis.reliability.sampling import CAREFUL, FULL
from emulate.analysis.scope import OutputPaths, Scope
from emulate.analysis.uncertainty.result import Uncertainty
from emulate.analysis.uncertainty.statistics import GRID, OutputStatistics, WantedStatistics
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array, Indices, row_blocks
from emulate.notices import suggestion
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError
from emulate_support.progress import track, working

_POINTS = 2**17  # at which the median prediction is evaluated
_PATH_POINTS = 4096  # at which the paths are evaluated
_NEAR = 1024  # further points for the paths, which are those nearest to each threshold
_DRAWS, _DRAWS_OF_CURVES = 1000, 200
_RAREST = 1e-4
_TAIL = 2e-3  # fewer than a few hundred of the points meet a smaller chance, so it is sampled as in `reliability`


@working("Uncertainty")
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

    This is uncertainty analysis, or uncertainty propagation. Each statistic is an integral over the inputs' density p:

        mean = integral of f(x) p(x) dx        P(> t) = integral of [f(x) > t] p(x) dx

    The simulator f is known only at the runs, so each statistic is itself uncertain. Its interval comes from working it
    out for many sample paths of the emulator (Oakley & O'Hagan 2002).

    Args:
        emulator: From `emulate.fit` or `emulate.load`.
        space: The inputs' distributions. This, `correlation`, `sample` and `outputs` are as in `emulate.sensitivity`.
        threshold: One or more values whose chance of being passed is wanted, or a dict of them by output.
        quantiles: The probabilities whose quantiles are wanted.
        noise: With a noisy simulator, whether the output is a new run's result or its noise-free mean.
        level: The probability that an interval holds the simulator's own figure.
        seed: The same seed gives the same result.

    Returns:
        The mean, variance, quantiles and chances, each with an estimate and an interval.

    Examples:
        >>> import emulate, numpy as np, pandas as pd
        >>> x = pd.DataFrame({"a": np.linspace(0, 1, 12)})
        >>> em = emulate.fit(x, (x["a"] ** 2).rename("y"), kernel="matern52")
        >>> spread = emulate.uncertainty(em, {"a": (0, 1)}, threshold=0.25)
        >>> print(f"{spread.mean['estimate']:.2f}, {spread.above.loc[0.25, 'estimate']:.2f}")
        0.33, 0.50
    """
    scope = Scope.of(emulator, space, correlation, sample, outputs, level, seed)
    probabilities = _numbers(quantiles, "quantiles")
    if ((probabilities < _RAREST) | (probabilities > 1 - _RAREST)).any():
        raise InputError(f"Give quantiles as probabilities from {_RAREST} to {1 - _RAREST}, not {quantiles!r}.")
    return _analyse(scope, WantedStatistics(probabilities, _thresholds(threshold, scope.outputs), noise))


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


def _analyse(scope: Scope, wanted: WantedStatistics) -> Uncertainty:
    inputs, count = scope.inputs, scope.inputs.fewest_replicates
    size = 2 ** int(np.log2(_POINTS / count))
    replicates = [inputs.points(inputs.draw(size, scope.rng(3, replicate), replicate)) for replicate in range(count)]
    path_points = inputs.points(inputs.draw(_PATH_POINTS, scope.rng(4)))
    draws = _DRAWS_OF_CURVES if scope.is_curve and len(scope.outputs) > 1 else _DRAWS
    found: dict[Hashable, OutputStatistics] = {}
    with blas_threads_for(len(scope.emulator.runs.x)):
        for part in scope.paths_by_block(draws, "Uncertainty"):
            found |= _of_representatives(scope, wanted, part, replicates, path_points)
    rest = partial(_on_every_column, scope, wanted, path_points)
    return Uncertainty(scope, wanted, found, rest, partial(_analyse, wanted=wanted))


def _of_representatives(
    scope: Scope, wanted: WantedStatistics, part: OutputPaths, replicates: list[Array], path_points: Array
) -> dict[Hashable, OutputStatistics]:
    """The statistics of a block's representative outputs.

    The median prediction is cheap, so it gives the statistics from many points. The paths are dear, so they give only
    the changes to those statistics, which need few points.
    """
    paths, columns, rng = part.paths, part.columns[part.representatives], scope.rng(5)

    def noise_at(points: Array) -> Array:
        sd = np.sqrt(paths.block.latent_noise(points))
        return sd * rng.standard_normal(sd.shape) * wanted.noise

    def draws(points: Array, noise: Array, columns: Indices) -> Array:
        batches = paths.batches(len(points), columns)
        return np.concatenate([paths.draws(points[rows], columns, noise[rows, None]) for rows in batches])

    points = np.vstack([*replicates, path_points])
    batches = row_blocks(len(points), max(len(paths.block.mixing.loadings), 32), 2**20)
    noise = np.vstack([noise_at(points[rows]) for rows in batches]).astype(np.float32)
    many, ends = len(points) - len(path_points), np.cumsum([len(each) for each in replicates])

    def central_at(rows: slice) -> Array:
        return paths.outputs(columns, paths.block.latent_mean(points[rows]), noise[rows])

    steps = [partial(draws, path_points, noise[many:], columns), *(partial(central_at, rows) for rows in batches)]
    drawn, *pieces = (step() for step in track(steps, "Uncertainty"))
    central = np.vstack(pieces)

    found = {}
    for at, position in enumerate(track(part.positions[part.representatives].tolist(), "Statistics")):
        name, (values, base) = scope.outputs[position], np.split(central[:, at], [many])
        thresholds, probabilities = wanted.thresholds[name], np.r_[wanted.quantiles, GRID]
        statistics = partial(_statistics, probabilities=probabilities, thresholds=thresholds)
        changes = list(_changes(base, drawn[:, :, at], probabilities))
        for threshold in thresholds:
            gaps = np.abs(values - threshold)
            near = np.argsort(gaps)[: _NEAR if len(columns) == 1 else 0]
            far = np.abs(base - threshold) > gaps[near].max(initial=-1.0)
            changes.append(_crossings(base[far], drawn[far, :, at], threshold) / len(base))
            if len(near):
                close = draws(points[near], noise[near], columns)[:, :, 0]
                changes[-1] += _crossings(values[near], close, threshold) / many
        estimate = statistics(values)
        by_replicate = np.array([statistics(each) for each in np.split(values, ends[:-1])])
        errors = integration_errors(by_replicate, paths.count, rng)
        table = _table(estimate, np.transpose(changes), errors, scope.level, len(thresholds), many)
        if scope.run_variances[position] == 0:
            table[:] = np.c_[np.tile(statistics(values[:1])[:, None], 3), 0 * estimate]
        else:
            for row, threshold in enumerate(thresholds, len(table) - len(thresholds)):
                if min(estimate[row], 1 - estimate[row]) < _TAIL:
                    table[row] = _tail(scope, Side(name, threshold, 1 if estimate[row] < 0.5 else -1), wanted.noise)
        found[name] = OutputStatistics.of(table, wanted.quantiles, thresholds)
    return found


def _tail(scope: Scope, side: Side, noise: bool) -> Array:
    """The row for the chance of being above a threshold, where the chance of being on this `side` of it is small."""
    # A value at the threshold is not above it, which matters if the threshold is the output's own bound.
    side = side if side.sign > 0 else side._replace(value=np.nextafter(side.value, np.inf))
    state = LimitState(scope.emulator, scope.inputs, (side,), noise)
    effort = FULL if len(scope.outputs) == 1 else CAREFUL  # most points of a curve may be far from a threshold
    estimate, low, high, sd = Chances.of(state, effort, scope.rng(8)).table(scope.level)[-1]
    return np.array([estimate, low, high, sd] if side.sign > 0 else [1 - estimate, 1 - high, 1 - low, sd])


def _statistics(values: Array, probabilities: Array, thresholds: Array) -> Array:
    """The mean, the variance, the quantiles and the shares above the thresholds, along the first axis."""
    above = [(values > threshold).mean(axis=0) for threshold in thresholds]
    quantiles = np.quantile(values, probabilities, axis=0, method="hazen")
    return np.array([values.mean(axis=0), values.var(axis=0), *quantiles, *above])


def _changes(central: Array, drawn: Array, probabilities: Array) -> Array:
    """Each path's change in the mean, the variance and the quantiles.

    A quantile's change is averaged over the neighbouring order statistics, which is far less noisy.
    """
    shifts = np.sort(drawn, axis=0) - np.sort(central)[:, None]
    reach = np.minimum(np.minimum(probabilities, 1 - probabilities) / 2, 0.02)
    windows = np.c_[np.floor((probabilities - reach) * len(central)), np.ceil((probabilities + reach) * len(central))]
    quantiles = [shifts[start:end].mean(axis=0) for start, end in windows.astype(int)]
    return np.array([shifts.mean(axis=0), drawn.var(axis=0) - central.var(), *quantiles])


def _crossings(central: Array, drawn: Array, threshold: float) -> Array:
    """For each path, how many more of the points are above the threshold than for the median prediction."""
    return (drawn > threshold).sum(axis=0) - (central > threshold).sum()


def _table(central: Array, changes: Array, errors: Array, level: float, thresholds: int, points: int) -> Array:
    """Estimate, low, high and sd for each statistic. The estimate is the average over the paths.

    Paths are rougher than the median prediction, which spreads the output out. The simulator may be as smooth as the
    prediction, so the interval also holds the paths' statistics after they are centred on the prediction's.
    """
    drawn, shift = central + changes + errors, changes.mean(axis=0)
    table = np.c_[interval(central + shift, level, drawn, drawn - shift), drawn.std(axis=0)]
    table[1] = np.maximum(table[1], 0.0)
    if thresholds:  # a chance too small for any of the points to meet cannot be ruled out
        unseen = -np.log((1 - level) / 2) / points
        table[-thresholds:] = np.clip(table[-thresholds:] + unseen * np.array([0, -1, 1, 0]), 0.0, 1.0)
    return table


def _on_every_column(scope: Scope, wanted: WantedStatistics, points: Array) -> pd.DataFrame:
    """Estimates for all of the fields' outputs, from one independent draw of the prediction at each point."""
    rng, tables = scope.rng(7), {}
    for part in scope.paths_by_block(1, "Uncertainty"):
        mean, variance = part.paths.block.latent_moments(points, wanted.noise)
        deviations = np.sqrt(variance) * rng.standard_normal(variance.shape)
        for batch in track(row_blocks(len(part.columns), len(points), 2**22), "Outputs"):
            values = part.paths.outputs(part.columns[batch], mean, deviations)
            found = _statistics(values, wanted.quantiles, np.empty(0)).T
            for name, row, column in zip(scope.outputs[part.positions[batch]], found, values.T, strict=True):
                above = (column > wanted.thresholds[name][:, None]).mean(axis=1)
                tables[name] = dict(zip(wanted.labels(name), [row[0], np.sqrt(row[1]), *row[2:], *above], strict=True))
    return pd.DataFrame([tables[name] for name in scope.outputs], scope.outputs)
