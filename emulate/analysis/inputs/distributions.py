"""The joint distribution of the inputs, under which an emulator is analysed.

Every kind draws probabilities in the unit cube, a column per input, and `values` turns them into inputs.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from designs.space import Space
from emulate.emulator.data.encoding import Encoding
from emulate.gp.arrays import Array, Indices, row_blocks
from emulate_support.errors import InputError

MOST_REPLICATES = 32
_MOST_NEIGHBOURS = 4096


def even_points(count: int, dimensions: int, rng: np.random.Generator) -> Array:
    """Scrambled Sobol' points. `count` is a power of two."""
    return qmc.Sobol(dimensions, rng=rng).random(count) + 2.0**-31  # never exactly 0


class Inputs(ABC):
    """An integral is estimated several times over, and the spread of these replicates measures its error."""

    fewest_replicates = 6

    def __init__(self, encoding: Encoding) -> None:
        self.encoding, self.count = encoding, len(encoding.names)

    @abstractmethod
    def values(self, unit: Array) -> Array:
        """As from `Encoding.values`."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator, replicate: int | None = None) -> Array:
        """Points of the unit cube, for one replicate or from the whole distribution."""

    @abstractmethod
    def chains(self, count: int, rng: np.random.Generator, replicate: int | None = None) -> tuple[Array, Indices]:
        """Points of shape (inputs + 1, count, inputs), and for each of the `count` chains an order of the inputs.

        A chain's point j shares the first j inputs of its order with the last point. The rest are drawn given those.
        """

    def points(self, unit: Array) -> Array:
        return self.encoding.points(self.values(unit))


class Declared(Inputs):
    """Given by a space that lists the emulator's inputs in their order."""

    def __init__(self, encoding: Encoding, space: Space) -> None:
        super().__init__(encoding)
        self.space = space

    def values(self, unit: Array) -> Array:
        return self.encoding.values(self.space.from_unit(unit).set_axis(list(self.encoding.names), axis=1))[0]

    def draw(self, count: int, rng: np.random.Generator, replicate: int | None = None) -> Array:
        stream = qmc.Sobol(self.count, rng=rng)
        return self.space.first_feasible(count, lambda more: stream.random(more) + 2.0**-31)

    def chains(self, count: int, rng: np.random.Generator, replicate: int | None = None) -> tuple[Array, Indices]:
        """By rejection, under the space's constraint."""
        orders = np.argsort(rng.random((count, self.count)))
        chains = np.tile(self.draw(count, rng), (self.count + 1, 1))
        kept = (np.argsort(orders) < np.arange(self.count + 1)[:, None, None]).reshape(chains.shape)
        waiting = np.arange(self.count * count)
        for attempt in range(40):
            rows = np.repeat(waiting, min(2**attempt, max(2**16 // len(waiting), 1)))
            tried = np.where(kept[rows], chains[rows], rng.random((len(rows), self.count)))
            feasible = self.space.feasible_unit(tried)
            chains[rows[feasible]] = tried[feasible]
            waiting = np.setdiff1d(waiting, rows[feasible])
            if len(waiting) < 0.002 * len(chains):  # they lie where the other inputs have next to no room
                return chains.reshape(-1, count, self.count), orders
        raise InputError("The constraint leaves too little room to draw in. Give a sample of inputs in its place.")


class Correlated(Declared):
    """A space's distributions, joined by a Gaussian copula."""

    def __init__(self, encoding: Encoding, space: Space, correlation: Array) -> None:
        super().__init__(encoding, space)
        self._correlation = correlation

    def draw(self, count: int, rng: np.random.Generator, replicate: int | None = None) -> Array:
        return ndtr(ndtri(even_points(count, self.count, rng)) @ np.linalg.cholesky(self._correlation).T)

    def chains(self, count: int, rng: np.random.Generator, replicate: int | None = None) -> tuple[Array, Indices]:
        last, first, keys = np.hsplit(ndtri(even_points(count, 3 * self.count, rng)), 3)
        orders = np.argsort(keys)
        last, first = (np.take_along_axis(scores, orders, 1) for scores in (last, first))
        return _spliced(_factors(self._correlation, orders), last, first, orders), orders


class Observed(Inputs):
    """Given by a sample. Each replicate has its own rows, so that the sample's own error is in their spread."""

    fewest_replicates = MOST_REPLICATES

    def __init__(self, encoding: Encoding, values: Array, rng: np.random.Generator) -> None:
        super().__init__(encoding)
        self.size, values = len(values), rng.permutation(values)
        ranks = np.lexsort((rng.random(values.shape), values), axis=0).argsort(axis=0)  # ties are broken at random
        self._sorted, self._unit = np.sort(values, axis=0), (ranks + 0.5) / self.size
        self._scores = ndtri(self._unit)
        self._varies = np.ptp(values, axis=0) > 0
        together = np.atleast_2d(np.corrcoef(self._scores.T)) * np.outer(self._varies, self._varies)
        self._correlation = np.where(np.eye(self.count), 1.0, (1 - 1e-6) * together)

    def values(self, unit: Array) -> Array:
        return np.take_along_axis(self._sorted, np.minimum(unit * self.size, self.size - 1).astype(int), 0)

    def draw(self, count: int, rng: np.random.Generator, replicate: int | None = None) -> Array:
        """No row is repeated, so there may be fewer than `count`."""
        return self._unit[self._rows(replicate)[:count]]

    def chains(self, count: int, rng: np.random.Generator, replicate: int | None = None) -> tuple[Array, Indices]:
        """The other inputs come from the row that is nearest in the kept ones (Broto, Bachoc & Depecker 2020).

        They are then moved by their regression on the gap, which takes out most of that method's bias.
        """
        rows, orders = np.resize(self._rows(replicate), count), np.argsort(rng.random((count, self.count)))
        donors = np.vstack(
            [self._donors(rows[part], orders[part], rng) for part in row_blocks(count, _MOST_NEIGHBOURS)]
        )
        factors = _factors(self._correlation, orders)
        scores = np.take_along_axis(self._scores[donors.T], orders[None], 2)
        whitened = np.einsum("rab,jrb->jra", np.linalg.inv(factors), scores)
        return _spliced(factors, whitened[-1], whitened, orders), orders

    def _rows(self, replicate: int | None) -> Indices:
        return np.arange(self.size) if replicate is None else np.arange(replicate, self.size, MOST_REPLICATES)

    def _donors(self, rows: Indices, orders: Indices, rng: np.random.Generator) -> Indices:
        """For each row: any row, its nearest one in the first 1, 2, ... inputs of its order, and at last itself."""
        scores = (self._scores * self._varies).T.astype(np.float32)
        pool = np.ascontiguousarray(scores[:, :_MOST_NEIGHBOURS])
        distances = 1e-9 * rng.random((len(rows), pool.shape[1]), dtype=np.float32)
        distances[rows[:, None] == np.arange(pool.shape[1])] = np.inf
        donors = []
        for column in orders.T:
            donors.append(distances.argmin(axis=1))
            distances += (pool[column] - scores[column, rows, None]) ** 2
        return np.column_stack([*donors, rows])


def _factors(correlation: Array, orders: Indices) -> Array:
    return np.linalg.cholesky(correlation[orders[:, :, None], orders[:, None]])


def _spliced(factors: Array, last: Array, others: Array, orders: Indices) -> Array:
    """Chains from independent normal scores in each chain's order: point j takes j from `last`, then `others`."""
    inputs = orders.shape[1]
    whitened = np.where(np.tri(inputs + 1, inputs, -1, dtype=bool)[:, None], last, others)
    return ndtr(np.take_along_axis(np.einsum("rab,jrb->jra", factors, whitened), np.argsort(orders)[None], 2))
