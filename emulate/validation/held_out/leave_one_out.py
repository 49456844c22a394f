"""The classical leave-one-out: each run is predicted from the others at the fitted parameters, in closed form."""

from dataclasses import replace

import numpy as np

from emulate.emulator.emulator import Emulator
from emulate.emulator.model.block import Block
from emulate.emulator.model.field import Field
from emulate.emulator.model.prediction import Marginals
from emulate.gp.arrays import Array
from emulate.validation.held_out.folds import site_numbers
from emulate.validation.held_out.forecasts import Sheet
from emulate.validation.held_out.runs import Evidence, own_runs


def leave_one_out(emulator: Emulator) -> tuple[Evidence, Sheet]:
    evidence = own_runs(emulator, "leave-one-out")
    y, points, blocks = emulator.runs.y.to_numpy()[evidence.rows], emulator.encode(evidence.x), []
    for block in emulator.blocks:
        columns, (errors, variances) = block.structure.columns, block.leave_one_out()
        mean = block.transform.forward(y[:, list(columns)]) - errors
        sd = np.sqrt(variances + _widening(block, points))
        blocks.append(Marginals(columns, mean, sd, block.dof, block.transform))
    sites = site_numbers(evidence.points.to_numpy(), np.random.default_rng(0))
    if paired := int((np.bincount(sites)[sites] > 1).sum()):
        note = f"{paired:,} of the runs have a replicate or a very close neighbour, which flatters it more."
        evidence = replace(evidence, notes=(note,))
    return evidence, Sheet.of(y, blocks)


def _widening(block: Block, points: Array) -> Array:
    """What the widening of the emulator's error bars adds to each run's variance. It leaves the noise as it is."""
    if isinstance(block, Field):
        return block.widths**2 * sum(_widening(inner, points) @ loadings**2 for inner, loadings in block.terms)
    return (block.structure.ensemble.widening - 1) * np.maximum(block.leave_one_out()[1] - block.noise(points), 0)
