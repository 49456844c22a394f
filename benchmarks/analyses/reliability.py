"""How close `emulate.reliability` comes to known chances, and in how many runs of the simulator, the first included.

    python -m benchmarks.analyses.reliability [PROBLEM ...] [--seeds 10] [--first-seed 0]

The first four problems are classics of the field. The others have 10 or more inputs. Their truths come from integrating
one input exactly and the others over two million weighted Sobol' points. OpenTURNS' subset sampling is run too.
The times include all the fits. These simulators cost almost nothing, so the times are those of the methods themselves.
"""

import argparse
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import openturns as ot
import pandas as pd
from scipy import stats
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

import designs
import emulate
from benchmarks.common.timing import processor_time

N = stats.norm
PLANE = {"a": N(), "b": N()}


class Problem(NamedTuple):
    """`truth` is the chance, or a function that gives the chance at each row when the last input is integrated out."""

    inputs: dict
    simulator: Callable
    limits: tuple
    truth: float | Callable
    first_runs: int
    most_runs: int
    batch: int = 1


def four_branches(x):
    return np.minimum(3 + 0.1 * (x.a - x.b) ** 2 - abs(x.a + x.b) / 2**0.5, 6 / 2**0.5 - abs(x.a - x.b))


def oscillator(x):
    stiffness = x.c1 + x.c2
    return 3 * x.r - abs(2 * x.F * np.sin(np.sqrt(stiffness / x.m) * x.t / 2) / stiffness)


def lognormal(median, log_sd):
    return stats.lognorm(log_sd, scale=median)


def reach(x):
    """How far an arm of six links reaches, when each joint adds its own angle to those before it."""
    angles = np.cumsum(x.filter(like="angle").to_numpy(), axis=1)
    return x.length0 + (x.filter(regex="length[1-5]").to_numpy() * np.cos(angles)).sum(axis=1)


def frame_capacity(x):
    """The load at which a frame collapses, by the weakest of three mechanisms that share some hinges."""
    beam, sway = x.m1 + 2 * x.m2 + x.m3, 0.95 * (x.m4 + x.m5 + x.m6 + x.m7) + 0.5 - x.wind
    return np.minimum(np.minimum(beam, sway), (x.m1 + 2 * x.m8 + x.m5) * x.section**2)


def compliance(x):
    """That of 19 springs in series, each stiffer than the last."""
    return (1 / x.filter(like="k")).sum(axis=1)


ARM = {f"length{i}": N(1, 0.02) for i in range(6)} | {f"angle{i}": N(0.15, 0.025) for i in range(5)}
OFFSET, ARM_LIMITS = N(0, 0.08), (4.83, 5.90)
FRAME = {f"m{i}": lognormal(1, 0.1) for i in range(1, 9)} | {"section": N(1, 0.02), "wind": stats.gumbel_r(0.3, 0.06)}
FRAME_LOAD = lognormal(2.2, 0.12)
SPRINGS = {f"k{i}": lognormal(1 + i, 0.15) for i in range(19)}
SPRING_LOAD, STRETCH = stats.weibull_min(12, scale=1), 5.6

PROBLEMS = {
    "four-branch": Problem(PLANE, four_branches, (0, None), 4.46e-3, 12, 63, 3),
    "oscillator": Problem(
        {"m": N(1, 0.05), "c1": N(1, 0.1), "c2": N(0.1, 0.01), "r": N(0.5, 0.05), "F": N(1, 0.2), "t": N(1, 0.2)},
        *(oscillator, (0, None), 2.85e-2, 12, 30),
    ),
    "cubic": Problem(PLANE, lambda x: 0.5 * (x.a - 2) ** 2 - 1.5 * (x.b - 5) ** 3 - 3, (0, None), 2.87e-5, 8, 20),
    "hyperbola": Problem(PLANE, lambda x: 12.5 - abs(x.a * x.b), (0, None), 8.04e-7, 12, 60, 3),
    "arm": Problem(
        ARM | {"offset": OFFSET},
        lambda x: reach(x) + x.offset,
        ARM_LIMITS,
        lambda x: OFFSET.cdf(ARM_LIMITS[0] - reach(x)) + OFFSET.sf(ARM_LIMITS[1] - reach(x)),
        *(30, 110, 20),
    ),
    "frame": Problem(
        FRAME | {"load": FRAME_LOAD},
        lambda x: frame_capacity(x) - x.load,
        (0, None),
        lambda x: FRAME_LOAD.sf(frame_capacity(x)),
        *(30, 150, 20),
    ),
    "springs": Problem(
        SPRINGS | {"load": SPRING_LOAD},
        lambda x: x.load * compliance(x),
        (None, STRETCH),
        lambda x: SPRING_LOAD.sf(STRETCH / compliance(x)),
        *(40, 140, 20),
    ),
}


def true_chance(problem):
    """The chance and its relative standard error."""
    if not callable(problem.truth):
        return problem.truth, 0.0
    space = designs.Space(problem.inputs)

    def weighted_chances(shift, seed):
        """Half of the points are shifted towards the failures."""
        scores = ndtri(qmc.Sobol(len(space), rng=seed).random(2**17) + 2.0**-31)
        scores[2**16 :] += shift
        weights = 2 / (1 + np.exp(scores @ shift - shift @ shift / 2))
        return scores, weights * np.asarray(problem.truth(space.from_unit(ndtr(scores))))

    shift = np.zeros(len(space))
    for seed in range(3):
        scores, chances = weighted_chances(shift, seed)
        shift = chances @ scores / chances.sum()
    chances = [weighted_chances(shift, seed)[1].mean() for seed in range(3, 19)]
    return np.mean(chances), stats.sem(chances) / np.mean(chances)


def ours(problem, seed):
    space = designs.Space(problem.inputs)
    x = designs.maximin(space, problem.first_runs, seed=seed)
    emulator = emulate.fit(x, problem.simulator(x).rename("g"))
    more = {"simulator": problem.simulator, "runs": problem.most_runs - len(x), "batch": problem.batch}
    result = emulate.reliability(emulator, space, {"g": problem.limits}, seed=seed, **more)
    return len(x) + result.new_runs, *result.probability[["estimate", "low", "high"]]


def subset_sampling(problem, seed):
    """With OpenTURNS' default of 10,000 points a level, on the distance inside the limits."""
    space, calls = designs.Space(problem.inputs), []
    low, high = (sign * np.inf if end is None else end for end, sign in zip(problem.limits, (-1, 1), strict=True))

    def margin(scores):
        calls.append(len(scores))
        values = problem.simulator(space.from_unit(ndtr(np.asarray(scores)))).to_numpy()
        return np.minimum(values - low, high - values)[:, None]

    ot.RandomGenerator.SetSeed(seed)
    function = ot.PythonFunction(len(space), 1, func_sample=margin)
    vector = ot.CompositeRandomVector(function, ot.RandomVector(ot.Normal(len(space))))
    algorithm = ot.SubsetSampling(ot.ThresholdEvent(vector, ot.Less(), 0.0))
    algorithm.setMaximumOuterSampling(10)
    algorithm.setBlockSize(1000)
    algorithm.run()
    result = algorithm.getResult()
    estimate, half = result.getProbabilityEstimate(), 1.96 * result.getStandardDeviation()
    return sum(calls), estimate, estimate - half, estimate + half


def summary(method, problem, seeds, truth):
    seconds, rows = zip(*(processor_time(method, problem, seed) for seed in seeds), strict=True)
    table = pd.DataFrame(rows, columns=["runs", "estimate", "low", "high"])
    errors, held = abs(table["estimate"] / truth - 1), ((table["low"] <= truth) & (truth <= table["high"])).sum()
    return (
        f"runs {table['runs'].median():,.0f} (most {table['runs'].max():,}), median error {errors.median():.1%} (worst "
        f"{errors.max():.1%}), intervals hold {held} of {len(table)}, "
        f"median high/low {(table['high'] / table['low']).median():.2f}, median {np.median(seconds):.2g} CPU s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", emulate.EmulatorWarning)
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for name in options.problems:
        problem = PROBLEMS[name]
        truth, error = true_chance(problem)
        print(f"{name}: {len(problem.inputs)} inputs, chance {truth:.3g}{f' ± {error:.1%}' * bool(error)}")
        print("  emulate:  ", summary(ours, problem, seeds, truth), flush=True)
        if callable(problem.truth):
            print("  OpenTURNS:", summary(subset_sampling, problem, seeds, truth), flush=True)
