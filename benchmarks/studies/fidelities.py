"""What a study of the amplifier costs with and without cheap runs: python -m benchmarks.studies.fidelities [SEEDS]

The cheap level is the netlist of ../shared/data/opamp_mf, with square-law transistors. The dear level has BSIM3
transistors, and is taken to cost twenty cheap runs. It needs ngspice.

Each study stops when fresh runs confirm the accuracy, and its cost includes those. Its saved emulator is then tested on
200 other dear runs. The last table is for fixed designs of dear runs alone, which pay for no check.
"""

import json
import re
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import designs
import emulate
from benchmarks.common.places import SHARED

DATA = SHARED / "data" / "opamp_mf"
ACCURACY = {"pm": 2.0, "ugf": 4e5}
BSIM3 = """.model n_bsim nmos level=8 version=3.3.0 tox=14n vth0=0.7 u0=450 cgso=220p cgdo=220p
.model p_bsim pmos level=8 version=3.3.0 tox=14n vth0=-0.7 u0=200 cgso=220p cgdo=220p
"""


def write_study(folder, name, transistors):
    netlist = (DATA / "amp.cir.template").read_text()
    netlist = re.sub(r"\.model ([np]) ", r".model \1_square ", netlist).replace(".subckt", BSIM3 + ".subckt")
    netlist = re.sub(r" ([np]) w=", r" \1_{transistors} w=", netlist)
    netlist = netlist.replace(".control", ".control\nset num_threads=1")
    (folder / "amp.cir.template").write_text(re.sub(r"wrdata bode.*(?=quit)", "", netlist, flags=re.DOTALL))
    ranges = json.loads((DATA / "meta.json").read_text())["ranges"]
    lines = ["[inputs]", *(f"{key} = {ends}" for key, ends in ranges.items()), f"transistors = {transistors}"]
    lines += ["[outputs]", *(f"{key} = {{ accuracy = {wanted} }}" for key, wanted in ACCURACY.items())]
    lines += ["[simulator]", 'command = "ngspice -b amp.cir"', 'template = "amp.cir.template"']
    (path := folder / f"{name}.toml").write_text("\n".join([*lines, "[study]", "budget = 200", "workers = 1"]))
    return emulate.read_study(path)


def errors(emulator, test):
    return np.sqrt(((emulator.mean(test[emulator.inputs], quiet=True) - test[list(ACCURACY)]) ** 2).mean()).to_dict()


if __name__ == "__main__":
    warnings.simplefilter("ignore", emulate.EmulatorWarning)
    seeds, found, fixed = range(int(sys.argv[1]) if sys.argv[1:] else 3), {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        both = write_study(Path(scratch), "both", '{ fidelity = ["square", "bsim"], costs = [1, 20] }')
        dear = write_study(Path(scratch), "dear", '"bsim"')
        run, space = dear.runner(), dear.space.without("transistors")
        test = run(designs.sobol(space, 200, 99)).dropna(subset=list(ACCURACY))
        for seed in seeds:
            for name, study in {"two fidelities": both, "dear runs alone": dear}.items():
                outcome = emulate.run_study(study, seed=seed, folder=Path(scratch, f"{name} {seed}"))
                figures = {"reached": outcome.reached, "cost": outcome.cost, "runs": len(outcome.runs)}
                found[name, seed] = figures | errors(outcome.emulator, test)
            for size in (30, 45, 60):
                runs = run(designs.maxpro(space, size, seed))
                fixed[size, seed] = errors(emulate.fit(runs[space.names], runs[list(ACCURACY)]), test)
    print(f"Wanted: {ACCURACY}", pd.DataFrame(found).T.sort_index(), pd.DataFrame(fixed).T.sort_index(), sep="\n\n")
