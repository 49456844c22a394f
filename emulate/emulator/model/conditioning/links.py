"""The processes of outputs that are linked to each other."""

from graphlib import TopologicalSorter

import numpy as np

from emulate.emulator.model.conditioning.fields import Parts
from emulate.emulator.model.conditioning.processes import process_of
from emulate.emulator.model.error_correlation import error_correlation, matrix_power
from emulate.emulator.model.gaps import Gaps, left_out, standardized
from emulate.emulator.model.mixing import Mixing
from emulate.emulator.model.structure import Links, Structure
from emulate.gp.arrays import Array


def linked_parts(structure: Structure, links: Links, points: Array, values: Array) -> Parts:
    """A process for each latent function, on the runs that have its output. Inverting the links gives the outputs.

    Where a run lacks an output that another is linked to, the prediction stands in, so the other still comes back.
    """
    ensembles, known, found = (structure.ensemble, *links.ensembles), ~np.isnan(values), {}
    filled = np.nan_to_num(values)
    donors = {at: set(np.flatnonzero(weights).tolist()) - {at} for at, weights in enumerate(links.weights.T)}
    for at in TopologicalSorter(donors).static_order():
        latent, rows = (filled @ links.weights + links.offsets)[:, at], known[:, at]
        found[at] = process_of(ensembles[at], structure.inference, points[rows], latent[rows, None])
        if not rows.all():
            filled[~rows, at] = (found[at].mean(points[~rows])[:, 0] - latent[~rows]) / links.weights[at, at]
    processes, gaps = [found[at] for at in range(len(found))], Gaps(tuple(known.T), 0 * values)
    correlation = error_correlation(standardized(*left_out(processes, points, gaps.rows)))
    loadings, root = np.linalg.inv(links.weights), matrix_power(correlation, 0.5)
    return processes, Mixing(-links.offsets @ loadings, loadings, np.ones(len(loadings)), root), gaps
