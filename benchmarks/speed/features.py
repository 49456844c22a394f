"""Seconds for every feature, from Python and as a command.

    python -m benchmarks.speed.features [--write] [SIZE|FEATURE ...]

Python is timed after a warm-up, with its data in memory. A command's time includes starting up, reading and writing.
The emulator is the default one, of a gas turbine's efficiency in 7 inputs. `load` also predicts one point.
Each size is ten times the last. With --write, the table in docs/performance.md is replaced.
"""

import shutil
import subprocess
import sys
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

import designs
import emulate
from benchmarks.common.problems import cycle_efficiency, slope_safety
from benchmarks.common.tables import markdown, rewrite, three_digits
from benchmarks.common.timing import clocked

SIZES = {
    "small": {"runs": 80, "checks": 24, "points": 1000},
    "medium": {"runs": 800, "checks": 240, "points": 10_000},
    "large": {"runs": 8000, "checks": 2400, "points": 100_000},
}
WARM_UP = {"runs": 60, "checks": 20, "points": 10}
SPACE = designs.Space(dict.fromkeys("abcdefg", (0.0, 1.0)))
# `run` is timed on a program that does nothing, which leaves the cost of starting and storing the runs.
STUDY = "\n".join(
    [
        "[inputs]",
        *(f"{name} = [0.0, 1.0]" for name in SPACE),
        "[outputs]\nefficiency = {}\n[simulator]\ncommand = ['sh', '-c', 'echo 1', '{inputs}']",
    ]
)
OBSERVED = {"efficiency": 0.35}
MEASURED = {"observed": OBSERVED, "observation_sd": 0.005}
ROBUST = {"limits": {"safety": (1.5, None)}, "scatter": {"a": 0.02, "c": 0.02}, "reliability": 0.99}


def report(job):
    analyses = {"Sensitivity": emulate.sensitivity(job.em), "Uncertainty": emulate.uncertainty(job.em)}
    emulate.write_report("report.html", job.em, emulate.validate(job.em, job.check), analyses)


# name: (in Python, as a command)
FEATURES = {
    "design": (lambda job: designs.maxpro(SPACE, job.runs), "design study.toml -n {runs}"),
    "run": (lambda job: emulate.read_study("study.toml").runner()(job.x), "run study.toml design.csv"),
    "fit": (lambda job: emulate.fit(job.x, job.y), "fit runs.csv --outputs efficiency -o again.emu"),
    "fit, two fidelities": (
        lambda job: emulate.fit(job.levels.drop(columns="efficiency"), job.levels["efficiency"], fidelity="mesh"),
        "fit levels.csv --outputs efficiency --fidelity mesh -o again.emu",
    ),
    "fit, a curve": (lambda job: emulate.fit(job.x, job.curves), "fit curves.csv --outputs heat_* -o again.emu"),
    "load": (lambda job: emulate.load("model.emu").mean(job.new[:1]), "predict model.emu one.csv"),
    "predict": (lambda job: job.em.predict(job.new).to_frame(), "predict model.emu points.csv"),
    "validate": (lambda job: str(emulate.validate(job.em, job.check)), "validate model.emu check.csv"),
    "cross-validate": (lambda job: str(emulate.validate(job.em)), "validate model.emu"),
    "sensitivity": (lambda job: emulate.sensitivity(job.em), "sensitivity model.emu"),
    "uncertainty": (lambda job: emulate.uncertainty(job.em), "uncertainty model.emu"),
    "reliability": (
        lambda job: emulate.reliability(job.em, limits={"efficiency": (None, 0.55)}),
        "reliability model.emu --limit efficiency=:0.55",
    ),
    "next": (lambda job: emulate.next_runs(job.em, 10), "next model.emu -n 10"),
    "optimize": (lambda job: emulate.optimize(job.em), "optimize model.emu"),
    "robust design": (
        lambda job: emulate.optimize(job.pair, "efficiency", **ROBUST),
        "optimize pair.emu --minimize efficiency --limit safety=1.5: --scatter a=0.02 --scatter c=0.02",
    ),
    "pareto": (
        lambda job: emulate.pareto(job.pair, maximize=["efficiency", "safety"]),
        "pareto pair.emu --maximize efficiency,safety",
    ),
    "match": (
        lambda job: emulate.history_match(job.em, **MEASURED),
        "match model.emu observed.csv --observation-sd 0.005",
    ),
    "calibrate": (
        lambda job: emulate.calibrate(job.em, **MEASURED),
        "calibrate model.emu observed.csv --observation-sd 0.005",
    ),
    "abc": (lambda job: emulate.abc(job.em, OBSERVED, threshold=0.005), "abc model.emu observed.csv --threshold 0.005"),
    "export": (lambda job: job.em.export("model.c", only=job.only), "export model.emu -o model.c --force {options}"),
    "report": (report, "report model.emu check.csv"),
}


def efficiency(x):
    return pd.Series(cycle_efficiency(x.to_numpy()), x.index, name="efficiency")


def prepare(size):
    """What the features start from, both in memory and as files in this folder."""
    x, check, new = (SPACE.sample(size[key], seed=seed) for seed, key in enumerate(("runs", "checks", "points")))
    y, check = efficiency(x), check.assign(efficiency=efficiency)
    is_dear = x.index < len(x) // 5
    levels = x.assign(mesh=is_dear.astype(int), efficiency=y.where(is_dear, 0.9 * y + 0.02 * np.sin(3 * x["a"])))
    curves = pd.DataFrame({f"heat_{time}": y * (1 - np.exp(-time * (0.5 + x["b"]) / 30)) for time in range(1, 101)})
    em, pair = emulate.fit(x, y), emulate.fit(x, y.to_frame().assign(safety=slope_safety(x.to_numpy()[:, :6])))
    em.save("model.emu")
    pair.save("pair.emu")
    tables = {"design": x, "runs": x.join(y), "check": check, "points": new, "one": new[:1], "levels": levels}
    for name, table in (tables | {"curves": x.join(curves), "observed": pd.DataFrame([OBSERVED])}).items():
        table.to_csv(f"{name}.csv", index=False)
    Path("study.toml").write_text(STUDY)
    only = "mean" if len(x) > 1000 else None  # With its sd, so large an emulator is refused.
    given = {"only": only, "options": f"--only {only}" if only else ""} | size
    return SimpleNamespace(x=x, y=y, check=check, new=new, em=em, pair=pair, levels=levels, curves=curves, **given)


def command(line):
    """Run it, and give the peak memory of its largest process in MB."""
    words = [Path(sys.executable).with_name("emulate"), *line.split()]
    # A child's peak starts from its parent's size, so a small process stands between.
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = subprocess.run([sys.executable, "-S", "-c", script, *words], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"emulate {line}\n{done.stderr}")
    return int(done.stdout) / 1024


def timed(work, argument):
    shutil.rmtree("study.runs", ignore_errors=True)  # or no run would be made again
    return clocked(work, argument)


def measure(sizes, features):
    job = prepare(WARM_UP)
    for name in features:
        FEATURES[name][0](job)
    rows = {name: {} for name in features}
    for size in sizes:
        job = prepare(SIZES[size])
        for name in features:
            in_python, line = FEATURES[name]
            figures = timed(in_python, job)[0], *timed(command, line.format(**vars(job)))
            rows[name][f"{job.runs:,} runs"] = " / ".join(map(three_digits, figures))
            print(name, rows[name], file=sys.stderr)
    return markdown(rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", emulate.EmulatorWarning)
    if unknown := set(sys.argv[1:]) - {*SIZES, *FEATURES, "--write"}:
        sys.exit(f"Unknown: {', '.join(unknown)}. Choose among {', '.join([*SIZES, *FEATURES])}.")
    chosen = [[name for name in names if name in sys.argv] or list(names) for names in (SIZES, FEATURES)]
    with tempfile.TemporaryDirectory(dir=".") as folder, chdir(folder):  # not in /tmp, where fsync may be free
        table = measure(*chosen)
    print(table)
    if "--write" in sys.argv:
        rewrite("features", table)
