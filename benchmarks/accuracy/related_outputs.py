"""Intervals for sums and differences of outputs: python -m benchmarks.accuracy.related_outputs [SEEDS]

Each line compares the default's joint draws with independent draws of separate fits ("alone"), and with an emulator
that was fitted to the combination itself ("direct"). A width is that of the 95% interval, over the combination's sd.
"""

import json
import sys
import warnings

import numpy as np
import pandas as pd

import designs
import emulate
from benchmarks.common.places import SHARED

DATA = SHARED / "data"
DRAWS, POINTS = 400, 300


def tank(a, b, c):
    inflow = np.sin(5 * a) * b + np.cos(4 * c)
    return {"inflow": inflow, "outflow": inflow + 0.05 * a}, {"outflow": 1, "inflow": -1}


def pipe(a, b, c, d):
    """A mass balance with a small leak."""
    outflow, leak = (1 + 3 * a) ** 2 * np.sqrt(0.2 + b) / (1 + c * d), 0.1 * np.exp(2 * c * b)
    return {"inflow": outflow + leak, "outflow": outflow, "leak": leak}, {"inflow": 1, "outflow": -1}


def reactor(a, b, c):
    """The fractions of A -> B -> C, which add up to 1."""
    first, second, time = 0.5 + 3 * a, 0.1 + 0.3 * b, 0.2 + 4 * c
    left = np.exp(-first * time)
    middle = first / (second - first) * (left - np.exp(-second * time))
    return {"A": left, "B": middle, "C": 1 - left - middle}, {"B": 1, "C": 1}


def resonance(a, b, c, d):
    """An oscillator's gain at two nearby frequencies."""
    gains = {f: (1 + d) / np.hypot(1 - (f / (0.8 + a)) ** 2 * (1 + b / 3), 0.5 + c / 2) for f in (1.0, 1.1)}
    return {"low": gains[1.0], "high": gains[1.1]}, {"low": 1, "high": -1}


def wall(a, b, c, d, e):
    """Two stresses with a part in common."""
    common = np.sin(4 * a + 2 * b) * (1 + c)
    return {"inner": common + 0.5 * np.sin(5 * d * e), "outer": common + d * np.cos(3 * c)}, {"inner": 1, "outer": 1}


def unrelated(a, b, c):
    return {"first": np.sin(6 * a) * b, "second": np.cos(5 * b * c)}, {"first": 1, "second": -1}


def simulated(simulator, runs, seed):
    inputs = simulator.__code__.co_argcount
    x, new = designs.maxpro(inputs, runs, seed=seed), np.random.default_rng(seed).random((POINTS, inputs))
    (y, weights), truth = simulator(*x.T), simulator(*new.T)[0]
    return x, pd.DataFrame(y), new, pd.DataFrame(truth), weights


def public(name, first, second, runs, seed):
    meta = json.loads((DATA / name / "meta.json").read_text())
    train, test = (pd.read_csv(DATA / name / f"{part}.csv") for part in ("train", "test"))
    train, test, outputs = train.sample(runs, random_state=seed), test[:POINTS], meta["outputs"]
    weights = {outputs[first]: 1, outputs[second]: -1}
    return train[meta["inputs"]], train[outputs], test[meta["inputs"]], test[outputs], weights


def measure(x, y, new, truth, weights):
    weights = pd.Series(weights).reindex(y.columns, fill_value=0).to_numpy()
    joint, separate = emulate.fit(x, y), emulate.fit(x, y, layout="separate")
    rng = np.random.default_rng(0)
    alone = np.dstack([rng.permutation(each) for each in np.moveaxis(separate.sample(new, DRAWS), 2, 0)])
    low, high = emulate.fit(x, y.to_numpy() @ weights).predict(new).interval()
    found, target, truth = {"linked": len(joint.blocks) < y.shape[1]}, truth.to_numpy() @ weights, truth.to_numpy()
    for label, draws in {"": joint.sample(new, DRAWS), " alone": alone}.items():
        ends = np.quantile(draws @ weights, [0.025, 0.975], axis=0)
        found[f"holds{label}"] = np.mean((ends[0] <= target) & (target <= ends[1]))
        found[f"width{label}"] = np.mean(ends[1] - ends[0]) / target.std()
    found["width direct"] = np.mean(high - low) / target.std()
    errors = []
    for label, emulator in {"": joint, " alone": separate}.items():
        prediction = emulator.predict(new)
        low, high = map(np.asarray, prediction.interval())
        found[f"outputs hold{label}"] = np.mean((low <= truth) & (truth <= high))
        errors.append(np.linalg.norm(np.asarray(prediction.mean) - truth, axis=0))
    return found | {"outputs' error": np.exp(np.log(errors[0] / errors[1]).mean())}


if __name__ == "__main__":
    warnings.simplefilter("ignore", emulate.EmulatorWarning)
    cases = {
        f"{simulator.__name__}, {runs} runs": (simulated, simulator, runs)
        for simulator, runs in {tank: 15, pipe: 20, reactor: 20, resonance: 30, wall: 40, unrelated: 20}.items()
    }
    for name, first, second in (("diamond", 2, 3), ("al5083_flyer", 1, 2), ("bwr_core", 1, 2)):
        cases[f"{name}, 60 runs"] = (public, name, first, second, 60)
    seeds, rows = range(int(sys.argv[1]) if len(sys.argv) > 1 else 5), {}
    for label, (make, *arguments) in cases.items():
        table = pd.DataFrame([measure(*make(*arguments, seed)) for seed in seeds])
        ratios = [name for name in table if "width" in name or "error" in name]
        rows[label] = {**table.mean(), **np.exp(np.log(table[ratios]).mean())}
    print(pd.DataFrame(rows).T.to_string(float_format="%.3f"))
