"""`emulate.next_runs`."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import designs
from designs import cube
from designs.space import Seed, Space, generator
from emulate.analysis.adaptive.batches import Doubt, choose_batch
from emulate.analysis.inputs.region import is_new, likely_to_run, space_of
from emulate.analysis.required import require_emulator
from emulate.analysis.selection import modelled
from emulate.display import number
from emulate.emulator.emulator import Emulator
from emulate.emulator.model.block import Block
from emulate.gp.arrays import Array, Indices
from emulate.notices import counted, listing, suggestion, warn
from emulate.threads import blas_threads_for
from emulate_support.errors import InputError, whole_number
from emulate_support.progress import track

MOST_RUNS, MOST_PENDING = 500, 2000
_SURVEYED = 4096  # points at which the need for runs is measured
_MOST_OUTPUTS = 8  # each takes a covariance matrix
_MOST_WEIGHED = 256  # outputs, evenly spread, from which those are drawn


def next_runs(
    emulator: Emulator,
    n: int,
    *,
    space: Space | None = None,
    pending: Any = None,
    outputs: Any = None,
    tolerance: Any = None,
    threshold: Any = None,
    adapt: bool = True,
    seed: Seed = 0,
) -> Any:
    """The `n` runs that would lower the emulator's mean squared error most, the most useful first.

    Args:
        emulator: From `emulate.fit` or `emulate.load`.
        n: How many runs. They are spread out, and keep away from failed ones.
        space: Where runs may go, and errors count. By default the emulator's, or else the region that its runs span.
        pending: The inputs of runs that are begun or planned, and that the emulator has not seen.
        outputs: Those to improve. By default all of them, or those that have a threshold.
        tolerance: The RMSE wanted, by output. Errors count relative to it, and otherwise to the output's spread.
        threshold: A value, or a dict of them by output: refine the contour where the output crosses it.
        adapt: Go where the runs so far were hardest to predict. If False, trust the emulator's variance as it is.
        seed: For the points among which the runs are chosen.
    """
    require_emulator(emulator)
    space, n, rng = space_of(emulator, space), whole_number(n, "the number of runs"), generator(seed)
    runs = emulator.runs
    begun = space.select(runs.x.iloc[:0] if pending is None else pending)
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
    scales = {name: scales[name] for name in outputs or thresholds or emulator.outputs if scales[name] > 0}

    unit = cube.feasible_sobol(space, _SURVEYED + 8 * n, rng)
    if reason := _why_blind(emulator, pd.concat([space.from_unit(unit), begun]), scales):
        warn(f"{reason}, so these runs simply fill the gaps.")
        chosen = designs.extend(space, pd.concat([runs.x, begun]), n, rng)
    else:
        names = list(scales)[:: -(-len(scales) // _MOST_WEIGHED)]
        aims = [_Aim(*emulator.block_of(name), scales[name], thresholds.get(name)) for name in names]
        with blas_threads_for(len(runs.x)):
            chosen = _choose(emulator, space, aims, adapt, unit, begun, n, rng)
    if len(chosen) < n:
        warn(f"Only {counted(len(chosen), 'run')} could be chosen: the other points are taken, or near failed runs.")
    return chosen if runs.named_inputs else chosen.to_numpy()


@dataclass(frozen=True)
class _Aim:
    """An output to improve: everywhere, with errors relative to `scale`, or else near a `threshold`."""

    block: Block
    column: int
    scale: float
    threshold: float | None

    def weights(self, mean: Array, sd: Array, misfit: Array) -> Array:
        """How much the variance, which is on the modelled scale, counts at each point."""
        transform = self.block.transform.column(self.column)
        if self.threshold is None:
            return misfit / (transform.slope(transform.inverse(mean)) * self.scale) ** 2
        # The density of the output at the threshold, with tails that never vanish.
        sd = np.sqrt(misfit) * sd + 1e-12
        return misfit / sd * (1 + ((mean - transform.forward(np.array(self.threshold))) / sd) ** 2 / 5) ** -3


def _weights_and_needs(aims: list[_Aim], runs: KDTree, points: Array, adapt: bool) -> Array:
    """For each aim at each point, its weight, and that times the variance."""
    distances, nearest = runs.query(points, min(runs.n, 2 + runs.m))
    closeness = 1 / (distances**2 + 1e-12)
    closeness /= closeness.sum(axis=1, keepdims=True)
    found = np.empty((2, len(aims), len(points)))
    for block in track(list(dict.fromkeys(aim.block for aim in aims)), "Surveying"):
        own = [at for at, aim in enumerate(aims) if aim.block is block]
        columns = np.array([aims[at].column for at in own])
        means, sds = modelled(block, columns, points, False)
        misfits = _local_misfits(block, columns, nearest, closeness) if adapt else np.ones_like(means.T)
        for at, mean, sd, misfit in zip(own, means.T, sds.T, misfits, strict=True):
            weights = aims[at].weights(mean, sd, misfit)
            found[:, at] = weights, weights * sd**2
    return found


def _local_misfits(block: Block, columns: Indices, nearest: Indices, closeness: Array) -> Array:
    """How far each column's variance understates the squared errors near each point, by leaving out each run."""
    errors, variances = (answer[:, columns].T for answer in block.leave_one_out())
    misfits = errors**2 / (variances + 1e-300) + 1e-300
    # A region that looks easy may hide a feature that no run has met.
    return np.array([(closeness * each[nearest]).sum(axis=1) + 0.1 * each.mean() for each in misfits])


def _choose(
    emulator: Emulator,
    space: Space,
    aims: list[_Aim],
    adapt: bool,
    unit: Array,
    begun: pd.DataFrame,
    n: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Sums over the space use a sample of `unit` that favours the neediest points, which are the candidates too."""
    survey = space.from_unit(unit)
    runs, counts = emulator.runs, likely_to_run(emulator, survey)
    tree = KDTree(emulator.encode(runs.used_x))
    weights, needs = counts * _weights_and_needs(aims, tree, emulator.encode(survey), adapt)
    kept = _sample(needs.sum(axis=1), _MOST_OUTPUTS, rng)[0] if len(aims) > _MOST_OUTPUTS else np.arange(len(aims))
    need = needs[kept].sum(axis=0)
    rows, chances = _sample(need + 0.3 * need.mean() * counts, 700 + 2 * n, rng)

    # The best runs lie further out than most random points do, the more so with many inputs.
    outward = np.sin(np.pi / 2 * unit[rows[::2]]) ** 2 * 0.998 + 0.001
    table = pd.concat([survey.iloc[rows], space.from_unit(outward[space.feasible_unit(outward)])], ignore_index=True)
    points = np.vstack([emulator.encode(table), emulator.encode(begun)])
    outputs = [
        Doubt(
            aims[at].block.covariance(points, points, aims[at].column),
            aims[at].block.noise(points)[:, aims[at].column],
            np.pad(weights[at, rows] / chances, (0, len(points) - len(rows))),
        )
        for at in track(kept.tolist(), "Weighing candidates")
    ]
    allowed = np.pad(likely_to_run(emulator, table) & is_new(emulator, table, begun), (0, len(begun)))
    worth = allowed * _crowding(tree, emulator.encode(runs.x[runs.failed]), points).min(axis=0, initial=1.0)
    taken = np.arange(len(table), len(points))
    chosen = choose_batch(outputs, worth, _crowding(tree, points, points), taken, n)
    return table.iloc[chosen].reset_index(drop=True)


def _crowding(runs: KDTree, others: Array, points: Array) -> Array:
    """Falls from 1 to 0 as a point comes closer to one of the `others` than either is to a finished run.

    A smooth model would learn slopes from two runs side by side, which a real simulator seldom repays.
    """
    room = np.maximum.outer(runs.query(others)[0], runs.query(points)[0])
    return np.minimum((cdist(others, points) + 1e-12) / (room + 1e-12), 1.0) ** 3


def _sample(sizes: Array, count: int, rng: np.random.Generator) -> tuple[Indices, Array]:
    """About `count` different rows, drawn in proportion to their sizes, and the chance that each had."""
    shares = (sizes + 1e-300) / (sizes + 1e-300).sum()
    factor = float(count)
    for _ in range(20):  # the rows that are certain leave room for others
        chances = np.minimum(factor * shares, 1.0)
        factor *= count / chances.sum()
    rows = np.flatnonzero(np.diff(np.floor(np.cumsum([rng.random(), *chances]))))
    return rows, chances[rows]


def _why_blind(emulator: Emulator, x: pd.DataFrame, scales: dict[Hashable, float]) -> str | None:
    """Why the emulator cannot tell which of these points are worth a run, if it cannot."""
    runs = emulator.runs
    for column, name in enumerate(emulator.inputs):
        unseen = [level for level in x[name].unique() if level not in emulator.encoding.levels.get(name, [level])]
        if unseen:
            return f"There are no runs with {name} = {listing(unseen)}"
        if column not in emulator.encoding.active and x[name].nunique() > 1 and not runs.failed.any():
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
