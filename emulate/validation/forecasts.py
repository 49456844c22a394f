"""What an emulator says about runs that it has not seen, beside what the simulator gave."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular
from scipy.special import betaln, ndtr

from emulate.emulator.emulator import Emulator
from emulate.emulator.joint import Joint, student_scales
from emulate.emulator.prediction import Marginals
from emulate.emulator.transforms import Transform, unit_quantile
from emulate.gp.arrays import Array, Indices, Mask, row_blocks
from emulate.progress import track
from emulate.threads import blas_threads_for

LEVEL = 0.95
LEVELS = np.array([0.5, 0.68, 0.8, 0.9, LEVEL, 0.99])
_DRAWS = 1000
_LEAST_SD = 1e-13  # of the output's half range: what rounding alone can do
_SCORES = np.linspace(-5.0, 5.0, 81)


@dataclass(frozen=True, eq=False)
class Forecasts:
    """One output's forecasts. The fields from `simulated` to `censored` have an entry per run.

    `standardized` errors are on the modelled scale, where they are Student t with `dof`. A `censored` run lies at a
    declared bound. The `pivoted` errors belong to the runs at `pivot_rows`. `expected_coverage` has a row per draw
    from the emulator itself and a column for each of `LEVELS`, or no rows.
    """

    simulated: Array
    predicted: Array
    low: Array
    high: Array
    standardized: Array
    crps: Array
    log_score: Array
    censored: Mask
    pivoted: Array
    pivot_rows: Indices
    dof: float
    expected_coverage: Array

    @classmethod
    def pooled(cls, parts: Sequence[Forecasts], rows: Sequence[Indices]) -> Forecasts:
        """The folds' forecasts as one. Their pivots are interleaved, so that early ones stay early."""
        order = np.argsort(np.concatenate(rows))
        by_run = {f.name: np.concatenate([getattr(part, f.name) for part in parts])[order] for f in fields(cls)[:8]}
        depth = np.concatenate([(np.arange(len(part.pivoted)) + 0.5) / max(len(part.pivoted), 1) for part in parts])
        early_first = np.argsort(depth, kind="stable")
        return replace(
            parts[0],
            **by_run,
            pivoted=np.concatenate([part.pivoted for part in parts])[early_first],
            pivot_rows=np.concatenate([at[p.pivot_rows] for p, at in zip(parts, rows, strict=True)])[early_first],
            dof=min(part.dof for part in parts),
        )


def forecast(emulator: Emulator, x: pd.DataFrame, y: Array, seed: int, simulate: bool) -> list[Forecasts]:
    """Forecasts of each output. With `simulate`, they include the coverage that the emulator expects of itself."""
    rng, points = np.random.default_rng(seed), x if emulator.encoding.levels else x.to_numpy(dtype=float)
    together = np.sort(rng.permutation(len(x))[: most_joint_runs(y.shape[1])])
    joint_points = x.iloc[together] if emulator.encoding.levels else points[together]
    normals = rng.standard_normal((len(together), _DRAWS if simulate else 0))
    blocks = emulator.predict(points, quiet=True).marginals
    places = {column: (block, at) for block in blocks for at, column in enumerate(block.columns)}
    forecasts = []
    with blas_threads_for(len(together)):
        for column, name in enumerate(track(emulator.outputs, "Checking outputs")):
            joint = emulator.joint(joint_points, name)
            forecasts.append(_forecast(y[:, column], *places[column], joint, together, normals, seed))
    return forecasts


def most_joint_runs(outputs: int) -> int:
    """The joint test costs the cube of its runs for each output, and gains little from more than a few hundred."""
    return int(np.clip(4000 / np.sqrt(outputs), 200, 2000))


def _forecast(
    y: Array, block: Marginals, position: int, joint: Joint, together: Indices, normals: Array, seed: int
) -> Forecasts:
    transform, dof = joint.transform, joint.dof
    mean, sd = block.mean[:, position], np.maximum(block.sd[:, position], _LEAST_SD)
    errors = transform.forward(y) - mean
    # A run at a bound says only that the modelled value is there or beyond, so it counts as the least such error.
    errors = np.clip(errors, np.where(y == transform.high, 0, -np.inf), np.where(y == transform.low, 0, np.inf))
    censored = (y == transform.low) | (y == transform.high)
    free = np.flatnonzero(~censored[together])
    covariance = joint.covariance if len(free) == len(together) else joint.covariance[np.ix_(free, free)]
    factor, order = replace(joint, mean=joint.mean[free], covariance=covariance).pivoted_factor()
    rows, rank = together[free[order]], factor.shape[1]
    draws = factor @ normals[:rank] * student_scales(dof, normals.shape[1], np.random.default_rng([seed, 1]))
    sizes, reach = np.abs(draws) / sd[rows, None], unit_quantile((1 + LEVEL) / 2, dof)
    covered = [(sizes <= limit).sum(axis=0) for limit in unit_quantile((1 + LEVELS) / 2, dof)]
    return Forecasts(
        simulated=y,
        predicted=transform.moments(mean, sd, dof)[0],
        low=transform.inverse(mean - reach * sd),
        high=transform.inverse(mean + reach * sd),
        standardized=errors / sd,
        crps=_crps(y, mean, sd, dof, transform),
        log_score=np.log(sd / transform.slope(y)) - _log_density(errors / sd, dof),
        censored=censored,
        pivoted=solve_triangular(factor[:rank], errors[rows[:rank]], lower=True),
        pivot_rows=rows[:rank],
        dof=dof,
        expected_coverage=np.transpose(covered) / len(rows) if len(rows) else np.empty((0, len(LEVELS))),
    )


def _crps(y: Array, mean: Array, sd: Array, dof: float, transform: Transform) -> Array:
    """The continuous ranked probability score in the user's units: twice the mean pinball loss of the quantiles."""
    probabilities, weights = ndtr(_SCORES), np.exp(-(_SCORES**2) / 2)
    nodes, scores = unit_quantile(probabilities, dof), np.empty(len(y))
    for rows in row_blocks(len(y), len(nodes)):
        misses = y[rows, None] - transform.inverse(mean[rows, None] + sd[rows, None] * nodes)
        scores[rows] = 2 * (misses * (probabilities - (misses < 0))) @ weights / weights.sum()
    return scores


def _log_density(z: Array, dof: float) -> Array:
    """Of a Student t scaled to variance 1."""
    if np.isinf(dof):
        return -(z**2 + np.log(2 * np.pi)) / 2
    return -(dof + 1) / 2 * np.log1p(z**2 / (dof - 2)) - np.log(dof - 2) / 2 - betaln(0.5, dof / 2)
