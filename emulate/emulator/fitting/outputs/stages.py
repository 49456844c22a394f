"""Splitting a field with gaps into stages, each of which is fitted to the runs that have all of its outputs.

An output of a later stage is modelled as a multiple of the nearest output of an earlier one, plus a remainder. So the
runs that ended early still say where a curve has got to, and draws have no jump between stages. This factors the joint
distribution as is usual for monotone missing data (Anderson 1957). No missing value is made up.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from emulate.emulator.data.gaps import by_pattern, whole_rows
from emulate.emulator.fitting.outputs.related import (
    Decomposition,
    decompose,
    left_out_errors,
    on_known,
    plain_model,
    shared_problem,
)
from emulate.emulator.fitting.problem import Problem
from emulate.emulator.model.structure import Basis, Ensemble, Member, Stage
from emulate.gp.arrays import Array, Indices, Mask
from emulate_support.errors import InputError

_MOST_WITH_COMPONENTS = 12  # stages; each takes about half as long to fit as a whole field
MOST_STAGES = 200
# The first of these splits that can be had is taken. Each gives the least share of an output's runs that its stage
# must rest on, and the most stages that this is worth.
_SPLITS = (1.0, 3), (0.75, _MOST_WITH_COMPONENTS), (0.5, MOST_STAGES), (0.0, MOST_STAGES)

FitAll = Callable[[list[Problem]], Sequence[Ensemble]]


def staged(
    whole: Problem, least: int, separate_allowed: bool, fit: FitAll
) -> tuple[Ensemble, tuple[Stage, ...]] | None:
    """A plain model and the stages of a field, or None if the outputs are better fitted one by one.

    Every stage rests on at least `least` runs.
    """
    groups = split(whole.values, least)
    widest = on_known(whole, whole.values[:, max(groups, key=len)])
    if separate_allowed and np.ptp(widest.values, axis=0).any() and decompose(widest, True) is None:
        return None
    rests_on, stages = np.zeros(whole.values.shape, dtype=bool), []
    for columns in groups:
        rows = whole_rows(whole.values[:, columns])
        donors, multiples = _regression(whole, columns, np.flatnonzero(rests_on[rows].all(axis=0)))
        part = on_known(whole, whole.values[:, columns] - multiples * whole.values[:, donors])
        basis = Decomposition.without_components(part.values)
        if len(groups) <= _MOST_WITH_COMPONENTS and np.ptp(part.values, axis=0).any():
            basis = decompose(part, False) or basis
        *own, rest = (_widened(each, int(multiples.any()), len(part.points)) for each in fit(basis.problems(part)))
        stages.append(Stage(columns, donors, multiples, rest, Basis(basis.components, tuple(own))))
        rests_on[np.ix_(rows, columns)] = True
    return Ensemble((Member(plain_model(shared_problem(widest, widest.values))),)), tuple(stages)


def split(values: Array, least: int) -> list[Indices]:
    """The columns of each stage, those with the most runs first."""
    patterns = [(columns, whole_rows(values[:, columns[:1]])) for columns in by_pattern(values)]
    for share, most in _SPLITS:
        if groups := _grouped(patterns, share, least, most):
            return groups
    raise InputError(
        f"The outputs' gaps are too scattered: they do not fall into {MOST_STAGES} sets that each have {least} runs "
        "without a gap. Fill the gaps, or leave out the runs or the outputs that have the most."
    )


def _grouped(patterns: list[tuple[Indices, Mask]], share: float, least: int, most: int) -> list[Indices]:
    """Each pattern joins the first group that then keeps enough runs. The answer is empty if that makes too many."""
    members, common, needed = list[list[Indices]](), list[Mask](), list[float]()
    for columns, rows in patterns:
        at = next((at for at, kept in enumerate(common) if (kept & rows).sum() >= needed[at]), len(members))
        if at == most:
            return []
        if at == len(members):
            members.append([])
            common.append(rows)
            needed.append(max(share * rows.sum(), least))
        members[at].append(columns)
        common[at] = common[at] & rows
    return [np.sort(np.concatenate(each)) for each in members]


def _widened(ensemble: Ensemble, multiples: int, runs: int) -> Ensemble:
    """Allows for the same runs having chosen each output's multiple, by Akaike's final prediction error."""
    optimism = (runs - 1 + multiples) / (runs - 1 - multiples)
    return replace(ensemble, variance_inflation=optimism * ensemble.variance_inflation)


def _regression(whole: Problem, columns: Indices, earlier: Indices) -> tuple[Indices, Array]:
    """For each of the columns, the nearest of the `earlier` ones and the multiple of it to take away.

    The multiples come from a regression of leave-one-out errors, and are shrunk to zero where chance could give them.
    """
    if not len(earlier):
        return columns, np.zeros(len(columns))
    above = np.searchsorted(earlier, columns)
    before, after = earlier[np.maximum(above - 1, 0)], earlier[np.minimum(above, len(earlier) - 1)]
    donors = np.where(columns - before <= after - columns, before, after)
    part = on_known(whole, whole.values[:, np.r_[columns, donors]])
    if not np.ptp(part.values, axis=0).any():
        return donors, np.zeros(len(columns))
    own, given = np.hsplit(left_out_errors(shared_problem(part, part.values), part.values), 2)
    varies = np.ptp(np.hsplit(part.values, 2)[1], axis=0) > 0
    multiples = varies * (own * given).sum(axis=0) / ((given**2).sum(axis=0) + 1e-300)
    explained, left = (np.sum(each**2, axis=0) for each in (multiples * given, own - multiples * given))
    return donors, multiples * np.maximum(1 - left / (len(own) - 2) / (explained + 1e-300), 0.0)
