"""Fitting two fidelities, beside SMT's MFK in the same run: python -m benchmarks.speed.fidelities

The runs are 300 cheap and 18 dear ones of ../shared/data/goku_power_mf, with ten inputs. Install the `peers` extra.
"""

import json
import warnings

import numpy as np
import pandas as pd
from smt.applications import MFK

import emulate
from benchmarks.common.places import SHARED
from benchmarks.common.timing import best_time, clocked

DATA = SHARED / "data" / "goku_power_mf"
OUTPUT = "log10P_40"


def fit_mfk(x, y, levels):
    model = MFK(theta0=np.ones(x.shape[1]), print_global=False)
    model.set_training_values(x[levels == 0], y[levels == 0], name=0)
    model.set_training_values(x[levels == 1], y[levels == 1])
    model.train()
    return model


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    meta = json.loads((DATA / "meta.json").read_text())
    inputs, (train, test) = meta["inputs"], (pd.read_csv(DATA / f"{part}.csv") for part in ("train", "test"))
    low, span = train[inputs].min(), train[inputs].max() - train[inputs].min()
    x, new = (((each[inputs] - low) / span).to_numpy() for each in (train, test))
    y, levels, many = (
        train[OUTPUT].to_numpy(),
        train["fidelity"].to_numpy(),
        np.random.default_rng(0).random((10_000, 10)),
    )
    emulate.fit(np.c_[x, levels][-60:], y[-60:], fidelity=-1).predict(new)  # loads the compiled code
    fits = {
        "emulate": clocked(emulate.fit, np.c_[x, levels], y, fidelity=-1),
        "SMT MFK": clocked(fit_mfk, x, y, levels),
    }
    ours, theirs = (model for _, model in fits.values())
    predictors = (
        lambda points: (prediction := ours.predict(points, quiet=True)).mean + 0 * prediction.sd,
        lambda points: (theirs.predict_values(points) + 0 * theirs.predict_variances(points))[:, 0],
    )
    rows = {
        name: {
            "fit (s)": seconds,
            "error": np.sqrt(np.mean((predict(new) - test[OUTPUT]) ** 2)) / test[OUTPUT].std(ddof=0),
            "10,000 means and sds (s)": best_time(predict, many)[0],
            "one mean and sd (ms)": 1e3 * best_time(predict, new[:1])[0],
        }
        for (name, (seconds, _)), predict in zip(fits.items(), predictors, strict=True)
    }
    print(pd.DataFrame(rows).T.to_string(float_format="{:.3g}".format))
    whole = clocked(emulate.fit, train[[*inputs, "fidelity"]], train[meta["outputs"]], fidelity="fidelity")[0]
    print(f"emulate fits all {len(meta['outputs'])} outputs in {whole:.3g} s")
