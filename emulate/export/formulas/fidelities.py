"""A member that predicts one fidelity from the next cheaper one."""

import numpy as np

from emulate.emulator.model.fidelity.cheaper import SLOPE_STEP, Cheaper
from emulate.emulator.model.fidelity.coupled import Coupled
from emulate.export.formulas.posteriors import coinciding
from emulate.export.formulas.processes import block_moments, member_moments, process_moments
from emulate.export.graph.expression import Value, take
from emulate.export.graph.functions import nearest
from emulate.gp.arrays import Array


@member_moments.of(Coupled)
def _coupled(member: Coupled, x: Value) -> tuple[Value, Value]:
    cheaper, run = member.cheaper, coinciding(x, member.points)
    is_run = run < len(member.points)
    guides = (_guides(cheaper, x) - cheaper.centre) / cheaper.scale
    lifted = np.where(is_run, take(member.lifted_runs, run), np.concatenate([x, guides]))
    mean, variance = process_moments(member.difference, lifted, False)
    slope: Value = member.gain
    if cheaper.guides is cheaper.block:
        step = SLOPE_STEP * np.eye(len(lifted))[len(x)]
        above, below = (process_moments(member.heaviest, lifted + way, False)[0] for way in (step, -step))
        slope = slope + (above - below) / (2 * SLOPE_STEP * cheaper.scale[0])
    taper = 1 - np.exp(-nearest(x, member.lone_runs)[1] / member.taper_length**2) if len(member.lone_runs) else 1.0
    cheap = block_moments(cheaper.block, _moved(x, cheaper.nudge), False)[0]
    cheap = np.where(is_run, take(member.cheap_at_runs, run), cheap)
    carried = slope * slope * taper * block_moments(cheaper.block, x, False)[1]
    return member.offset + member.gain * cheap + mean, variance + carried


def _guides(cheaper: Cheaper, x: Value) -> Value:
    x = _moved(x, cheaper.nudge)
    means = block_moments(cheaper.guides, x, False)[0]
    if not cheaper.sloped:
        return means
    steps = SLOPE_STEP * np.eye(cheaper.sloped + 1, len(x), -1)
    ends = np.concatenate([block_moments(cheaper.heaviest, _moved(x, step), False)[0] for step in steps])
    return np.concatenate([means, (ends[1:] - ends[0]) / SLOPE_STEP])


def _moved(x: Value, step: Array) -> Value:
    """The same step gives the very same point, so that the cheap members are described there only once."""
    return x.remembered(step.tobytes(), lambda: x + step)
