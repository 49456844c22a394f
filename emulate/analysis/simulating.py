"""Giving an emulator more runs of a simulator that is at hand."""

import warnings
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from emulate.emulator.emulator import Emulator
from emulate.notices import EmulatorWarning
from emulate_support.errors import InputError, whole_number

SimulatorFunction: TypeAlias = Callable[[pd.DataFrame], Any]
"""Takes a table with a row for each run, and returns the outputs as a table or an array, NaN where a run fails."""

MOST_BATCH = 200


def checked_budget(
    emulator: Emulator, simulator: SimulatorFunction | None, runs: int | None, batch: int, usual: int
) -> int:
    """How many runs may be made: those asked for, or else the `usual` number."""
    if whole_number(batch, "batch") > MOST_BATCH:
        raise InputError(f"A batch has at most {MOST_BATCH} runs, not {batch:,}.")
    budget = usual if runs is None else whole_number(runs, "runs", 0)
    if simulator is None and (runs or batch != 1):
        raise InputError("New runs need a simulator. Without one, `result.design(n)` says which to make.")
    if simulator is not None and emulator.settings.noise == "known":
        raise InputError("New runs would lack their known noise. Use `result.design(n)`, and then `emulator.update`.")
    return budget


def simulate(
    emulator: Emulator, simulator: SimulatorFunction, design: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The inputs and outputs of these runs, as `emulator.update` takes them."""
    if not callable(simulator):
        raise InputError("The simulator must be a function from a table of inputs to the outputs, as a runner is.")
    design = design[list(dict.fromkeys([*emulator.inputs, *design]))].reset_index(drop=True)
    if fidelity := emulator.fidelity:  # The new runs count as this level's, so they must be made there.
        design = fidelity.added_to(design, np.full(len(design), fidelity.level))
    if as_written := getattr(simulator, "as_written", None):  # a runner's templates may round the inputs
        design = as_written(design)
    if onto := getattr(simulator, "onto", None):  # and its curves may have steps of their own
        simulator = onto(emulator.outputs)
    results = simulator(design.copy())
    if isinstance(results, pd.Series) and len(emulator.outputs) == 1:
        results = results.rename(emulator.outputs[0])
    if isinstance(results, pd.DataFrame) and not set(emulator.outputs) <= set(results):
        results = results.drop(columns=design.columns, errors="ignore")
    runs = emulator.runs.like(design[emulator.inputs], results)
    return runs.x, runs.y


def quietly_updated(emulator: Emulator, x: Any, y: Any, refit: bool) -> Emulator:
    """Update without warnings, which would be repeated at every step."""
    with warnings.catch_warnings(action="ignore", category=EmulatorWarning):
        return emulator.update(x, y, refit=refit)
