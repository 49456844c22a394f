"""Giving an emulator more runs of a simulator that is at hand."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from emulate.emulator.emulator import Emulator
from emulate_support.errors import InputError

SimulatorFunction: TypeAlias = Callable[[pd.DataFrame], Any]
"""Takes a table with a row for each run, and returns the outputs as a table or an array, NaN where a run fails."""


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
