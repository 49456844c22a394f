"""How often ties among inputs are found, where there are none and where there are: python -m benchmarks.runs.ties"""

import warnings
from collections import Counter
from itertools import product

import numpy as np

import designs
from emulate.emulator.data.ties.search import find_ties

SIZES = [(runs, inputs) for runs in (5, 8, 12, 20, 50, 200) for inputs in (2, 3, 5, 10, 20, 50)]
SEEDS = range(5)


def search_history(runs, inputs, rng):
    """A space-filling start, and then ever smaller steps about one point."""
    start = rng.random((runs // 2, inputs))
    steps = np.geomspace(0.2, 1e-3, runs - len(start))[:, None]
    return np.vstack([start, start[0] + steps * rng.standard_normal((len(steps), inputs))])


INDEPENDENT = {
    "random": lambda runs, inputs, rng: 1 + rng.random((runs, inputs)),
    "Latin hypercube": lambda runs, inputs, rng: designs.latin_hypercube(inputs, runs, seed=rng),
    "Sobol'": lambda runs, inputs, rng: designs.sobol(inputs, runs, seed=rng),
    "normal": lambda runs, inputs, rng: rng.standard_normal((runs, inputs)),
    "log-normal": lambda runs, inputs, rng: rng.lognormal(0, 2, (runs, inputs)),
    "two levels at random": lambda runs, inputs, rng: rng.integers(1, 3, (runs, inputs)),
    "five levels at random": lambda runs, inputs, rng: rng.integers(1, 6, (runs, inputs)),
    "an optimiser's history": search_history,
}


def classical():
    for inputs in range(2, 8):
        yield from (designs.factorial(inputs, levels=levels) for levels in (2, 3))
        yield designs.central_composite(inputs)
        yield np.array([np.where(np.arange(inputs) == i, v, 0.5) for i in range(inputs) for v in (0.1, 0.3, 0.5, 0.9)])
    yield from (designs.box_behnken(inputs) for inputs in range(3, 8))
    yield from (designs.plackett_burman(inputs) for inputs in range(3, 24))
    yield from (designs.maxpro(inputs, runs) for runs, inputs in SIZES if runs <= 20)
    yield from (designs.maximin(inputs, runs) for runs, inputs in SIZES if runs <= 20)


def correlated(correlation):
    def pair(runs, rng):
        return rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], runs)

    return pair


def following(function, inputs=1):
    def tied(runs, rng):
        x = rng.uniform(1, 5, (runs, inputs))
        return np.column_stack([x, function(*x.T)])

    return tied


TIED = {
    "three shares": lambda runs, rng: 100 * rng.dirichlet(np.ones(3), runs),
    "six shares, in whole per cent": lambda runs, rng: np.round(100 * rng.dirichlet(np.ones(6), runs)),
    "two units, to two decimals": following(lambda x: np.round(x / 2.54, 2)),
    "diameter and area": following(lambda x: np.pi / 4 * x**2),
    "a Reynolds number": following(lambda speed, length, viscosity: speed * length / viscosity, 3),
    "an angle and its sine": following(np.sin),
    "correlation 0.99": correlated(0.99),
    "correlation 0.95": correlated(0.95),
    "correlation 0.9": correlated(0.9),
    "correlation 0.8": correlated(0.8),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("Designs of independent inputs in which a tie is reported")
    for name, design in INDEPENDENT.items():
        cases = list(product(SIZES, SEEDS))
        drawn = (np.asarray(design(*size, np.random.default_rng([seed, *size])), float) for size, seed in cases)
        alarms = Counter(x.shape for x in drawn if find_ties(x, {}))
        print(f"  {name}: {alarms.total()} of {len(cases)}", dict(alarms) or "")
    found = [bool(find_ties(np.asarray(x, float), {})) for x in classical()]
    print(f"  classical and optimised: {sum(found)} of {len(found)}")
    print("Ties found beside three other inputs, of 20, from 10, 20, 50 and 200 runs")
    for name, design in TIED.items():
        counts = []
        for runs in (10, 20, 50, 200):
            rngs = (np.random.default_rng([seed, runs]) for seed in range(20))
            counts.append(sum(bool(find_ties(np.c_[rng.random((runs, 3)), design(runs, rng)], {})) for rng in rngs))
        print(f"  {name}: {counts}")
