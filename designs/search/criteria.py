"""What the search optimises, and how boldly it moves as it cools.

The schedules' constants were found by trial on 2 to 15 inputs. Results change little when one is halved or doubled.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from designs.cube import category_gaps, columns_of, count_values, snap
from designs.search import swaps
from designs.space import Space


class Stage(NamedTuple):
    """The state of a search, and the settings for its next swaps."""

    score: tuple[float, ...]  # larger is better
    crowding: np.ndarray  # how often to pick each run
    reach: float  # the most ranks that a swap spans
    temperature: float


class Criterion(ABC):
    """A measure of a design, holding the runs in the coordinates that its compiled loops need."""

    state: swaps.Arrangement

    @abstractmethod
    def __init__(self, space: Space, moving: np.ndarray, existing: np.ndarray) -> None:
        """Both sets of runs are in the unit cube."""

    @abstractmethod
    def stage(self, progress: float) -> Stage:
        """Measure the design, and prepare for swaps at this share of the way through the search."""

    @abstractmethod
    def sweep(self, proposals: swaps.Proposals, once: bool) -> None:
        """Make those of the swaps that are within their allowances."""

    def _arrange(self, space: Space, moving: np.ndarray, points: np.ndarray, gaps: np.ndarray) -> None:
        # Categories are moved far apart and their distance is capped at the gap, so any two are equally far apart.
        points[:, np.isfinite(gaps)] *= np.array([len(item.levels) for item in space.inputs])[np.isfinite(gaps)]
        order = np.ascontiguousarray(np.argsort(moving.T, axis=1, kind="stable"))
        caps = np.minimum(gaps**2, swaps.FAR).astype(points.dtype)
        self.state = swaps.Arrangement(np.ascontiguousarray(points.T), order, np.argsort(order, axis=1), caps)


class Maximin(Criterion):
    """The smallest distance between two runs.

    Each run is treated as a ball a little wider than the present spacing. Annealing reduces the balls' overlap while
    they shrink to that spacing. Distances are measured in slices of the Latin hypercube, so that a swap of neighbouring
    ranks moves a run by one.
    """

    def __init__(self, space: Space, moving: np.ndarray, existing: np.ndarray) -> None:
        runs = np.vstack([snap(space, moving), existing])
        n = len(runs)
        # Padding to a multiple of the SIMD width keeps the loops vectorised. The extra runs are too far away to matter.
        extra = -n % (16 if n < 48 else 64)
        self._varying = np.count_nonzero(count_values(runs) > 1)
        self._padding = np.repeat(np.array([0, swaps.FAR], np.float32), [n, extra])
        points = np.pad(runs * n, ((0, extra), (0, 0))).astype(np.float32)
        self._arrange(space, moving, points, category_gaps(space, n) * n)

    def stage(self, progress: float) -> Stage:
        nearest = swaps.nearest_squared(self.state, self._padding)
        # The spacing that matters is the typical one at first, and the smallest at the end.
        spacing = max(nearest.mean() + (nearest.min() - nearest.mean()) * 0.8 * progress**4, 1.0)
        grain = 2 * np.sqrt(spacing / self._varying)  # what a move of one slice does to a squared distance
        margin = (0.8 * spacing) ** (1 - progress) * (0.5 * grain) ** progress
        self._targets = np.float32(spacing + margin) - self._padding
        crowding = np.maximum(spacing + margin - nearest, 0) ** 2
        return Stage((nearest.min(), nearest.mean()), crowding, 1 + 0.8 * margin / grain, 0.4 * margin**2)

    def sweep(self, proposals: swaps.Proposals, once: bool) -> None:
        swaps.sweep_overlaps(self.state, proposals, once, self._targets)


class MaxPro(Criterion):
    """The MaxPro criterion (Joseph, Gul and Ba, 2015), which grows when two runs are close in any subset of inputs."""

    # Uniform values differ by exp(-1.5) on geometric average. This scale keeps products of many differences near one.
    SCALE = np.exp(1.5)

    def __init__(self, space: Space, moving: np.ndarray, existing: np.ndarray) -> None:
        runs = np.vstack([snap(space, moving), existing])
        # A discrete input's values must repeat, so its differences get a floor of one level's share.
        self._floors = np.where(columns_of(space, "continuous"), 1e-9, self.SCALE / count_values(runs))
        gaps = np.where(columns_of(space, "category"), self.SCALE, np.inf)
        self._arrange(space, moving, runs * self.SCALE, gaps)

    def stage(self, progress: float) -> Stage:
        sums = swaps.projection_sums(self.state, self._floors)
        temperature = sums.mean() * 0.3 ** (1 - progress) * 0.02**progress
        return Stage((-sums.sum(),), (sums / sums.max()) ** 2, 1 + 0.06 * len(sums), temperature)

    def sweep(self, proposals: swaps.Proposals, once: bool) -> None:
        swaps.sweep_projections(self.state, proposals, once, self._floors)
