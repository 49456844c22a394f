"""Several outputs and curves, on the public data sets in ../shared/data: python -m benchmarks.accuracy.outputs"""

import json
import warnings

import numpy as np
import pandas as pd

import emulate
from benchmarks.common.places import SHARED
from benchmarks.common.timing import processor_time

DATA = SHARED / "data"
YEARS = [f"mass_{year}" for year in (1860, 1900, 1960, 2000, 2020, 2050, 2100, 2150, 2200, 2300, 2400, 2500)]


def read(name):
    meta = json.loads((DATA / name / "meta.json").read_text())
    tables = [pd.read_csv(DATA / name / f"{part}.csv") for part in ("train", "test")]
    return [table[meta[role]] for table in tables for role in ("inputs", "outputs")]


def measure(x, y, new, truth):
    """Processor seconds for the fit, each output's RMSE, and the coverage of 95% intervals."""
    seconds, emulator = processor_time(emulate.fit, x, y)
    prediction = emulator.predict(new)
    low, high = prediction.interval()
    errors = np.sqrt(((prediction.mean - truth) ** 2).mean())
    return seconds, errors, ((low <= truth) & (truth <= high)).to_numpy().mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore", emulate.EmulatorWarning)
    _, errors, coverage = measure(*read("diamond"))
    print(f"diamond: pooled RMSE {np.sqrt((errors**2).mean()):.1f}, coverage {coverage:.3f}")
    x, y, new, truth = read("sicopolis_ice")
    seconds, errors, coverage = measure(x, y, new, truth)
    times, separate, _ = zip(*(measure(x, y[[year]], new, truth[[year]]) for year in YEARS), strict=True)
    ratios = errors[YEARS] / pd.concat(separate)
    print(f"sicopolis_ice: {seconds / np.mean(times):.1f} times one output's time, coverage {coverage:.3f}")
    print(f"error over that of separate fits: {np.exp(np.log(ratios).mean()):.2f}, {ratios.round(2).to_dict()}")
    x, y, new, truth = read("ato_inventory")
    prediction = emulate.fit(x, y, noise="varying").predict(new)
    variance = json.loads((DATA / "ato_inventory" / "meta.json").read_text())["published"]["Zv"]
    scores = -(((prediction.mean - truth) / prediction.sd) ** 2) - np.log(prediction.sd**2 / variance)
    print(f"ato_inventory: hetGP's score {scores.to_numpy().mean():.2f}")
