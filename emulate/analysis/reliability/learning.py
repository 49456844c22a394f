"""Active learning: choosing the runs that narrow the chance most, and making them."""

from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import ndtri, softmax

from emulate.analysis.adaptive.batches import CandidateCovariance, choose_batch
from emulate.analysis.inputs.distributions import SampledInputs
from emulate.analysis.inputs.region import is_new, likely_to_run
from emulate.analysis.reliability.chances import Chances, thinned
from emulate.analysis.reliability.limit_state import LimitState
from emulate.analysis.reliability.sampling import CAREFUL, QUICK
from emulate.analysis.reliability.wording import NEGLIGIBLE
from emulate.analysis.simulating import SimulatorFunction, quietly_updated, simulate
from emulate.gp.arrays import Array, Mask
from emulate_support.progress import track

_SCOUT_EVERY = 4  # runs
_CANDIDATES = 500
_REFIT_GROWTH = 1.08  # in the number of runs. In between, the hyperparameters are kept.
_CONFIRMATIONS = 2  # further runs, after which the chance must still be known well enough
_NEARLY = 4  # times the precision, from which on the quick sample's own noise could hide that the chance is settled
_OVERLOOKED = 0.1  # scouts go as far out as a region that would add this share to the chance
_STRIDE = 0.01  # of the chance's upper limit. While no failure is known, scouts go out by such steps.
_TILT = 0.5  # about the angle between a scout and its input's axis, in radians
_GAP, _SPACINGS = 0.5, 1.25  # a gap needs a scout if it passes this share of their radius, and this many run spacings


class Step(NamedTuple):
    """The number of `runs` before a batch, the `chance` then with its interval, and the `scouts` in the batch."""

    runs: int
    chance: Array
    scouts: int


History: TypeAlias = list[Step]


def learn(
    state: LimitState,
    simulator: SimulatorFunction,
    budget: int,
    batch: int,
    precision: float,
    level: float,
    rng: np.random.Generator,
) -> tuple[LimitState, History]:
    """Make runs until the chance is known well enough, further runs have confirmed it, and no gap needs a scout."""
    first, history, effort = state.emulator, History(), QUICK
    runs = fitted_to = len(first.runs.x)
    most, confirmed_at = runs + budget, runs + _CONFIRMATIONS
    for _ in track(range(0, budget, batch), "Adding runs, at most"):
        chances, count = Chances.of(state, effort, rng), min(batch, most - runs)
        effort = CAREFUL if chances.is_settled(_NEARLY * precision, level) else QUICK
        is_settled = chances.is_settled(precision, level)
        confirmed_at = confirmed_at if is_settled else runs + count + _CONFIRMATIONS
        design, scouts = next_batch(chances, count, is_settled, history, rng)
        if (runs >= confirmed_at and not scouts) or not len(design):
            break
        history.append(Step(runs, chances.table(level)[-1, :3], scouts))
        x, y = simulate(first, simulator, design)
        runs += len(design)
        refit = runs >= _REFIT_GROWTH * fitted_to
        state = replace(state, emulator=quietly_updated(state.emulator, x, y, refit))
        fitted_to = runs if refit else fitted_to
    if history:  # The last fit gives the warnings that the others held back.
        new = slice(history[0].runs, None)
        state = replace(state, emulator=first.update(state.emulator.runs.x.iloc[new], state.emulator.runs.y.iloc[new]))
    return state, history


def next_batch(
    chances: Chances, count: int, is_settled: bool, history: History, rng: np.random.Generator
) -> tuple[pd.DataFrame, int]:
    """Up to `count` runs, and how many are scouts. Once the chance seems settled, scouts come before all others."""
    made = len(chances.state.emulator.runs.x) - history[0].runs if history else 0
    scouted = sum(step.scouts for step in history)
    due = count if is_settled or not chances.estimates[-1] else (made + count) // _SCOUT_EVERY - scouted
    scouts = scout(chances, min(due, count, most_scouts(chances.state) - scouted), rng)
    return _with_best(chances, count, scouts, rng), len(scouts)


def most_scouts(state: LimitState) -> int:
    """Enough to look both ways along each input, and in a few directions between."""
    return 2 * state.inputs.count + 4


def _with_best(chances: Chances, count: int, scouts: Array, rng: np.random.Generator) -> pd.DataFrame:
    """Up to `count` runs: those that narrow the chance most, and then the `scouts`.

    Each removes the most of the margin's variance, relative to what it is now, over the points whose doubt makes the
    chance uncertain (the targeted integrated variance of Picheny and others, 2010).
    """
    state, sample = chances.state, chances.sample
    # If no path differs from the prediction, the runs go where one most easily could.
    slight = softmax(np.log(sample.weights[chances.rows]) + sample.log_doubt[chances.rows])
    influence = chances.influence + 1e-6 * slight + 1e-30
    chosen, weights = thinned(np.sqrt(influence), influence, max(_CANDIDATES, 2 * count), rng)
    rows, weights = chances.rows[chosen], np.r_[weights, np.zeros(len(scouts))]
    scores, deciding = np.vstack([sample.scores[rows], scouts]), sample.standardized[rows].argmin(axis=1)
    points, taken = state.points(scores), np.arange(len(rows), len(scores))
    covariances = []
    for side in np.unique(deciding):
        relative = np.r_[(deciding == side) / (sample.sds[rows, side] ** 2 + 1e-30), np.zeros(len(scouts))]
        covariances.append(CandidateCovariance(*state.covariance(points, side), weights * relative))
    allowed = 1.0 * _worth_running(state, scores) * (weights > 0)
    batch = choose_batch(covariances, allowed, np.ones((len(scores),) * 2), taken, count - len(scouts))
    return state.runs(scores[[*batch, *taken]])


def scout(chances: Chances, most: int, rng: np.random.Generator) -> Array:
    """Up to `most` points in the widest gaps among the runs, where the emulator is sure that nothing fails.

    An emulator that has seen only the centre cannot know that it is wrong far from it, so these are chosen by distance
    alone. They lie as far out as a failure region could and still matter.
    """
    state = chances.state
    if most <= 0 or isinstance(state.inputs, SampledInputs):
        return np.empty((0, state.dimensions))
    axes = np.eye(state.inputs.count, state.dimensions)
    draws = rng.standard_normal((_CANDIDATES, len(axes))) @ axes
    # Runs exactly on the axes would look like a sweep of one input at a time, and would show no interactions.
    tilts = rng.standard_normal((2 * len(axes), len(axes))) @ axes * _TILT / np.sqrt(len(axes))
    directions = np.vstack([np.vstack([axes, -axes]) + tilts, draws])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    estimate, _, high, _ = chances.table(0.95)[-1]
    shell = -ndtri(_OVERLOOKED * max(estimate, _STRIDE * high, NEGLIGIBLE)) * directions
    shell = shell[state.feasible(shell)]
    if len(shell):
        shell = shell[(state.margins(shell).min(axis=1) > 0) & _worth_running(state, shell)]
    if not len(shell):
        return shell
    # Distances are between the inputs' values, since far scores of a bounded input all mean much the same value.
    emulator, usual = state.emulator, state.points(draws)
    centre, scales = np.median(usual, axis=0), np.where(np.ptp(usual, axis=0) > 0, usual.std(axis=0), 1.0)
    tried = emulator.encode(emulator.runs.x[~emulator.runs.excluded])
    points, runs, usual = ((each - centre) / scales for each in (state.points(shell), tried, usual))
    least = max(_GAP * np.linalg.norm(points, axis=1).mean(), _SPACINGS * cdist(usual, runs).min(axis=1).mean())
    chosen = list[int]()
    for _ in range(most):
        gaps = cdist(points, runs).min(axis=1)
        if gaps.max() <= least:
            break
        past = np.linalg.norm(points - np.clip(points, runs.min(axis=0), runs.max(axis=0)), axis=1)
        chosen.append(int(np.argmax((gaps + past) * (gaps > least))))
        runs = np.vstack([runs, points[chosen[-1]]])
    return shell[chosen]


def _worth_running(state: LimitState, scores: Array) -> Mask:
    """New points at which the simulator should work, and which keep an input that was declared logarithmic positive."""
    emulator, table = state.emulator, state.table(scores)
    logarithmic = [name for name in table if emulator.space and emulator.space[str(name)].log]
    is_valid = (table[logarithmic] > 0).all(axis=1).to_numpy()
    return is_valid & is_new(emulator, table) & likely_to_run(emulator, table, state.outputs)
