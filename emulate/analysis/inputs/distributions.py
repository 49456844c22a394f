"""The joint distribution of the inputs, under which an emulator is analysed.

Every kind draws probabilities in the unit cube, a column per input, and `values` turns them into inputs.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from designs.space import Space
from emulate.analysis.inputs.tied_space import TiedSpace
from emulate.emulator.data.encoding import Encoding
from emulate.gp.arrays import Array, Indices, Mask, row_blocks
from emulate_support.errors import InputError

MOST_REPLICATES = 32
_MOST_NEIGHBOURS = 4096
_TIED_SAMPLE = 2**16  # so that each replicate has about as many rows as it has sequences


def sobol_points(count: int, dimensions: int, rng: np.random.Generator) -> Array:
    """Scrambled Sobol' points. `count` is a power of two."""
    return qmc.Sobol(dimensions, rng=rng).random(count) + 2.0**-31  # never exactly 0


class InputDistribution(ABC):
    """A distribution to integrate over. Integrals are replicated, and the replicates' spread measures their error."""

    fewest_replicates = 6

    def __init__(self, encoding: Encoding) -> None:
        self.encoding, self.count = encoding, len(encoding.names)

    @abstractmethod
    def values(self, unit: Array) -> Array:
        """The inputs at points of the unit cube, in the form that `Encoding.values` gives."""

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator, replicate: int | None = None) -> Array:
        """Points of the unit cube, for one replicate or from the whole distribution."""

    @abstractmethod
    def sequences(self, count: int, rng: np.random.Generator, replicate: int | None = None) -> tuple[Array, Indices]:
        """Conditional draws for Shapley effects: `count` sequences of points, each with a random order of the inputs.

        The points have shape (inputs + 1, count, inputs). Point j of a sequence shares the first j inputs of its order
        with the last point. Its other inputs are drawn from their distribution given those.
        """

    def points(self, unit: Array) -> Array:
        return self.encoding.points(self.values(unit))

    def correlated(self, scores: Array) -> Array:
        """Each input's own normal scores, from independent ones."""
        return scores

    def feasible(self, unit: Array) -> Mask:
        """Whether each point belongs to the distribution."""
        return np.ones(len(unit), dtype=bool)


class DeclaredInputs(InputDistribution):
    """The distributions and the constraint of a space that lists the emulator's inputs in their order."""

    def __init__(self, encoding: Encoding, space: Space) -> None:
        super().__init__(encoding)
        self.space = space

    @property
    def repeats(self) -> dict[int, int]:
        """For each input that only repeats another, such as in other units, the position of that other."""
        pairs = self.space.repeats.items() if isinstance(self.space, TiedSpace) else ()
        return {self.space.names.index(name): self.space.names.index(source) for name, source in pairs}

    def values(self, unit: Array) -> Array:
        return self.encoding.values(self.space.from_unit(unit).set_axis(list(self.encoding.names), axis=1))[0]

    def feasible(self, unit: Array) -> Mask:
        return self.space.feasible_unit(unit)

    def draw(self, count: int, rng: np.random.Generator, replicate: int | None = None) -> Array:
        stream = qmc.Sobol(self.count, rng=rng)
        return self.space.first_feasible(count, lambda more: stream.random(more) + 2.0**-31)

    def sequences(self, count: int, rng: np.random.Generator, replicate: int | None = None) -> tuple[Array, Indices]:
        """The other inputs are drawn again until the point meets the space's constraint."""
        orders = np.argsort(rng.random((count, self.count)))
        sequences = np.tile(self.draw(count, rng), (self.count + 1, 1))
        kept = (np.argsort(orders) < np.arange(self.count + 1)[:, None, None]).reshape(sequences.shape)
        waiting = np.arange(self.count * count)
        for attempt in range(40):
            rows = np.repeat(waiting, min(2**attempt, max(2**16 // len(waiting), 1)))
            tried = np.where(kept[rows], sequences[rows], rng.random((len(rows), self.count)))
            feasible = self.space.feasible_unit(tried)
            sequences[rows[feasible]] = tried[feasible]
            waiting = np.setdiff1d(waiting, rows[feasible])
            if len(waiting) < 0.002 * len(sequences):  # these few leave the other inputs almost no room
                return sequences.reshape(-1, count, self.count), orders
        raise InputError("The constraint leaves too little room to draw in. Give a sample of inputs in its place.")


class CorrelatedInputs(DeclaredInputs):
    """A space's distributions, joined by a Gaussian copula."""

    def __init__(self, encoding: Encoding, space: Space, correlation: Array) -> None:
        super().__init__(encoding, space)
        self._correlation = correlation

    def draw(self, count: int, rng: np.random.Generator, replicate: int | None = None) -> Array:
        return ndtr(self.correlated(ndtri(sobol_points(count, self.count, rng))))

    def correlated(self, scores: Array) -> Array:
        return scores @ np.linalg.cholesky(self._correlation).T

    def sequences(self, count: int, rng: np.random.Generator, replicate: int | None = None) -> tuple[Array, Indices]:
        last, first, keys = np.hsplit(ndtri(sobol_points(count, 3 * self.count, rng)), 3)
        orders = np.argsort(keys)
        last, first = (np.take_along_axis(scores, orders, 1) for scores in (last, first))
        return _spliced(_factors(self._correlation, orders), last, first, orders), orders


class TiedInputs(DeclaredInputs):
    """A space's distributions, where some inputs follow from others as they do in the runs."""

    space: TiedSpace

    def sequences(self, count: int, rng: np.random.Generator, replicate: int | None = None) -> tuple[Array, Indices]:
        """They are taken from a large sample, and then put back on the ties, which that leaves only nearly kept."""
        sequences, orders = self._sample.sequences(count, rng, replicate)
        table = self.encoding.labelled(self._sample.values(np.concatenate(sequences)))
        unit = self.space.to_unit(table.set_axis(self.space.names, axis=1))
        return np.clip(unit, 0, 1).reshape(sequences.shape), orders

    @cached_property
    def _sample(self) -> "SampledInputs":
        rng = np.random.default_rng(0)
        return SampledInputs(self.encoding, self.values(self.draw(_TIED_SAMPLE, rng)), rng)


class SampledInputs(InputDistribution):
    """The empirical distribution of a sample. Replicates share no rows, so they show the sample's own error."""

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

    def sequences(self, count: int, rng: np.random.Generator, replicate: int | None = None) -> tuple[Array, Indices]:
        """The other inputs come from the row that is nearest in the kept ones (Broto, Bachoc & Depecker 2020).

        They are then moved by their regression on the gap, which takes out most of that method's bias.
        """
        rows, orders = np.resize(self._rows(replicate), count), np.argsort(rng.random((count, self.count)))
        parts = row_blocks(count, _MOST_NEIGHBOURS)
        neighbours = np.vstack([self._neighbours(rows[part], orders[part], rng) for part in parts])
        factors = _factors(self._correlation, orders)
        scores = np.take_along_axis(self._scores[neighbours.T], orders[None], 2)
        whitened = np.einsum("rab,jrb->jra", np.linalg.inv(factors), scores)
        return _spliced(factors, whitened[-1], whitened, orders), orders

    def _rows(self, replicate: int | None) -> Indices:
        return np.arange(self.size) if replicate is None else np.arange(replicate, self.size, MOST_REPLICATES)

    def _neighbours(self, rows: Indices, orders: Indices, rng: np.random.Generator) -> Indices:
        """For each row: any row, its nearest one in the first 1, 2, ... inputs of its order, and at last itself."""
        scores = (self._scores * self._varies).T.astype(np.float32)
        pool = np.ascontiguousarray(scores[:, :_MOST_NEIGHBOURS])
        distances = 1e-9 * rng.random((len(rows), pool.shape[1]), dtype=np.float32)
        distances[rows[:, None] == np.arange(pool.shape[1])] = np.inf
        neighbours = []
        for column in orders.T:
            neighbours.append(distances.argmin(axis=1))
            distances += (pool[column] - scores[column, rows, None]) ** 2
        return np.column_stack([*neighbours, rows])


def _factors(correlation: Array, orders: Indices) -> Array:
    return np.linalg.cholesky(correlation[orders[:, :, None], orders[:, None]])


def _spliced(factors: Array, last: Array, others: Array, orders: Indices) -> Array:
    """Sequences from independent normal scores. Point j takes its first j from `last`, and the rest from `others`."""
    inputs = orders.shape[1]
    whitened = np.where(np.tri(inputs + 1, inputs, -1, dtype=bool)[:, None], last, others)
    return ndtr(np.take_along_axis(np.einsum("rab,jrb->jra", factors, whitened), np.argsort(orders)[None], 2))
