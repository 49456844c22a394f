"""Simulated annealing over swaps within the columns of a design."""

import numpy as np
from numba import njit


@njit(cache=True)
def anneal(levels: np.ndarray, steps: int, rng: np.random.Generator) -> None:
    """Lower the sum of distance ** -16 over pairs of rows, in place, by swapping nearby levels of one column."""
    n, d = levels.shape
    squared = np.empty((n, n))
    for i in range(n):
        for j in range(n):
            squared[i, j] = np.sum((levels[i] - levels[j]) ** 2) if i != j else np.inf
    for step in range(steps):
        column, a = rng.integers(0, d), rng.integers(0, n)
        x = levels[:, column]
        wanted = x[a] + rng.integers(1, 2 + n // 8)
        if wanted >= n:
            continue
        b = np.argmax(x == wanted)
        shift = (x[b] - x[a]) * (x[a] + x[b] - 2 * x)
        shift[a] = shift[b] = 0.0
        before = np.sum(1 / squared[a] ** 8 + 1 / squared[b] ** 8)
        after = np.sum(1 / (squared[a] + shift) ** 8 + 1 / (squared[b] - shift) ** 8)
        if after < before * (1 - 0.1 * (1 - step / steps) * np.log(rng.random())):
            x[a], x[b] = x[b], x[a]
            squared[a] += shift
            squared[b] -= shift
            squared[:, a], squared[:, b] = squared[a], squared[b]
