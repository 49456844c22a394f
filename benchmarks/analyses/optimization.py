"""Regret and time per step of sequential optimisation, from the same first runs for every method.

    python -m benchmarks.analyses.optimization METHOD FUNCTION [--seeds 0 10]

Each method imports only its own library, so BoTorch can live in another environment. Use one thread.
"""

import argparse
import warnings

import numpy as np
from scipy.stats import qmc

from benchmarks.common.problems import branin
from benchmarks.common.timing import processor_time

HARTMANN_RATES = np.array(
    [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]]
)
HARTMANN_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def hartmann6(unit):
    return -np.exp(-(HARTMANN_RATES * (unit[:, None] - HARTMANN_CENTRES) ** 2).sum(axis=2)) @ [1.0, 1.2, 3.0, 3.2]


def camel(unit):
    a, b = 6 * unit[:, 0] - 3, 4 * unit[:, 1] - 2
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + 4 * (b**2 - 1) * b**2


def levy(unit):
    w = 1 + (20 * unit - 11) / 4
    inner, last = w[:, :-1], w[:, -1]
    middle = ((inner - 1) ** 2 * (1 + 10 * np.sin(np.pi * inner + 1) ** 2)).sum(axis=1)
    return np.sin(np.pi * w[:, 0]) ** 2 + middle + (last - 1) ** 2 * (1 + np.sin(2 * np.pi * last) ** 2)


def michalewicz(unit):
    x = np.pi * unit
    return -(np.sin(x) * np.sin(np.arange(1, x.shape[1] + 1) * x**2 / np.pi) ** 20).sum(axis=1)


def rosenbrock(unit):
    x = 4.096 * unit - 2.048
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (x[:, :-1] - 1) ** 2).sum(axis=1)


def shekel(unit):
    centres = np.array([[4, 4, 4, 4], [1, 1, 1, 1], [8, 8, 8, 8], [6, 6, 6, 6], [3, 7, 3, 7]])
    widths = np.array([0.1, 0.2, 0.2, 0.4, 0.4])
    return -(1 / (((10 * unit[:, None] - centres) ** 2).sum(axis=2) + widths)).sum(axis=1)


def hidden_hartmann(unit):
    return hartmann6(unit[:, 2:8])  # and four inputs do nothing


# The function, its inputs, its minimum, the first runs and the steps.
CASES = {
    "branin": (branin, 2, 0.397887357729738, 10, 20),
    "hartmann6": (hartmann6, 6, -3.32236801141551, 20, 30),
    "camel": (camel, 2, -1.03162845348988, 10, 20),
    "michalewicz": (michalewicz, 2, -1.80130341009855, 10, 20),
    "levy": (levy, 4, 0.0, 16, 25),
    "rosenbrock": (rosenbrock, 4, 0.0, 16, 25),
    "shekel": (shekel, 4, -10.1531996790582, 16, 25),
    "hidden-hartmann": (hidden_hartmann, 10, -3.32236801141551, 30, 30),
}
HANDED_OVER = []  # the seconds for each default fit that comes before the first step


def with_emulate(function, x, steps, seed):
    import emulate

    space = {f"x{i + 1}": (0.0, 1.0) for i in range(x.shape[1])}
    seconds, emulator = processor_time(emulate.fit, x, function(x), space=space)
    HANDED_OVER.append(seconds)
    found = emulate.optimize(emulator, simulator=lambda design: function(design.to_numpy()), runs=steps, seed=seed)
    return found.best_run["y"]


def with_egobox(function, x, steps, seed):
    import egobox

    optimizer = egobox.Egor([[0.0, 1.0]] * x.shape[1], x_doe=x, y_doe=function(x)[:, None])
    found = optimizer.minimize(lambda points: function(points)[:, None], max_iters=steps, seed=seed)
    return found.result.y_doe[: len(x) + steps].min()


def with_botorch(function, x, steps, seed):
    import torch
    from botorch.acquisition import LogExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(seed)
    bounds = torch.tensor([[0.0] * x.shape[1], [1.0] * x.shape[1]], dtype=torch.float64)
    for _ in range(steps):
        y = torch.tensor(-function(x)[:, None])
        model = SingleTaskGP(torch.tensor(x), y)
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        point, _ = optimize_acqf(LogExpectedImprovement(model, y.max()), bounds, q=1, num_restarts=10, raw_samples=512)
        x = np.vstack([x, point.numpy()])
    return function(x).min()


METHODS = {"emulate": with_emulate, "egobox": with_egobox, "botorch": with_botorch}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=METHODS)
    parser.add_argument("function", choices=CASES)
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 10), metavar=("FROM", "BELOW"))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    method, (function, inputs, minimum, first, steps) = METHODS[options.method], CASES[options.function]
    method(function, qmc.LatinHypercube(inputs, rng=0).random(first), 1, 0)  # imports and compilation are not timed
    HANDED_OVER.clear()
    starts = {seed: qmc.LatinHypercube(inputs, rng=seed).random(first) for seed in range(*options.seeds)}
    total, regrets = processor_time(lambda: [method(function, x, steps, seed) - minimum for seed, x in starts.items()])
    seconds = (total - sum(HANDED_OVER)) / (steps * len(regrets))
    print(f"{options.method} {options.function}: median regret {np.median(regrets):.3g}, {seconds:.3f} CPU s a step")
    if HANDED_OVER:
        print(f"and {np.mean(HANDED_OVER):.2f} CPU s, once, for the emulator that it is handed")
    print("regrets:", *(f"{regret:.3g}" for regret in regrets))
