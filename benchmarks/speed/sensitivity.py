"""Seconds for all indices with intervals, against SALib's point estimates on a scikit-learn Gaussian process.

Both emulate 200 runs of 10 inputs. A method's integration error is the root-mean-square spread of its first-order,
total and pairwise indices between seeds. Fitting is not timed.

python -m benchmarks.speed.sensitivity [WingWeight | SobolG]
"""

import sys
import warnings

import numpy as np
import uqtestfuns
from SALib.analyze import sobol as salib_analysis
from SALib.sample import sobol as salib_sample
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

import designs
import emulate
from benchmarks.analyses.sensitivity import on_unit_cube
from benchmarks.common.timing import clocked

INPUTS = 10
SPACE = {f"x{column}": (0, 1) for column in range(INPUTS)}
PROBLEM = {"num_vars": INPUTS, "names": list(SPACE), "bounds": list(SPACE.values())}


def ours(emulator, seed):
    result = emulate.sensitivity(emulator, SPACE, seed=seed)
    return np.vstack([result.first_order, result.total, result.pairs])[:, 0]


def salib(process, rows, seed):
    x = salib_sample.sample(PROBLEM, rows, seed=seed)
    y = np.concatenate([process.predict(part) for part in np.array_split(x, len(x) // 2048)])
    found = salib_analysis.analyze(PROBLEM, y, num_resamples=2)
    return np.r_[found["S1"], found["ST"], found["S2"][np.triu_indices(INPUTS, 1)]]


def measure(label, method, *arguments):
    seconds, found = clocked(lambda: [method(*arguments, seed) for seed in (1, 2, 3)])
    error = np.sqrt(np.var(found, axis=0, ddof=1).mean())
    print(f"{label}: {seconds / 3:.2f} s, integration error {error:.1e}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    chosen = uqtestfuns.SobolG(input_dimension=INPUTS) if sys.argv[1:] == ["SobolG"] else uqtestfuns.WingWeight()
    x = designs.latin_hypercube(INPUTS, 200, seed=0)
    y = on_unit_cube(chosen)[1](x)
    emulator = emulate.fit(x, y)
    process = GaussianProcessRegressor(ConstantKernel() * RBF(np.ones(INPUTS)), alpha=1e-8, normalize_y=True).fit(x, y)
    emulate.sensitivity(emulator, SPACE)
    measure("emulate", ours, emulator)
    for power in (13, 16):
        measure(f"SALib, 2^{power} rows", salib, process, 2**power)
