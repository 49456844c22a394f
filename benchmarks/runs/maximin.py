"""Maximin Latin hypercubes against the best known ones and against other libraries.

python -m benchmarks.runs.maximin default   separation and time beside SMT's ESE
python -m benchmarks.runs.maximin high      separation at high effort
python -m benchmarks.runs.maximin large     2,000 runs in 20 inputs, beside egobox

The first two need the best known separations, at ../shared/data/maximin. Install the `peers` extra.
"""

import argparse
import json

import numpy as np
import pandas as pd
from rich.progress import track
from scipy.spatial.distance import pdist

import designs
from benchmarks.common.places import SHARED
from benchmarks.common.timing import clocked

RECORDS = SHARED / "data" / "maximin" / "best_known_l2.json"
# The records stop at 100 runs for five inputs and more.
SIZES = [(d, n) for d in range(2, 11) for n in (10, 20, 50, 100, 200, 300) if n <= 100 or d <= 4]


def ese(d, n, seed):
    from smt.sampling_methods import LHS

    return LHS(xlimits=np.tile([0.0, 1.0], (d, 1)), criterion="ese", seed=seed)(n)


def egobox(d, n, seed):
    from egobox import lhs

    return lhs(np.tile([0.0, 1.0], (d, 1)), n, seed=seed)


def high_effort(d, n, seed):
    return designs.maximin(d, n, seed, effort="high")


def measure(methods, sizes, seed):
    """Separation in slices, and seconds. A peer's points are scored by rank too if that is kinder to them."""
    rows = []
    for name, method in methods.items():
        for d, n in (2, 10), (3, 50):  # Imports and compilation are not timed.
            method(d, n, seed)
        for d, n in track(sizes, name, transient=True):
            seconds, x = clocked(method, d, n, seed)
            separation = max(pdist(x).min() * n, pdist(x.argsort(axis=0).argsort(axis=0)).min())
            rows.append({"method": name, "d": d, "n": n, "separation": separation, "seconds": seconds})
    return pd.DataFrame(rows)


def against_records(methods, seed):
    records = json.loads(RECORDS.read_text())
    table = measure(methods, SIZES, seed)
    table["ratio"] = table.separation / np.sqrt([records[str(row.d)][str(row.n)] for row in table.itertuples()])
    by_size = table.pivot(index=["d", "n"], columns="method", values=["ratio", "seconds"])
    print(by_size.round(3).to_string())
    print(table.groupby("method").agg({"ratio": ["count", "mean", "min"], "seconds": "sum"}).round(4))
    return by_size


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["default", "high", "large"])
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.part == "default":
        seconds = against_records({"designs": designs.maximin, "SMT": ese}, arguments.seed)["seconds"]
        print(f"largest time as a share of SMT's: {(seconds['designs'] / seconds['SMT']).max():.2f}")
    elif arguments.part == "high":
        against_records({"designs": high_effort}, arguments.seed)
    else:
        table = measure({"designs": designs.maximin, "egobox": egobox}, [(20, 2000)], arguments.seed)
        print(table.assign(separation=table.separation / table.n).round(3).to_string(index=False))
