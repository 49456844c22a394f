"""What runs that lack some outputs are worth: `python -m benchmarks.accuracy.partial_results [designs]`.

Each figure is an RMSE at new points, over that of a fit which sets the partial runs aside or lacks the related output.
It is the geometric mean over the designs. The coverage is that of the 95% intervals.
"""

import sys
import warnings

import numpy as np
import pandas as pd

import designs
import emulate
from benchmarks.common.places import SHARED

DATA = SHARED / "data" / "supercompressible"
NEW = np.random.default_rng(0).random((500, 3))
TIMES = np.linspace(0, 1, 60)


def peak(x):
    return np.sin(6 * x[:, 0]) * np.cos(4 * x[:, 1]) + x[:, 2] ** 2


SECOND_OUTPUTS = {
    "a multiple of the first, plus a smooth part": lambda x: 0.7 * peak(x) + x[:, 0] * x[:, 1] + x[:, 2],
    "a multiple of the first, plus an equally wavy part": lambda x: (
        0.7 * peak(x) + 0.5 * np.sin(5 * x[:, 2] + 3 * x[:, 0])
    ),
    "a curved function of the first": lambda x: np.exp(0.7 * peak(x)),
    "unrelated": lambda x: np.sin(5 * x[:, 2] + 3 * x[:, 0]) + x[:, 1],
}


def ringing(x):
    return np.exp(-np.outer(1 + 2 * x[:, 0], TIMES)) * np.cos(np.outer(3 + 5 * x[:, 1], TIMES)) + np.outer(
        x[:, 2] ** 2, TIMES
    )


def scores(emulator, x, truth):
    """For each output, the mean squared error and the coverage."""
    prediction = emulator.predict(x, quiet=True)
    mean, low, high = (np.reshape(each, truth.shape) for each in (prediction.mean, *prediction.interval()))
    return ((mean - truth) ** 2).mean(axis=0), ((low - 1e-9 <= truth) & (truth <= high + 1e-9)).mean(axis=0)


def show(name, ratios, coverages):
    ratio, covered = np.exp(np.log(ratios).mean(axis=0)), np.mean(coverages, axis=0)
    print(f"  {name}: RMSE {ratio.round(2)}, at worst {np.max(ratios):.2f}; coverage {covered.round(2)}", flush=True)


def single_outputs(seeds):
    print("A second output, which 15 of 40 runs have, against fitting it alone")
    for name, second in SECOND_OUTPUTS.items():
        ratios, coverages = [], []
        for seed in seeds:
            x = np.asarray(designs.latin_hypercube(3, 40, seed=seed))
            # Odd designs lose the output at random, and even ones lose it in one part of the space.
            order = np.arange(40) if seed % 2 else np.argsort(x[:, 0] + x[:, 1])
            y = np.where(np.isin(np.arange(40), order[:15]), second(x), np.nan)
            error, coverage = scores(emulate.fit(x, np.c_[peak(x), y]), NEW, np.c_[peak(NEW), second(NEW)])
            ratios.append(np.sqrt(error[1] / scores(emulate.fit(x, y), NEW, second(NEW))[0]))
            coverages.append(coverage[1])
        show(name, ratios, coverages)


def curves(seeds):
    print("Each quarter of a curve that 24 of 40 runs do not finish, against setting those aside")
    for name in ("they end at random", "they end the sooner, the faster they ring"):
        ratios, coverages = [], []
        for seed in seeds:
            x = np.asarray(designs.latin_hypercube(3, 40, seed=seed))
            order = np.arange(40) if "random" in name else np.argsort(-x[:, 1])
            ends = np.minimum(np.linspace(8, 93, 40), 60)[np.argsort(order)]
            y = np.where(np.arange(60) < ends[:, None], ringing(x), np.nan)
            error, coverage = scores(emulate.fit(x, y), NEW, ringing(NEW))
            before = scores(emulate.fit(x, y, partial=False), NEW, ringing(NEW))[0]
            ratios.append(np.sqrt(error.reshape(4, -1).sum(axis=1) / before.reshape(4, -1).sum(axis=1)))
            coverages.append(coverage.reshape(4, -1).mean(axis=1))
        show(name, ratios, coverages)


def supercompressible():
    train, test = (pd.read_csv(DATA / f"{name}.csv") for name in ("train", "test"))
    inputs, both = ["ratio_d", "ratio_pitch", "ratio_top_diameter"], ["sigma_crit", "energy"]
    print(f"supercompressible: energy is missing in {train['energy'].isna().sum()} of {len(train)} runs")
    fits = {
        "each alone": {name: emulate.fit(train[inputs], train[[name]]) for name in both},
        "together": dict.fromkeys(both, emulate.fit(train[inputs], train[both])),
        "partial=False": dict.fromkeys(both, emulate.fit(train[inputs], train[both], partial=False)),
    }
    for label, emulators in fits.items():
        for name, emulator in emulators.items():
            known = test.dropna(subset=name)
            found = scores(emulator, known[inputs], known[emulator.outputs].to_numpy())
            error, coverage = (each[emulator.outputs.index(name)] for each in found)
            print(f"  {label}, {name}: RMSE {np.sqrt(error):.4g}, coverage {coverage:.3f}")
    chances = fits["together"]["energy"].failure_probability(test[inputs], "energy")
    brier, base = (np.mean((each - test["energy"].isna()) ** 2) for each in (chances, train["energy"].isna().mean()))
    print(f"  Brier score of where energy is missing: {brier:.3f}, against {base:.3f} for its share of the runs")
    known, ratios, coverages = test[1000:].dropna(subset="energy"), [], []
    for runs in (test[start : start + 40] for start in range(0, 480, 40)):
        error, coverage = scores(emulate.fit(runs[inputs], runs[both]), known[inputs], known[both].to_numpy())
        alone = scores(emulate.fit(runs[inputs], runs["energy"]), known[inputs], known["energy"].to_numpy())[0]
        ratios.append(np.sqrt(error[1] / alone))
        coverages.append(coverage[1])
    show("energy in 12 other sets of 40 runs, against fitting it alone", ratios, coverages)


if __name__ == "__main__":
    warnings.simplefilter("ignore", emulate.EmulatorWarning)
    if DATA.is_dir():
        supercompressible()
    chosen = range(int(sys.argv[1]) if sys.argv[1:] else 8)
    single_outputs(chosen)
    curves(chosen)
