"""The processes of a curve that is aligned by its landmarks."""

from dataclasses import replace

import numpy as np

from emulate.emulator.data.gaps import whole_rows
from emulate.emulator.model.aligned.block import AlignedBlock
from emulate.emulator.model.aligned.mixing import AlignedMixing
from emulate.emulator.model.conditioning.fields import (
    corrections,
    field_parts,
)
from emulate.emulator.model.conditioning.processes import process_of
from emulate.emulator.model.gaps import Gaps, left_out
from emulate.emulator.model.mixing import Mixing
from emulate.emulator.model.structure import Alignment, Basis, Structure
from emulate.gp.arrays import Array, Indices


def aligned_block(
    structure: Structure, alignment: Alignment, rows: Indices, points: Array, values: Array
) -> AlignedBlock:
    """A process for each landmark, a field of the aligned curves, and a field of what interpolation loses.

    These rest on the runs without gaps, as a gap may hide a landmark. The other runs come in through a correction.
    """
    assert structure.basis
    warp, scaling, whole = alignment.warp, alignment.scaling, whole_rows(values)
    found, at = warp.landmarks_of(values[whole]), points[whole]
    scaled, shapes = scaling.forward(found), warp.aligned(values[whole], found)
    lost = values[whole] - warp.restored(shapes, found)
    of_shapes, shape, _ = field_parts(structure, structure.basis, at, shapes)
    of_lost, remainder, _ = field_parts(replace(structure, ensemble=alignment.remainder), Basis(lost[:0], ()), at, lost)
    own = [process_of(each, structure.inference, at, scaled[:, [k]]) for k, each in enumerate(alignment.ensembles)]
    landmarks = Mixing(scaling.centre, np.diag(scaling.spread), np.ones(len(own)))
    processes, mixing, gaps = [*own, *of_shapes, *of_lost], AlignedMixing.of(warp, landmarks, shape, remainder), None
    latent = np.hstack([process.mean(points) for process in processes])
    latent[whole] = np.hstack([scaled, _scores(shapes, shape), _scores(lost, remainder)])
    mixing = mixing.calibrated(latent[whole], *left_out(processes, at, None))
    if not whole.all():
        gaps = Gaps((whole,) * len(processes), ~whole[:, None] * (values - mixing.mean(latent)))
        for process, shares in corrections(structure, points, gaps.offsets):
            processes, latent = [*processes, process], np.c_[latent, process.mean(points)]
            gaps = replace(gaps, rows=(*gaps.rows, np.zeros_like(whole)))
            remainder = replace(mixing.remainder, loadings=np.vstack([remainder.loadings, shares]))
            mixing = AlignedMixing.of(warp, mixing.landmarks, mixing.shape, remainder)
    block = structure, structure.columns, rows, points, structure.transform, tuple(processes)
    return AlignedBlock(*block, mixing=mixing, gaps=gaps, latent=latent)


def _scores(values: Array, mixing: Mixing) -> Array:
    """The latent functions' values at the runs, in a field whose loadings are orthogonal."""
    return (values - mixing.offset) @ mixing.loadings.T / np.square(mixing.loadings).sum(axis=1)
