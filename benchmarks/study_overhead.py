"""Time per run for 1,000 runs of a trivial program, and the time to read large tables.

python benchmarks/study_overhead.py
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from designs import Space
from emulate.study.runner import Runner
from emulate.study.simulators import program
from emulate.study.tables import read_table

RUNS = 1000


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main(folder: Path) -> None:
    space = Space({"x": (0, 1)})
    design = space.sample(RUNS)
    for workers in (1, 2):
        runner = Runner(program("echo {x}"), space, "y", folder / f"runs{workers}", workers=workers)
        first, again = (seconds(partial(runner, design)) for _ in range(2))
        assert runner.collect()["y"].tolist() == design["x"].tolist()
        print(f"{workers} worker(s): {first / RUNS * 1e3:.1f} ms a run; {again:.2f} s when all are stored")
    for shape in [(100_000, 20), (50, 100_000)]:
        values = np.random.default_rng(0).random(shape)
        header = ",".join(f"y_{column}" for column in range(shape[1]))
        np.savetxt(path := folder / "table.csv", values, "%.17g", ",", header=header, comments="")
        print(f"{shape} table, {path.stat().st_size / 1e6:.0f} MB: {seconds(partial(read_table, path)):.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=".") as temporary:  # not in /tmp, which may be memory and make fsync free
        main(Path(temporary))
