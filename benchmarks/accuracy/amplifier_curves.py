"""The amplifier's Bode curve and step response from 80 runs: the default fit against the other layouts.

python -m benchmarks.accuracy.amplifier_curves [LAYOUT ...]

It needs ngspice, and the netlist in ../shared/data/opamp_mf. The layout "separate" takes minutes.
"""

import json
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import designs
import emulate
from benchmarks.common.places import SHARED
from emulate.study import simulators
from emulate.study.runner import Runner

DATA = SHARED / "data" / "opamp_mf"
OUTPUTS = {"db": simulators.Output("bode.txt", along="frequency"), "step": simulators.Output("step.txt", along="time")}


def main() -> None:
    warnings.simplefilter("ignore")
    ranges = json.loads((DATA / "meta.json").read_text())["ranges"]
    space = designs.Space({name: (float(low), float(high)) for name, (low, high) in ranges.items()})
    program = simulators.program("ngspice -b amp.cir", templates=["amp.cir.template"], home=DATA)
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(program, space, OUTPUTS, Path(folder, "runs"), workers=1)
        runs = runner(designs.maxpro(space, 80))
        new = runner.onto(list(runs))(designs.sobol(space, 128, seed=5))
    emulate.fit(runs[space.names], runs["db_100"])  # The first fit loads the compiled code, which is not to be timed.
    print("curve  points  layout        RMSE  RMSE over spread  coverage  seconds")
    for curve in OUTPUTS:
        y, truth = (table.filter(like=f"{curve}_") for table in (runs, new))
        for layout in sys.argv[1:] or ["field", "auto"]:
            start = time.perf_counter()
            emulator = emulate.fit(runs[space.names], y, layout=layout)
            seconds, predicted = time.perf_counter() - start, emulator.predict(new, quiet=True)
            squares, (low, high) = ((predicted.mean - truth) ** 2).mean(), predicted.interval()
            relative, held = np.sqrt(squares / truth.var(ddof=0)).mean(), (low <= truth) & (truth <= high)
            print(
                f"{curve:7}{y.shape[1]:6}  {layout:9}{np.sqrt(squares.mean()):9.4f}{relative:18.4f}"
                f"{held.mean(axis=None):10.2f}{seconds:9.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
