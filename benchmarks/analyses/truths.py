"""History matching and calibration against synthetic truths drawn from the prior, and emulated against plain ABC.

python -m benchmarks.analyses.truths match | calibrate | settings [--truths 0 200]
python -m benchmarks.analyses.truths abc
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy import stats

import designs
import emulate

EPIDEMIC = designs.Space({"contact": (0.3, 0.9), "recovery": (0.08, 0.25), "seed": designs.LogRange(1e-3, 3e-2)})
ERROR = 0.005


def epidemic(x, days=(8, 16, 30), size=None, rng=None):
    """The share infected in an SIR model with daily steps. With a population's `size`, the counts are random."""
    contact, recovery, infected = (np.asarray(x[name]) for name in EPIDEMIC)
    susceptible, seen = 1 - infected, {}
    for day in range(1, max(days) + 1):
        caught, cured = -np.expm1(-contact * infected) * susceptible, recovery * infected
        if size:
            caught = np.minimum(rng.poisson(size * caught) / size, susceptible)
            cured = np.minimum(rng.poisson(size * cured) / size, infected)
        susceptible, infected = susceptible - caught, infected + caught - cured
        seen[day] = infected
    return pd.DataFrame({f"day{day}": seen[day] for day in days})


def truth_and_data(number):
    rng = np.random.default_rng([1, number])
    truth = EPIDEMIC.sample(1, rng)
    return truth, epidemic(truth) + rng.normal(0, ERROR, 3)


def match(truths):
    x = designs.maximin(EPIDEMIC, 30)
    first, rows = emulate.fit(x, epidemic(x), space=EPIDEMIC, kernel="matern52"), []
    for number in truths:
        truth, data = truth_and_data(number)
        found = emulate.history_match(
            first, data, observation_sd=ERROR, simulator=epidemic, runs=20, samples=300, seed=number
        )
        rows.append((found.plausible(truth).item(), found.share))
    kept, shares = np.transpose(rows)
    print(f"truth kept: {kept.sum():.0f} of {len(kept)}; at least 99% removed: {(shares <= 0.01).sum()}")
    print(f"share left: mean {shares.mean():.3%}, median {np.median(shares):.3%}, greatest {shares.max():.3%}")


def coverage(emulator, cases, **options):
    held, converged = [], 0
    for number, (truth, data) in cases:
        found = emulate.calibrate(emulator, data, chains=2, draws=400, seed=number, **options)
        summary, converged = found.summary(0.9).loc[list(truth)], converged + found.converged
        held.append(truth.iloc[0].between(summary["low"], summary["high"]))
    print(f"90% intervals that hold the truth, of {len(held)}: {pd.DataFrame(held).sum().to_dict()}")
    print(f"converged: {converged}")


def calibrate(truths):
    x = designs.maximin(EPIDEMIC, 30)
    emulator = emulate.fit(x, epidemic(x), space=EPIDEMIC)
    coverage(emulator, ((number, truth_and_data(number)) for number in truths), observation_sd=ERROR)


def settings(truths):
    """Reality differs from the simulator by a random wave, of a size that the analysis is not told."""
    space, times = designs.Space({"time": (0, 1), "height": (1, 3), "rate": (1, 5)}), np.linspace(0.05, 0.95, 8)

    def simulator(x):
        return x["height"] * -np.expm1(-x["rate"] * x["time"])

    def case(number):
        rng = np.random.default_rng([2, number])
        truth = space.sample(1, rng).drop(columns="time")
        gap = rng.normal(0, 0.15) * np.sin(rng.uniform(2, 8) * times + rng.uniform(0, 2 * np.pi))
        return truth, {"time": times, "y": simulator({**truth.iloc[0], "time": times}) + gap + rng.normal(0, 0.02, 8)}

    x = designs.maximin(space, 30)
    emulator = emulate.fit(x, simulator(x).rename("y"), space=space, kernel="gaussian")
    for discrepancy in (None, "estimate"):
        print(f"discrepancy_sd={discrepancy}")
        coverage(
            emulator, ((number, case(number)) for number in truths), observation_sd=0.02, discrepancy_sd=discrepancy
        )


def abc(_):
    rng, threshold = np.random.default_rng(0), 0.03

    def simulator(x):
        return epidemic(x, size=5000, rng=rng)

    observed = simulator(pd.DataFrame({"contact": [0.55], "recovery": [0.15], "seed": [0.01]})).iloc[0]
    x = EPIDEMIC.sample(500_000, rng)
    plain = x[np.linalg.norm(simulator(x) - observed, axis=1) <= threshold]
    print(f"plain ABC keeps {len(plain) / len(x):.2%}, so 1,000 draws take {1000 * len(x) / len(plain):,.0f} runs")
    x = designs.maximin(EPIDEMIC, 100)
    first = emulate.fit(x, simulator(x), space=EPIDEMIC, kernel="matern52", noise="varying")
    for method in ("rejection", "smc"):
        found = emulate.abc(first, observed, threshold=threshold, method=method, simulator=simulator, runs=100)
        figures = {
            "shift / sd": (found.draws.mean() - plain.mean()) / plain.std(),
            "ratio of sds": found.draws.std() / plain.std(),
            "KS distance": {name: stats.ks_2samp(found.draws[name], plain[name]).statistic for name in plain},
        }
        print(f"{method}: {len(found.emulator.runs.x)} runs, keeps {found.share:.2%}\n{pd.DataFrame(figures).round(3)}")


STUDIES = {study.__name__: study for study in (match, calibrate, settings, abc)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--truths", type=int, nargs=2, default=(0, 200), metavar=("FROM", "BELOW"))
    options = parser.parse_args()
    warnings.simplefilter("ignore", emulate.EmulatorWarning)
    STUDIES[options.study](range(*options.truths))
