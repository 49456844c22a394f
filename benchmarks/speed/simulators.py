"""Fitting every output of two public simulators, beside the peers: python -m benchmarks.speed.simulators"""

import warnings

import numpy as np

from benchmarks.accuracy.outputs import read
from benchmarks.common import peers
from benchmarks.common.timing import clocked
from benchmarks.speed.fitting import ours


def one_by_one(fit):
    def fit_all(x, y):
        predictors = [fit(x, column) for column in y.T]
        return lambda new: np.transpose([predict(new) for predict in predictors], (1, 2, 0))

    return fit_all


METHODS = {
    "emulate, default": ours(),
    "emulate, Matern 5/2": ours(kernel="matern52"),
    "libKriging": one_by_one(peers.libkriging),
    "scikit-learn": one_by_one(peers.scikit_learn),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in ("diamond", "al5083_flyer"):
        x, y, new, truth = (table.to_numpy(float) for table in read(name))
        x, new = ((points - x.min(axis=0)) / np.ptp(x, axis=0) for points in (x, new))
        for method, fit in METHODS.items():
            fit(x[:30, :3], y[:30, :1])
            seconds, predict = clocked(fit, x, y)
            mean, sd = predict(new)
            error = np.mean(np.sqrt(np.mean((mean - truth) ** 2, axis=0)) / truth.std(axis=0))
            print(
                f"| {name} | {method} | {seconds:.3g} | {error:.3g} | {np.mean(abs(mean - truth) <= 1.96 * sd):.2f} |"
            )
