"""Latin hypercubes with periodic columns.

With two or three inputs the best designs are close to lattices, which annealing seldom finds. The idea of searching
periodic columns is from Husslage, Rennen, van Dam and den Hertog, Optimization and Engineering 12 (2011).
"""

import numpy as np

from designs.search.swaps import compiled


def best_lattice(n: int, d: int, effort: float, rng: np.random.Generator) -> np.ndarray:
    """The best separated periodic design found, as ranks from 0 to n - 1."""
    best, best_squared = np.empty((n, d)), 0
    for _ in range(int(np.ceil(effort))):
        columns = _periodic_columns(n, min(600 + 8 * n, 300_000 // n + 200), rng)
        for choice in rng.integers(len(columns), size=(1 if d == 2 else 25, d - 1)):
            squared = _coordinate_ascent(columns, choice)
            if squared > best_squared:
                best, best_squared = np.column_stack([np.arange(n), *columns[choice]]), squared
    return best


def _periodic_columns(n: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Rows that are the ranks of (shift + i * step) mod modulus for i up to n, with ties broken by i, up or down."""
    steps = np.resize(rng.permutation(n // 2 + 1) + 1, count)  # larger steps give mirror images
    moduli = n + rng.choice([0, 0, 0, 0, 1, 1, 2, -1], count)
    # A shift of one step leaves out the point in the corner of a lattice of n + 1, which is often the best to lose.
    shifts = np.where((moduli > n) & (rng.random(count) < 0.7), steps, rng.integers(moduli))
    return _ranks(n, steps, shifts, moduli, rng.random(count) < 0.5)


@compiled
def _ranks(n: int, steps: np.ndarray, shifts: np.ndarray, moduli: np.ndarray, downward: np.ndarray) -> np.ndarray:
    ranks = np.empty((len(steps), n), np.int32)
    for row in range(len(steps)):
        next_rank = np.zeros(moduli[row] + 1, np.int32)  # a counting sort
        for i in range(n):
            ranks[row, i] = (shifts[row] + i * steps[row]) % moduli[row]
            next_rank[ranks[row, i] + 1] += 1
        for value in range(moduli[row]):
            next_rank[value + 1] += next_rank[value]
        for turn in range(n):
            i = n - 1 - turn if downward[row] else turn
            value = ranks[row, i]
            ranks[row, i] = next_rank[value]
            next_rank[value] += 1
    return ranks


@compiled
def _coordinate_ascent(columns: np.ndarray, choice: np.ndarray) -> int:
    """Replace one chosen column at a time by the best there is, until none helps. Returns the squared separation."""
    best = settled = place = 0
    while settled < len(choice):
        settled += 1
        kept = choice[place]
        for candidate in range(len(columns)):
            choice[place] = candidate
            squared = _squared_separation(columns, choice, best)
            if squared > best:
                best, kept, settled = squared, candidate, 1
        choice[place] = kept
        place = (place + 1) % len(choice)
    return best


@compiled
def _squared_separation(columns: np.ndarray, choice: np.ndarray, to_beat: int) -> int:
    """For the design of 0, 1, 2, ... beside the chosen columns. Gives up as soon as it cannot exceed `to_beat`."""
    n, least = columns.shape[1], 1 << 60
    for i in range(n - 1):
        for j in range(i + 1, n):
            squared = (j - i) ** 2
            if squared >= least:
                break
            for column in choice:
                squared += (columns[column, i] - columns[column, j]) ** 2
            if squared <= to_beat:
                return squared
            least = min(least, squared)
    return least
