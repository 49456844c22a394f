"""Robust designs, checked by brute force on the true functions.

    python -m benchmarks.analyses.robust_design [--problems NAME ...] [--seeds 0 10] [--alone]

Each seed fits an emulator to a new design, and gives `optimize` a simulator. With --alone it has no simulator, and
as many first runs as it would have had in all. The true optimum comes from a constrained search over up to four million
Sobol' points of the scatter, and each answer's true yield from four million random ones.
"""

import argparse
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, stats

import designs
import emulate
from benchmarks.common.timing import processor_time


def curved(x):
    """Three curved limits, of which the second bends sharply."""
    a, b = x["a"], x["b"]
    along, across = 0.9063 * a + 0.4226 * b - 6, -0.4226 * a + 0.9063 * b
    second = 1 - along**2 - along**3 + 0.6 * along**4 + across
    cost = -((a + b - 10) ** 2) / 30 - (a - b + 10) ** 2 / 120
    return {"cost": cost, "first": a**2 * b / 20 - 1, "second": second, "third": 80 / (a**2 + 8 * b + 5) - 1}


def cantilever(x):
    """A beam's area, with its margins in stress and deflection under loads that cannot be chosen."""
    w, t, side, down = x["width"], x["depth"], x["side"], x["down"]
    deflection = 4e6 / (2.9e7 * w * t) * np.hypot(down / t**2, side / w**2)
    return {"cost": w * t, "stress": 4e4 - 600 * (down / (w * t**2) + side / (w**2 * t)), "sag": 2.25 - deflection}


def frame(x):
    """The mass of four bars, with a steep limit on their joint sag and a limit on the first one's stress."""
    areas = [x[name] for name in "pqrs"]
    sag = sum(load / area for load, area in zip([3, 1, 2, 0.5], areas, strict=True))
    return {"cost": sum(areas), "sag": 10 - sag, "stress": 4.5 - 4 / areas[0]}


class Problem(NamedTuple):
    """Every output but the cost must be positive. The search for the true optimum begins at `start`."""

    function: object
    space: dict
    scatter: dict
    reliability: float
    start: list
    first: int
    more: int


PROBLEMS = {
    "curved": Problem(curved, {"a": (2.0, 7.0), "b": (0.5, 5.5)}, dict.fromkeys("ab", 0.3), 0.99, [4.6, 2.1], 15, 25),
    "cantilever": Problem(
        cantilever,
        {"width": (1.5, 4.0), "depth": (2.0, 5.0), "side": stats.norm(500, 100), "down": stats.norm(1000, 100)},
        {"width": "1%", "depth": "1%"},
        0.999,
        [2.6, 3.9],
        25,
        25,
    ),
    "frame": Problem(
        frame, dict.fromkeys("pqrs", (0.1, 2.0)), dict.fromkeys("pqrs", "5%"), 0.9999, [1.1, 0.53, 0.72, 0.38], 25, 25
    ),
}


def parts(problem, design, scores):
    """The true outputs of parts that are made to a design, given a row of normal scores for each input."""
    real = {}
    for (name, item), score in zip(problem.space.items(), scores, strict=True):
        if (sd := problem.scatter.get(name)) is None:
            real[name] = item.mean() + item.std() * score
        else:
            real[name] = design[name] + score * (float(sd[:-1]) / 100 * design[name] if isinstance(sd, str) else sd)
    return problem.function(real)


def judged(problem, design, scores):
    """The mean cost, and each part's least margin."""
    outputs = parts(problem, design, scores)
    return outputs.pop("cost").mean(), np.min([values / values.std() for values in outputs.values()], axis=0)


def true_optimum(problem):
    power = min(round(np.log2(3000 / (1 - problem.reliability))), 22)
    names = list(problem.scatter)
    scores = stats.norm.ppf(stats.qmc.Sobol(len(problem.space), rng=1).random_base2(power) + 2.0**-31).T
    # Only the draws that are nearest to failing at the start can matter nearby.
    margins = judged(problem, dict(zip(names, problem.start, strict=True)), scores)[1]
    failing = round((1 - problem.reliability) * len(margins))
    tail, bulk = scores[:, np.argsort(margins)[:300_000]], np.c_[scores[:, :20_000], -scores[:, :20_000]]

    def margin(x):
        return np.partition(judged(problem, dict(zip(names, x, strict=True)), tail)[1], failing)[failing]

    def cost(x):
        return judged(problem, dict(zip(names, x, strict=True)), bulk)[0]

    limit = {"type": "ineq", "fun": margin}
    nearby = [(0.7 * value, 1.3 * value) for value in problem.start]
    search = {"method": "COBYLA", "bounds": nearby, "tol": 1e-4, "options": {"rhobeg": 0.05}}
    found = optimize.minimize(cost, problem.start, constraints=limit, **search)
    return dict(zip(names, found.x, strict=True))


def answer(problem, seed, alone):
    def simulator(x):
        return pd.DataFrame(problem.function(x))

    space = designs.Space(problem.space)
    x = designs.maxpro(space, problem.first + alone * problem.more, seed=seed)
    emulator = emulate.fit(x, simulator(x), space=space)
    asked = {"limits": dict.fromkeys(emulator.outputs[1:], (0, None)), "reliability": problem.reliability}
    runs = {} if alone else {"simulator": simulator, "runs": problem.more, "batch": 5}
    return emulate.optimize(emulator, "cost", scatter=problem.scatter, seed=seed, **asked, **runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 10), metavar=("FROM", "BELOW"))
    parser.add_argument("--alone", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.problems:
        problem, rows = PROBLEMS[name], []
        scores = np.random.default_rng(2).standard_normal((len(problem.space), 4_000_000))
        least, margins = judged(problem, true_optimum(problem), scores)
        print(f"{name}: the true optimum costs {least:.5g}, and its chance of failure is {(margins < 0).mean():.3g}")
        for seed in range(*options.seeds):
            seconds, best = processor_time(answer, problem, seed, options.alone)
            cost, margins = judged(problem, best.x, scores)
            counted = stats.binomtest(int((margins < 0).sum()), len(margins)).proportion_ci()
            estimate, high, low = 1 - best.reliability
            rows.append(
                {
                    "excess cost, %": 100 * (cost - least) / abs(least),
                    "true chance": (margins < 0).mean(),
                    "estimate": estimate,
                    "low": low,
                    "high": high,
                    "feasible": best.feasible,
                    "meets": counted.low <= 1 - problem.reliability,
                    "holds": low <= counted.high and counted.low <= high,
                    "CPU s": seconds,
                }
            )
        print(pd.DataFrame(rows).to_string(float_format="%.3g"), flush=True)
