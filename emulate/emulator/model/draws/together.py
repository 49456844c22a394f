"""The joint distribution of the outputs of several blocks, none of which is a field."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from emulate.emulator.model.block import Block, by_run
from emulate.emulator.model.draws.joint import Joint, student_scales
from emulate.emulator.model.error_correlation import covariance_of_sums, error_correlation, matrix_power
from emulate.emulator.model.gaps import standardized
from emulate.emulator.model.prediction import side_by_side
from emulate.emulator.model.transforms import OutputTransform
from emulate.gp.arrays import Array

_UNCHANGED = OutputTransform(0.0, 1.0)


class Together:
    """The blocks' latent functions side by side, with errors that are correlated as `error_correlation` describes.

    Attributes:
        processes: Those of all the blocks. Each has one latent function.
        parts: For each block, its place among the processes.
        root: B, where BB' is the correlation matrix of the processes' errors, and of their noise.
    """

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.processes = [process for block in blocks for process in block.processes]
        ends = np.cumsum([len(block.processes) for block in blocks])
        self.parts = {block: slice(end - len(block.processes), end) for block, end in zip(blocks, ends, strict=True)}
        whole = error_correlation(by_run(blocks, [standardized(*block.latent_leave_one_out()) for block in blocks]))
        # Within a block, the correlation must be the very one that its variances were worked out with.
        own = [(block.mixing.root, matrix_power(whole[part, part], -0.5)) for block, part in self.parts.items()]
        adjusted = block_diag(*(whitener if root is None else root @ whitener for root, whitener in own))
        self.root = adjusted @ matrix_power(whole, 0.5)

    def sample(self, points: Array, count: int, rng: np.random.Generator, noise: bool) -> Array:
        """Exact joint draws in the user's units, of shape (draws, points, outputs)."""
        scores, sds = np.empty((count, len(points), len(self.processes))), np.empty((len(points), len(self.processes)))
        for at, process in enumerate(self.processes):
            covariance = process.covariance(points, points, np.ones(1))
            covariance[np.diag_indices(len(points))] += process.noise(points)[:, 0] * noise
            sds[:, at] = np.sqrt(np.maximum(covariance.diagonal(), 0.0))
            drawn = Joint(np.zeros(len(points)), covariance, np.inf, _UNCHANGED).sample(count, rng)
            scores[:, :, at] = drawn / np.where(sds[:, at] > 0, sds[:, at], np.inf)
        scales = student_scales(min(block.dof for block in self.parts), count, rng)
        errors = scores @ self.root.T * sds * scales[:, None, None]
        values = (
            (block.columns, block.transform.inverse(block.mean(points) + block.mixing.deviation(errors[:, :, part])))
            for block, part in self.parts.items()
        )
        flat = side_by_side((columns, each.reshape(-1, len(columns))) for columns, each in values)
        return flat.reshape(count, len(points), flat.shape[1])

    def covariance(self, points: Array, first: tuple[Block, int], second: tuple[Block, int], noise: bool) -> Array:
        """Between two outputs on their modelled scales, each given as its block and its column there."""
        weights = np.zeros((2, len(self.processes)))
        for row, (block, column) in zip(weights, (first, second), strict=True):
            row[self.parts[block]] = block.mixing.error_loadings[:, column]
        covariance = covariance_of_sums(self.processes, self.root, (points, weights[0]), (points, weights[1]))
        sds = np.sqrt(np.hstack([process.noise(points) for process in self.processes])) * noise
        covariance[np.diag_indices(len(points))] += np.prod(sds * weights[:, None] @ self.root, axis=0).sum(axis=1)
        return covariance
