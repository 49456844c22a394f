"""`emulate.sensitivity`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial, reduce
from itertools import islice
from typing import Any

import numpy as np

from designs.space import Seed
from emulate.analysis.intervals import integration_errors, interval
from emulate.analysis.sensitivity.expansion import Grid
from emulate.analysis.sensitivity.indices import Method, Shapley, Sobol, each_output, every_pair
from emulate.analysis.sensitivity.result import Sensitivity
from emulate.analysis.subject import Part, Subject
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array, row_blocks
from emulate.notices import suggestion
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError
from emulate_support.progress import track

_DRAWS = 200
_NEGLIGIBLE = 0.2  # an integration error of this share of the emulator's adds 2% to the whole
_RESOLUTION = 1e-6  # of an index, as the inputs' distributions are cut into cells
_MOST_IN_MATRICES = 2**24


def sensitivity(
    emulator: Emulator,
    space: Any = None,
    *,
    groups: Mapping[str, Iterable[Hashable]] | None = None,
    correlation: Any = None,
    sample: Any = None,
    outputs: Any = None,
    level: float = 0.95,
    seed: Seed = 0,
) -> Sensitivity:
    """Find out which inputs matter: each one's share of the output's variance, with an interval.

    Independent inputs get Sobol' indices. With a correlation, a sample or a constraint they get Shapley effects.

    Args:
        emulator: From `emulate.fit` or `emulate.load`.
        space: The inputs' distributions, as a `designs.Space` or a dict. An input that it leaves out keeps its entry
            in the emulator's own space, or else spans the runs. The result says what was assumed.
        groups: Sets of inputs to judge as one, such as {"geometry": ["radius", "length"]}.
        correlation: Between the inputs' normal scores: {("a", "b"): 0.6}, a labelled table, or a square array.
        sample: A table of inputs, in place of `space` and `correlation`.
        outputs: The name or names to analyse; by default all.
        level: The probability that an interval holds the simulator's own figure.
        seed: The same seed gives the same result.
    """
    subject = Subject.of(emulator, space, correlation, sample, outputs, level, seed)
    return _analyse(subject, _read_groups(groups or {}, emulator.inputs))


def _read_groups(groups: Mapping[str, Any], inputs: list[Hashable]) -> dict[str, list[Hashable]]:
    if not isinstance(groups, Mapping):
        raise InputError("Give the groups by name, as in {'geometry': ['radius', 'length']}.")
    members: dict[str, list[Any]] = {
        name: [each] if isinstance(each, str | int) else list(each) for name, each in groups.items()
    }
    for group, names in members.items():
        for name in names or [None]:
            if name not in inputs:
                raise InputError(f"The group {group!r} has {name!r}, which is no input. {suggestion(name, inputs)}")
    return members


def _analyse(subject: Subject, groups: dict[str, list[Hashable]]) -> Sensitivity:
    names = subject.emulator.inputs
    sets = np.vstack(
        [np.eye(len(names), dtype=bool), *([name in group for name in names] for group in groups.values())]
    )
    method: Callable[..., Method] = partial(Sobol, grid=Grid(subject.independent)) if subject.independent else Shapley
    estimates, positions, pooled = [], [], []
    tables: dict[Hashable, Array] = {}
    with blas_threads_for(len(subject.emulator.runs.x)):
        for part in subject.parts(_DRAWS, "Sensitivity"):
            effects, changes = _estimate(subject, part, method(subject, sets, part.paths, part.columns[part.stations]))
            effects[:, subject.run_variances[part.positions] == 0] = 0.0
            at_stations = _table(effects[:, part.stations], changes, subject.level).swapaxes(0, 1)
            tables |= dict(zip(subject.outputs[part.positions[part.stations]], at_stations, strict=True))
            estimates.append(_as_shares(effects))
            positions.append(part.positions)
            # Outputs of different kinds count equally, and a curve's count by their variances.
            weights = np.divide(1.0, 1.0 if subject.is_curve else effects[0], where=effects[0] > 0, out=0 * effects[0])
            pooled.append((effects @ weights, changes @ (part.weights * weights[part.stations])))
    effects, changes = (np.sum(each, axis=0)[..., None] for each in zip(*pooled, strict=True))
    overall = _table(effects, changes, subject.level)[:, 0]
    by_output = np.hstack(estimates)[:, np.argsort(np.concatenate(positions))]
    only_part = part if len(subject.outputs) == 1 else None
    return Sensitivity(subject, groups, overall, by_output, tables, partial(_analyse, groups=groups), only_part)


def _estimate(subject: Subject, part: Part, method: Method) -> tuple[Array, Array]:
    """The effects on every column; and at the stations, two sets of draws of their errors.

    A path is rougher than the central surface, which adds to every effect. The first set leaves that out, as the
    simulator may be as smooth as the surface: an input can have no effect at all.
    """
    linear, quadratic = (change.swapaxes(0, 1) for change in method.changes())

    def is_enough(replicates: list[Array]) -> bool:
        are_many = len(replicates) >= subject.inputs.fewest_replicates
        return are_many and _is_settled(np.array(replicates), linear + quadratic)

    is_linear_field = len(part.stations) < len(part.columns) and part.paths.block.transform.is_linear
    fits = len(part.paths.block.mixing.loadings) ** 2 * method.effect_count <= _MOST_IN_MATRICES
    effects, replicates = (_by_latent_functions if is_linear_field and fits else _by_columns)(part, method, is_enough)
    linear = linear + integration_errors(np.array(replicates), _DRAWS, subject.rng(6))
    return effects, np.array([linear, linear + quadratic])


def _by_columns(part: Part, method: Method, is_enough: Callable[[list[Array]], bool]) -> tuple[Array, list[Array]]:
    """The effects on every column, and their replicates at the stations."""
    replicates = []
    for replicate in method.replicates(method.central, each_output):
        replicates.append(replicate)
        if is_enough(replicates):
            break
    if len(part.stations) == len(part.columns):
        return np.mean(replicates, axis=0), replicates
    sums = []
    for batch in track(row_blocks(len(part.columns), 1, 2048), "Outputs"):
        again = method.replicates(partial(part.paths.central, columns=part.columns[batch]), each_output)
        sums.append(reduce(np.add, islice(again, len(replicates))))
    return np.hstack(sums) / len(replicates), replicates


def _by_latent_functions(
    part: Part, method: Method, is_enough: Callable[[list[Array]], bool]
) -> tuple[Array, list[Array]]:
    """The same for a field without a transform, from the effects between its few latent functions."""
    loadings = (part.paths.block.mixing.loadings * part.paths.block.transform.spread)[:, part.columns]

    def mapped(matrices: Array, loadings: Array) -> Array:
        return np.array([each_output(matrix @ loadings, loadings) for matrix in matrices])

    total, replicates = np.zeros(1), []
    for matrices in method.replicates(part.paths.block.latent_mean, every_pair):
        total = total + matrices
        replicates.append(mapped(matrices, loadings[:, part.stations]))
        if is_enough(replicates):
            break
    return mapped(total / len(replicates), loadings), replicates


def _is_settled(replicates: Array, changes: Array) -> bool:
    """Whether the error of integration is negligible in every index, beside its own or the largest uncertainty."""
    mean = replicates.mean(axis=0)
    integration, emulator = (_as_shares(each)[:, 1:].std(axis=0) for each in (replicates, mean + changes))
    allowed = _NEGLIGIBLE * np.maximum(emulator, emulator.max(axis=0) / 3) + _RESOLUTION
    return not (integration / np.sqrt(len(replicates) - 1) > allowed).any()


def _as_shares(effects: Array) -> Array:
    """The variance stays as it is, and the other effects become shares of it: NaN if there is none."""
    variance = effects[..., :1, :]
    shares = np.clip(effects[..., 1:, :] / np.where(variance > 0, variance, np.nan), 0.0, 1.0)
    return np.concatenate([variance, shares], axis=-2)


def _table(effects: Array, changes: Array, level: float) -> Array:
    """For each effect and output: estimate, low and high, and the effect itself averaged over the paths."""
    drawn = _as_shares(effects + changes)
    anything = np.arange(changes.shape[1])[:, None, None] % 2  # in place of a draw that has no variance to share
    table = interval(_as_shares(effects), level, *np.where(np.isnan(drawn), anything, drawn))
    table[1:] = np.clip(table[1:] + _RESOLUTION * np.array([0, -1, 1]), 0.0, 1.0)
    return np.maximum(np.dstack([table, effects + (changes[1] - changes[0]).mean(axis=0)]), 0.0)
