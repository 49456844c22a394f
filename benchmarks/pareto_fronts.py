"""The hypervolume gap of `emulate.pareto` and of BoTorch's qLogNEHVI, from the same first runs and with as many more.

    python benchmarks/pareto_fronts.py [--methods emulate botorch] [--problems NAME ...] [--seeds 0 3] [--keep FILE]

The gap is the hypervolume of the true front less that of some designs, as the true function scores them. It is given
for two sets of designs: the runs that were made, and the front that the method's last model predicts. BoTorch has no
such front of its own, so it is taken from its model's mean at a fine sample of the inputs, and that is not timed.
Both are told the reference point: `emulate` as limits on the goals. With --keep, stored results are not made again.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import moocore
import numpy as np
import pandas as pd
from problems import branin
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

FRONT_SIZE = 100


def branin_currin(unit):
    a, b = unit.T
    rational = np.polyval([2300, 1900, 2092, 60], a) / np.polyval([100, 500, 4, 20], a)
    return np.column_stack([branin(unit), -np.expm1(-0.5 / np.maximum(b, 1e-12)) * rational])


def within_a_disc(unit):
    """Branin-Currin under the constraint that BoTorch's ConstrainedBraninCurrin has."""
    return np.column_stack([branin_currin(unit), ((15 * unit - 7.5) ** 2).sum(axis=1) - 50])


# The function, its inputs, the reference point, the first runs and the further ones. Two outputs are minimised, and
# any other must not be positive.
PROBLEMS = {
    "branin-currin": (branin_currin, 2, (18.0, 6.0), 6, 30),
    "disc": (within_a_disc, 2, (80.0, 12.0), 6, 24),
}


def hypervolume(outputs, reference):
    return moocore.hypervolume(outputs[(outputs[:, 2:] <= 0).all(axis=1), :2], ref=reference)


def front_of(function, inputs, reference):
    """The inputs of a function's front, from a fine sample and ever smaller random steps."""
    rng = np.random.default_rng(0)
    unit = np.clip(1.04 * qmc.Sobol(inputs, rng=rng).random(2**13) - 0.02, 0, 1)
    for step in np.geomspace(0.05, 1e-4, 12):
        unit = np.clip(np.vstack([unit, rng.choice(unit, 4000) + step * rng.standard_normal((4000, inputs))]), 0, 1)
        outputs = function(unit)
        kept = (outputs[:, 2:] <= 0).all(axis=1) & (outputs[:, :2] < reference).all(axis=1)
        unit = unit[kept][moocore.is_nondominated(outputs[kept, :2])]
    return unit


def best_of(front, reference, count):
    """The greatest hypervolume that so many points of a front can have, by dynamic programming."""
    first, second = front[np.argsort(front[:, 0]), :2][:: 1 + len(front) // 2000].T
    gains = np.triu((second[:, None] - second) * (reference[0] - first), 1)
    volumes = (reference[0] - first) * (reference[1] - second)
    for _ in range(count - 1):
        volumes = np.triu(volumes[:, None] + gains).max(axis=0)
    return volumes.max()


def with_emulate(function, x, reference, steps, seed):
    import emulate

    names = ["first", "second", "excess"][: function(x).shape[1]]
    space = {f"x{i + 1}": (0.0, 1.0) for i in range(x.shape[1])}

    def simulator(design):
        return pd.DataFrame(function(design.to_numpy()), columns=names)

    start, x = time.process_time(), pd.DataFrame(x, columns=list(space))
    emulator, limits = (
        emulate.fit(x, simulator(x), space=space),
        {name: (None, end) for name, end in zip(names, [*reference, 0], strict=False)},
    )
    found = emulate.pareto(emulator, minimize=names[:2], limits=limits, simulator=simulator, runs=steps, seed=seed)
    return found.emulator.runs.x.to_numpy(), found.front[list(space)].to_numpy(), time.process_time() - start


def with_botorch(function, x, reference, steps, seed):
    import torch
    from botorch.acquisition.multi_objective.logei import qLogNoisyExpectedHypervolumeImprovement
    from botorch.acquisition.multi_objective.objective import IdentityMCMultiOutputObjective
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf
    from gpytorch.mlls import ExactMarginalLogLikelihood

    def fitted(x):
        y = torch.tensor(-function(x))
        model = SingleTaskGP(torch.tensor(x), y, 1e-6 * y.var(dim=0).expand_as(y))  # it is told that there is no noise
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        return model

    torch.set_num_threads(1)
    torch.manual_seed(seed)
    start, bounds = time.process_time(), torch.tensor([[0.0] * x.shape[1], [1.0] * x.shape[1]], dtype=torch.float64)
    for _ in range(steps):
        acquisition = qLogNoisyExpectedHypervolumeImprovement(
            fitted(x),
            [-end for end in reference],
            torch.tensor(x),
            objective=IdentityMCMultiOutputObjective([0, 1]),
            constraints=[lambda y: -y[..., 2]] if function(x).shape[1] > 2 else None,
            prune_baseline=True,
        )
        x = np.vstack([x, optimize_acqf(acquisition, bounds, q=1, num_restarts=10, raw_samples=512)[0].numpy()])
    seconds, model = time.process_time() - start, fitted(x)

    def cautious(unit):
        """The mean, with the margin on the constraint that `emulate.pareto` keeps by default."""
        with torch.no_grad():
            posterior = model.posterior(torch.tensor(unit)[:, None])
            mean, sd = -posterior.mean[:, 0].numpy(), posterior.variance[:, 0].sqrt().numpy()
        return mean + 1.645 * sd * (np.arange(mean.shape[1]) >= 2)

    front = front_of(cautious, x.shape[1], reference)
    predicted = cautious(front)[:, :2]
    while len(front) > FRONT_SIZE:
        kept = np.arange(len(front)) != moocore.hv_contributions(predicted, ref=reference).argmin()
        front, predicted = front[kept], predicted[kept]
    return x, front, seconds


METHODS = {"emulate": with_emulate, "botorch": with_botorch}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 3), metavar=("FROM", "BELOW"))
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    kept = json.loads(options.keep.read_text()) if options.keep and options.keep.exists() else {}
    rows = []
    for name in options.problems:
        function, inputs, reference, first, steps = PROBLEMS[name]
        front = function(front_of(function, inputs, reference))
        best = hypervolume(front, reference)
        for method in options.methods:
            for seed in range(*options.seeds):
                if (key := f"{name} {method} {seed}") not in kept:
                    x = qmc.LatinHypercube(inputs, rng=seed).random(first)
                    runs, designs, seconds = METHODS[method](function, x, reference, steps, seed)
                    kept[key] = {"runs": runs.tolist(), "front": designs.tolist(), "seconds": seconds}
                    if options.keep:
                        options.keep.write_text(json.dumps(kept))
                gaps = [
                    best - hypervolume(function(np.array(kept[key][part])), reference) for part in ("runs", "front")
                ]
                early = best - hypervolume(function(np.array(kept[key]["runs"])[: first + steps // 2]), reference)
                rows.append([name, method, early, *gaps, kept[key]["seconds"]])
                print(key, *(f"{figure:.4g}" for figure in rows[-1][2:]), flush=True)
        floors = ", ".join(
            f"{best - best_of(front, reference, n):.3g} for {n}" for n in (steps // 2, steps, FRONT_SIZE)
        )
        print(f"{name}: the true front's hypervolume is {best:.5g}. The least possible gap is {floors} designs.")
    table = pd.DataFrame(rows, columns=["problem", "method", "runs, half way", "runs", "front", "CPU seconds"])
    print(
        "Median gaps:",
        table.groupby(["problem", "method"], sort=False).median().to_string(float_format="%.3g"),
        sep="\n",
    )
