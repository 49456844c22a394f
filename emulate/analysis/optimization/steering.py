"""Making runs in batches, each chosen with the emulator of all the runs before it."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.optimization.constraints import Constraints
from emulate.analysis.optimization.guide import Guide
from emulate.analysis.simulating import SimulatorFunction, quietly_updated, simulate
from emulate.emulator.emulator import Emulator
from emulate.emulator.fitting.preparation import encoding_for, prepared
from emulate.gp.arrays import Array
from emulate_support.progress import track

Proposer: TypeAlias = Callable[[Unknowns, int, int], pd.DataFrame]
"""Takes the unknowns, a number of runs and the number of batches that will follow, and gives the runs to make."""

RUNS_PER_INPUT = 10  # that a simulator may make by default


def steer(
    unknowns: Unknowns, goal: Constraints, propose: Proposer, simulator: SimulatorFunction, budget: int, batch: int
) -> Unknowns:
    """Spend the runs, and give the unknowns of the guide that has them all."""
    if not budget:
        return unknowns
    given = unknowns.emulator
    guide = Guide.of(given, unknowns.whole, goal.outputs, goal.limits)
    for done in track(range(0, budget, batch), "Optimising"):
        later = (budget - done - 1) // batch
        if not len(design := propose(Unknowns(guide.emulator, unknowns.whole), min(batch, budget - done), later)):
            break
        guide = guide.updated(*simulate(given, simulator, design))
    return Unknowns(guide.emulator, unknowns.whole)


def refitted(given: Emulator, guide: Emulator) -> Emulator:
    """The emulator that was given, fitted in its own way to the guide's runs.

    The default fit takes an input by its logarithm if the runs crowd towards its low end, as a design over decades
    does. A search's runs crowd wherever the answer is, so only the first runs may decide that.
    """
    if len(guide.runs.x) == len(given.runs.x):
        return given
    encoding = encoding_for(prepared(guide.runs, given.settings), given.settings)
    encoding = replace(encoding, stretch=encoding.stretch * (given.encoding.stretch > 0))
    emulator = Emulator.fitted(guide.runs, given.settings, kept=(encoding, ()))
    emulator.validation = given.validation and given.validation.after_refit()
    return emulator


def believed_batch(
    unknowns: Unknowns, count: int, choose: Callable[[Unknowns, int], pd.DataFrame | None]
) -> pd.DataFrame:
    """Each run is chosen as if those before it had given the emulator's median (Ginsbourger's kriging believer).

    `choose` is also given the run's place in the batch, and returns None if there is nothing new to run.
    """
    chosen: list[pd.DataFrame] = []
    for turn in range(count):
        if (point := choose(unknowns, turn)) is None:
            break
        chosen.append(point)
        if turn < count - 1:
            believed = unknowns.emulator.predict(point, quiet=True).quantile(0.5)
            unknowns = Unknowns(quietly_updated(unknowns.emulator, point, believed, refit=False), unknowns.whole)
    return pd.concat(chosen, ignore_index=True) if chosen else pd.DataFrame(columns=unknowns.whole.names)


def first_new(unknowns: Unknowns, unit: Array) -> pd.DataFrame | None:
    """The first of these points of the unit cube that has not been run. A noisy run is worth repeating."""
    emulator = unknowns.emulator
    runs = emulator.runs.alone()
    taken = emulator.encode(runs.x[~runs.excluded])
    for row, point in zip(unit, unknowns.points(unit), strict=True):
        if emulator.settings.noise is not None or np.abs(taken - point).max(axis=1).min() > 1e-6:
            return unknowns.complete(unknowns.space.from_unit(row[None]))
    return None


def failed_runs(given: Emulator, latest: Emulator, goal: Constraints) -> list[str]:
    """A sentence on the new runs that failed, if any did."""
    failed = latest.runs.lacking_any(goal.outputs)[len(given.runs.x) :]
    return [f"{failed.sum():,} of the {len(failed):,} new runs failed."] if failed.any() else []
