"""Cross-validated RMSE over true test RMSE, for the default emulator: python -m benchmarks.validation.cross_validation

The problems are the held-out ones at ten runs per input and, if ../shared/accuracy is there, one design of each
problem in that suite that has at least 60 test runs.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.stats import gmean, qmc

import emulate
from benchmarks.common.places import SHARED
from benchmarks.common.problems import HELD_OUT

SUITE = SHARED / "accuracy"


def held_out():
    for function, inputs in HELD_OUT.items():
        x, new = qmc.LatinHypercube(inputs, rng=0).random(10 * inputs), np.random.default_rng(0).random((1000, inputs))
        yield function.__name__, x, function(x), new, function(new)


def ratio(x, y, new, truth):
    emulator = emulate.fit(x, y)
    return emulate.validate(emulator, workers=1).rmse / np.sqrt(np.mean((np.asarray(emulator.mean(new)) - truth) ** 2))


if __name__ == "__main__":
    warnings.simplefilter("ignore", emulate.EmulatorWarning)
    suites = {"held out": list(held_out())}
    if SUITE.is_dir():
        sys.path.append(str(SUITE))
        import score

        suites["functions"] = list(score.function_problems(SUITE))[::3]
        suites["simulators"] = list(score.simulator_problems(SUITE.parent / "data", pd.read_csv(SUITE / "peers.csv")))
    for title in sys.argv[1:] or suites:
        ratios = {name: round(float(ratio(*data)), 2) for name, *data in suites[title] if len(data[-1]) >= 60}
        print(f"{title}: geometric mean {gmean(list(ratios.values())):.2f} of {ratios}", flush=True)
