"""What an emulator says about runs that it has not seen, beside what the simulator gave."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import betaln, ndtr

from emulate.emulator.curves import curves_of
from emulate.emulator.data.gaps import padded
from emulate.emulator.data.runs import Runs
from emulate.emulator.emulator import Emulator
from emulate.emulator.model.draws.joint import Joint, student_scales
from emulate.emulator.model.prediction import Marginals, side_by_side
from emulate.emulator.model.transforms import OutputTransform, unit_quantile
from emulate.gp.arrays import Array, Indices, Mask, row_blocks
from emulate.threads import blas_threads_for
from emulate_support.progress import track

LEVEL = 0.95
LEVELS = np.array([0.5, 0.68, 0.8, 0.9, LEVEL, 0.99])
_DRAWS = 1000
_LEAST_JOINT_OUTPUTS, _JOINT_COVARIANCES = 50, 2000  # Each output's test needs a covariance from every posterior.
_LEAST_SD = 1e-13  # Rounding alone gives errors of this share of the output's half range.
_NORMAL_SCORES = np.linspace(-5.0, 5.0, 81)  # The CRPS is integrated over the quantiles at these.


@dataclass(frozen=True, eq=False)
class Forecasts:
    """One output's predictive distribution at each held-out run, beside the simulator's result.

    Attributes:
        simulated: The simulator's results.
        predicted: The predictive means, in the output's units.
        low: The lower ends of the 95% intervals.
        high: Their upper ends.
        sd: The predictive standard deviations, on the modelled scale.
        standardized: The errors on the modelled scale, divided by `sd`.
        crps: The continuous ranked probability scores.
        log_score: The negative log predictive densities.
        censored: Marks the runs that lie at a declared bound.
        dof: The degrees of freedom of the Student t that the standardized errors should follow.
        joint: What depends on the covariance between the runs.
    """

    simulated: Array
    predicted: Array
    low: Array
    high: Array
    sd: Array
    standardized: Array
    crps: Array
    log_score: Array
    censored: Mask
    dof: float
    joint: JointErrors

    @property
    def errors(self) -> Array:
        return self.simulated - self.predicted

    @property
    def counts(self) -> Mask:
        """Marks the values that were both simulated and predicted. All the others are NaN in `standardized`."""
        return ~np.isnan(self.standardized)

    def without_gaps(self) -> Forecasts:
        """One output's forecasts at the runs that count."""
        if (kept := self.counts).all():
            return self
        by_run: dict[str, Any] = {name: each[kept] for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        places = np.cumsum(kept) - 1
        return replace(self, **by_run, joint=self.joint._replace(pivot_rows=places[self.joint.pivot_rows]))


class JointErrors(NamedTuple):
    """The part of one output's forecasts that depends on the covariance between the runs. It is empty if not tested.

    Attributes:
        pivoted: The pivoted Cholesky errors of Bastos and O'Hagan (2009).
        pivot_rows: The run that each of them belongs to.
        expected_coverage: The coverage of draws from the emulator itself, with a row per draw and a column for each of
            `LEVELS`. Cross-validation has no draws.
    """

    pivoted: Array = np.empty(0)
    pivot_rows: Indices = np.empty(0, dtype=int)
    expected_coverage: Array = np.empty((0, len(LEVELS)))

    @classmethod
    def pooled(cls, parts: Sequence[JointErrors], rows: Sequence[Indices]) -> JointErrors:
        """Join the folds' errors. They are interleaved, so that each fold's early pivots come early in the whole."""
        depth = np.concatenate([(np.arange(len(part.pivoted)) + 0.5) / max(len(part.pivoted), 1) for part in parts])
        early_first = np.argsort(depth, kind="stable")
        return cls(
            np.concatenate([part.pivoted for part in parts])[early_first],
            np.concatenate([at[part.pivot_rows] for part, at in zip(parts, rows, strict=True)])[early_first],
        )


@dataclass(frozen=True, eq=False)
class ForecastTable:
    """The forecasts of all the outputs.

    Attributes:
        by_run: The arrays of `Forecasts` by name, each with a row per run and a column per output.
        dof: Each output's degrees of freedom.
        joint: The joint errors, by output column. Only some outputs of a long curve have them.
    """

    by_run: dict[str, Any]
    dof: Array
    joint: dict[int, JointErrors]

    @classmethod
    def of(cls, y: Array, blocks: Sequence[Marginals]) -> ForecastTable:
        """Compare the results `y` with each block's marginal predictions. The table has no joint errors yet."""
        parts = [(block.columns, _pointwise(y[:, list(block.columns)], block)) for block in blocks]
        by_run = {name: side_by_side((columns, part[name]) for columns, part in parts) for name in parts[0][1]}
        dof = side_by_side((block.columns, np.full((1, len(block.columns)), block.dof)) for block in blocks)[0]
        return cls(by_run, dof, {})

    @classmethod
    def pooled(cls, parts: Sequence[ForecastTable], rows: Sequence[Indices]) -> ForecastTable:
        """Join the folds' tables, whose runs belong at `rows` in the whole."""
        order = np.argsort(np.concatenate(rows))
        by_run = {name: np.concatenate([part.by_run[name] for part in parts])[order] for name in parts[0].by_run}
        tested = dict.fromkeys(column for part in parts for column in part.joint)
        joint = {at: JointErrors.pooled([part.joint.get(at, JointErrors()) for part in parts], rows) for at in tested}
        return cls(by_run, np.min([part.dof for part in parts], axis=0), joint)

    def column(self, column: int) -> Forecasts:
        """One output's forecasts."""
        by_run = {name: values[:, column] for name, values in self.by_run.items()}
        return Forecasts(**by_run, dof=float(self.dof[column]), joint=self.joint.get(column, JointErrors()))

    def only(self, columns: Indices) -> ForecastTable:
        """The table of these outputs."""
        joint = {at: self.joint[column] for at, column in enumerate(columns.tolist()) if column in self.joint}
        return ForecastTable({name: each[:, columns] for name, each in self.by_run.items()}, self.dof[columns], joint)

    def among(self, kept: Mask) -> ForecastTable:
        """The table of more outputs, of which these are the marked ones. The others have no forecasts."""
        by_run = {name: padded(each.T, kept).T for name, each in self.by_run.items()}
        by_run["censored"] = by_run["censored"] == 1
        joint = {int(column): self.joint[at] for at, column in enumerate(np.flatnonzero(kept)) if at in self.joint}
        return ForecastTable(by_run, padded(self.dof, kept, np.inf), joint)

    def whole(self) -> Forecasts:
        """All the outputs' forecasts, with a column per output and no joint errors."""
        return Forecasts(**self.by_run, dof=float(self.dof.min()), joint=JointErrors())


def joint_columns(emulator: Emulator) -> Indices:
    """The outputs that get a joint test. Of a long curve only some do, as neighbours would give the same result."""
    is_tested = np.ones(len(emulator.outputs), dtype=bool)
    most = max(_LEAST_JOINT_OUTPUTS, _JOINT_COVARIANCES // len(emulator.blocks[0].posteriors))
    for curve in curves_of(emulator):
        is_tested[curve.columns] = False
        is_tested[curve.columns[np.linspace(0, len(curve.columns) - 1, most).round().astype(int)]] = True
    return np.flatnonzero(is_tested)


def forecast(
    emulator: Emulator, runs: Runs, rows: Indices, columns: Indices, seed: int, simulate: bool
) -> ForecastTable:
    """Forecast these `rows` of `runs`, each with its own noise if that is known.

    The outputs at `columns` get joint errors. With `simulate`, they also get the coverage of the emulator's own draws.
    """
    x, y, guess_noise = runs.x.iloc[rows], runs.y.to_numpy()[rows], runs.sds is None
    rng, points = np.random.default_rng(seed), x if emulator.encoding.levels else x.to_numpy(dtype=float)
    together = np.sort(rng.permutation(len(x))[: _most_joint_runs(y.shape[1])])
    joint_points = x.iloc[together] if emulator.encoding.levels else points[together]
    normals = rng.standard_normal((len(together), _DRAWS if simulate else 0))
    blocks = emulator.predict(points, noise=guess_noise, quiet=True).marginals
    table = ForecastTable.of(y, blocks if runs.sds is None else [_with_noise(b, runs.sds[rows]) for b in blocks])
    names, joint = emulator.outputs, {}
    with blas_threads_for(len(together)):
        for column in track(columns.tolist(), "Checking outputs"):
            own, predicted = table.column(column), emulator.joint(joint_points, names[column], noise=guess_noise)
            if not guess_noise:  # Known noise is independent between runs, so it adds only to the variances.
                np.fill_diagonal(predicted.covariance, own.sd[together] ** 2)
            joint[column] = _joint_errors(predicted, own, together, normals, seed)
    return replace(table, joint=joint)


def _most_joint_runs(outputs: int) -> int:
    """The joint test costs the cube of its runs for each output, and gains little from more than a few hundred."""
    return int(np.clip(4000 / np.sqrt(outputs), 200, 2000))


def _with_noise(block: Marginals, sds: Array) -> Marginals:
    """Add the runs' known noise to a prediction. `sds` has a column for every output, in that output's units."""
    gradients = block.transform.slope(block.transform.inverse(block.mean))
    return block._replace(sd=np.hypot(block.sd, sds[:, list(block.columns)] * gradients))


def _pointwise(y: Array, block: Marginals) -> dict[str, Any]:
    """The arrays of `Forecasts`, by name, for one block's outputs."""
    transform, dof, mean, sd = block.transform, block.dof, block.mean, np.maximum(block.sd, _LEAST_SD)
    errors = transform.forward(y) - mean
    # A run at a bound says only that the modelled value is there or beyond, so it counts as the least such error.
    at_low, at_high = y == transform.low, y == transform.high
    errors[(at_high & (errors < 0)) | (at_low & (errors > 0))] = 0.0
    standardized, critical = errors / sd, unit_quantile((1 + LEVEL) / 2, dof)
    return {
        "simulated": y,
        "predicted": transform.moments(mean, sd, dof)[0],
        "low": transform.inverse(mean - critical * sd),
        "high": transform.inverse(mean + critical * sd),
        "standardized": standardized,
        "crps": _crps(y, mean, sd, dof, transform),
        "log_score": np.log(sd / transform.slope(y)) - _log_density(standardized, dof),
        "censored": at_low | at_high,
        "sd": sd,
    }


def _joint_errors(joint: Joint, own: Forecasts, together: Indices, normals: Array, seed: int) -> JointErrors:
    """The joint errors of the runs at `together`, less gaps and censored runs. `normals` has a column for each draw."""
    free = np.flatnonzero((own.counts & ~own.censored)[together])
    covariance = joint.covariance if len(free) == len(together) else joint.covariance[np.ix_(free, free)]
    factor, order = replace(joint, mean=joint.mean[free], covariance=covariance).pivoted_factor()
    rows, rank = together[free[order]], factor.shape[1]
    if not len(rows):
        return JointErrors()
    draws = factor @ normals[:rank] * student_scales(joint.dof, normals.shape[1], np.random.default_rng([seed, 1]))
    sizes = np.abs(draws) / own.sd[rows, None]
    covered = [(sizes <= limit).sum(axis=0) for limit in unit_quantile((1 + LEVELS) / 2, joint.dof)]
    pivoted = solve_triangular(factor[:rank], (own.standardized * own.sd)[rows[:rank]], lower=True)
    return JointErrors(pivoted, rows[:rank], np.transpose(covered) / len(rows))


def _crps(y: Array, mean: Array, sd: Array, dof: float, transform: OutputTransform) -> Array:
    """The continuous ranked probability score in the user's units: twice the mean pinball loss of the quantiles."""
    probabilities, weights = ndtr(_NORMAL_SCORES), np.exp(-(_NORMAL_SCORES**2) / 2)
    nodes = unit_quantile(probabilities, dof)

    def score(misses: Array) -> Array:
        misses = np.moveaxis(misses, 0, -1)
        return 2 * (misses * (probabilities - (misses < 0))) @ weights / weights.sum()

    if transform.is_linear:  # The score is then a piecewise linear function of the standardized error alone.
        errors = (transform.forward(y) - mean) / sd
        beyond = np.maximum(np.abs(errors) - nodes[-1], 0.0)
        return transform.spread * sd * (np.interp(errors, nodes, score(nodes - nodes[:, None])) + beyond)
    return np.vstack(
        [
            score(y[rows] - transform.inverse(mean[rows] + np.multiply.outer(nodes, sd[rows])))
            for rows in row_blocks(len(y), len(nodes) * y.shape[1])
        ]
    )


def _log_density(z: Array, dof: float) -> Array:
    """The log density at `z` of a Student t that is scaled to have variance 1."""
    if np.isinf(dof):
        return -(z**2 + np.log(2 * np.pi)) / 2
    return -(dof + 1) / 2 * np.log1p(z**2 / (dof - 2)) - np.log(dof - 2) / 2 - betaln(0.5, dof / 2)
