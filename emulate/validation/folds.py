"""Cross-validation: each run is predicted by an emulator that was fitted without it."""

import io
import time
from collections.abc import Generator
from contextlib import closing, redirect_stderr
from math import ceil

import loky
import numpy as np
import pandas as pd
import psutil
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

from designs.errors import InputError, whole_number
from emulate.emulator.emulator import Emulator
from emulate.emulator.prediction import side_by_side
from emulate.gp.arrays import Array, Indices
from emulate.progress import track
from emulate.validation.evidence import Evidence, scaled_inputs
from emulate.validation.forecasts import Sheet, forecast, joint_columns

FOLDS = 10  # with fewer, each fit lacks so many runs that the error is overstated
_FEW_SITES = 20  # up to here each site is a fold
_LEAST_DOF = 3
_PROBES = 1000
_WORTH_PROCESSES = 8.0  # seconds of work; starting them takes about three


def cross_validate(
    emulator: Emulator, folds: int | str | None, seed: int, workers: int | None
) -> tuple[Evidence, Sheet]:
    runs, refit = emulator.runs, folds != "loo"
    used = np.flatnonzero(runs.used)
    x = runs.x.iloc[used]
    points = scaled_inputs(emulator, x)
    sites = site_numbers(points.to_numpy(), np.random.default_rng(seed))
    count = _fold_count(emulator, folds, sites)
    held_out = [np.flatnonzero(sites % count == fold) for fold in range(count)]
    with closing(_each_fold(emulator, [used[rows] for rows in held_out], refit, seed, workers)) as results:
        by_fold = [next(results) for _ in track(held_out, "Cross-validating")]
    evidence = Evidence(
        "cross-validation" if refit else "leave-one-out",
        *(x, used, points, np.zeros(len(x), dtype=bool), len(x), tuple(held_out), (), {}),
    )
    return evidence, Sheet.pooled(by_fold, held_out)


def gap_factors(emulator: Emulator, evidence: Evidence, seed: int) -> Array:
    """For each output, what the held-out runs' RMSE must be multiplied by to describe new points.

    Taking a run from a space-filling design leaves a gap twice as wide as any that the emulator has to bridge. The
    factor is the emulator's own view of that at fixed parameters: its typical standard deviation across the runs' box,
    over that at the held-out runs. It stops at 1, as runs that do not fill their box are not meant to cover it.
    """
    if evidence.method != "cross-validation":
        return np.ones(len(emulator.outputs))
    rng, points = np.random.default_rng(seed), evidence.points.to_numpy()
    is_discrete = (evidence.points.nunique().to_numpy() <= 2) | emulator.encoding.categorical[emulator.encoding.active]
    count = min(_PROBES, max(_PROBES // 10, 10**7 // len(emulator.outputs)))
    taken = rng.permuted(points[rng.integers(len(points), size=count)], axis=0)
    probes = emulator.encoding.table(np.where(is_discrete, taken, rng.random(taken.shape)))
    in_gaps = sum(
        _total_variance(emulator.without(evidence.rows[rows], refit=False), evidence.x.iloc[rows])
        for rows in evidence.folds
    )
    at_new_points = _total_variance(emulator, probes) * len(points) / count
    return np.sqrt(np.divide(at_new_points, in_gaps, out=np.ones(len(at_new_points)), where=in_gaps > at_new_points))


def _total_variance(emulator: Emulator, x: pd.DataFrame) -> Array:
    """Each output's, on its modelled scale."""
    parts = emulator.predict(x, quiet=True).marginals
    return side_by_side((part.columns, (part.sd**2).sum(axis=0, keepdims=True)) for part in parts)[0]


def site_numbers(points: Array, rng: np.random.Generator) -> Indices:
    """A number for each run. Replicates and close pairs share one, since either would give the other away.

    Neighbouring sites get neighbouring numbers, so that dealing them out leaves no fold a large hole to fill.
    """
    distinct, place = np.unique(points, axis=0, return_inverse=True)
    gaps, neighbours = KDTree(distinct).query(distinct, min(5, len(distinct)))
    close = np.flatnonzero(gaps[:, 1] < 0.05 * np.median(gaps[:, -1]))
    links = coo_array((np.ones(len(close)), (close, neighbours[close, 1])), shape=(len(distinct),) * 2)
    cluster = connected_components(links, directed=False)[1]
    centres = distinct[np.unique(cluster, return_index=True)[1]]
    turned = centres @ np.linalg.qr(rng.standard_normal((points.shape[1],) * 2))[0]
    return np.argsort(KDTree(turned, leafsize=1).indices)[cluster[place.ravel()]]


def _fold_count(emulator: Emulator, folds: int | str | None, sites: Indices) -> int:
    distinct = int(sites.max()) + 1
    if folds == "loo" or (folds is None and distinct <= _FEW_SITES):
        return distinct
    if isinstance(folds, str):
        raise InputError(f'folds must be a whole number, or "loo" for leave-one-out, not {folds!r}.')
    if folds is not None:
        return min(whole_number(folds, "folds", 2), distinct)
    spare = min(block.dof for block in emulator.blocks) - _LEAST_DOF  # runs that the trend can do without
    return min(max(FOLDS, ceil(len(sites) / max(spare, 1))), distinct)


def _each_fold(
    emulator: Emulator, held_out: list[Indices], refit: bool, seed: int, workers: int | None
) -> Generator[Sheet, None, None]:
    """The folds' forecasts in order. Unless `workers` is given, the first fold shows whether processes would pay."""
    if workers is None:
        started = time.perf_counter()
        yield _fold(emulator, held_out[0], refit, seed)
        held_out = held_out[1:]
        workers = _room(emulator) if (time.perf_counter() - started) * len(held_out) > _WORTH_PROCESSES else 1
    workers = min(whole_number(workers, "workers"), len(held_out))
    if workers == 1:
        yield from (_fold(emulator, rows, refit, seed) for rows in held_out)
        return
    pool = loky.ProcessPoolExecutor(workers)  # unlike the standard pool, it needs no guard in the user's script
    futures = [pool.submit(_fold_in_process, emulator, rows, refit, seed) for rows in held_out]
    try:
        yield from (future.result() for future in futures)
    finally:
        pool.shutdown(kill_workers=not all(future.done() for future in futures))


def _room(emulator: Emulator) -> int:
    """How many processes there are cores and memory for. Each holds the emulator, and a second as it is fitted."""
    matrices = 2 * sum(len(block.posteriors) for block in emulator.blocks) + 8
    runs = int(emulator.runs.used.sum())
    each = 3e8 + 8 * runs * (matrices * runs + 20 * len(emulator.outputs))
    return max(1, min(loky.cpu_count(), int(0.7 * psutil.virtual_memory().available / each)))


def _fold(emulator: Emulator, rows: Indices, refit: bool, seed: int) -> Sheet:
    runs = emulator.runs
    try:
        rest = emulator.without(rows, refit=refit)
    except InputError as error:
        cause = str(error).partition(" Left out as asked")[0]  # by the fold, not by the user
        raise InputError(
            f"Cannot cross-validate, because the fit fails without {runs.named(rows)}. {cause} "
            f"{'Use more folds, or validate' if len(rows) > 1 else 'Validate'} on new runs."
        ) from None
    return forecast(rest, runs, rows, joint_columns(emulator), seed, simulate=False)


def _fold_in_process(emulator: Emulator, rows: Indices, refit: bool, seed: int) -> Sheet:
    """With one thread and no progress bar, as the other processes share the cores and the terminal."""
    with threadpool_limits(1), redirect_stderr(io.StringIO()):
        return _fold(emulator, rows, refit, seed)
