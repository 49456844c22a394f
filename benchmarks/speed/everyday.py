"""The default emulator in everyday steps, beside scikit-learn in the same run.

    python -m benchmarks.speed.everyday [--write]

The simulator is a slope's factor of safety, with 6 inputs. scikit-learn has one Matern 5/2 model, and is asked in
blocks of 10,000 points. With --write, the table in docs/performance.md is replaced.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from scipy.stats import qmc
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import emulate
from benchmarks.common.problems import slope_safety
from benchmarks.common.tables import markdown, rewrite, three_digits
from benchmarks.common.timing import best_time, clocked

MANY = np.random.default_rng(0).random((100_000, 6))


def with_sds(emulator):
    prediction = emulator.predict(MANY)
    return prediction.mean, prediction.sd


def measure(runs):
    x = qmc.LatinHypercube(6, rng=1).random(runs)
    y = slope_safety(x)
    fitting, em = clocked(emulate.fit, x, y)
    named = emulate.fit(x, y, kernel="matern52")
    kernel = kernels.ConstantKernel() * kernels.Matern(np.ones(6), nu=2.5)
    peer = GaussianProcessRegressor(kernel, alpha=1e-8, normalize_y=True).fit(x, y)
    one = MANY[:1] / 2 + 0.25
    return {
        "mean and sd at 100,000 points (s)": best_time(with_sds, em)[0],
        'the same, `kernel="matern52"`': best_time(with_sds, named)[0],
        "the same, scikit-learn": best_time(lambda: [peer.predict(part, True) for part in np.split(MANY, 10)])[0],
        "one mean (µs)": 1e6 * best_time(em.mean, one, budget=0.2)[0],
        "one mean, scikit-learn": 1e6 * best_time(peer.predict, one, budget=0.2)[0],
        "sensitivity (s)": best_time(emulate.sensitivity, em)[0],
        "uncertainty (s)": best_time(emulate.uncertainty, em)[0],
        "fit (s)": fitting,
        "cross-validation (s)": clocked(emulate.validate, em)[0],
    }


def demos():
    """The seconds of the first `emulate demo`, which compiles, and of the second."""
    with tempfile.TemporaryDirectory() as folder:
        options = {"env": os.environ | {"NUMBA_CACHE_DIR": folder}, "check": True, "capture_output": True}
        command = [Path(sys.executable).with_name("emulate"), "demo"]
        return [clocked(subprocess.run, command, cwd=tempfile.mkdtemp(dir=folder), **options)[0] for _ in range(2)]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    measure(30)  # This loads the compiled code.
    rows = {}
    for runs in (100, 500, 2000):
        for name, figure in measure(runs).items():
            rows.setdefault(name, {})[f"{runs:,} runs"] = three_digits(figure)
    print(table := markdown(rows))
    print("The first and the second demo: {:.1f} s and {:.1f} s".format(*demos()))
    if "--write" in sys.argv:
        rewrite("everyday", table)
