"""Accuracy and processor time of an emulator's model of its failed runs: python -m benchmarks.accuracy.failure_model"""

import warnings

import numpy as np
from scipy.spatial import KDTree

import emulate
from benchmarks.common.timing import processor_time

CAUSES = {
    "a corner": lambda x, rng: x[:, 0] + x[:, 1] ** 2 > 1.2,
    "an island": lambda x, rng: np.hypot(x[:, 0] - 0.4, x[:, 1] - 0.6) < 0.22,
    "1 in 20 at random": lambda x, rng: rng.random(len(x)) < 0.05,
}


def trial(cause, runs, seed):
    """The Brier score of the model and of taking the nearest run's outcome, and seconds to fit and to predict."""
    rng = np.random.default_rng(seed)
    x, new = rng.random((runs, 5)), rng.random((2000, 5))
    failed, truth = cause(x, rng), cause(new, rng)
    emulator = emulate.fit(x, np.where(failed, np.nan, x.sum(axis=1) ** 2), kernel="matern32", lengths=1.0)
    fitting, _ = processor_time(emulator.failure_probability, new[:1])
    predicting, chances = processor_time(emulator.failure_probability, new)
    return np.mean((chances - truth) ** 2), np.mean(failed[KDTree(x).query(new)[1]] != truth), fitting, predicting


if __name__ == "__main__":
    warnings.simplefilter("ignore", emulate.EmulatorWarning)
    for runs, seeds in ((80, 5), (1000, 1)):
        for name, cause in CAUSES.items():
            model, nearest, fit, predict = np.mean([trial(cause, runs, seed) for seed in range(seeds)], axis=0)
            print(f"{runs} runs, {name}: {model:.3f}, nearest run {nearest:.3f}; {fit:.2f} s and {predict:.3f} s")
