"""The runs' gradients as the models see them."""

from collections.abc import Sequence

import numpy as np

from emulate import gp
from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.runs import Runs
from emulate.emulator.model.structure import GradientFault
from emulate.emulator.model.transforms import OutputTransform
from emulate.gp.arrays import Array, Indices
from emulate.gp.linalg.sites import Sites


def encoded_gradients(
    runs: Runs, rows: Indices, column: int, encoding: Encoding, transform: OutputTransform
) -> Array | None:
    """One output's derivatives at these rows, by the chain rule: of its `transform`, in each numeric encoded input.

    It is None if none is known. An input with levels has no derivative, whatever was given for it.
    """
    if (given := runs.gradients.get(runs.y.columns[column])) is None:
        return None
    values, gradients = encoding.values(runs.x.iloc[rows])[0], given[rows]
    if np.any(runs.repeated):  # A run may have been made again just for its gradient.
        sites = Sites(values).find(encoding.values(runs.x[runs.repeated])[0])
        for site, repeat in zip(sites[sites >= 0], given[runs.repeated][sites >= 0], strict=True):
            gradients[site] = np.where(np.isnan(gradients[site]), repeat, gradients[site])
    gradients[:, [name in encoding.levels for name in encoding.names]] = np.nan
    slopes = transform.slope(runs.y.to_numpy()[rows][:, [column]])
    gradients = (slopes * gradients[:, encoding.active] / encoding.gradients(values))[:, : encoding.numeric_count]
    return gradients if np.isfinite(gradients).any() else None


def without_faults(gradients: Array | None, faults: Sequence[GradientFault]) -> Array | None:
    """With the faulty columns unknown, or None if that leaves nothing."""
    if gradients is None:
        return None
    is_faulty = np.isin(np.arange(gradients.shape[1]), [column for fault in faults for column in fault.columns])
    gradients = np.where(is_faulty, np.nan, gradients)
    return gradients if np.isfinite(gradients).any() else None


def with_gradients(
    inference: gp.Inference, gradients: Array | None, most: int = gp.GradientEnhanced.most
) -> gp.Inference:
    """The `inference` remains that of members which ignore the gradients."""
    return inference if gradients is None else gp.GradientEnhanced(gradients, most, inference)
