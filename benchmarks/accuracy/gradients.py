"""How much gradients help the default fit, when they are exact and when they are not.

    python -m benchmarks.accuracy.gradients accuracy [function ...]
    python -m benchmarks.accuracy.gradients faults
    python -m benchmarks.accuracy.gradients speed

"error" is the RMSE at 1,000 new points over that of a fit to the values alone, "cover" the share of them inside the
95% intervals, and "found" the error of the gradients that the summary gives.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.stats import gmean

import designs
import emulate
from benchmarks.common.timing import clocked
from benchmarks.common.unit_functions import branin, circuit, cusp, franke, front, ishigami, piston, water_flow, waves


def shape(u):
    """Like a drag that depends on many shape parameters: a kinked ridge, plus a quadratic of full rank."""
    rng, inputs = np.random.default_rng(0), u.shape[1]
    along = (u - 0.5) @ np.linalg.qr(rng.standard_normal((inputs, inputs)))[0]
    return np.abs(along[:, 0] + 0.2) ** 1.5 + 0.3 * np.sin(3 * along[:, 1]) + along**2 @ (1 / np.arange(1, inputs + 1))


CASES = [
    (branin, 2, 12),
    (franke, 2, 20),
    (front, 2, 30),
    (ishigami, 3, 30),
    (waves, 4, 20),
    (cusp, 4, 40),
    (circuit, 6, 20),
    (piston, 7, 25),
    (water_flow, 8, 20),
    (shape, 18, 60),
]
ERRORS = {
    "exact": lambda g, u, rng: g,
    "random": lambda g, u, rng: g * (1 + 0.1 * rng.standard_normal(g.shape)),
    "smooth": lambda g, u, rng: g * (1 + 0.14 * np.sin(u @ rng.normal(0, 2, (u.shape[1],) * 2) + rng.uniform(0, 7))),
}
FAULTS = {
    "none": lambda g: g,
    "all signs": lambda g: -g,
    "all units": lambda g: 1000 * g,
    "one sign": lambda g: g * np.where(np.arange(g.shape[1]) == _largest(g), -1, 1),
    "one unit": lambda g: g * np.where(np.arange(g.shape[1]) == _largest(g), np.pi / 180, 1),
    "swapped": lambda g: g[:, _exchange(g)],
    "other rows": lambda g: np.roll(g, 1, axis=0),
}


def _largest(g):
    return g.std(axis=0).argmax()


def _exchange(g):
    order, pair = np.arange(g.shape[1]), g.std(axis=0).argsort()[-2:]
    order[pair] = pair[::-1]
    return order


def runs_of(function, inputs, count):
    u = np.asarray(designs.latin_hypercube(inputs, count, seed=1))
    changes = [function(u + step) - function(u - step) for step in 1e-6 * np.eye(inputs)]
    return u, function(u), np.column_stack(changes) / 2e-6


def scores(emulator, function):
    new = np.random.default_rng(2).random((1000, len(emulator.inputs)))
    prediction, truth = emulator.predict(new, quiet=True), function(new)
    low, high = prediction.interval(0.95)
    return np.sqrt(np.mean((prediction.mean - truth) ** 2)), np.mean((low <= truth) & (truth <= high))


def compared(function, u, y, variants, **options):
    alone = scores(emulate.fit(u, y, **options), function)[0]
    for kind, gradients in variants.items():
        emulator = emulate.fit(u, y, gradients=gradients, **options)
        error, cover = scores(emulator, function)
        notes = [note for note in emulator.notes if "its values" in note]
        found = emulator.details().gradient_error or np.nan
        print(f"{function.__name__:11}{kind:11}{error / alone:7.3f}{cover:7.3f}{found:7.3f}", *notes, flush=True)
        yield {"kind": kind, "error": error / alone, "cover": cover, "found": found, "named": bool(notes)}


def summarise(rows):
    measures = {"error": [gmean, "max"], "cover": ["mean", "min"], "found": "median", "named": "sum"}
    print(pd.DataFrame(rows).groupby("kind", sort=False).agg(measures).round(3))


def accuracy(*names):
    rows = []
    for function, inputs, count in CASES:
        if not names or function.__name__ in names:
            u, y, g = runs_of(function, inputs, count)
            variants = {kind: spoil(g, u, np.random.default_rng(3)) for kind, spoil in ERRORS.items()}
            rows += compared(function, u, y, variants)
    summarise(rows)


def faults():
    """With one named kernel, which is quick and has no other members to fall back on."""
    rows = []
    for function, inputs, count in CASES:
        u, y, g = runs_of(function, inputs, count)
        g = g * (1 + 0.03 * np.random.default_rng(3).standard_normal(g.shape))
        rows += compared(function, u, y, {kind: spoil(g) for kind, spoil in FAULTS.items()}, kernel="matern52")
    summarise(rows)


def speed():
    u, y, g = runs_of(shape, 50, 100)
    emulate.fit(u[:8, :2], y[:8], gradients=g[:8, :2])  # compiles
    seconds, emulator = clocked(emulate.fit, u, y, gradients=g)
    error, cover = scores(emulator, shape)
    print(
        f"100 runs of 50 inputs: fitted in {seconds:.0f} s, with error {error / y.std():.3f} sd and cover {cover:.3f}"
    )
    print(f"1,000 predictions: {clocked(emulator.predict, np.full((1000, 50), 0.5))[0]:.2f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore", emulate.EmulatorWarning)
    {"accuracy": accuracy, "faults": faults, "speed": speed}[sys.argv[1]](*sys.argv[2:])
