"""The hypervolume gap of `emulate.pareto` and of BoTorch's qLogNEHVI, from the same first runs and with as many more.

    python -m benchmarks.analyses.pareto_fronts [--methods emulate botorch] [--problems NAME ...]
        [--seeds 0 3] [--keep FILE]

The gap is the hypervolume of the true front less that of some designs, as the true function scores them. It is given
for two sets of designs: the runs that were made, and the front that the method's last model predicts. BoTorch has no
such front of its own, so it is taken from its model's mean at 200,000 points, of which 100 are chosen in the way that
`emulate` chooses its own. That is not timed, where `emulate`'s first and last fits and its front are.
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
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

from benchmarks.common.problems import branin

FRONT_SIZE = 100
ROUNDS, TRIES_ON_A_MODEL, TRIES_ON_THE_TRUTH = 40, 200_000, 8_000_000


def branin_currin(unit):
    a, b = unit.T
    rational = np.polyval([2300, 1900, 2092, 60], a) / np.polyval([100, 500, 4, 20], a)
    return np.column_stack([branin(unit), -np.expm1(-0.5 / np.maximum(b, 1e-12)) * rational])


def within_a_disc(unit):
    """Branin-Currin under the constraint that BoTorch's ConstrainedBraninCurrin has."""
    return np.column_stack([branin_currin(unit), ((15 * unit - 7.5) ** 2).sum(axis=1) - 50])


def truss(unit):
    """The volume of four bars against how far their joint moves, in thousands and in hundredths."""
    root = np.sqrt(2)
    a, b, c, d = (3 * unit + (1 - unit) * [1, root, root, 1]).T
    return np.column_stack([(2 * a + root * b + np.sqrt(c) + d) / 5, 2 * (1 / a + root / b - root / c + 1 / d)])


# The function, its inputs, the reference point, the first runs and the further ones. Two outputs are minimised, and
# any other must not be positive.
PROBLEMS = {
    "branin-currin": (branin_currin, 2, (18.0, 6.0), 6, 30),
    "disc": (within_a_disc, 2, (80.0, 12.0), 6, 24),
    "truss": (truss, 4, (3.0, 4.5), 10, 20),
}


def hypervolume(outputs, reference):
    return moocore.hypervolume(outputs[(outputs[:, 2:] <= 0).all(axis=1), :2], ref=reference)


def evenly(front, count):
    """So many rows, at even steps of the area between neighbours, which is about how the best designs are spaced."""
    order = np.argsort(front[:, 0])
    along = np.r_[0, np.sqrt(np.abs(np.diff(front[order, :2], axis=0).prod(axis=1))).cumsum()]
    return order[np.searchsorted(along, np.linspace(0, along[-1], count))]


def front_of(function, inputs, reference, tries):
    """The inputs and outputs of a function's front, from a fine sample and so many ever smaller random steps."""
    rng = np.random.default_rng(0)
    unit = np.clip(1.04 * qmc.Sobol(inputs, rng=rng).random(2**13) - 0.02, 0, 1)
    outputs = function(unit)
    for step in np.geomspace(0.1, 1e-5, ROUNDS):
        parents = unit[evenly(outputs, tries // ROUNDS)]
        new = np.clip(parents + step * rng.standard_normal(parents.shape), 0, 1)
        unit, outputs = np.vstack([unit, new]), np.vstack([outputs, function(new)])
        kept = np.flatnonzero((outputs[:, 2:] <= 0).all(axis=1) & (outputs[:, :2] < reference).all(axis=1))
        kept = kept[moocore.is_nondominated(outputs[kept, :2])]
        unit, outputs = unit[kept], outputs[kept]
    return unit, outputs


def best_of(front, reference, count):
    """The greatest hypervolume that so many points of a front can have, by dynamic programming."""
    first, second = front[evenly(front, 2000), :2].T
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

    from emulate.analysis.pareto.hypervolume import most_contributing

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

    front, predicted = front_of(cautious, x.shape[1], reference, TRIES_ON_A_MODEL)
    order = np.random.default_rng(0).permutation(len(front))
    return x, front[order[most_contributing(predicted[order, :2], np.array(reference), FRONT_SIZE)]], seconds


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
        front = front_of(function, inputs, reference, TRIES_ON_THE_TRUTH)[1]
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
