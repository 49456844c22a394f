"""The compiled loops of the search, which swaps one input's values between two runs.

Points are held a row per input, so that every inner loop runs along memory. Distances are recomputed for each swap:
that is nearly as fast as updating a matrix of them, and needs no memory.
"""

from typing import NamedTuple

import numpy as np

from emulate_support.compiling import njit

compiled = njit(fastmath=True, error_model="numpy")
inlined = njit(fastmath=True, error_model="numpy", inline="always")

# Stands for infinity, which fast arithmetic does not allow.
FAR = 1e30


class Arrangement(NamedTuple):
    """Runs being searched. The first `order.shape[1]` of them move; the rest stay."""

    points: np.ndarray  # [input, run]
    order: np.ndarray  # [input, rank] -> run
    rank: np.ndarray  # [input, run] -> rank
    caps: np.ndarray  # the most that an input's squared difference counts for, which is how categories lose their order


class Proposals(NamedTuple):
    """Swaps to try in turn: in this input, between this run and the one that is `offset` ranks from it."""

    inputs: np.ndarray
    runs: np.ndarray
    offsets: np.ndarray
    allowances: np.ndarray  # how much worse a swap may make the criterion


@inlined
def _partner(order: np.ndarray, rank: np.ndarray, c: int, a: int, offset: int, locked: np.ndarray) -> int:
    """The run to swap with, or -1 if there is none."""
    wanted = rank[c, a] + offset
    if wanted < 0 or wanted >= order.shape[1] or locked[a] or locked[order[c, wanted]]:
        return -1
    return order[c, wanted]


@inlined
def _swap(x: np.ndarray, order: np.ndarray, rank: np.ndarray, c: int, a: int, b: int) -> None:
    x[c, a], x[c, b] = x[c, b], x[c, a]
    rank[c, a], rank[c, b] = rank[c, b], rank[c, a]
    order[c, rank[c, a]], order[c, rank[c, b]] = a, b


@compiled
def nearest_squared(state: Arrangement, padding: np.ndarray) -> np.ndarray:
    """The squared distance from each moving run to its nearest neighbour."""
    x, order, _, caps = state
    nearest, squared = np.empty(order.shape[1]), np.empty_like(padding)
    for a in range(len(nearest)):
        for j in range(len(squared)):
            squared[j] = padding[j]
        for k in range(len(x)):
            own, cap = x[k, a], caps[k]
            for j in range(len(squared)):
                squared[j] += min((x[k, j] - own) ** 2, cap)
        squared[a] = least = np.float32(FAR)
        for j in range(len(squared)):
            least = min(least, squared[j])
        nearest[a] = least
    return nearest


@compiled
def sweep_overlaps(state: Arrangement, proposals: Proposals, once: bool, targets: np.ndarray) -> None:
    """Try swaps against the sum over pairs of max(0, target - squared distance) ** 2. With `once`, a run moves once."""
    x, order, rank, caps = state
    inputs, runs, offsets, allowances = proposals
    locked, zero = np.zeros(len(targets), np.bool_), np.float32(0)
    short_a, short_b = np.empty_like(targets), np.empty_like(targets)
    for t in range(len(runs)):
        c, a = inputs[t], runs[t]
        b = _partner(order, rank, c, a, offsets[t], locked)
        if b < 0 or x[c, a] == x[c, b]:
            continue
        for j in range(len(targets)):
            short_a[j] = short_b[j] = targets[j]
        for k in range(len(x)):
            u, v, cap = x[k, a], x[k, b], caps[k]
            for j in range(len(targets)):
                short_a[j] -= min((x[k, j] - u) ** 2, cap)
                short_b[j] -= min((x[k, j] - v) ** 2, cap)
        short_a[a] = short_a[b] = short_b[a] = short_b[b] = -FAR
        u, v, cap, change = x[c, a], x[c, b], caps[c], zero
        for j in range(len(targets)):
            gain = min((x[c, j] - v) ** 2, cap) - min((x[c, j] - u) ** 2, cap)
            change += max(short_a[j] - gain, zero) ** 2 - max(short_a[j], zero) ** 2
            change += max(short_b[j] + gain, zero) ** 2 - max(short_b[j], zero) ** 2
        if change < allowances[t]:
            _swap(x, order, rank, c, a, b)
            locked[a] = locked[b] = once


@inlined
def _products(x: np.ndarray, caps: np.ndarray, floors: np.ndarray, a: int, skip: int, out: np.ndarray) -> None:
    """The product of (difference + floor) ** 2 between run `a` and each run, over every input but `skip`."""
    for j in range(len(out)):
        out[j] = 1.0
    for k in range(len(x)):
        if k != skip:
            own, cap, floor = x[k, a], np.sqrt(caps[k]), floors[k]
            for j in range(len(out)):
                out[j] *= (min(abs(x[k, j] - own), cap) + floor) ** 2


@compiled
def projection_sums(state: Arrangement, floors: np.ndarray) -> np.ndarray:
    """Each moving run's part of the MaxPro sum, of one over the product of squared differences."""
    x, order, _, caps = state
    sums, products = np.zeros(order.shape[1]), np.empty(x.shape[1])
    for a in range(len(sums)):
        _products(x, caps, floors, a, -1, products)
        for j in range(len(products)):
            sums[a] += 1 / products[j] if j != a else 0.0
    return sums


@compiled
def sweep_projections(state: Arrangement, proposals: Proposals, once: bool, floors: np.ndarray) -> None:
    """Try swaps against the MaxPro sum. With `once`, a run moves once."""
    x, order, rank, caps = state
    inputs, runs, offsets, allowances = proposals
    locked = np.zeros(x.shape[1], np.bool_)
    rest_a, rest_b = np.empty(x.shape[1]), np.empty(x.shape[1])
    for t in range(len(runs)):
        c, a = inputs[t], runs[t]
        b = _partner(order, rank, c, a, offsets[t], locked)
        if b < 0 or x[c, a] == x[c, b]:
            continue
        _products(x, caps, floors, a, c, rest_a)
        _products(x, caps, floors, b, c, rest_b)
        rest_a[a] = rest_a[b] = rest_b[a] = rest_b[b] = 1.0  # equal, so that these pairs add nothing below
        u, v, cap, floor, change = x[c, a], x[c, b], np.sqrt(caps[c]), floors[c], 0.0
        for j in range(len(rest_a)):
            own_a, own_b = (min(abs(x[c, j] - u), cap) + floor) ** 2, (min(abs(x[c, j] - v), cap) + floor) ** 2
            change += (rest_b[j] - rest_a[j]) * (own_a - own_b) / (rest_a[j] * rest_b[j] * own_a * own_b)
        if change < allowances[t]:
            _swap(x, order, rank, c, a, b)
            locked[a] = locked[b] = once
