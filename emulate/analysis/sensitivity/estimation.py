"""`emulate.sensitivity`: Sobol' indices or Shapley effects, with intervals from sample paths."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial, reduce
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from designs.space import Seed
from emulate.analysis.intervals import integration_errors, interval
from emulate.analysis.scope import OutputPaths, Scope
from emulate.analysis.sensitivity.expansion import Grid
from emulate.analysis.sensitivity.indices import Estimator, Shapley, Sobol, each_output, every_pair
from emulate.analysis.sensitivity.result import Sensitivity
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array, row_blocks
from emulate.notices import suggestion
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError
from emulate_support.progress import track, working

_DRAWS = 200
_NEGLIGIBLE = 0.2  # an integration error of this share of the emulator's adds 2% to the whole
_UNSEEN_TERMS = 3  # a slope, a bend and a twist are what the runs could still hide of an input's effect
_RESOLUTION = 1e-6  # no index is known better than this, since the inputs' distributions are cut into cells
_CLOSE_ENOUGH = 1e-4  # no decision turns on a smaller error in a share, so integration stops there
_MOST_IN_MATRICES = 2**24

_Stop: TypeAlias = Callable[[list[Array]], bool]
"""Whether the replicates so far are enough."""


@working("Sensitivity")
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

    This is variance-based global sensitivity analysis. Independent inputs get Sobol' indices (Sobol' 1993). For an
    output Y and an input X_i, with X_-i for all the other inputs, they are

        first order = Var(E[Y | X_i]) / Var(Y)        total = E[Var(Y | X_-i)] / Var(Y)

    With a correlation, a sample or a constraint, the inputs get Shapley effects (Song, Nelson & Staum 2016).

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

    Returns:
        Tables of the shares, each with an estimate and an interval. It also prints and plots itself.

    Examples:
        >>> import designs, emulate
        >>> space = designs.Space({"a": (0, 1), "b": (0, 1)})
        >>> x = designs.sobol(space, 16)
        >>> em = emulate.fit(x, (2 * x["a"] + x["b"] ** 2).rename("y"), space=space, kernel="matern52")
        >>> shares = emulate.sensitivity(em)
        >>> shares.ranking()
        ['a', 'b']
        >>> shares.first_order["estimate"].round(1).tolist()
        [0.8, 0.2]
    """
    scope = Scope.of(emulator, space, correlation, sample, outputs, level, seed)
    return _analyse(scope, _read_groups(groups or {}, emulator.inputs))


def _read_groups(groups: Mapping[str, Any], inputs: list[Hashable]) -> dict[str, list[Hashable]]:
    if not isinstance(groups, Mapping):
        raise InputError("Give the groups by name, as in {'geometry': ['radius', 'length']}.")
    members: dict[str, list[Any]] = {}
    for group, given in groups.items():
        members[group] = [given] if isinstance(given, str | int) else list(given)
        for name in members[group] or [None]:
            if name not in inputs:
                raise InputError(f"The group {group!r} has {name!r}, which is no input. {suggestion(name, inputs)}")
    return members


def _analyse(scope: Scope, groups: dict[str, list[Hashable]]) -> Sensitivity:
    names = scope.emulator.inputs
    in_groups = ([name in group for name in names] for group in groups.values())
    sets = np.vstack([np.eye(len(names), dtype=bool), *in_groups])
    for repeat, source in scope.repeats.items():  # a group that has one of the two has the quantity
        sets[len(names) :, source] |= sets[len(names) :, repeat]
    kind: Callable[..., Estimator] = partial(Sobol, grid=Grid(scope.independent)) if scope.independent else Shapley
    estimates, positions, pooled = [], [], []
    tables: dict[Hashable, Array] = {}
    with blas_threads_for(len(scope.emulator.runs.x)):
        for part in scope.paths_by_block(_DRAWS, "Sensitivity"):
            chosen = part.representatives
            effects, changes = _estimate(scope, part, kind(scope, sets, part.paths, part.columns[chosen]))
            effects[:, scope.run_variances[part.positions] == 0] = 0.0
            with_intervals = _table(effects[:, chosen], changes, scope.level).swapaxes(0, 1)
            tables |= dict(zip(scope.outputs[part.positions[chosen]], with_intervals, strict=True))
            estimates.append(_as_shares(effects))
            positions.append(part.positions)
            # Outputs of different kinds count equally, and a curve's count by their variances.
            weights = np.divide(
                1.0, 1.0 if scope.is_one_quantity else effects[0], where=effects[0] > 0, out=0 * effects[0]
            )
            pooled.append((effects @ weights, changes @ (part.weights * weights[chosen])))
    effects, changes = (np.sum(each, axis=0)[..., None] for each in zip(*pooled, strict=True))
    overall = _table(effects, changes, scope.level)[:, 0]
    if len(varying := [(own, drawn) for own, drawn in pooled if own[0] > 0]) > 1:
        # Each block has paths of its own, but related outputs err together. Averaging the ends allows for the worst.
        ends = [_table(own[:, None], drawn[..., None], scope.level)[1:, 0, 1:3] for own, drawn in varying]
        overall[1:, 1:3] = np.average(ends, axis=0, weights=[own[0] for own, _ in varying])
    by_output = np.hstack(estimates)[:, np.argsort(np.concatenate(positions))]
    only_part = part if len(scope.outputs) == 1 else None
    return Sensitivity(scope, groups, overall, by_output, tables, partial(_analyse, groups=groups), only_part)


def _estimate(scope: Scope, part: OutputPaths, estimator: Estimator) -> tuple[Array, Array]:
    """The effects on every column, and three sets of draws of their errors at the representative columns.

    A path is rougher than the median prediction, and that adds to every effect. The second set includes this addition.
    The first leaves it out, because the simulator may be as smooth as the prediction and an input may have no effect.
    The third allows for effects that are too small for the runs to show, which the fit takes to be absent.
    """
    linear, quadratic = estimator.changes().swapaxes(1, 2)
    # The fit may narrow its error bars to suit most points. A variance is ruled by the few worst, so that is undone.
    linear = linear / min(1.0, *(each.ensemble.variance_inflation or 1.0 for each in part.paths.block.processes)) ** 0.5

    def is_enough(replicates: list[Array]) -> bool:
        are_many = len(replicates) >= scope.inputs.fewest_replicates
        return are_many and _is_settled(np.array(replicates), linear + quadratic)

    is_linear_field = len(part.representatives) < len(part.columns) and part.paths.block.transform.is_linear
    is_linear_field &= part.paths.block.mixing.is_linear
    fits = len(part.paths.block.mixing.loadings) ** 2 * estimator.effect_count <= _MOST_IN_MATRICES
    integrate = _by_latent_functions if is_linear_field and fits else _by_columns
    effects, replicates = integrate(part, estimator, is_enough)
    linear = linear + integration_errors(np.array(replicates), _DRAWS, scope.rng(6))
    unseen = _unseen_effects(effects[:, part.representatives], quadratic[:, 0].mean(axis=0), part, scope.rng(8))
    return effects, np.array([linear, linear + quadratic, unseen])


def _unseen_effects(effects: Array, error_variance: Array, part: OutputPaths, rng: np.random.Generator) -> Array:
    """Draws of how far each effect lies below one that would be lost among the emulator's errors, if it does.

    With n runs and an error variance v, a regression on k idle terms finds an effect of v / n times a chi-square with k
    degrees of freedom. So the runs cannot show that an effect is smaller than that.
    """
    unseen = rng.chisquare(_UNSEEN_TERMS, (_DRAWS, 1, 1)) * error_variance / len(part.paths.block.points)
    changes = np.maximum(unseen - effects, 0.0)
    changes[:, 0] = 0.0  # the whole variance
    return changes


def _by_columns(part: OutputPaths, estimator: Estimator, is_enough: _Stop) -> tuple[Array, list[Array]]:
    """The effects on every column, and their replicates at the representative columns."""
    replicates = []
    for replicate in estimator.replicates(estimator.central, each_output):
        replicates.append(replicate)
        if is_enough(replicates):
            break
    if len(part.representatives) == len(part.columns):
        return np.mean(replicates, axis=0), replicates
    sums = []
    for batch in track(row_blocks(len(part.columns), 1, 2048), "Outputs"):
        again = estimator.replicates(partial(part.paths.central, columns=part.columns[batch]), each_output)
        sums.append(reduce(np.add, islice(again, len(replicates))))
    return np.hstack(sums) / len(replicates), replicates


def _by_latent_functions(part: OutputPaths, estimator: Estimator, is_enough: _Stop) -> tuple[Array, list[Array]]:
    """The same for a field without a transform, from the effects between its few latent functions."""
    loadings = (part.paths.block.mixing.loadings * part.paths.block.transform.spread)[:, part.columns]

    def mapped(matrices: Array, loadings: Array) -> Array:
        return np.array([each_output(matrix @ loadings, loadings) for matrix in matrices])

    total, replicates = np.zeros(1), []
    for matrices in estimator.replicates(part.paths.block.latent_mean, every_pair):
        total = total + matrices
        replicates.append(mapped(matrices, loadings[:, part.representatives]))
        if is_enough(replicates):
            break
    return mapped(total / len(replicates), loadings), replicates


def _is_settled(replicates: Array, changes: Array) -> bool:
    """Whether the error of integration is negligible in every index, beside its own or the largest uncertainty."""
    mean = replicates.mean(axis=0)
    integration, emulator = (_as_shares(each)[:, 1:].std(axis=0) for each in (replicates, mean + changes))
    allowed = _NEGLIGIBLE * np.maximum(emulator, emulator.max(axis=0) / 3) + _CLOSE_ENOUGH
    return not (integration / np.sqrt(len(replicates) - 1) > allowed).any()


def _as_shares(effects: Array) -> Array:
    """The variance stays as it is, and the other effects become shares of it: NaN if there is none."""
    variance = effects[..., :1, :]
    shares = np.clip(effects[..., 1:, :] / np.where(variance > 0, variance, np.nan), 0.0, 1.0)
    return np.concatenate([variance, shares], axis=-2)


def _table(effects: Array, changes: Array, level: float) -> Array:
    """For each effect and output: estimate, low and high, and the effect itself averaged over the paths."""
    drawn = _as_shares(effects + changes)
    anything = np.arange(changes.shape[1])[:, None, None] % 2  # a draw with no variance could have any share
    table = interval(_as_shares(effects), level, *np.where(np.isnan(drawn), anything, drawn))
    table[1:] = np.clip(table[1:] + _RESOLUTION * np.array([0, -1, 1]), 0.0, 1.0)
    return np.maximum(np.dstack([table, effects + (changes[1] - changes[0]).mean(axis=0)]), 0.0)
