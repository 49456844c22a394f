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
from designs.errors import InputError, whole_number
from designs.space import Seed, Space, generator
from emulate.analysis.batches import Uncertainty, choose_batch
from emulate.analysis.region import likely_to_run, space_of
from emulate.analysis.required import require_emulator
from emulate.emulator.block import Block
from emulate.emulator.emulator import Emulator
from emulate.gp.arrays import Array, Indices, Mask
from emulate.gp.sites import Sites
from emulate.notices import counted, listing, suggestion, warn
from emulate.threads import blas_threads_for

MOST_RUNS, MOST_PENDING = 500, 2000
_SURVEYED = 4096  # points at which the need for runs is measured
_MOST_OUTPUTS = 8  # each takes a covariance matrix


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
        tree = KDTree(emulator.encode(runs.x[runs.used]))
        goals = [_Goal(*emulator.block_of(name), tree, scales[name], thresholds.get(name), adapt) for name in scales]
        with blas_threads_for(len(runs.x)):
            chosen = _choose(emulator, space, goals, unit, begun, n, rng)
    if len(chosen) < n:
        warn(f"Only {counted(len(chosen), 'run')} could be chosen: the other points are taken, or near failed runs.")
    return chosen if runs.named_inputs else chosen.to_numpy()


@dataclass(frozen=True)
class _Goal:
    """How much one output's variance, which is on the modelled scale, counts at each point."""

    block: Block
    column: int
    runs: KDTree
    scale: float
    threshold: float | None
    adapt: bool

    def weights(self, points: Array, mean: Array, variance: Array) -> Array:
        transform = self.block.transform.column(self.column)
        misfit = self._local_misfit(points) if self.adapt else 1.0
        if self.threshold is None:
            return misfit / (transform.slope(transform.inverse(mean)) * self.scale) ** 2
        # The density of the output at the threshold, with tails that never vanish.
        sd = np.sqrt(misfit * variance) + 1e-12
        return misfit / sd * (1 + ((mean - transform.forward(np.array(self.threshold))) / sd) ** 2 / 5) ** -3

    def _local_misfit(self, points: Array) -> Array:
        """How far the variance understates the squared errors near each point, to judge by leaving out each run."""
        errors, variances = (answer[:, self.column] for answer in self.block.leave_one_out())
        misfits = errors**2 / (variances + 1e-300) + 1e-300
        distances, nearest = self.runs.query(points, min(self.runs.n, 2 + self.runs.m))
        closeness = 1 / (distances**2 + 1e-12)
        local = (closeness * misfits[nearest]).sum(axis=1) / closeness.sum(axis=1)
        return local + 0.1 * misfits.mean()  # a region that looks easy may hide a feature that no run has met


def _choose(
    emulator: Emulator,
    space: Space,
    goals: list[_Goal],
    unit: Array,
    begun: pd.DataFrame,
    n: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Sums over the space use a sample of `unit` that favours the neediest points, which are the candidates too."""
    survey = space.from_unit(unit)
    points, counts = emulator.encode(survey), likely_to_run(emulator, survey)
    answers = {block: block.predict(points, False) for block in dict.fromkeys(goal.block for goal in goals)}

    def weights_and_need(goal: _Goal) -> tuple[Array, Array]:
        mean, variance = (answer[:, goal.column] for answer in answers[goal.block])
        weights = counts * goal.weights(points, mean, variance)
        return weights, weights * variance

    if len(goals) > _MOST_OUTPUTS:
        totals = np.array([weights_and_need(goal)[1].sum() for goal in goals])
        goals = [goals[i] for i in _sample(totals, _MOST_OUTPUTS, rng)[0]]
    weights, needs = zip(*map(weights_and_need, goals), strict=True)
    rows, chances = _sample(sum(needs) + 0.3 * np.mean(sum(needs)) * counts, 700 + 2 * n, rng)

    # The best runs lie further out than most random points do, the more so with many inputs.
    outward = np.sin(np.pi / 2 * unit[rows[::2]]) ** 2 * 0.998 + 0.001
    table = pd.concat([survey.iloc[rows], space.from_unit(outward[space.feasible_unit(outward)])], ignore_index=True)
    points = np.vstack([emulator.encode(table), emulator.encode(begun)])
    outputs = [
        Uncertainty(
            goal.block.covariance(points, points, goal.column),
            goal.block.noise(points)[:, goal.column],
            np.pad(each[rows] / chances, (0, len(points) - len(rows))),
        )
        for goal, each in zip(goals, weights, strict=True)
    ]
    runs = emulator.runs
    allowed = np.pad(likely_to_run(emulator, table) & _is_new(emulator, table, begun), (0, len(begun)))
    worth = allowed * _crowding(goals[0].runs, emulator.encode(runs.x[runs.failed]), points).min(axis=0, initial=1.0)
    taken = np.arange(len(table), len(points))
    chosen = choose_batch(outputs, worth, _crowding(goals[0].runs, points, points), taken, n)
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


def _is_new(emulator: Emulator, table: pd.DataFrame, begun: pd.DataFrame) -> Mask:
    """Whether each row differs from all the runs and from the rows before it. A noisy run is worth repeating."""
    if emulator.settings.noise is not None:
        return np.ones(len(table), dtype=bool)
    runs = emulator.runs
    values = np.vstack([emulator.encoding.values(x)[0] for x in (runs.x[~runs.excluded], begun, table)])
    return (Sites(values).find(values) == np.arange(len(values)))[-len(table) :]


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
    for name, value in values.items():
        if name not in emulator.outputs:
            raise InputError(f"The {what} names {name!r}, which is no output. {suggestion(name, emulator.outputs)}")
        values[name] = float(pd.to_numeric(str(value), errors="coerce"))
        if not least < values[name] < np.inf:
            raise InputError(f"The {what} of {name!r} must be a {'positive ' * (least == 0)}number, not {value!r}.")
    return values
