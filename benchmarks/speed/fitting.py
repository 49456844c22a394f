"""Time, error and peak memory beside the peers: python -m benchmarks.speed.fitting [--write] [CASE ...]

Each measurement has a fresh process, is warmed up on a small problem, and is stopped after a time limit.
With --write, the tables in docs/performance.md are replaced by those measured.
"""

import json
import resource
import subprocess
import sys
import warnings

import numpy as np
from scipy.stats import qmc

from benchmarks.common import peers
from benchmarks.common.problems import piston, wing_weight
from benchmarks.common.tables import markdown, rewrite, three_digits
from benchmarks.common.timing import best_time

LIMIT = 300  # seconds for a whole process


def ours(**options):
    def fit(x, y):
        import emulate

        emulator = emulate.fit(x, y, **options)

        def predict(new, sd=True):
            return ((p := emulator.predict(new)).mean, p.sd) if sd else emulator.mean(new)

        return predict

    return fit


def hundred_inputs(x):
    """Inputs of steadily falling importance, a few of which interact."""
    weights = 0.8 ** np.arange(x.shape[1])
    return np.sin(2.5 * x + np.arange(x.shape[1])) @ weights + x[:, 0] * x[:, 3] + np.exp(x[:, 1] - x[:, 6]) / 2


METHODS = {
    "emulate, default": ours(),
    "emulate, Matern 5/2": ours(kernel="matern52"),
    "libKriging": peers.libkriging,
    "scikit-learn": peers.scikit_learn,
    "egobox": peers.egobox,
    "SMT": peers.smt,
    "GPBoost": peers.gpboost,
    "BoTorch": peers.botorch,
}
OURS = list(METHODS)[:2]
# name: (function, inputs, runs, methods, whether to time predictions too)
CASES = {
    "wing-100": (wing_weight, 10, 100, [*OURS, "libKriging", "scikit-learn", "SMT"], False),
    "piston-100": (piston, 7, 100, [*OURS, "libKriging", "scikit-learn", "egobox"], False),
    "piston-500": (piston, 7, 500, [*OURS, "libKriging", "scikit-learn"], True),
    "piston-1000": (piston, 7, 1000, [*OURS, "libKriging", "scikit-learn"], False),
    "piston-2000": (piston, 7, 2000, [*OURS, "libKriging"], False),
    "piston-10000": (piston, 7, 10_000, [*OURS, "GPBoost"], False),
    "piston-100000": (piston, 7, 100_000, OURS, False),
    "wide-1000": (hundred_inputs, 100, 1000, [*OURS, "BoTorch"], False),
}


def measure(case, method):
    function, inputs, runs, _, with_predictions = CASES[case]
    fit, rng = METHODS[method], np.random.default_rng(0)
    x, new = qmc.LatinHypercube(inputs, rng=1).random(runs), rng.random((20_000, inputs))
    y, truth = function(x), function(new)
    fit(x[:30, :3], y[:30])(new[:5, :3])
    seconds, predict = best_time(lambda: fit(x, y))
    mean, sd = predict(new)
    row = {"fit (s)": seconds, "error": np.sqrt(np.mean((mean - truth) ** 2)) / truth.std()}
    row["95% covers"] = np.mean(np.abs(mean - truth) <= 1.96 * sd)
    if with_predictions:
        many = rng.random((100_000, inputs))
        row["100,000 means and sds (s)"] = best_time(lambda: predict(many))[0]
        row["means alone (s)"] = best_time(lambda: predict(many, sd=False))[0]
        row["one mean and sd (µs)"] = 1e6 * best_time(lambda: predict(new[:1]), budget=0.2)[0]
        row["one mean (µs)"] = 1e6 * best_time(lambda: predict(new[:1], sd=False), budget=0.2)[0]
    return row | {"peak memory (MB)": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def table(case):
    rows = {}
    for method in CASES[case][3]:
        command = [sys.executable, "-m", __spec__.name, "--measure", case, method]
        try:
            done = subprocess.run(command, stdout=subprocess.PIPE, timeout=LIMIT, check=True)
            figures = json.loads(done.stdout.splitlines()[-1])
            rows[method] = {name: three_digits(value) for name, value in figures.items()}
        except subprocess.TimeoutExpired:
            rows[method] = {"fit (s)": "stopped"}
        except subprocess.CalledProcessError:
            rows[method] = {"fit (s)": "did not run"}
    return markdown(rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(measure(*sys.argv[2:])))
        sys.exit()
    for case in [word for word in sys.argv[1:] if word != "--write"] or CASES:
        text = table(case)
        print(f"{case}\n{text}\n", flush=True)
        if "--write" in sys.argv:
            rewrite(case, text)
