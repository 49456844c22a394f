"""The default emulator on problems that it was not tuned to.

    python benchmarks/accuracy.py [--development] [RUNS PER INPUT ...]

Each figure is over two random Latin hypercubes and 1,000 random test points. The peer's error is, for each
problem, the lowest of five set-ups of scikit-learn and libKriging.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from peers import libkriging, scikit_learn
from problems import DEVELOPMENT, HELD_OUT
from scipy.stats import gmean, qmc

import emulate

PEERS = {
    "scikit-learn Gaussian": lambda x, y: scikit_learn(x, y, smoothness=np.inf),
    "scikit-learn Matern": scikit_learn,
    "scikit-learn Matern + noise": lambda x, y: scikit_learn(x, y, noise=True),
    "libKriging Matern": libkriging,
    "libKriging Gaussian": lambda x, y: libkriging(x, y, "gauss"),
}


def measure(function, inputs, runs, seed):
    x, new = qmc.LatinHypercube(inputs, rng=seed).random(runs), np.random.default_rng(seed).random((1000, inputs))
    y, truth = function(x), function(new)
    prediction = emulate.fit(x, y).predict(new)
    answers = {"emulate": (prediction.mean, *prediction.interval())}
    for name, fit in PEERS.items():
        mean, sd = fit(x, y)(new)
        answers[name] = mean, mean - 1.96 * sd, mean + 1.96 * sd
    for name, (mean, low, high) in answers.items():
        error = max(np.sqrt(np.mean((mean - truth) ** 2)) / truth.std(), 1e-3)
        yield function.__name__, name, error, np.mean((low <= truth) & (truth <= high))


def table(problems, per_input):
    rows = [row for f, d in problems.items() for seed in (0, 1) for row in measure(f, d, per_input * d, seed)]
    scores = pd.DataFrame(rows, columns=["problem", "method", "error", "coverage"])
    scores = scores.groupby(["problem", "method"], as_index=False).agg({"error": gmean, "coverage": "mean"})
    ours, peers = scores[scores.method == "emulate"].set_index("problem"), scores[scores.method != "emulate"]
    best = peers.loc[peers.groupby("problem").error.idxmin()].set_index("problem")
    return ours.drop(columns="method").assign(ratio=ours.error / best.error, peer_coverage=best.coverage)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    problems = DEVELOPMENT if "--development" in sys.argv else HELD_OUT
    for per_input in [int(word) for word in sys.argv[1:] if word.isdigit()] or (3, 10, 30):
        result = table(problems, per_input)
        print(result.to_string(float_format="{:.3g}".format))
        print(
            f"{per_input} runs per input: error {gmean(result.ratio):.2f} of the best peer's, worst "
            f"{result.ratio.max():.2f}; 95% intervals cover {result.coverage.mean():.3f}, lowest "
            f"{result.coverage.min():.2f} (the best peer's cover {result.peer_coverage.mean():.3f})\n",
            flush=True,
        )
