"""Whether a study that says that it reached its accuracy has done so: python -m benchmarks.studies.stopping SEED...

The accuracy asked for is 3% of each function's standard deviation, and the budget is 50 runs for each input.
"""

import sys
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import DEFAULT, patch

import numpy as np
import pandas as pd

import emulate
from benchmarks.common.unit_functions import LOCAL, SMOOTH
from emulate.study.execution.store import Store
from emulate.study.runner import FAILURE
from emulate.study.study_file import read_study


class InMemory:
    """Stands in for a `Runner`, to spare thousands of processes."""

    workers, scheduler = 1, None

    def __init__(self, function, folder):
        self.function, self.store = function, Store(folder / "runs")

    def __call__(self, design, **_):
        """The function is cheap, so `collect` evaluates it afresh."""

    def as_written(self, design):
        return design

    def collect(self, design=None):
        if design is None:  # no run was made outside the study
            return pd.DataFrame()
        return design.assign(y=self.function(design.to_numpy()) if len(design) else [], **{FAILURE: None})


def measure(function, d, seed, folder):
    test = np.random.default_rng(seed).random((10_000, d))
    truth = function(test)
    inputs, wanted = ", ".join(f"x{i} = [0, 1]" for i in range(d)), 0.03 * truth.std()
    path = folder / "study.toml"
    path.write_text(
        f"inputs = {{{inputs}}}\noutputs.y.accuracy = {wanted}\nstudy = {{budget = {50 * d}, seed = {seed}}}"
    )
    with (
        ThreadPoolExecutor(1) as executor,
        patch.multiple("emulate.study.loop", write_report=DEFAULT, provenance=DEFAULT),
    ):
        outcome = emulate.run_study(read_study(path), runner=InMemory(function, folder), executor=executor)
    error = np.sqrt(np.mean((outcome.emulator.mean(test, quiet=True)[:, 0] - truth) ** 2))
    return {
        "function": f"{function.__name__} {d}",
        "runs": len(outcome.runs),
        "checks": (outcome.history["purpose"] == "check").sum(),
        "reached": outcome.reached,
        "true / wanted": error / wanted,
        "true / expected": error / outcome.history["y expected"].iloc[-1],
        "decision": str(outcome.validation.decision),
    }


def main(*seeds):
    warnings.simplefilter("ignore", emulate.EmulatorWarning)
    rows = []
    for seed in seeds:
        for function, d in [*SMOOTH, *LOCAL[:4]]:
            with tempfile.TemporaryDirectory() as folder:
                rows.append(measure(function, d, int(seed), Path(folder)))
    table = pd.DataFrame(rows)
    print(table.round(2).to_string(index=False))
    claims = table.loc[table["reached"], "true / wanted"]
    print(f"{len(claims)} of {len(table)} said reached; {(claims > 1).sum()} wrongly, worst {claims.max():.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
