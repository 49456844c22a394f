"""Ways of inference on the piston: python benchmarks/gp_many_runs.py vecchia|exact RUNS [RUNS ...]

A fit is a search on 300 runs, a search on all, and the posterior. Errors are over the output's standard deviation.
"""

import resource
import sys

import numpy as np
from gp_exact import fastest, piston

from emulate import gp


def fit(inference, x, y):
    start = gp.fit(gp.Model(gp.Matern52(np.ones(7))), x[:300], y[:300], tolerance=0.1).model
    peak = gp.maximize(start, inference.objective(x, y[:, None]), tolerance=2e-4 * min(len(x), 10_000))
    return inference.posterior(peak.best, x, y[:, None])


def main(name, *sizes):
    inference, (new, truth) = {"vecchia": gp.Vecchia, "exact": gp.Exact}[name](), piston(10_000, 1)
    fit(inference, *piston(400, 0)).predict(new[:9])
    for runs in map(int, sizes):
        posterior, seconds = fastest(fit, inference, *piston(runs, 0), seconds=1e-9)
        (mean, share), predicting = fastest(posterior.predict, new, seconds=1e-9)
        again = fastest(posterior.mean, new, seconds=1e-9)[1]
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
