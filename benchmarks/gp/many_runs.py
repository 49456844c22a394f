"""Ways of inference on the piston: python -m benchmarks.gp.many_runs vecchia|exact RUNS [RUNS ...]

A fit is a search on 300 runs, a search on all, and the posterior. Errors are over the output's standard deviation.
"""

import resource
import sys

import numpy as np

from benchmarks.common.problems import piston_runs
from benchmarks.common.timing import best_time
from emulate import gp


def fit(inference, x, y):
    start = gp.fit(gp.Model(gp.Matern52(np.ones(7))), x[:300], y[:300], tolerance=0.1).model
    peak = gp.maximize(start, inference.objective(x, y[:, None]), tolerance=2e-4 * min(len(x), 10_000))
    return inference.posterior(peak.best, x, y[:, None])


def main(name, *sizes):
    inference, (new, truth) = {"vecchia": gp.Vecchia, "exact": gp.Exact}[name](), piston_runs(10_000, 1)
    fit(inference, *piston_runs(400, 0)).predict(new[:9])
    for runs in map(int, sizes):
        seconds, posterior = best_time(fit, inference, *piston_runs(runs, 0), budget=0)
        predicting, (mean, share) = best_time(posterior.predict, new, budget=0)
        again = best_time(posterior.mean, new, budget=0)[0]
        errors = mean[:, 0] - truth
        print(
            f"{name}, {runs} runs: fit {seconds:.2f} s; {len(new)} points {predicting:.2f} s, then their mean "
            f"{again:.2f} s; error {np.sqrt(np.mean(errors**2)) / truth.std():.5f}; 95% intervals cover "
            f"{np.mean(errors**2 < 1.96**2 * share * posterior.variance):.3f}; "
            f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
