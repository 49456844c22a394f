"""How often the decision "use" is wrong, and how often it is withheld.

    python -m benchmarks.validation.decisions [SEED ...]

The emulators are default fits to the cells of ../shared/trust at each seed (1 to 5), and to the real simulators of
../shared/accuracy. Each is validated on as many new runs as the manual advises, at tolerances of half and of three
times its true RMSE. It deserves "use" if the tolerance is truly met and its 95% intervals truly hold 80%.

A real simulator's validation runs are drawn from its test set, up to three times, and the truth is that of the rest.
"""

import sys
import warnings
from importlib.util import module_from_spec, spec_from_file_location

import numpy as np
import pandas as pd

import designs
import emulate
from benchmarks.common.places import SHARED
from designs.nearby import firm_size
from emulate_support.progress import track

LEAST_FOR_TRUTH = 40  # test runs


def suite(name):
    spec = spec_from_file_location(name, SHARED / name / "score.py")
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


def formulas(seeds):
    trust, seen = suite("trust"), set()
    for seed in seeds:
        for name, design, x, y, points, truth in trust.cells(trust.SIMULATORS, seed):
            if (key := (name, x.tobytes())) in seen:  # A grid is the same at every seed.
                continue
            seen.add(key)
            check = designs.validation(x.shape[1], x, seed=seed)
            yield "trust suite", f"{name} {design}", x, y, [(check, trust.SIMULATORS[name](*check.T), points, truth)]


def simulators():
    peers, rng = pd.read_csv(SHARED / "accuracy" / "peers.csv"), np.random.default_rng(0)
    for name, x, y, points, truth in suite("accuracy").simulator_problems(SHARED / "data", peers):
        size, order = firm_size(x.shape[1]), rng.permutation(len(points))
        if len(points) >= size + LEAST_FOR_TRUTH:
            draws = [np.isin(order, range(start, start + size)) for start in range(0, len(points) - size, size)[:3]]
            yield "real simulators", name, x, y, [(points[at], truth[at], points[~at], truth[~at]) for at in draws]


def trials(group, name, x, y, tests):
    emulator = emulate.fit(x, y)
    for check, results, points, truth in tests:
        prediction = emulator.predict(points, quiet=True)
        mean, low, high = map(np.asarray, (prediction.mean, *prediction.interval(0.95)))
        rmse, slack = np.sqrt(np.mean((mean - truth) ** 2)), 1e-9 * truth.std()
        coverage = np.mean((low - slack <= truth) & (truth <= high + slack))
        for multiple in (0.5, 3):
            v = emulate.validate(emulator, check, results, tolerance=multiple * max(rmse, 1e-300))
            found = {"decision": str(v.decision), "why": v.rulings[v.diagnostics[0]].ground.words}
            figures = {"stated": v.rmse / rmse, "held": v.rmse_interval[0] <= rmse <= v.rmse_interval[1]}
            yield {"group": group, "name": name, "multiple": multiple, "coverage": coverage} | found | figures


def summary(table):
    said, deserved = table.decision == "use", (table.multiple > 1) & (table.coverage >= 0.8)
    return {
        "validations": len(table),
        "said": said.sum(),
        "wrongly": f"{np.mean(~deserved[said]):.1%}",
        "deserved": deserved.sum(),
        "of those, said": f"{np.mean(said[deserved]):.1%}",
        "interval holds": f"{table.held.mean():.1%}",
        "RMS of stated / true": f"{np.sqrt(np.mean(table.stated**2)):.2f}",
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    problems = [*formulas([int(word) for word in sys.argv[1:]] or [1, 2, 3, 4, 5]), *simulators()]
    table = pd.DataFrame(row for problem in track(problems, "Fitting") for row in trials(*problem))
    print(f"{len(problems)} fits")
    print(pd.DataFrame({name: summary(part) for name, part in [*table.groupby("group"), ("all", table)]}).to_string())
    deserved = (table.multiple > 1) & (table.coverage >= 0.8)
    print("\nWithheld:", table.why[deserved & (table.decision != "use")].value_counts().to_dict())
    print("Said wrongly:", table[~deserved & (table.decision == "use")].round(2).to_string(), sep="\n")
