"""How far above the true optimum a constrained answer is, and whether it keeps to its limits.

python -m benchmarks.analyses.constrained_optimization [--problems NAME ...] [--seeds 0 5]
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy import optimize

import designs
import emulate


def bars(*areas):
    """The mass of five bars, whose joint sag is steep in each area."""
    return {
        "cost": sum(areas),
        "sag": sum(load / area for load, area in zip([9, 1, 4, 0.25, 2], areas, strict=True)) - 40,
    }


def spring(wire, coil, turns):
    """A coil spring's mass, with limits on its deflection, shear stress and surge frequency."""
    shear = (4 * coil**2 - wire * coil) / (12566 * (coil * wire**3 - wire**4)) + 1 / (5108 * wire**2)
    deflection, surge = coil**3 * turns / (71785 * wire**4), 140.45 * wire / (coil**2 * turns)
    return {"cost": (turns + 2) * coil * wire**2, "deflection": 1 - deflection, "shear": shear - 1, "surge": 1 - surge}


def wavy(a, b):
    """A linear cost under a limit that makes three local optima."""
    return {"cost": a + b, "wave": 1.5 - a - 2 * b - np.sin(2 * np.pi * (a**2 - 2 * b)) / 2, "disc": a**2 + b**2 - 1.5}


# The function, its inputs' ranges, the first runs and the further ones. No output but the cost may be positive.
PROBLEMS = {
    "bars": (bars, [(0.02, 1.5)] * 5, 30, 20),
    "spring": (spring, [(0.05, 0.2), (0.25, 1.3), (2.0, 15.0)], 20, 20),
    "wavy": (wavy, [(0.0, 1.0)] * 2, 10, 20),
}


def true_optimum(function, ranges):
    limits = {"type": "ineq", "fun": lambda x: -np.array([*function(*x).values()][1:])}
    starts = np.random.default_rng(0).uniform(*np.transpose(ranges), (40, len(ranges)))
    search = {"bounds": ranges, "constraints": limits, "tol": 1e-10}
    ends = [optimize.minimize(lambda x: function(*x)["cost"], start, **search) for start in starts]
    return min(end.fun for end in ends if end.success)


def answer(function, ranges, first, more, seed):
    """The true cost at the answer, whether it is called feasible, and whether it is."""

    def simulator(x):
        return pd.DataFrame(function(*x.to_numpy().T))

    space = designs.Space({f"x{i + 1}": ends for i, ends in enumerate(ranges)})
    x = designs.maxpro(space, first, seed=seed)
    emulator = emulate.fit(x, simulator(x), space=space)
    limits = dict.fromkeys(emulator.outputs[1:], (None, 0))
    best = emulate.optimize(emulator, "cost", limits=limits, simulator=simulator, runs=more, seed=seed)
    truth = simulator(best.point).iloc[0]
    return truth["cost"], best.feasible, (truth.iloc[1:] <= 0).all()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 5), metavar=("FROM", "BELOW"))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.problems:
        least = true_optimum(*PROBLEMS[name][:2])
        costs, claimed, kept = np.transpose([answer(*PROBLEMS[name], seed) for seed in range(*options.seeds)])
        print(f"{name}: the optimum is {least:.5g}; {claimed.sum():.0f} called feasible, {kept.sum():.0f} feasible")
        print("excess cost, %:", *(f"{100 * (cost / least - 1):.3g}" for cost in costs), flush=True)
