"""Deciding whether a curve's features should be aligned before its basis is found, and how."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from emulate.emulator.data.gaps import whole_rows
from emulate.emulator.data.outputs import FIELD_FROM
from emulate.emulator.fitting.outputs.related import (
    Decomposition,
    left_out_errors,
    on_known,
    plain_model,
    shared_problem,
)
from emulate.emulator.fitting.outputs.stages import FitAll
from emulate.emulator.fitting.problem import Problem
from emulate.emulator.model.registration.landmarks import landmarks_for
from emulate.emulator.model.registration.warp import Warp, even_places, evenly
from emulate.emulator.model.structure import Alignment, Basis, Ensemble, Member, Structure
from emulate.emulator.model.transforms import OutputTransform
from emulate.gp.arrays import Array
from emulate.gp.model import Inference
from emulate_support.errors import InputError

_MOST_COMPARED = 150  # runs
_LEAST_RUNS = 8  # With fewer, one of a dozen warps would win by chance.
_LEAST_WHOLE = 0.5  # of the runs
_MARGIN = 0.75  # of the error without alignment. The best of a dozen warps wins by a little through chance alone.
_DECISIVE = 0.2  # of that error. Such a gain is worth the loss of a stretch that is too small to show in it.
_GOOD_ENOUGH = 0.1  # of the spread. A plain field with less error has no great trouble with moving features.
_DEARER_LANDMARK = 1.1  # Each further landmark has to cut the error by this factor.
_QUIET = 0.01  # of the greatest spread. Where the runs differ by less, nothing has happened yet.
# An output is spoilt if its error rises from where 90% of its variance is explained to where none is. In spreads:
_WELL, _BADLY = 0.3, 1.0
_MOST_SPOILT = 0.15  # of the outputs. A graded grid has nearly so many in the first instants of a transient.
_ABOVE_NOISE = 2.858  # times the median singular value (Gavish and Donoho 2014, for a square matrix)
_LEAST_MOVEMENT = 0.5  # in steps. Features that move by less are as good as aligned.


def aligned_field(
    whole: Problem,
    outputs: Array,
    transform: OutputTransform,
    inference: Inference,
    fit: FitAll,
) -> Structure | None:
    """The `outputs` as an aligned field, or None if they form no curve or are predicted as well without alignment."""
    settings, index = whole.settings, whole.settings.index
    is_required = settings.layout == "aligned"
    is_curve = index is not None and len(np.unique(index)) == len(index) >= FIELD_FROM
    if is_required and not is_curve:
        raise InputError(
            f'layout="aligned" needs a curve of {FIELD_FROM} outputs or more, each at a place of its own. '
            "Name them like mass_2020, or give `index`."
        )
    # The alignment rests on the runs without gaps. If those are few, a plain field's use of all counts for more.
    has_runs = (rows := whole_rows(outputs)).sum() >= max(_LEAST_RUNS, _LEAST_WHOLE * len(rows))
    if is_required and not has_runs:
        raise InputError(f'layout="aligned" needs {_LEAST_RUNS} runs without gaps, and at least half of all the runs.')
    if index is None or not is_curve or not has_runs or settings.layout == "field":
        return None
    # Values move from one output to another, so all must be on one scale.
    common = OutputTransform.of(outputs.reshape(-1, 1), transform.box_cox, transform.low, transform.high)
    # Each output's own scale keeps the digits of a tail that is lost in rounding on the common one.
    differences = transform.forward(outputs[rows]) * transform.spread / common.spread
    transform = common.column(np.zeros(len(index), dtype=int))
    whole = on_known(whole, transform.forward(outputs))
    curves = transform.forward(outputs[rows])
    if not (warp := best_warp(whole, curves, differences, index, np.inf if is_required else _MARGIN * rows.mean())):
        if is_required:
            raise InputError('No peak, front or bend moves from run to run, so leave out layout="aligned".')
        return None
    landmarks = warp.landmarks_of(curves)
    shapes, scaling = warp.aligned(curves, landmarks), OutputTransform.of(landmarks)
    centred = shapes - shapes.mean(axis=0)
    # Aligned curves vary little, so noise has components too. Their own models would take them for signal.
    sizes = np.linalg.svd(centred, compute_uv=False)
    most = int((sizes > _ABOVE_NOISE * np.median(sizes)).sum()) if settings.noise else len(sizes)
    field = Decomposition.leading(centred, most)
    # A landmark is an output like any other, and may well be easier on a logarithmic scale.
    free = replace(settings, transform="auto" if settings.is_automatic else "none")
    problems = [replace(whole, values=each[:, None], settings=free) for each in scaling.forward(landmarks).T]
    *own, rest = fit([*problems, *field.problems(whole)])
    lost = plain_model(shared_problem(whole, curves - warp.restored(shapes, landmarks), least_size=0.25, most=5))
    alignment = Alignment(warp, scaling, tuple(own[: len(problems)]), Ensemble((Member(lost),)))
    basis = Basis(field.components, tuple(own[len(problems) :]))
    return Structure(tuple(range(len(index))), transform, rest, inference, basis, alignment=alignment)


def best_warp(problem: Problem, curves: Array, differences: Array, index: Array, margin: float) -> Warp | None:
    """The warp under which quick fits best predict each of the `curves` from the others, if it beats having none.

    It must cut the error as a whole to `margin` times what it was. A modest gain must not be paid for in stretches
    that are small but predicted well, like the tail of a decay. Nor is it taken if the curves are predicted well
    as they are, since a warp blurs their ends. `differences` are the curves less a constant for each
    output.
    """
    if not np.ptp(curves, axis=0).any():
        return None
    places = even_places(index)
    even = evenly(curves, places)
    rows = np.sort(np.random.default_rng(0).permutation(len(curves))[:_MOST_COMPARED])
    sample = on_known(problem, np.where(np.isin(np.arange(len(curves)), rows)[:, None], curves, np.nan))
    spreads = differences.std(axis=0)
    # A transient begins with the axis, or at the last place before the runs first differ.
    start, trials = places[places < places[spreads > _QUIET * spreads.max()].min()].max(initial=0.0), []
    for landmarks in landmarks_for(even):
        found = landmarks.of(even)
        if np.isfinite(found).all() and np.ptp(found, axis=0).max() > _LEAST_MOVEMENT:
            misplaced = np.hstack([_landmark_errors(sample, each[:, None]) for each in found[rows].T])
            has_width = landmarks.are_moments and landmarks.count == 2
            for origin in [None, *(each for each in sorted({0.0, start}) if found.min() > each + 1 and not has_width)]:
                warp = Warp.of(landmarks, places, found, origin)
                shapes = warp.aligned(curves[rows], found[rows])
                predicted = warp.restored(shapes - _errors(sample, shapes), found[rows] - misplaced)
                trials.append((warp, curves[rows] - predicted))
    if not trials:
        return None
    warp, errors = min(trials, key=lambda each: np.linalg.norm(each[1]) * _DEARER_LANDMARK ** each[0].landmarks.count)
    plain = differences[rows] - differences[rows].mean(axis=0)
    unaligned = np.linalg.norm(_errors(sample, differences[rows]))
    ratio, has_room = np.linalg.norm(errors) / unaligned, unaligned > _GOOD_ENOUGH * np.linalg.norm(plain)
    is_worth_it = ratio < margin and (ratio < _DECISIVE or (has_room and not _spoils(sample, plain, errors)))
    return warp if is_worth_it or np.isinf(margin) else None


def _spoils(problem: Problem, values: Array, errors: Array) -> bool:
    """Whether these errors give up a stretch that a model of its own predicts well, however small it is."""
    spreads = values.std(axis=0)
    is_lost = (np.sqrt(np.mean(errors**2, axis=0)) > _BADLY * spreads) & (spreads > 0)
    if is_lost.mean() <= _MOST_SPOILT:
        return False
    own = _errors(problem, values[:, is_lost] / spreads[is_lost])
    return bool((np.sqrt(np.mean(own**2, axis=0)) < _WELL).sum() > _MOST_SPOILT * len(spreads))


def _landmark_errors(problem: Problem, values: Array) -> Array:
    """On the better of two scales. A delay or a width is often skewed, and the full search would transform it."""
    tried = [_errors(problem, values)]
    if values.min() > 0:
        tried.append(-values * np.expm1(-_errors(problem, np.log(values))))
    return min(tried, key=lambda errors: float(np.linalg.norm(errors)))


def _errors(problem: Problem, values: Array) -> Array:
    return left_out_errors(shared_problem(problem, values, least_size=0.1, most=5), values)
