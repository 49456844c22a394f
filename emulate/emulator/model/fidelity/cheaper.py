"""The cheaper emulator, as a dearer one sees it."""

from dataclasses import replace

import numpy as np

from emulate.emulator.model.block import Block
from emulate.emulator.model.mixing import Mixing
from emulate.emulator.model.transforms import OutputTransform
from emulate.gp.arrays import Array

NUDGE = 1e-9
"""The cheap mean is read this far from a point, which leaves out the nugget of a cheap run that lies there."""
SLOPE_STEP = 0.02
"""In each input, and in the standardised cheap mean. It is wide enough to pass over a rough kernel's cusps."""


class Cheaper:
    """What one process of the dearer emulator builds on.

    Attributes:
        block: It has a column for each of that process's functions, on the same scale.
        guides: The cheap outputs that the difference may depend on. For a single function, that is `block` itself.
        sloped: The number of numeric inputs, along which a single function's slopes are guides too.
    """

    def __init__(self, block: Block, numeric: int, guides: Block | None = None) -> None:
        self.block, self.numeric, self.guides = block, numeric, guides or block
        self.sloped = 0 if guides else numeric
        self.nudge = NUDGE * (np.arange(block.points.shape[1]) < numeric)
        # The slopes take an evaluation for each input, and need not be exact, so only the heaviest members give them.
        self.heaviest = replace(block, processes=tuple(process.heaviest() for process in block.processes))
        at_runs, means = self._guides(block.points), self.guides.mixing.offset.size
        self.centre, self.scale = at_runs.mean(axis=0), at_runs.std(axis=0)
        self.scale[means:] = np.linalg.norm(self.scale[means:])  # Inputs keep their ranks, so idle ones stay idle.
        self.scale += 1e-9

    def mean(self, points: Array) -> Array:
        return self.block.mean(points + self.nudge)

    def lifted(self, points: Array) -> tuple[Array, Array]:
        """The points followed by their standardised guides, and the cheap mean there."""
        guides = self._guides(points)
        mean = guides[:, :1] if self.guides is self.block else self.mean(points)
        return np.hstack([points, (guides - self.centre) / self.scale]), mean

    def _guides(self, points: Array) -> Array:
        points = points + self.nudge
        means = self.guides.mean(points)
        if not self.sloped:
            return means
        moved = points[:, None] + SLOPE_STEP * np.eye(self.sloped + 1, points.shape[1], -1)
        ends = self.heaviest.mean(moved.reshape(-1, points.shape[1])).reshape(len(points), self.sloped + 1)
        return np.hstack([means, (ends[:, 1:] - ends[:, :1]) / SLOPE_STEP])


def combined(block: Block, matrix: Array, shift: Array | float = 0.0) -> Block:
    """The block whose outputs are those of this one @ `matrix` + `shift`, without the processes that drop out."""
    mixing, processes = block.mixing, block.processes
    loadings, sizes = mixing.loadings @ matrix, np.abs(mixing.loadings) @ np.abs(matrix)
    if mixing.root is None and block.gaps is None:  # Otherwise the processes are known by their positions.
        pairs = zip(block.by_process(loadings), block.by_process(sizes), strict=True)
        if kept := [(process, own) for (process, own), (_, size) in pairs if np.abs(own).max() > 1e-9 * size.max()]:
            processes, loadings = tuple(process for process, _ in kept), np.vstack([own for _, own in kept])
    error_scales = np.sqrt(mixing.error_scales**2 @ matrix**2 / (matrix**2).sum(axis=0))
    gaps = block.gaps and replace(block.gaps, offsets=np.nan_to_num(block.gaps.offsets) @ matrix)
    mixing = Mixing(mixing.offset @ matrix + shift, loadings, error_scales, mixing.root)
    return replace(block, processes=processes, mixing=mixing, gaps=gaps)


def rescaled(block: Block, transform: OutputTransform) -> Block:
    """The block on the modelled scale of another transform, which differs from its own only in centre and spread."""
    own = block.transform
    return combined(block, np.diag(own.spread / transform.spread), (own.centre - transform.centre) / transform.spread)


def gain_of(cheap: Array, dear: Array) -> Array:
    """Each column's least-squares slope of dear in cheap values, drawn towards 1 by as much as it is uncertain."""
    cheap, dear = cheap - cheap.mean(axis=0), dear - dear.mean(axis=0)
    varies = (spread := (cheap**2).sum(axis=0)) > 1e-24 * (dear**2).sum(axis=0)
    spread = np.where(varies, spread, np.inf)
    excess = (cheap * dear).sum(axis=0) / spread - 1
    variance = ((dear - (1 + excess) * cheap) ** 2).sum(axis=0) / (len(dear) - 2) / spread
    return np.asarray(1 + excess**3 / (excess**2 + variance + 1e-300))
