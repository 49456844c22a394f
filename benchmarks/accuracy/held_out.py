"""The default emulator on problems that it was not tuned to.

    python -m benchmarks.accuracy.held_out [--development] [real] [RUNS PER INPUT ...]

For formulas, each figure is over two random Latin hypercubes and 1,000 random test points. Real simulators have their
own runs and test runs. The peer's error on a problem is the lowest of five set-ups of scikit-learn and libKriging.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.stats import gmean, qmc

import emulate
from benchmarks.accuracy.outputs import read
from benchmarks.common.peers import libkriging, scikit_learn
from benchmarks.common.problems import DEVELOPMENT, HELD_OUT, REAL_DEVELOPMENT, REAL_HELD_OUT

PEERS = {
    "scikit-learn Gaussian": lambda x, y: scikit_learn(x, y, smoothness=np.inf),
    "scikit-learn Matern": scikit_learn,
    "scikit-learn Matern + noise": lambda x, y: scikit_learn(x, y, noise=True),
    "libKriging Matern": libkriging,
    "libKriging Gaussian": lambda x, y: libkriging(x, y, "gauss"),
}


def formula_cases(problems, per_input):
    for function, inputs in problems.items():
        for seed in (0, 1):
            x = qmc.LatinHypercube(inputs, rng=seed).random(per_input * inputs)
            new = np.random.default_rng(seed).random((1000, inputs))
            yield function.__name__, x, function(x), new, function(new)


def real_cases(problems):
    for source, outputs in problems.items():
        x, y, new, truth = read(source)
        x, new = (((points - x.min()) / (x.max() - x.min())).to_numpy() for points in (x, new))
        for output in outputs:
            yield f"{source}:{output}", x, y[output].to_numpy(), new, truth[output].to_numpy()


def measure(problem, x, y, new, truth):
    prediction = emulate.fit(x, y).predict(new)
    answers = {"emulate": (prediction.mean, *prediction.interval())}
    for name, fit in PEERS.items():
        mean, sd = fit(x, y)(new)
        answers[name] = mean, mean - 1.96 * sd, mean + 1.96 * sd
    for name, (mean, low, high) in answers.items():
        error = max(np.sqrt(np.mean((mean - truth) ** 2)) / truth.std(), 1e-3)
        yield problem, name, error, np.mean((low <= truth) & (truth <= high))


def table(cases):
    rows = [row for case in cases for row in measure(*case)]
    scores = pd.DataFrame(rows, columns=["problem", "method", "error", "coverage"])
    scores = scores.groupby(["problem", "method"], as_index=False).agg({"error": gmean, "coverage": "mean"})
    ours, peers = scores[scores.method == "emulate"].set_index("problem"), scores[scores.method != "emulate"]
    best = peers.loc[peers.groupby("problem").error.idxmin()].set_index("problem")
    return ours.drop(columns="method").assign(ratio=ours.error / best.error, peer_coverage=best.coverage)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    formulas, real = (DEVELOPMENT, REAL_DEVELOPMENT) if "--development" in sys.argv else (HELD_OUT, REAL_HELD_OUT)
    for group in [word for word in sys.argv[1:] if word != "--development"] or ("3", "10", "30", "real"):
        result = table(real_cases(real) if group == "real" else formula_cases(formulas, int(group)))
        print(result.to_string(float_format="{:.3g}".format))
        print(
            f"{group}: error {gmean(result.ratio):.2f} of the best peer's, worst "
            f"{result.ratio.max():.2f}; 95% intervals cover {result.coverage.mean():.3f}, lowest "
            f"{result.coverage.min():.2f} (the best peer's cover {result.peer_coverage.mean():.3f})\n",
            flush=True,
        )
