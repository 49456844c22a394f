"""The default emulator's CRPS on the published folds of the MARTHE simulator.

python -m benchmarks.accuracy.published_folds
"""

import json
import warnings

import numpy as np
import pandas as pd

import emulate
from benchmarks.accuracy.outputs import DATA

BEST_OF_32 = {"p104": 0.01084, "p4b": 0.0946}  # Rumsey et al., arXiv:2512.09060
LEVELS = (np.arange(200) + 0.5) / 200


def crps(prediction, truth):
    """Twice the quantile loss, averaged over the levels."""
    misses = truth - np.array(prediction.quantile(LEVELS))
    return 2 * np.mean(misses * (LEVELS[:, None] - (misses < 0)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    runs = pd.read_csv(DATA / "marthe_plume" / "all_with_folds.csv")
    x = runs[json.loads((DATA / "marthe_plume" / "meta.json").read_text())["inputs"]]
    for output, best in BEST_OF_32.items():
        folds, y = runs[f"fold_{output}"], runs[output]
        held = [folds == fold for fold in folds.unique()]
        score = np.mean([crps(emulate.fit(x[~rows], y[~rows]).predict(x[rows]), y[rows].to_numpy()) for rows in held])
        print(f"{output}: CRPS {score:.4g}, which is {score / best:.2f} of the best published", flush=True)
