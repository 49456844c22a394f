"""From a structure to the block of its kind."""

import numpy as np

from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.runs import Runs
from emulate.emulator.model.block import Block
from emulate.emulator.model.conditioning.aligned import aligned_block
from emulate.emulator.model.conditioning.fields import field_parts
from emulate.emulator.model.conditioning.gradients import encoded_gradients, with_gradients, without_faults
from emulate.emulator.model.conditioning.links import linked_parts
from emulate.emulator.model.conditioning.processes import known_noise, process_of
from emulate.emulator.model.mixing import Mixing
from emulate.emulator.model.structure import Structure
from emulate.gp.arrays import Array


def conditioned(structure: Structure, runs: Runs, encoding: Encoding, points: Array) -> Block:
    """The block for those of the used runs that have any of its outputs. `points` are all the used runs' inputs."""
    values = runs.y.to_numpy()[np.ix_(runs.used, np.array(structure.columns))]
    counts = ~np.isnan(values).all(axis=1)
    rows, values = np.flatnonzero(runs.used)[counts], structure.transform.forward(values[counts])
    points = points if counts.all() else points[counts]
    if structure.alignment:
        return aligned_block(structure, structure.alignment, rows, points, values)
    if structure.links:
        processes, mixing, gaps = linked_parts(structure, structure.links, points, values)
    elif structure.basis is None:
        noise = known_noise(structure, runs, encoding)
        gradients = encoded_gradients(runs, rows, structure.columns[0], encoding, structure.transform)
        inference = with_gradients(structure.inference, without_faults(gradients, structure.ensemble.gradient_faults))
        processes = [process_of(structure.ensemble, inference, points, values, noise)]
        mixing, gaps = Mixing.identity(len(structure.columns)), None
    else:
        processes, mixing, gaps = field_parts(structure, structure.basis, points, values)
    kept = gaps if np.isnan(values).any() else None
    return Block(structure, structure.columns, rows, points, structure.transform, tuple(processes), mixing, kept)
