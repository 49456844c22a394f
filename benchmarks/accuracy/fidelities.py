"""Fits to two fidelities, against the dear runs alone: python -m benchmarks.accuracy.fidelities [SEEDS]

Even seeds have nested designs, and odd ones do not. Errors are RMSEs at 500 new points.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.stats import gmean

import designs
import emulate
from benchmarks.common.fidelity_problems import PAIRS, USELESS


def measure(pair, seed):
    if seed % 2:
        cheap, dear = (designs.maxpro(pair.inputs, n, seed) for n in (pair.cheap_runs, pair.dear_runs))
    else:
        both = designs.nested(pair.inputs, [pair.cheap_runs, pair.dear_runs], seed)
        cheap, dear = (both[both[:, -1] == level, :-1] for level in (0, 1))
    x = np.column_stack([np.vstack([cheap, dear]), np.repeat([0, 1], [len(cheap), len(dear)])])
    new = np.random.default_rng(seed).random((500, pair.inputs))
    emulators = (
        emulate.fit(x, np.r_[pair.cheap(cheap), pair.dear(dear)], fidelity=-1),
        emulate.fit(dear, pair.dear(dear)),
    )
    (joint, alone), truth = (each.predict(new, quiet=True) for each in emulators), pair.dear(new)
    low, high = joint.interval(0.95)
    ratio = np.linalg.norm(joint.mean - truth) / np.linalg.norm(alone.mean - truth)
    return {"ratio": ratio, "coverage": np.mean((low <= truth) & (truth <= high))}


if __name__ == "__main__":
    warnings.simplefilter("ignore", emulate.EmulatorWarning)
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 4)
    for kind, pairs in {"useful cheap runs": PAIRS, "useless cheap runs": USELESS}.items():
        table = pd.DataFrame({(name, seed): measure(pair, seed) for name, pair in pairs.items() for seed in seeds}).T
        summary = table.groupby(level=0, sort=False).agg({"ratio": [gmean, "max"], "coverage": ["mean", "min"]})
        print(summary.round(3).to_string())
        print(f"{kind}: error {gmean(table.ratio):.3f} of the dear runs' alone, covering {table.coverage.mean():.3f}\n")
