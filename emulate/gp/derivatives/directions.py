"""Which derivatives to condition on, when the gradients hold too many."""

import numpy as np

from emulate.gp.arrays import Array, Indices

_NEGLIGIBLE = 1e-6  # Rounding errors would choose a direction along which the gradients are relatively this small.


def directions_for(gradients: Array, most: int) -> tuple[Indices, Array]:
    """The run and the unit direction of up to `most` derivatives that the `gradients` determine."""
    known = np.isfinite(gradients)
    counts, axes = known.sum(axis=1), np.eye(gradients.shape[1])
    if counts.sum() <= most:
        sites, inputs = np.nonzero(known)
        return np.ascontiguousarray(sites), axes[inputs]
    each = max(int(np.searchsorted(np.minimum.outer(np.arange(len(axes)) + 1, counts).sum(axis=1), most, "right")), 1)
    directions, sizes = principal_directions(gradients)
    # Beyond the gradients' rank, the inputs' own axes fill the room. That a derivative is zero is worth knowing too.
    leading = np.linalg.qr(np.hstack([directions[:, sizes > _NEGLIGIBLE * sizes[0]], axes]))[0][:, :each]
    parts = [axes[own] if own.sum() <= each else np.linalg.qr(leading[own])[0].T @ axes[own] for own in known]
    return np.repeat(np.arange(len(parts)), [len(part) for part in parts])[:most], np.concatenate(parts)[:most]


def principal_directions(gradients: Array) -> tuple[Array, Array]:
    """The eigenvectors of the gradients' mean outer product as columns, and the root of each one's eigenvalue.

    The leading ones span the active subspace. An unknown entry counts as the mean of its input's known ones.
    """
    known = np.isfinite(gradients)
    means = np.where(known, gradients, 0.0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    filled = np.where(known, gradients, means)[known.any(axis=1)]
    _, sizes, directions = np.linalg.svd(filled / np.sqrt(len(filled)), full_matrices=False)
    return directions.T, sizes
