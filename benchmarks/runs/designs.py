"""Which design gives the default emulator the lowest error: python -m benchmarks.runs.designs RESULTS.csv SEED...

Each seed adds its rows to RESULTS.csv, and all the rows there are summarised.
"""

import sys
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import designs
import emulate
from benchmarks.common.unit_functions import LOCAL, SMOOTH

METHODS = {
    "maximin": designs.maximin,
    "maxpro": designs.maxpro,
    "close-pairs": designs.close_pairs,
    "close-pairs, a fifth": lambda d, n, seed: designs.close_pairs(d, n, seed, pairs=n // 5),
    "latin-hypercube": designs.latin_hypercube,
    "sobol": designs.sobol,
    "maximin, pushed outwards": lambda d, n, seed: stats.beta(0.7, 0.7).ppf(designs.maximin(d, n, seed)),
    "maxpro, pushed outwards": lambda d, n, seed: stats.beta(0.7, 0.7).ppf(designs.maxpro(d, n, seed)),
}


def measure(seed):
    for (function, d), method in product([*SMOOTH, *LOCAL[2:]], METHODS):
        n = max(20, (6, 12)[seed % 2] * d) + seed
        x, test = METHODS[method](d, n, seed), np.random.default_rng(seed).random((4000, d))
        prediction, truth = emulate.fit(x, function(x)).predict(test, quiet=True), function(test)
        low, high = prediction.interval()
        error, inside = np.sqrt(np.mean((prediction.mean - truth) ** 2)), np.mean((low <= truth) & (truth <= high))
        yield {"case": f"{function.__name__} {d} {seed}", "method": method, "error": error, "inside": inside}


def main(path, *seeds):
    warnings.simplefilter("ignore", emulate.EmulatorWarning)
    for seed in seeds:
        pd.DataFrame(measure(int(seed))).to_csv(path, mode="a", header=not Path(path).exists(), index=False)
    rows = pd.read_csv(path)
    errors = np.log(rows.pivot(index="case", columns="method", values="error"))
    # Capped, so that one fit that goes astray does not decide the matter.
    ratios = errors.sub(errors.median(axis=1), axis=0).clip(-np.log(3), np.log(3))
    summary = {"relative error": np.exp(ratios.mean()), "standard error": ratios.sem()}
    summary["inside 95% intervals"] = rows.groupby("method")["inside"].mean()
    print(f"{len(errors)} cases\n{pd.DataFrame(summary).round(2)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
