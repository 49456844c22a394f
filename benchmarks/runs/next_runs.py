"""Adaptive runs against a fixed design: python -m benchmarks.runs.next_runs RESULTS.csv local|smooth|contour SEED...

Each seed adds its rows to RESULTS.csv, and all the rows there are summarised. The fixed design is the default one. The
adaptive one starts with half of its runs from the default design, and adds the rest in four batches.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import designs
import emulate
from benchmarks.common.unit_functions import LOCAL, SMOOTH

# The functions, the fixed design's runs for d inputs, and the share of those that the adaptive design may use.
KINDS = {
    "local": (LOCAL, lambda d: 40 * d, 0.6),
    "smooth": (SMOOTH, lambda d: 20 + 8 * d, 1.0),
    "contour": (SMOOTH[:4], lambda d: 20 + 8 * d, 1.0),
}


def error(function, d, n, first, contour, seed):
    """The RMSE, or for a contour the share of points that are put on its wrong side."""
    space = designs.Space({f"x{i}": (0, 1) for i in range(d)})
    test = np.random.default_rng(seed).random((10_000, d))
    truth = function(test)
    threshold = np.quantile(truth, 0.8) if contour else None
    x = designs.generate(designs.DEFAULT_METHOD, d, first, seed)
    emulator = emulate.fit(x, function(x), space=space)
    for batch in filter(len, np.array_split(range(first, n), 4)):
        x = emulate.next_runs(emulator, len(batch), threshold=threshold, seed=1000 * seed + batch[0]).to_numpy()
        emulator = emulator.update(x, function(x))
    mean = emulator.mean(test, quiet=True)
    return np.mean((mean > threshold) != (truth > threshold)) if contour else np.sqrt(np.mean((mean - truth) ** 2))


def measure(kind, seed):
    functions, size, share = KINDS[kind]
    for function, d in functions:
        n, fewer, contour = size(d), int(share * size(d)), kind == "contour"
        fixed = error(function, d, n, n, contour, seed)
        adaptive = error(function, d, fewer, fewer // 2, contour, seed)
        yield {"kind": kind, "function": f"{function.__name__} {d}", "fixed": fixed, "adaptive": adaptive}


def main(path, kind, *seeds):
    warnings.simplefilter("ignore", emulate.EmulatorWarning)
    for seed in seeds:
        pd.DataFrame(measure(kind, int(seed))).to_csv(path, mode="a", header=not Path(path).exists(), index=False)
    groups = pd.read_csv(path).groupby(["kind", "function"], sort=False)
    medians = groups.median().assign(ratio=lambda table: table["adaptive"] / table["fixed"], seeds=groups.size())
    print(medians.to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main(*sys.argv[1:])
