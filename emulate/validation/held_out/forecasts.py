"""What an emulator says about runs that it has not seen, beside what the simulator gave."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import betaln, ndtr

from emulate.emulator.data.runs import Runs
from emulate.emulator.emulator import Emulator
from emulate.emulator.fitting.related import FIELD_FROM
from emulate.emulator.model.joint import Joint, student_scales
from emulate.emulator.model.prediction import Marginals, side_by_side
from emulate.emulator.model.transforms import OutputTransform, unit_quantile
from emulate.gp.arrays import Array, Indices, Mask, row_blocks
from emulate.threads import blas_threads_for
from emulate_support.progress import track

LEVEL = 0.95
LEVELS = np.array([0.5, 0.68, 0.8, 0.9, LEVEL, 0.99])
_DRAWS = 1000
_LEAST_JOINT_OUTPUTS, _JOINT_COVARIANCES = 50, 2000  # each output's test takes a covariance from every posterior
_LEAST_SD = 1e-13  # of the output's half range: what rounding alone can do
_SCORES = np.linspace(-5.0, 5.0, 81)


@dataclass(frozen=True, eq=False)
class Forecasts:
    """One output's forecasts. The fields from `simulated` to `censored` have an entry per run.

    `sd` and the `standardized` errors are on the modelled scale, where those are Student t with `dof`. A `censored` run
    lies at a declared bound. The `pivoted` errors belong to the runs at `pivot_rows`. `expected_coverage` has a row per
    draw from the emulator itself and a column for each of `LEVELS`, or no rows.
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
    pivoted: Array
    pivot_rows: Indices
    expected_coverage: Array
    dof: float


class JointErrors(NamedTuple):
    """One output's share of `Forecasts` that rests on the covariance between the runs."""

    pivoted: Array = np.empty(0)
    pivot_rows: Indices = np.empty(0, dtype=int)
    expected_coverage: Array = np.empty((0, len(LEVELS)))

    @classmethod
    def pooled(cls, parts: Sequence[JointErrors], rows: Sequence[Indices]) -> JointErrors:
        """The folds' pivots are interleaved, so that early ones stay early."""
        depth = np.concatenate([(np.arange(len(part.pivoted)) + 0.5) / max(len(part.pivoted), 1) for part in parts])
        early_first = np.argsort(depth, kind="stable")
        return cls(
            np.concatenate([part.pivoted for part in parts])[early_first],
            np.concatenate([at[part.pivot_rows] for part, at in zip(parts, rows, strict=True)])[early_first],
        )


@dataclass(frozen=True, eq=False)
class Sheet:
    """All the outputs' forecasts: `by_run` has a row per run and a column per output, under the names in `Forecasts`.

    `joint` is by output column. Of a long curve it holds only some.
    """

    by_run: dict[str, Array]
    dof: Array
    joint: dict[int, JointErrors]

    @classmethod
    def of(cls, y: Array, blocks: Sequence[Marginals]) -> Sheet:
        """Without joint errors."""
        parts = [(block.columns, _pointwise(y[:, list(block.columns)], block)) for block in blocks]
        by_run = {name: side_by_side((columns, part[name]) for columns, part in parts) for name in parts[0][1]}
        dof = side_by_side((block.columns, np.full((1, len(block.columns)), block.dof)) for block in blocks)[0]
        return cls(by_run, dof, {})

    @classmethod
    def pooled(cls, parts: Sequence[Sheet], rows: Sequence[Indices]) -> Sheet:
        """The folds' sheets as one."""
        order = np.argsort(np.concatenate(rows))
        by_run = {name: np.concatenate([part.by_run[name] for part in parts])[order] for name in parts[0].by_run}
        joint = {column: JointErrors.pooled([part.joint[column] for part in parts], rows) for column in parts[0].joint}
        return cls(by_run, np.min([part.dof for part in parts], axis=0), joint)

    def column(self, column: int) -> Forecasts:
        return self._forecasts(column, self.joint.get(column, JointErrors()), self.dof[column])

    def whole(self) -> Forecasts:
        """With a column per output, and no joint errors."""
        return self._forecasts(slice(None), JointErrors(), self.dof.min())

    def _forecasts(self, columns: int | slice, joint: JointErrors, dof: float) -> Forecasts:
        by_run: dict[str, Any] = {name: values[:, columns] for name, values in self.by_run.items()}
        return Forecasts(**by_run, **joint._asdict(), dof=float(dof))


def is_field(emulator: Emulator) -> bool:
    """Whether the outputs are so many and so closely related that they are judged as one."""
    return emulator.blocks[0].is_field and len(emulator.blocks[0].columns) >= FIELD_FROM


def joint_columns(emulator: Emulator) -> Indices:
    """The outputs that get a joint test: of a long curve only some, as neighbours would repeat each other's."""
    count = len(emulator.outputs)
    most = max(_LEAST_JOINT_OUTPUTS, _JOINT_COVARIANCES // len(emulator.blocks[0].posteriors))
    return np.unique(np.linspace(0, count - 1, min(count, most) if is_field(emulator) else count).round().astype(int))


def forecast(emulator: Emulator, runs: Runs, rows: Indices, columns: Indices, seed: int, simulate: bool) -> Sheet:
    """Of these `rows` of `runs`, each with its own noise if that is known.

    `columns` get joint errors, and with `simulate` the coverage that the emulator expects of itself.
    """
    x, y, guess_noise = runs.x.iloc[rows], runs.y.to_numpy()[rows], runs.sds is None
    rng, points = np.random.default_rng(seed), x if emulator.encoding.levels else x.to_numpy(dtype=float)
    together = np.sort(rng.permutation(len(x))[: _most_joint_runs(y.shape[1])])
    joint_points = x.iloc[together] if emulator.encoding.levels else points[together]
    normals = rng.standard_normal((len(together), _DRAWS if simulate else 0))
    blocks = emulator.predict(points, noise=guess_noise, quiet=True).marginals
    sheet = Sheet.of(y, blocks if runs.sds is None else [_with_noise(block, runs.sds[rows]) for block in blocks])
    names, joint = emulator.outputs, {}
    with blas_threads_for(len(together)):
        for column in track(columns.tolist(), "Checking outputs"):
            own, predicted = sheet.column(column), emulator.joint(joint_points, names[column], noise=guess_noise)
            if not guess_noise:  # it is independent from run to run, so it adds to the variances alone
                np.fill_diagonal(predicted.covariance, own.sd[together] ** 2)
            joint[column] = _joint_errors(predicted, own, together, normals, seed)
    return replace(sheet, joint=joint)


def _most_joint_runs(outputs: int) -> int:
    """The joint test costs the cube of its runs for each output, and gains little from more than a few hundred."""
    return int(np.clip(4000 / np.sqrt(outputs), 200, 2000))


def _with_noise(block: Marginals, sds: Array) -> Marginals:
    """`sds` has a column for every output, in its units."""
    slopes = block.transform.slope(block.transform.inverse(block.mean))
    return block._replace(sd=np.hypot(block.sd, sds[:, list(block.columns)] * slopes))


def _pointwise(y: Array, block: Marginals) -> dict[str, Any]:
    transform, dof, mean, sd = block.transform, block.dof, block.mean, np.maximum(block.sd, _LEAST_SD)
    errors = transform.forward(y) - mean
    # A run at a bound says only that the modelled value is there or beyond, so it counts as the least such error.
    at_low, at_high = y == transform.low, y == transform.high
    errors[(at_high & (errors < 0)) | (at_low & (errors > 0))] = 0.0
    standardized, reach = errors / sd, unit_quantile((1 + LEVEL) / 2, dof)
    return {
        "simulated": y,
        "predicted": transform.moments(mean, sd, dof)[0],
        "low": transform.inverse(mean - reach * sd),
        "high": transform.inverse(mean + reach * sd),
        "standardized": standardized,
        "crps": _crps(y, mean, sd, dof, transform),
        "log_score": np.log(sd / transform.slope(y)) - _log_density(standardized, dof),
        "censored": at_low | at_high,
        "sd": sd,
    }


def _joint_errors(joint: Joint, own: Forecasts, together: Indices, normals: Array, seed: int) -> JointErrors:
    free = np.flatnonzero(~own.censored[together])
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
    probabilities, weights = ndtr(_SCORES), np.exp(-(_SCORES**2) / 2)
    nodes = unit_quantile(probabilities, dof)

    def score(misses: Array) -> Array:
        misses = np.moveaxis(misses, 0, -1)
        return 2 * (misses * (probabilities - (misses < 0))) @ weights / weights.sum()

    if transform.is_linear:  # it then depends on the standardized error alone, in straight lines between the nodes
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
    """Of a Student t scaled to variance 1."""
    if np.isinf(dof):
        return -(z**2 + np.log(2 * np.pi)) / 2
    return -(dof + 1) / 2 * np.log1p(z**2 / (dof - 2)) - np.log(dof - 2) / 2 - betaln(0.5, dof / 2)
