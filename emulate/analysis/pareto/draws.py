"""The fronts that the simulator could have, given the emulator's uncertainty."""

import moocore
import numpy as np

from designs import cube
from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.pareto.evolution import offspring
from emulate.analysis.pareto.goals import Goals
from emulate.gp.arrays import Array

_DRAWS = 200
_RIVALS = 512  # this many designs all over the space, and as many near the front


class FrontDraws:
    """Joint draws of the outputs at the front's `designs`, and at rivals that might turn out to beat them.

    Attributes:
        costs: Of shape (draws, points, goals), with the front's designs first.
        feasible: Whether each point keeps to all the limits in each draw.
    """

    def __init__(self, unknowns: Unknowns, goals: Goals, designs: Array, rng: np.random.Generator) -> None:
        space, self._count = unknowns.space, len(designs)
        rivals = np.vstack([cube.feasible_sobol(space, _RIVALS, rng), offspring(space, designs, _RIVALS, rng)])
        points = unknowns.points(np.vstack([designs, goals.search(unknowns, []).admitted(rivals)]))
        paths = unknowns.emulator.paths(_DRAWS, rng)
        drawn = {name: paths.at(points, name) for name in goals.outputs}
        self.costs = goals.signs * np.dstack([drawn[name] for name in goals.names])
        self.feasible = np.ones(self.costs.shape[:2], dtype=bool)
        for name, (low, high) in goals.limits.items():
            self.feasible &= (low <= drawn[name]) & (drawn[name] <= high)

    def shortfalls(self, reference: Array) -> Array:
        """In each draw, the share of the true front's hypervolume that the designs miss."""

        def volumes(count: int | None) -> Array:
            pairs = zip(self.costs[:, :count], self.feasible[:, :count], strict=True)
            return np.array(
                [moocore.hypervolume(costs[kept], reference) if kept.any() else 0.0 for costs, kept in pairs]
            )

        whole = volumes(None)
        return 1 - np.divide(volumes(self._count), whole, out=np.zeros(len(whole)), where=whole > 0)

    def attained(self, first: Array) -> Array:
        """In each draw, the least second cost that can be had with the first cost at most each of these values."""
        within = self.feasible[:, None] & (self.costs[:, None, :, 0] <= first[:, None])
        return np.broadcast_to(self.costs[:, None, :, 1], within.shape).min(axis=2, where=within, initial=np.inf)
