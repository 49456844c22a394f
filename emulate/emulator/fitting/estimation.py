"""From runs and settings to fitted structures."""

from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from emulate import gp
from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.gaps import by_pattern, whole_rows
from emulate.emulator.data.outputs import FIELD_FROM
from emulate.emulator.data.runs import Runs
from emulate.emulator.fitting import solvers
from emulate.emulator.fitting.automatic.ensemble import followed_recipes, shared_recipes
from emulate.emulator.fitting.automatic.repeating import can_follow
from emulate.emulator.fitting.box_cox import LearnedBoxCox
from emulate.emulator.fitting.ensembles import fit_each, fit_ensemble
from emulate.emulator.fitting.outputs.alignment import aligned_field
from emulate.emulator.fitting.outputs.anchors import anchored
from emulate.emulator.fitting.outputs.links import can_link, linked
from emulate.emulator.fitting.outputs.quantities import by_quantity
from emulate.emulator.fitting.outputs.reach import SPARE_RUNS
from emulate.emulator.fitting.outputs.related import decompose, on_known, shared_problem
from emulate.emulator.fitting.outputs.stages import staged
from emulate.emulator.fitting.problem import Problem
from emulate.emulator.fitting.settings import Settings
from emulate.emulator.fitting.trend import regression_mean
from emulate.emulator.model.conditioning.gradients import encoded_gradients
from emulate.emulator.model.structure import Basis, Ensemble, Structure
from emulate.emulator.model.transforms import BoxCox, OutputTransform
from emulate.gp.arrays import Array, Indices
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError


def estimate(
    runs: Runs,
    settings: Settings,
    encoding: Encoding,
    starts: Mapping[Hashable, pd.Series],
    executor: Executor | None,
    is_built_on: bool = False,
    precedents: Mapping[Hashable, Structure] | None = None,
) -> tuple[Structure, ...]:
    """For runs of one fidelity. `starts` holds, by output, earlier lengths in the user's units.

    A dearer fidelity builds on a field through its principal components, so one that `is_built_on` keeps to those.
    `precedents` holds, by output, what was fitted to these runs and a few more. The search follows it if it can.
    """
    if is_built_on and settings.layout == "aligned":
        raise InputError('Several fidelities cannot go with layout="aligned". Leave that option out.')
    return by_quantity(runs, settings, partial(_structures, encoding, starts, executor, is_built_on, precedents or {}))


def _structures(
    encoding: Encoding,
    starts: Mapping[Hashable, pd.Series],
    executor: Executor | None,
    is_built_on: bool,
    precedents: Mapping[Hashable, Structure],
    runs: Runs,
    settings: Settings,
) -> tuple[Structure, ...]:
    """For one curve or field, or for single outputs."""
    points, outputs, names = encoding.encode(runs.used_x), runs.y.to_numpy()[runs.used], runs.y.columns
    # Sorting makes every sample, fold and rounding error the same, whatever the order of the rows.
    order = np.lexsort([*outputs.T, *points.T])
    points, outputs = points[order], outputs[order]
    mean = regression_mean(settings.trend, encoding, points)
    least = mean(points[:1]).shape[1] + SPARE_RUNS
    runs.require(least, "for this trend. Add runs, or choose a simpler trend")
    whole = Problem(points, output_scaling(outputs, settings).forward(outputs), encoding, mean, settings)
    with blas_threads_for(len(points)):
        if field := _field(whole, outputs, names, least, executor, is_built_on, precedents.get(names[0])):
            return (field,)
        sds = [None] * len(names) if runs.sds is None else runs.sds[runs.used][order].T
        problems, parts = {}, []
        for columns in by_pattern(outputs):  # Each set is fitted as if the outputs with other gaps were not there.
            rows = whole_rows(outputs[:, columns])
            part = on_known(whole, whole.values[:, columns])
            singles = (precedents.get(name) for name in names[columns] if name not in runs.gradients)
            own = [each.ensemble for each in singles if each and len(each.columns) == 1]
            followed = (
                dict(zip(columns, own, strict=True)) if len(own) == len(columns) and can_follow(part, own) else {}
            )
            parts.append(part := _with_shared_recipes(part, list(followed.values())))
            for j in columns.tolist():
                noise = None if sds[j] is None else np.compress(rows, sds[j])
                y, positions = outputs[rows][:, [j]], np.flatnonzero(runs.used)[order][rows]
                gradients = encoded_gradients(runs, positions, j, encoding, output_scaling(y, settings))
                problem = _one_output(part, y, noise, starts.get(names[j]))
                problems[j] = replace(problem, gradients=gradients, precedent=followed.get(j))
        structures = []
        for column, (ensemble, box_cox) in enumerate(fit_each([problems[j] for j in range(len(names))], executor)):
            y = outputs[whole_rows(outputs[:, [column]])][:, [column]]
            transform = output_scaling(y, settings, settings.bounds.get(names[column], ()), box_cox)
            structures.append(Structure((column,), transform, ensemble, _inference(problems[column], len(names))))
        if can_link(settings, len(names)):
            structures = linked(
                structures, whole, parts, outputs, partial(output_scaling, settings=settings), fit_ensemble
            )
    return tuple(structures)


def _inference(problem: Problem, outputs: int) -> gp.Inference:
    return solvers.for_posteriors(problem.settings, len(problem.points), problem.size, min(outputs, FIELD_FROM))


def _with_shared_recipes(part: Problem, precedents: Sequence[Ensemble] = ()) -> Problem:
    if not part.settings.is_automatic or part.values.shape[1] == 1 or part.settings.noise:
        return part
    shared = shared_problem(part, part.values).thinned(solvers.MOST_SEARCHED)
    if precedents:
        return replace(part, followed_shared=followed_recipes(shared, precedents))
    return replace(part, shared_recipes=shared_recipes(shared))


def _following(problems: list[Problem], field: Structure | None) -> list[Problem]:
    """The problems of a field's components and of the rest, each with its counterpart in an earlier `field`."""
    if not (field and field.basis) or field.basis.anchors is not None or field.alignment or field.stages:
        return problems
    own = [*field.basis.ensembles, *[None] * len(problems)][: len(problems) - 1]
    pairs = zip(problems, [*own, field.ensemble], strict=True)
    return [replace(each, precedent=old) if old and can_follow(each, [old]) else each for each, old in pairs]


def _field(
    whole: Problem,
    outputs: Array,
    names: pd.Index,
    least: int,
    executor: Executor | None,
    is_built_on: bool,
    precedent: Structure | None,
) -> Structure | None:
    """All the outputs as one field, or None if they are to be fitted one by one."""
    settings = whole.settings
    is_uniform = (
        settings.transform != "boxcox"
        and settings.noise != "known"
        and len({settings.bounds.get(name) for name in names}) == 1
    )
    if settings.layout in ("field", "aligned") and not is_uniform:
        raise InputError('A field takes the same bounds for all its outputs, and no transform but "log".')
    is_wanted = settings.layout in ("field", "aligned") or (settings.layout == "auto" and len(names) >= FIELD_FROM)
    if not (is_wanted and is_uniform and np.nan_to_num(whole.values).any()):
        return None

    def fit(problems: list[Problem]) -> list[Ensemble]:
        return [ensemble for ensemble, _ in fit_each(problems, executor)]

    columns, inference = tuple(range(len(names))), _inference(whole, len(names))
    transform = output_scaling(outputs, settings, settings.bounds.get(names[0], ()))
    if not is_built_on and (aligned := aligned_field(whole, outputs, transform, inference, fit)):
        return aligned
    if np.isnan(outputs).any():
        found, empty = staged(whole, least, settings.layout == "auto", fit), Basis(np.empty((0, len(names))), ())
        return found and Structure(columns, transform, found[0], inference, empty, stages=found[1])
    if field := decompose(whole, settings.layout == "auto"):
        *own, rest = fit(_following(field.problems(whole), precedent))
        return Structure(columns, transform, rest, inference, Basis(field.components, tuple(own)))

    def fit_outputs(chosen: Indices) -> list[Ensemble]:
        part = _with_shared_recipes(whole)
        return fit([_one_output(part, outputs[:, [column]], None, None) for column in chosen])

    parts = None if is_built_on else anchored(whole, transform.spread, fit_outputs)
    return parts and Structure(columns, transform, parts[0], inference, parts[1])


def _one_output(whole: Problem, y: Array, sds: Array | None, lengths: pd.Series | None) -> Problem:
    scaling = output_scaling(y, whole.settings)
    problem = replace(whole, values=scaling.forward(y), zero=float(scaling.forward(np.zeros(1))[0]))
    if sds is not None:
        problem = replace(problem, noise=(sds * scaling.slope(y)[:, 0]) ** 2)
    if lengths is None:
        return problem
    spans = whole.encoding.axes()["span"]
    return replace(problem, start=(lengths / spans).reindex(spans.index).fillna(1.0).to_numpy(dtype=float))


def output_scaling(
    y: Array, settings: Settings, bounds: Sequence[float] = (), box_cox: LearnedBoxCox | None = None
) -> OutputTransform:
    if settings.transform == "log":
        return OutputTransform.of(
            y, BoxCox(0.0, 1.0, 0.0, 1e-6 * float(np.nanmin(y)), 1e2 * float(np.nanmax(y))), *bounds
        )
    return OutputTransform.of(y, box_cox.transform_of(y) if box_cox else None, *bounds)
