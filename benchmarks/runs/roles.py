"""How often the roles of columns are doubted wrongly, and how often a result with an unrelated name is caught.

python -m benchmarks.runs.roles [SEED]
"""

import sys
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import qmc

from emulate.study.roles.assignment import DoubtfulRoles, assign_roles

DESIGNS = ["random", "latin", "log", "levels", "normal", "mixed"]
SIZES = [(20, 2), (30, 5), (80, 3), (80, 8), (300, 12)]
REPEATS = 20


def design(kind: str, runs: int, width: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The inputs on about the unit cube, and as a table would show them."""
    unit = qmc.LatinHypercube(width, rng=rng).random(runs) if kind == "latin" else rng.random((runs, width))
    if kind == "levels":
        unit = np.floor(5 * unit) / 4
    if kind == "normal":  # correlated at 0.5
        unit = 0.5 + 0.2 * rng.multivariate_normal(np.zeros(width), (np.eye(width) + 1) / 2, runs)
    shapes = [unit, 1000**unit, -np.log1p(-0.999 * np.clip(unit, 0, 1)), np.floor(50 * unit)]
    picks = rng.integers(4, size=width) if kind == "mixed" else [int(kind == "log")] * width
    return unit, np.column_stack([shapes[pick][:, j] for j, pick in enumerate(picks)])


def result(unit: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    weights = rng.normal(size=unit.shape[1]) * rng.random(unit.shape[1])
    weights /= np.linalg.norm(weights)
    a, b = unit[:, rng.permutation(unit.shape[1])[:2]].T
    linear = unit @ weights
    return [linear, np.exp(3 * linear), linear + 2 * a * b, linear + np.sin(5 * a), (1 + a) ** 2 / (1.5 + b)][
        rng.integers(5)
    ]


def suggested_inputs(columns: list[np.ndarray], roles: list[str]) -> tuple[bool, bool]:
    """Whether it stopped, and whether the inputs that it took or suggested are the true ones."""
    names = ["q" * (place + 1) for place in range(len(columns))]
    table = pd.DataFrame(dict(zip(names, columns, strict=True)))
    truth = [name for name, role in zip(names, roles, strict=True) if role == "input"]
    try:
        return False, list(assign_roles(table, outputs=names[roles.index("output")]).x) == truth
    except DoubtfulRoles as stop:
        return True, stop.options.get("--inputs") == ",".join(truth)


def main(seed: int) -> None:
    rng = np.random.default_rng(seed)
    counts: dict[str, Counter[str]] = {}
    for (runs, width), kind, _ in product(SIZES, DESIGNS, range(REPEATS)):
        unit, shown = design(kind, runs, width, rng)
        columns, roles = [*shown.T, result(unit, rng)], ["input"] * width + ["output"]
        found = {"tables": True, "false stop": not suggested_inputs(columns, roles)[1]}
        for where, place in {"last": width + 1, "anywhere": rng.integers(width + 1)}.items():
            stopped, right = suggested_inputs(
                [*columns[:place], result(unit, rng), *columns[place:]], [*roles[:place], "result", *roles[place:]]
            )
            found |= {f"{where}: stop": stopped, f"{where}: right inputs": right}
        for group in (f"{runs} runs, {width} inputs", kind, "all"):
            counts.setdefault(group, Counter()).update({key: int(value) for key, value in found.items()})
    print(pd.DataFrame(counts).T.sort_index().to_string())


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
