"""`emulate.next_runs`: sequential design that lowers the emulator's integrated variance."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import designs
from designs import cube
from designs.inputs import Fidelities
from designs.space import Seed, Space, generator
from emulate.analysis.adaptive.batches import CandidateCovariance, choose_batch
from emulate.analysis.adaptive.levels import Level, levels_to_run
from emulate.analysis.inputs.region import is_new, likely_outputs, space_of, warn_of_whole_numbers
from emulate.analysis.required import require_emulator
from emulate.analysis.selection import modelled
from emulate.display import number
from emulate.emulator.data.gaps import by_pattern, whole_rows
from emulate.emulator.emulator import Emulator
from emulate.emulator.model.block import Block
from emulate.gp.arrays import Array, Indices
from emulate.notices import counted, listing, suggestion, warn
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError, whole_number
from emulate_support.progress import track, working

MOST_RUNS, MOST_PENDING = 500, 2000
_SURVEYED = 4096  # points at which the need for runs is measured
_MOST_OUTPUTS = 8  # each takes a covariance matrix
_MOST_WEIGHED = 256  # outputs, evenly spread, from which those are drawn


@working("Choosing runs")
def next_runs(
    emulator: Emulator,
    n: int,
    *,
    space: Space | None = None,
    pending: Any = None,
    outputs: Any = None,
    tolerance: Any = None,
    threshold: Any = None,
    costs: Any = None,
    adapt: bool = True,
    seed: Seed = 0,
) -> Any:
    """Choose the `n` runs that would lower the emulator's mean squared error most.

    This is sequential design by the integrated mean squared prediction error (IMSPE), also called active learning
    Cohn (Gramacy 2020, chapter 6). With k the emulator's posterior covariance and w a weight for each point u, each
    run in turn is the x that maximises

        sum over u of w(u) k(x, u)^2 / (k(x, x) + noise variance at x)

    Args:
        emulator: From `emulate.fit` or `emulate.load`.
        n: How many runs. They are spread out, and keep away from failed ones.
        space: Where runs may go, and errors count. By default the emulator's, or else the region that its runs span.
        pending: The inputs of runs that are begun or planned, and that the emulator has not seen.
        outputs: Those to improve. By default all of them, or those that have a threshold.
        tolerance: The RMSE wanted, by output. Errors count relative to it, and otherwise to the output's spread.
        threshold: A value, or a dict of them by output: refine the contour where the output crosses it.
        costs: With several fidelities, what a run costs at each: in order, or by level. Each run then goes to the level
            where it removes the most variance for its cost. By default they are those of the space, if it has any,
            and otherwise all runs are at the dearest level.
        adapt: Go where the runs so far were hardest to predict. If False, trust the emulator's variance as it is.
        seed: For the points among which the runs are chosen.

    Returns:
        The inputs of the runs, the most useful first: a table, or an array if the emulator was fitted to arrays.
        With several fidelities it has their column too.

    Examples:
        >>> import designs, emulate
        >>> space = designs.Space({"a": (0, 1), "b": (0, 1)})
        >>> x = designs.sobol(space, 16)
        >>> em = emulate.fit(x, (x["a"] * x["b"] ** 2).rename("y"), space=space, kernel="matern52")
        >>> emulate.next_runs(em, 3).shape
        (3, 2)
    """
    require_emulator(emulator)
    if space is None:
        warn_of_whole_numbers(emulator, space_of(emulator, None))
    space, n, rng = space_of(emulator, space), whole_number(n, "the number of runs"), generator(seed)
    runs, fidelity = emulator.runs, emulator.fidelity
    if costs is None and fidelity and space.fidelity and isinstance(item := space[space.fidelity], Fidelities):
        costs = dict(zip(item.values, item.costs, strict=True))
    levels, pending, begun_at = levels_to_run(emulator, costs), runs.x.iloc[:0] if pending is None else pending, None
    if fidelity:
        pending, begun_at = fidelity.taken_from(pending, len(emulator.inputs))
    begun = space.select(pending)
    if n > MOST_RUNS or len(begun) > MOST_PENDING:
        raise InputError(
            f"A batch has at most {MOST_RUNS} runs, with {MOST_PENDING:,} pending. Ask for fewer and fit again in "
            "between, or fill the gaps with designs.extend (emulate design --extend)."
        )
    thresholds = _by_output(emulator, threshold, "threshold")
    for name, value in thresholds.items():
        low, high = runs.y[name][runs.used].agg(["min", "max"])
        if not 2 * low - high <= value <= 2 * high - low:
            warn(f"The threshold of {name!r} is far from the runs' {number(low)} to {number(high)}. Check its units.")
            break
    scales = runs.y[runs.used].std().to_dict() | _by_output(emulator, tolerance, "tolerance", least=0.0)
    if outputs is not None:
        outputs = list(outputs) if np.ndim(outputs) else [outputs]
        _by_output(emulator, dict.fromkeys(outputs, 0), "choice of outputs")
        if hasattr(threshold, "keys") and (idle := [repr(name) for name in thresholds if name not in outputs]):
            warn(f"The threshold of {listing(idle)} has no effect, since `outputs` leaves that out.")
    scales = {name: scales[name] for name in outputs or thresholds or emulator.outputs if scales[name] > 0}

    unit = cube.feasible_sobol(space, _SURVEYED + 8 * n, rng)
    if reason := _why_uninformed(emulator, pd.concat([space.from_unit(unit), begun]), scales):
        warn(f"{reason}, so these runs simply fill the gaps.")
        chosen = designs.extend(space, pd.concat([runs.x, begun]), n, rng)
        chosen_at = np.full(len(chosen), fidelity.level if fidelity else 0)
    else:
        names = list(scales)[:: -(-len(scales) // _MOST_WEIGHED)]
        objectives = [_Objective(name, *emulator.block_of(name), scales[name], thresholds.get(name)) for name in names]
        with blas_threads_for(len(runs.x)):
            chosen, chosen_at = _choose(levels, space, objectives, adapt, unit, (begun, begun_at), n, rng)
    if len(chosen) < n:
        warn(f"Only {counted(len(chosen), 'run')} could be chosen: the other points are taken, or near failed runs.")
    chosen = fidelity.added_to(chosen, chosen_at) if fidelity else chosen
    return chosen if runs.named_inputs else chosen.to_numpy()


@dataclass(frozen=True)
class _Objective:
    """An output to improve: everywhere, with errors relative to `scale`, or else near a `threshold`."""

    name: Hashable
    block: Block
    column: int
    scale: float
    threshold: float | None

    def weights(self, mean: Array, sd: Array, error_ratio: Array) -> Array:
        """How much the variance, which is on the modelled scale, counts at each point."""
        transform = self.block.transform.column(self.column)
        if self.threshold is None:
            return error_ratio / (transform.slope(transform.inverse(mean)) * self.scale) ** 2
        # This is the output's density at the threshold. A Student t is used, so that no point's weight vanishes.
        sd = np.sqrt(error_ratio) * sd + 1e-12
        return error_ratio / sd * (1 + ((mean - transform.forward(np.array(self.threshold))) / sd) ** 2 / 5) ** -3


def _weights_and_needs(objectives: list[_Objective], points: Array, adapt: bool) -> Array:
    """For each objective at each point: the weight of the variance, and the need, which is the weighted variance."""
    found = np.empty((2, len(objectives), len(points)))
    for block in track(list(dict.fromkeys(objective.block for objective in objectives)), "Surveying"):
        own = [at for at, objective in enumerate(objectives) if objective.block is block]
        selected = block.only(np.array([objectives[at].column for at in own]))
        means, sds = modelled(selected, points, False)
        ratios = _local_error_ratios(selected, points) if adapt else np.ones_like(means.T)
        for at, mean, sd, error_ratio in zip(own, means.T, sds.T, ratios, strict=True):
            weights = objectives[at].weights(mean, sd, error_ratio)
            found[:, at] = weights, weights * sd**2
    return found


def _local_error_ratios(block: Block, points: Array) -> Array:
    """For each output near each point, the ratio of the squared leave-one-out errors to their predicted variances."""
    errors, variances = block.leave_one_out()
    ratios, found = errors**2 / (variances + 1e-300) + 1e-300, np.empty((errors.shape[1], len(points)))
    for columns in by_pattern(ratios):
        rows = whole_rows(ratios[:, columns])
        distances, nearest = KDTree(block.points[rows]).query(points, min(rows.sum(), 2 + points.shape[1]))
        closeness = 1 / (distances**2 + 1e-12)
        closeness /= closeness.sum(axis=1, keepdims=True)
        # Every point keeps some weight, because a region that looks easy may hide a feature that no run has met.
        found[columns] = [(closeness * own[nearest]).sum(axis=1) + 0.1 * own.mean() for own in ratios[rows].T[columns]]
    return found


def _choose(
    levels: list[Level],
    space: Space,
    objectives: list[_Objective],
    adapt: bool,
    unit: Array,
    pending: tuple[pd.DataFrame, Indices | None],
    n: int,
    rng: np.random.Generator,
) -> tuple[pd.DataFrame, Indices]:
    """The runs, and the fidelity of each. `pending` holds the runs that are begun, and any fidelities of theirs.

    The variance is integrated over an importance sample of the points `unit`, which also gives the candidates.
    """
    emulator, survey, (begun, begun_at) = levels[-1].own, space.from_unit(unit), pending
    columns = np.array([objective.block.columns[objective.column] for objective in objectives])
    counts = likely_outputs(emulator, survey).T[columns]
    weights, needs = counts * _weights_and_needs(objectives, emulator.encode(survey), adapt)
    kept = _sample(needs.sum(axis=1), _MOST_OUTPUTS, rng)[0] if len(needs) > _MOST_OUTPUTS else np.arange(len(needs))
    need = needs[kept].sum(axis=0)
    rows, chances = _sample(need + 0.3 * need.mean() * counts.any(axis=0), 700 + 2 * n, rng)

    # The best runs lie further out than most random points do, the more so with many inputs.
    outward = np.sin(np.pi / 2 * unit[rows[::2]]) ** 2 * 0.998 + 0.001
    table = pd.concat([survey.iloc[rows], space.from_unit(outward[space.feasible_unit(outward)])], ignore_index=True)
    weighted = [(objectives[at].name, weights[at, rows] / chances) for at in kept.tolist()]
    dearest, found = emulator.fidelity.level if emulator.fidelity else 0, []
    for at, level in enumerate(levels, start=dearest + 1 - len(levels)):
        own = begun[np.full(len(begun), at == dearest) if begun_at is None else begun_at == at]
        found += [(use / level.cost, row, at) for row, use in _batch(level, weighted, columns, table, own, n).items()]
    best = found if len(levels) == 1 else sorted(found, reverse=True)[:n]
    return table.iloc[[row for _, row, _ in best]].reset_index(drop=True), np.array([at for _, _, at in best], int)


def _batch(
    level: Level,
    weighted: list[tuple[Hashable, Array]],
    wanted: Indices,
    table: pd.DataFrame,
    begun: pd.DataFrame,
    n: int,
) -> dict[int, float]:
    """Rows of `table` to run at one level, and the use of each, for these outputs and their weights at its first rows.

    `wanted` holds the columns of all the outputs to improve, of which those are a sample.
    """
    emulator, runs = level.own, level.own.runs
    tree, points = KDTree(emulator.encode(runs.used_x)), np.vstack([emulator.encode(table), emulator.encode(begun)])
    columns = runs.y.columns.get_indexer([name for name, _ in weighted])
    gives = np.vstack([likely_outputs(emulator, x) for x in (table, begun)]).T[columns]
    covariances = [
        CandidateCovariance(*level.covariance(name, points), np.pad(weights, (0, len(points) - len(weights))))
        for name, weights in track(weighted, "Weighing candidates")
    ]
    for covariance, likely in zip(covariances, gives | ~gives.any(axis=0), strict=True):
        covariance.noise[~likely] = np.inf  # A run that gives other outputs, but not this one, teaches it nothing.
    allowed = gives.any(axis=0) & np.pad(is_new(emulator, table, begun), (0, len(begun)))
    in_vain = runs.lacking[:, wanted].all(axis=1)
    discounts = allowed * _crowding(tree, emulator.encode(runs.x[in_vain]), points).min(axis=0, initial=1.0)
    return choose_batch(covariances, discounts, _crowding(tree, points, points), np.arange(len(table), len(points)), n)


def _crowding(runs: KDTree, others: Array, points: Array) -> Array:
    """A factor that falls from 1 to 0 as a point comes closer to one of the `others` than either is to a finished run.

    A smooth model expects to learn a gradient from two runs side by side, but real simulators are seldom that smooth.
    """
    room = np.maximum.outer(runs.query(others)[0], runs.query(points)[0])
    return np.minimum((cdist(others, points) + 1e-12) / (room + 1e-12), 1.0) ** 3


def _sample(sizes: Array, count: int, rng: np.random.Generator) -> tuple[Indices, Array]:
    """About `count` different rows, drawn in proportion to their sizes, and the chance that each had."""
    shares = (sizes + 1e-300) / (sizes + 1e-300).sum()
    factor = float(count)
    for _ in range(20):  # chances are capped at 1, so the others must rise to make up the count
        chances = np.minimum(factor * shares, 1.0)
        factor *= count / chances.sum()
    rows = np.flatnonzero(np.diff(np.floor(np.cumsum([rng.random(), *chances]))))
    return rows, chances[rows]


def _why_uninformed(emulator: Emulator, x: pd.DataFrame, scales: dict[Hashable, float]) -> str | None:
    """Why the emulator cannot tell which of these points are worth a run, if it cannot."""
    runs = emulator.runs
    for column, name in enumerate(emulator.inputs):
        unseen = [level for level in x[name].unique() if level not in emulator.encoding.levels.get(name, [level])]
        if unseen:
            return f"There are no runs with {name} = {listing(unseen)}"
        if not emulator.encoding.varies[column] and x[name].nunique() > 1 and not runs.failed.any():
            return f"The runs do not vary {name!r}"
    return None if scales else "The outputs are the same in every run"


def _by_output(emulator: Emulator, given: Any, what: str, least: float = -np.inf) -> dict[Hashable, float]:
    if given is None:
        return {}
    values = dict(given) if hasattr(given, "keys") else dict.fromkeys(emulator.outputs, given)
    outputs = set(emulator.outputs)
    for name, value in values.items():
        if name not in outputs:
            raise InputError(f"The {what} names {name!r}, which is no output. {suggestion(name, emulator.outputs)}")
        values[name] = float(pd.to_numeric(str(value), errors="coerce"))
        if not least < values[name] < np.inf:
            raise InputError(f"The {what} of {name!r} must be a {'positive ' * (least == 0)}number, not {value!r}.")
    return values
