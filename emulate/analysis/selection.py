"""Predicting some of an emulator's outputs, without the cost of the others."""

from collections.abc import Iterator

import numpy as np

from emulate.emulator.emulator import Emulator
from emulate.emulator.model.block import Block
from emulate.gp.arrays import Array, Indices


def by_block(emulator: Emulator, outputs: Indices) -> Iterator[tuple[Block, Indices, Indices]]:
    """Each block that has any of these output numbers, their columns in it, and their positions among `outputs`."""
    for block in emulator.blocks:
        own = np.asarray(block.columns)
        if len(positions := np.flatnonzero(np.isin(outputs, own))):
            order = np.argsort(own)
            yield block, order[np.searchsorted(own, outputs[positions], sorter=order)], positions


def modelled(block: Block, points: Array, noise: bool, with_sd: bool = True) -> tuple[Array, Array]:
    """A block's mean and sd on the modelled scale. The sd is most of the work, and is given as 0 unless `with_sd`."""
    mean, variance = block.predict(points, noise) if with_sd else (block.mean(points), 0.0)
    return mean, np.sqrt(variance + np.zeros_like(mean))


class Selection:
    """Some of an emulator's outputs, by number. Make it once, and ask it for as many predictions as are needed."""

    def __init__(self, emulator: Emulator, outputs: Indices) -> None:
        self.count = len(outputs)
        self.blocks = [(block.only(columns), positions) for block, columns, positions in by_block(emulator, outputs)]

    def moments(self, points: Array, noise: bool, with_sd: bool = True) -> Array:
        """Means and sds in the user's units, of shape (2, points, outputs). Without sds, the means are medians."""
        found = np.zeros((2, len(points), self.count))
        for block, positions in self.blocks:
            transform, (mean, sd) = block.transform, modelled(block, points, noise, with_sd)
            found[..., positions] = transform.moments(mean, sd, block.dof) if with_sd else (transform.inverse(mean), sd)
        return found
