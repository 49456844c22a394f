"""Leave-one-out: each run is predicted from the others at fixed hyperparameters, in closed form."""

from dataclasses import replace

import numpy as np

from emulate.emulator.data.gaps import padded
from emulate.emulator.emulator import Emulator
from emulate.emulator.model.prediction import Marginals
from emulate.notices import listing
from emulate.validation.held_out.folds import site_numbers
from emulate.validation.held_out.forecasts import ForecastTable
from emulate.validation.held_out.levels import blind_spot, input_name, stepped_inputs
from emulate.validation.held_out.runs import HeldOutRuns, own_runs


def leave_one_out(emulator: Emulator) -> tuple[HeldOutRuns, ForecastTable]:
    """Forecast each training run from the others (Rasmussen & Williams 2006, section 5.4.2)."""
    stepped = listing((input_name(emulator, column) for column in stepped_inputs(emulator)), 3)
    unseen = f"leave-one-out never looks between the levels of {stepped}"
    held_out = replace(
        own_runs(emulator, "leave-one-out"),
        blind_spot=blind_spot(emulator, []) or unseen * bool(stepped),
        weakness="leave-one-out is optimistic",
    )
    y, blocks = emulator.runs.y.to_numpy()[held_out.rows], []
    for block in emulator.blocks:
        columns, (errors, variances) = block.columns, block.leave_one_out(inflated=True)
        errors, variances = (padded(each, np.isin(held_out.rows, block.rows)) for each in (errors, variances))
        mean = block.transform.forward(y[:, list(columns)]) - errors
        blocks.append(Marginals(columns, mean, np.sqrt(variances), block.dof, block.transform))
    sites = site_numbers(held_out.points.to_numpy(), np.random.default_rng(0))
    if paired := int((np.bincount(sites)[sites] > 1).sum()):
        note = f"{paired:,} of the runs have a replicate or a very close neighbour, which makes it more optimistic."
        held_out = replace(held_out, notes=(note,))
    return held_out, ForecastTable.of(y, blocks)
