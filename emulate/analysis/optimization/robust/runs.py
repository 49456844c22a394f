"""Choosing the runs that make a robust design better known."""

from dataclasses import replace

import numpy as np
import pandas as pd

from designs.space import Space
from emulate.analysis.inputs.region import is_new, likely_to_run
from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.optimization.robust.search import RobustGoal, RobustSearch
from emulate.analysis.optimization.steering import believed_batch, steer
from emulate.analysis.selection import modelled
from emulate.analysis.simulating import SimulatorFunction
from emulate.gp.arrays import Array

_HOPEFUL = 0.16  # the confidence at which each limit is taken to be one sd easier than predicted
_LEAST_WEIGHT = 0.05  # of a limit that the design seems far from breaking


def improve(
    unknowns: Unknowns,
    asked: RobustGoal,
    ranges: Space,
    simulator: SimulatorFunction,
    budget: int,
    batch: int,
    rng: np.random.Generator,
) -> Unknowns:
    """Spend the runs. The first half test designs that might be the best, and the rest the one that seems so."""
    design: Array | None = None

    def proposed(unknowns: Unknowns, count: int, later: int) -> pd.DataFrame:
        nonlocal design
        is_early = later * batch >= budget / 2
        goal = replace(asked.goal, confidence=_HOPEFUL if is_early else 0.5, risk=-1.0 * is_early)
        design = goal.answer(unknowns, 2, rng)[0][:1] if design is None else design
        search = RobustSearch(unknowns, replace(asked, goal=goal), design, rng)
        if goal.limits:
            search.resample()
        search.move(is_wide=is_early)
        design = search.unit
        return propose(search, ranges, count)

    return steer(unknowns, asked.goal, proposed, simulator, budget, batch)


def propose(search: RobustSearch, ranges: Space, count: int) -> pd.DataFrame:
    """Among the scenarios that decide the design, those where the emulator is least sure, kept within the `ranges`.

    The cost's scenarios count in full, and each limit's by its part in the chance of failure.
    """
    design, emulator = search.unknowns.points(search.unit), search.unknowns.emulator
    groups, weights = [search.cost.each], [1.0]
    if search.model:
        groups += search.model.excesses
        weights += list(np.clip(search.model.chances(design)[:, 0] / search.model.allowed, _LEAST_WEIGHT, 1.0))
    tables = [_within(ranges, emulator.encoding.labelled(each.scenarios.values(design))) for each in groups]
    outputs = [emulator.outputs[each.term.block.columns[0]] for each in groups]
    table = pd.concat(tables, ignore_index=True)

    def choose(unknowns: Unknowns, turn: int) -> pd.DataFrame | None:
        now, doubts = unknowns.emulator, []
        for output, weight, own in zip(outputs, weights, tables, strict=True):
            block, column = now.block_of(output)
            doubts.append(weight * modelled(block, now.encode(own), False)[1][:, column])
        can_run = ranges.feasible(table) & is_new(now, table) & likely_to_run(now, table, outputs)
        return table.iloc[[np.where(can_run, np.concatenate(doubts), -1).argmax()]] if can_run.any() else None

    return believed_batch(search.unknowns, count, choose)


def _within(ranges: Space, table: pd.DataFrame) -> pd.DataFrame:
    """The simulator may not work outside the ranges that the user gave, or at fractions of a whole number."""
    table = ranges.select(table)
    for name, item in zip(ranges.names, ranges.inputs, strict=True):
        if item.kind in ("continuous", "integer"):
            values = table[name].clip(item.low, item.high)
            table = table.assign(**{name: values.round().astype(int) if item.kind == "integer" else values})
    return table
