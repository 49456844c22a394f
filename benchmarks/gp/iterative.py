"""Conjugate gradients beside the direct solver, on the piston: python -m benchmarks.gp.iterative NOISE RUNS [RUNS ...]

NOISE is the noise's standard deviation as a share of the output's. The parameters are those that `Vecchia` finds.
"""

import sys
import tracemalloc

import numpy as np

from benchmarks.common.problems import piston_runs
from benchmarks.common.timing import best_time
from emulate import gp


def main(noise, *sizes):
    new, truth = piston_runs(2000, 1)
    likelihood = gp.ConstantNoise(1e-4) if float(noise) else gp.NoNoise()
    for runs in map(int, sizes):
        x, y = piston_runs(runs, 0)
        y = np.random.default_rng(0).normal(y, float(noise) * y.std())[:, None]
        model = gp.Model(gp.Matern52(np.ones(7)), likelihood=likelihood)
        model = gp.fit(gp.fit(model, x[:300], y[:300], tolerance=0.1).model, x, y, gp.Vecchia(), tolerance=1).model
        for inference in gp.Exact(), gp.ConjugateGradients(), gp.Vecchia():
            tracemalloc.start()
            seconds, evidence = best_time(inference.evidence, model, x, y, budget=0)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            conditioning, posterior = best_time(inference.posterior, model, x, y, budget=0)
            error = np.sqrt(np.mean((posterior.mean(new)[:, 0] - truth) ** 2)) / truth.std()
            print(
                f"{runs} runs, {type(inference).__name__}: evidence {evidence.value:.1f} in {seconds:.2f} s and "
                f"{peak / 1e6:.0f} MB; posterior in {conditioning:.2f} s, error {error:.5f}",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
