"""Time per run for 1,000 runs of a trivial program, and the time to write and read large tables.

python -m benchmarks.studies.overhead
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common.timing import clocked
from designs import Space
from emulate.study.runner import Runner
from emulate.study.simulators.simulator import program
from emulate.study.tables import read_table, write_table

RUNS = 1000


def main(folder: Path) -> None:
    space = Space({"x": (0, 1)})
    design = space.sample(RUNS)
    for workers in (1, 2):
        runner = Runner(program("echo {x}"), space, "y", folder / f"runs{workers}", workers=workers)
        first, again = (clocked(runner, design)[0] for _ in range(2))
        assert runner.collect()["y"].tolist() == design["x"].tolist()
        print(f"{workers} worker(s): {first / RUNS * 1e3:.1f} ms a run; {again:.2f} s when all are stored")
    for shape in [(100_000, 20), (50, 100_000)]:
        table, path = pd.DataFrame(np.random.default_rng(0).random(shape)).add_prefix("y_"), folder / "table.csv"
        writing, reading = clocked(write_table, table, path)[0], clocked(read_table, path)[0]
        print(f"{shape} table, {path.stat().st_size / 1e6:.0f} MB: written in {writing:.1f} s, read in {reading:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=".") as temporary:  # not in /tmp, which may be memory and make fsync free
        main(Path(temporary))
