"""Cross-validation: each run is predicted by an emulator that was fitted without it."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from emulate.emulator.data.encoding import Encoding, find_levels
from emulate.emulator.data.runs import Runs
from emulate.emulator.emulator import Emulator
from emulate.emulator.fitting.outputs.reach import of_outputs
from emulate.emulator.fitting.settings import Settings
from emulate.emulator.model.block import Block
from emulate.emulator.model.structure import Structure
from emulate.gp import GradientPosterior, Vecchia
from emulate.gp.arrays import Array, Indices, Mask
from emulate.gp.hyperparameters.parameters import Flat
from emulate.notices import listing
from emulate.processes import affordable_workers, in_processes
from emulate.validation.held_out.forecasts import ForecastTable, forecast, joint_columns
from emulate.validation.held_out.levels import blind_spot, input_name, stepped_inputs
from emulate.validation.held_out.runs import HeldOutRuns, own_runs
from emulate_support.errors import InputError

FOLDS = 10  # With fewer folds, each fit lacks so many runs that the error is overstated.
_FEW_SITES = 20  # Up to this many sites, each site is a fold of its own.
_FEWEST_TO_SETTLE = 1000  # With fewer sites, fitting again is quick.
_NEGLIGIBLE_OPTIMISM = 0.025
_LEAST_DOF = 3
_LEAST_LEVELS = 4  # A fold of three levels keeps two, which show no curvature. It says nothing of a fit to all three.
_NEIGHBOURS_WIDTH = 200  # The Vecchia approximation keeps fewer numbers than this for each run.


def split_into_folds(emulator: Emulator, folds: int | None, seed: int) -> HeldOutRuns:
    """The emulator's own runs, in folds that resemble new points as far as the design allows.

    A run at an inner level of a stepped input is predicted by a fit that lacks that whole level. The other runs are
    dealt by site among ordinary folds.
    """
    held_out, rng = own_runs(emulator, "cross-validation"), np.random.default_rng(seed)
    sites, stepped = site_numbers(held_out.points.to_numpy(), rng), stepped_inputs(emulator)
    by_level = {column: _level_groups(emulator, levels, len(stepped)) for column, levels in stepped.items()}
    hidden = [group for groups in by_level.values() for group in groups]
    # A run that lies at inner levels of several inputs is scored in just one of them, chosen at random.
    chances = np.array([np.full(len(sites), 1e-9), *(group * rng.uniform(1, 2, len(sites)) for group in hidden)])
    scored_in = chances.argmax(axis=0) - 1
    pairs = [(np.flatnonzero(scored_in == at), np.flatnonzero(group)) for at, group in enumerate(hidden)]
    others = np.unique(sites[scored_in < 0])
    count = min(_fold_count(emulator, folds, sites), len(others))
    for fold in range(count):
        group = np.isin(sites, others[fold::count])
        pairs.append((np.flatnonzero(group & (scored_in < 0)), np.flatnonzero(group)))
    tested = listing((input_name(emulator, column) for column, groups in by_level.items() if groups), 4)
    note = f"Whole levels of {tested} were held out, which leaves wider gaps than the emulator has to bridge."
    untested = [column for column, groups in by_level.items() if not groups]
    scored, left_out = zip(*(pair for pair in pairs if len(pair[0])), strict=True)
    found: dict[str, Any] = {"notes": (note,) * bool(tested), "blind_spot": blind_spot(emulator, untested)}
    return replace(held_out, folds=scored, left_out=left_out, **found)


def _level_groups(emulator: Emulator, levels: Indices, inputs: int) -> list[Mask]:
    """Sets of one input's inner levels, as masks of the runs. There are none if too little would be left.

    No set has two neighbouring levels, and the more `inputs` need such sets, the fewer each of them gets.
    """
    inner, points = np.arange(1, levels.max()), emulator.encode(emulator.runs.used_x)
    count = min(len(inner), max(2, FOLDS // inputs))
    groups = [np.isin(levels, inner[start::count]) for start in range(count)]
    terms = emulator.blocks[0].structure.ensemble.members[0].model.mean(points)

    def leaves_enough(group: Mask) -> bool:
        has_rank = np.linalg.matrix_rank(terms[~group]) == np.linalg.matrix_rank(terms)
        return bool(has_rank and (~group).sum() >= terms.shape[1] + _LEAST_DOF)

    return groups if levels.max() + 1 >= _LEAST_LEVELS and all(map(leaves_enough, groups)) else []


def cross_validate(emulator: Emulator, held_out: HeldOutRuns, seed: int, workers: int | None) -> ForecastTable:
    """K-fold cross-validation, in which each fold fits again whatever its own runs could have swayed."""
    pairs = zip(held_out.folds, held_out.left_out or held_out.folds, strict=True)
    rows = [(held_out.rows[scored], held_out.rows[left_out]) for scored, left_out in pairs]
    least = max(len(posterior.coefficients) for block in emulator.blocks for posterior in block.posteriors) + _LEAST_DOF
    # The cheaper fidelities have many runs, so the few that a fold lacks would hardly change their fit.
    source = emulator if _is_settled(emulator, seed) else emulator.cheaper
    settled = (emulator.encoding, source.structures) if source else None
    precedents = {} if settled else {name: emulator.block_of(name)[0].structure for name in emulator.outputs}
    given = emulator.runs, emulator.settings, settled, precedents, joint_columns(emulator), least, seed
    work = partial(_forecast_fold, *given)
    tables = in_processes(
        work, rows, workers or affordable_workers(_bytes_to_fit(emulator)), workers is None, "Cross-validating"
    )
    return ForecastTable.pooled(tables, held_out.folds)


def _is_settled(emulator: Emulator, seed: int) -> bool:
    """Whether there are so many runs that a fold can keep the hyperparameters, and need only be conditioned.

    By Akaike's rule, p hyperparameters that were fitted to n sites make the RMSE there too small by a share of p / n.
    That does not hold on a grid, where a fold lacks a whole level.
    """

    def has_enough(block: Block) -> bool:
        most = max(len(Flat(posterior.model).start) for posterior in block.posteriors)
        needed = max(_FEWEST_TO_SETTLE, most / _NEGLIGIBLE_OPTIMISM)
        return len(block.rows) > needed and site_numbers(block.points, np.random.default_rng(seed)).max() >= needed

    is_simple = not emulator.cheaper and all(b.gaps is None and not b.structure.alignment for b in emulator.blocks)
    return is_simple and all(map(has_enough, emulator.blocks)) and not stepped_inputs(emulator)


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
    most = max(len(block.rows) for block in emulator.blocks)
    # The trend can do without this many runs.
    spare = min(block.dof for block in emulator.blocks if len(block.rows) == most) - _LEAST_DOF
    return min(max(FOLDS, ceil(len(sites) / max(spare, 1))), distinct)


def _bytes_to_fit(emulator: Emulator) -> int:
    """About how much memory it takes to fit an emulator like this one."""
    runs, matrices = int(emulator.runs.used.sum()), sum(len(block.posteriors) for block in emulator.blocks) + 8
    posteriors = (posterior for block in emulator.blocks for posterior in block.posteriors)
    runs = max([runs, *(len(each.weights) for each in posteriors if isinstance(each, GradientPosterior))])
    width = _NEIGHBOURS_WIDTH if isinstance(emulator.blocks[0].structure.inference, Vecchia) else runs
    return 8 * runs * (matrices * width + 20 * len(emulator.outputs))


def _forecast_fold(
    runs: Runs,
    settings: Settings,
    settled: tuple[Encoding, tuple[Structure, ...]] | None,
    precedents: dict[Hashable, Structure],
    columns: Indices,
    least: int,
    seed: int,
    fold: tuple[Indices, Indices],
) -> ForecastTable:
    """Forecast the first set of rows in `fold`, from a fit without the second.

    What is `settled` is only conditioned on the other runs. Cheaper runs at the same inputs are left out too, since
    a new point has none. An output with gaps gets no forecast if that would leave it fewer than `least` runs.
    It takes the runs and the settings, because an emulator's matrices would be slow to send to another process.
    """
    scored, rows = fold
    levels = find_levels(runs, settings.space)
    others = runs.without(runs.with_twins(rows, levels), levels)
    kept = ~others.scarce(least)
    kept |= ~kept.any() | ~others.lacking[others.used].any(axis=0)
    try:
        rest = Emulator.fitted(
            *of_outputs(others, settings, kept), kept=settled if kept.all() else None, precedents=precedents
        )
    except InputError as error:
        cause = str(error).partition(" Left out as asked")[0]  # The fold left those runs out, not the user.
        raise InputError(
            f"Cannot cross-validate, because the fit fails without {runs.named(rows)}. {cause} "
            f"{'Use more folds, or validate' if len(rows) > 1 else 'Validate'} on new runs."
        ) from None
    tested = np.flatnonzero(np.isin(np.flatnonzero(kept), columns))
    return forecast(rest, of_outputs(runs, settings, kept)[0], scored, tested, seed, simulate=False).among(kept)
