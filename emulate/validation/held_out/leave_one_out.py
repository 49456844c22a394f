"""The classical leave-one-out: each run is predicted from the others at the fitted parameters, in closed form."""

from dataclasses import replace

import numpy as np

from emulate.emulator.emulator import Emulator
from emulate.emulator.model.prediction import Marginals
from emulate.validation.held_out.folds import site_numbers
from emulate.validation.held_out.forecasts import Sheet
from emulate.validation.held_out.runs import Evidence, own_runs


def leave_one_out(emulator: Emulator) -> tuple[Evidence, Sheet]:
    evidence = own_runs(emulator, "leave-one-out")
    y, blocks = emulator.runs.y.to_numpy()[evidence.rows], []
    for block in emulator.blocks:
        columns, (errors, variances) = block.columns, block.leave_one_out(inflated=True)
        mean = block.transform.forward(y[:, list(columns)]) - errors
        blocks.append(Marginals(columns, mean, np.sqrt(variances), block.dof, block.transform))
    sites = site_numbers(evidence.points.to_numpy(), np.random.default_rng(0))
    if paired := int((np.bincount(sites)[sites] > 1).sum()):
        note = f"{paired:,} of the runs have a replicate or a very close neighbour, which flatters it more."
        evidence = replace(evidence, notes=(note,))
    return evidence, Sheet.of(y, blocks)
