"""Cross-validation: each run is predicted by an emulator that was fitted without it."""

from dataclasses import replace
from functools import partial
from math import ceil

import loky
import numpy as np
import pandas as pd
import psutil
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from emulate.emulator.data.encoding import find_levels
from emulate.emulator.data.runs import Runs
from emulate.emulator.emulator import Emulator
from emulate.emulator.fitting.settings import Settings
from emulate.emulator.model.prediction import side_by_side
from emulate.gp import Vecchia
from emulate.gp.arrays import Array, Indices
from emulate.validation.held_out.forecasts import ForecastTable, forecast, joint_columns
from emulate.validation.held_out.processes import map_folds
from emulate.validation.held_out.runs import HeldOutRuns, own_runs
from emulate_support.errors import InputError

FOLDS = 10  # With fewer folds, each fit lacks so many runs that the error is overstated.
_FEW_SITES = 20  # Up to this many sites, each site is a fold of its own.
_LEAST_DOF = 3
_PROBES = 1000
_NEIGHBOURS_WIDTH = 200  # The Vecchia approximation keeps fewer numbers than this for each run.


def split_into_folds(emulator: Emulator, folds: int | None, seed: int) -> HeldOutRuns:
    """The emulator's own runs, dealt by site among the folds."""
    held_out = own_runs(emulator, "cross-validation")
    sites = site_numbers(held_out.points.to_numpy(), np.random.default_rng(seed))
    count = _fold_count(emulator, folds, sites)
    return replace(held_out, folds=tuple(np.flatnonzero(sites % count == fold) for fold in range(count)))


def cross_validate(emulator: Emulator, held_out: HeldOutRuns, seed: int, workers: int | None) -> ForecastTable:
    """K-fold cross-validation, in which each fold repeats the whole fit, with its choice of model."""
    rows = [held_out.rows[fold] for fold in held_out.folds]
    work = partial(_forecast_fold, emulator.runs, emulator.settings, joint_columns(emulator), seed)
    tables = map_folds(work, rows, workers or _affordable_workers(emulator), only_if_slow=workers is None)
    return ForecastTable.pooled(tables, held_out.folds)


def gap_corrections(emulator: Emulator, held_out: HeldOutRuns, seed: int) -> Array:
    """For each output, the factor that takes the held-out runs' RMSE to the RMSE at new points.

    Taking a run from a space-filling design leaves a gap twice as wide as any that the emulator has to bridge, so
    cross-validation overstates the error. The factor is the emulator's root-mean-square standard deviation at random
    points in the runs' box, divided by that at the held-out runs, both at fixed hyperparameters. It is at most 1,
    because runs that do not fill their box are not meant to predict all of it.
    """
    if held_out.method != "cross-validation":
        return np.ones(len(emulator.outputs))
    rng, points = np.random.default_rng(seed), held_out.points.to_numpy()
    is_discrete = (held_out.points.nunique().to_numpy() <= 2) | emulator.encoding.categorical[emulator.encoding.active]
    count = min(_PROBES, max(_PROBES // 10, 10**7 // len(emulator.outputs)))
    taken = rng.permuted(points[rng.integers(len(points), size=count)], axis=0)
    probes = emulator.encoding.table(np.where(is_discrete, taken, rng.random(taken.shape)))
    folds = held_out.folds[: ceil(_PROBES / len(held_out.folds[-1]))]  # More runs than probes would add little.
    in_gaps = sum(
        _total_variance(emulator.without(held_out.rows[rows], refit=False), held_out.x.iloc[rows]) for rows in folds
    )
    at_new_points = _total_variance(emulator, probes) * sum(map(len, folds)) / count
    return np.sqrt(np.divide(at_new_points, in_gaps, out=np.ones(len(at_new_points)), where=in_gaps > at_new_points))


def _total_variance(emulator: Emulator, x: pd.DataFrame) -> Array:
    """Each output's predictive variance on its modelled scale, summed over the points."""
    parts = emulator.predict(x, quiet=True).marginals
    return side_by_side((part.columns, (part.sd**2).sum(axis=0, keepdims=True)) for part in parts)[0]


def site_numbers(points: Array, rng: np.random.Generator) -> Indices:
    """Number the runs by site. Replicates and very close runs share a site, since either would give the other away.

    Neighbouring sites get consecutive numbers, from a k-d tree of the randomly rotated points. Dealing the sites to
    the folds in that order puts neighbours in different folds, so that no fold leaves a large hole in the design.
    """
    distinct, place = np.unique(points, axis=0, return_inverse=True)
    gaps, neighbours = KDTree(distinct).query(distinct, min(5, len(distinct)))
    close = np.flatnonzero(gaps[:, 1] < 0.05 * np.median(gaps[:, -1]))
    pairs = coo_array((np.ones(len(close)), (close, neighbours[close, 1])), shape=(len(distinct),) * 2)
    cluster = connected_components(pairs, directed=False)[1]
    centres = distinct[np.unique(cluster, return_index=True)[1]]
    rotated = centres @ np.linalg.qr(rng.standard_normal((points.shape[1],) * 2))[0]
    return np.argsort(KDTree(rotated, leafsize=1).indices)[cluster[place.ravel()]]


def _fold_count(emulator: Emulator, folds: int | None, sites: Indices) -> int:
    distinct = int(sites.max()) + 1
    if folds or distinct <= _FEW_SITES:
        return min(folds or distinct, distinct)
    spare = min(block.dof for block in emulator.blocks) - _LEAST_DOF  # The trend can do without this many runs.
    return min(max(FOLDS, ceil(len(sites) / max(spare, 1))), distinct)


def _affordable_workers(emulator: Emulator) -> int:
    """How many processes there are cores and memory for, each fitting an emulator like this one."""
    runs, matrices = int(emulator.runs.used.sum()), sum(len(block.posteriors) for block in emulator.blocks) + 8
    width = _NEIGHBOURS_WIDTH if isinstance(emulator.blocks[0].structure.inference, Vecchia) else runs
    each = 3e8 + 8 * runs * (matrices * width + 20 * len(emulator.outputs))
    return max(1, min(loky.cpu_count(), int(0.7 * psutil.virtual_memory().available / each)))


def _forecast_fold(runs: Runs, settings: Settings, columns: Indices, seed: int, rows: Indices) -> ForecastTable:
    """Fit without these `rows`, and forecast them.

    It takes the runs and the settings, because an emulator's matrices would be slow to send to another process.
    """
    try:
        rest = Emulator.fitted(runs.without(rows, find_levels(runs, settings.space)), settings)
    except InputError as error:
        cause = str(error).partition(" Left out as asked")[0]  # The fold left those runs out, not the user.
        raise InputError(
            f"Cannot cross-validate, because the fit fails without {runs.named(rows)}. {cause} "
            f"{'Use more folds, or validate' if len(rows) > 1 else 'Validate'} on new runs."
        ) from None
    return forecast(rest, runs, rows, columns, seed, simulate=False)
