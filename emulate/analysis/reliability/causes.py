"""Where failures happen, and which inputs drive them."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.special import rel_entr

from designs.inputs import Distribution
from emulate.analysis.inputs.distributions import DeclaredInputs, SampledInputs
from emulate.analysis.reliability.chances import Chances
from emulate.analysis.reliability.design_points import design_points
from emulate.analysis.reliability.limit_state import LimitState
from emulate.analysis.reliability.sampling import FULL, spread_out
from emulate.gp.arrays import Array, Indices

REGION_COLUMNS = ["(limit)", "(share)", "(distance)"]
_LEAST_SHARE = 0.005  # of all the failures, for a limit or a region to be described
_MOST_LIMITS = 12
_STARTS = 2000  # failures from which those to descend from are chosen
_OUTWARD = 1.05  # design points are moved this far into their region before they are tested for being joined
_BIN = 0.4  # in standard deviations


def regions(chances: Chances) -> pd.DataFrame:
    """The likeliest inputs of each separate failure region, with its limit, its share and its distance in sds."""
    state, sample = chances.state, chances.sample
    shares = chances.estimates[:-1] / (chances.estimates[-1] + 1e-300)
    found = []
    for side in np.argsort(-shares)[: min(_MOST_LIMITS, (shares >= _LEAST_SHARE).sum())]:
        rows = np.flatnonzero(sample.events[:, side])
        points = _separate_points(chances, side, rows)
        nearest = cdist(sample.scores[rows] * state.continuous, points * state.continuous).argmin(axis=1)
        own = np.bincount(nearest, sample.weights[rows], len(points)) / chances.estimates[-1]
        found += [(side, share, point) for share, point in zip(own, points, strict=True) if share >= _LEAST_SHARE]
    if not found:
        return pd.DataFrame(columns=[*state.emulator.inputs, *REGION_COLUMNS])
    sides, own, points = map(np.array, zip(*sorted(found, key=lambda region: -region[1]), strict=True))
    described = [[str(state.sides[side]) for side in sides], own, np.linalg.norm(points * state.continuous, axis=1)]
    return state.runs(points).assign(**dict(zip(REGION_COLUMNS, described, strict=True)))


def _separate_points(chances: Chances, side: int, rows: Indices) -> Array:
    """One side's design points. Two count as one if the line between them fails too, at either one's levels."""
    state, scores, weights = chances.state, chances.sample.scores[rows], chances.sample.weights[rows]
    likeliest, smooth = scores[[_surprise(state, scores).argmin()]], state.continuous
    if isinstance(state.inputs, SampledInputs):
        return likeliest
    margin, rng = state.least_margin(np.array([side])), np.random.default_rng(0)
    if margin(centre := likeliest * ~smooth) < 0:
        return centre
    typical = scores[rng.choice(len(rows), _STARTS, p=weights / weights.sum())]
    starts = spread_out(np.vstack([likeliest, typical]), FULL.starts)
    ends, on_boundary = design_points(margin, starts, smooth, 3 * FULL.steps)
    ends, kept = ends[on_boundary] if on_boundary.any() else likeliest, list[Array]()

    def are_joined(end: Array, other: Array) -> bool:
        lines = (np.where(smooth, _OUTWARD * np.linspace(end, other, 7)[1:-1], levels) for levels in (end, other))
        return bool(np.linalg.norm((end - other)[smooth]) < 1 or any((margin(line) < 0).all() for line in lines))

    for end in ends[np.argsort(_surprise(state, ends))]:
        if not any(are_joined(end, other) for other in kept):
            kept.append(end)
    return np.array(kept)


def _surprise(state: LimitState, scores: Array) -> Array:
    """Minus the log density of the continuous scores and the log probability of any counts, up to a constant."""
    surprise = (scores[:, state.continuous] ** 2).sum(axis=1) / 2
    for at, item in enumerate(state.inputs.space.inputs if isinstance(state.inputs, DeclaredInputs) else ()):
        if isinstance(item, Distribution) and item.kind == "integer":
            surprise -= item.distribution.logpmf(item.from_unit(state.unit(scores)[:, at]))
    return surprise


def drivers(chances: Chances) -> pd.DataFrame:
    """For each input, its importance, its median among the failures and among all cases, and its usual sd.

    An input drives failure if it is distributed differently among the failures. The importances are the
    Kullback-Leibler divergences between the two distributions, scaled to add up to 1. Unlike the importance factors of
    the first-order method, they hold for categories and for several regions.
    """
    state, sample = chances.state, chances.sample
    if not sample.fails.any():
        return pd.DataFrame(columns=["importance", "failing", "usual", "sd"])
    values, weights = state.values(sample.scores), np.array([sample.weights * sample.fails, sample.weights])
    weights /= weights.sum(axis=1, keepdims=True)
    scores = state.inputs.correlated(sample.scores[:, : state.inputs.count])
    divergences, typical = np.zeros(len(values.T)), np.zeros((2, len(values.T)))
    for at, name in enumerate(state.emulator.inputs):
        has_levels = name in state.inputs.encoding.levels
        labels = values[:, at] if has_levels or not np.ptp(values[:, at]) else np.floor(scores[:, at] / _BIN)
        bins, places = np.unique(labels, return_inverse=True)
        failing, usual = (np.bincount(places, each) for each in weights)
        # Even an idle input's histograms differ by chance, by about this much.
        by_chance = (np.count_nonzero(failing) - 1) * (weights[0] ** 2).sum() * (1 - chances.estimates[-1]) / 2
        divergences[at] = max(rel_entr(failing, usual).sum() - by_chance, 0.0) * (len(bins) > 1)
        medians = [np.quantile(values[:, at], 0.5, weights=each, method="inverted_cdf") for each in weights]
        typical[:, at] = bins[[failing.argmax(), usual.argmax()]] if has_levels else medians
    table = state.inputs.encoding.labelled(typical).set_axis(["failing", "usual"]).T
    table.insert(0, "importance", divergences / (divergences.sum() + 1e-300))
    sds = np.sqrt(weights[1] @ (values - typical[1]) ** 2 - (weights[1] @ (values - typical[1])) ** 2)
    table["sd"] = np.where(table.index.isin(list(state.inputs.encoding.levels)), np.nan, sds)
    return table.sort_values("importance", ascending=False, kind="stable")
