"""Seconds for every feature, from Python and as a command: python benchmarks/features.py [--write] [SIZE|FEATURE ...]

Python is timed after a warm-up, with its data in memory. A command's time includes starting up, reading and writing.
The emulator is the default one, of the borehole's 8 inputs. `load` also predicts one point.
With --write, the table in docs/performance.md is replaced.
"""

import shutil
import subprocess
import sys
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

from tables import markdown, rewrite, three_digits
from timing import best_time

import designs
import emulate
from emulate.borehole import SPACE, flow

SIZES = {
    "small": {"runs": 80, "checks": 24, "points": 1000, "folds": 10},
    "large": {"runs": 2000, "checks": 2000, "points": 100_000, "folds": 4},
}
WARM_UP = {"runs": 30, "checks": 10, "points": 10, "folds": 2}
# `run` is timed on a program that does nothing, which leaves the cost of starting and storing the runs.
STUDY = "\n".join(
    [
        "[inputs]",
        *(f"{name} = [{SPACE[name].low}, {SPACE[name].high}]" for name in SPACE),
        "[outputs]\nflow = {}\n[simulator]\ncommand = ['sh', '-c', 'echo 1', '{inputs}']",
    ]
)
MEASURED = {"observed": {"flow": 70.0}, "observation_sd": 1.0}


def report(job):
    analyses = {"Sensitivity": emulate.sensitivity(job.em), "Uncertainty": emulate.uncertainty(job.em)}
    emulate.write_report("report.html", job.em, emulate.validate(job.em, job.check), analyses)


# name: (in Python, as a command)
FEATURES = {
    "design": (lambda job: designs.maxpro(SPACE, job.runs), "design study.toml -n {runs}"),
    "run": (lambda job: emulate.read_study("study.toml").runner()(job.x), "run study.toml design.csv"),
    "fit": (lambda job: emulate.fit(job.x, job.y), "fit runs.csv --outputs flow -o again.emu"),
    "load": (lambda job: emulate.load("model.emu").mean(job.new[:1]), "predict model.emu one.csv"),
    "predict": (lambda job: job.em.predict(job.new).to_frame(), "predict model.emu points.csv"),
    "validate": (lambda job: str(emulate.validate(job.em, job.check)), "validate model.emu check.csv"),
    "cross-validate": (
        lambda job: str(emulate.validate(job.em, folds=job.folds)),
        "validate model.emu --folds {folds}",
    ),
    "sensitivity": (lambda job: emulate.sensitivity(job.em), "sensitivity model.emu"),
    "uncertainty": (lambda job: emulate.uncertainty(job.em), "uncertainty model.emu"),
    "next": (lambda job: emulate.next_runs(job.em, 10), "next model.emu -n 10"),
    "optimize": (lambda job: emulate.optimize(job.em), "optimize model.emu"),
    "match": (lambda job: emulate.history_match(job.em, **MEASURED), "match model.emu flow.csv --observation-sd 1"),
    "calibrate": (lambda job: emulate.calibrate(job.em, **MEASURED), "calibrate model.emu flow.csv --observation-sd 1"),
    "report": (report, "report model.emu check.csv"),
}


def prepare(size):
    """What the features start from, both in memory and as files in this folder."""
    x, check, new = (SPACE.sample(size[key], seed=seed) for seed, key in enumerate(("runs", "checks", "points")))
    y, check = flow(x).rename("flow"), check.assign(flow=flow)
    em = emulate.fit(x, y)
    em.save("model.emu")
    for name, table in {"design": x, "runs": x.join(y), "check": check, "points": new, "one": new[:1]}.items():
        table.to_csv(f"{name}.csv", index=False)
    Path("flow.csv").write_text(f"flow\n{MEASURED['observed']['flow']}\n")
    Path("study.toml").write_text(STUDY)
    return SimpleNamespace(x=x, y=y, check=check, new=new, em=em, **size)


def command(line):
    done = subprocess.run([Path(sys.executable).with_name("emulate"), *line.split()], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"emulate {line}\n{done.stderr}")


def seconds(work, argument):
    shutil.rmtree("study.runs", ignore_errors=True)  # or no run would be made again
    return three_digits(best_time(work, argument, budget=0)[0])


def measure(sizes, features):
    job = prepare(WARM_UP)
    for name in features:
        FEATURES[name][0](job)
    rows = {name: {} for name in features}
    for size in sizes:
        job = prepare(SIZES[size])
        for name in features:
            in_python, line = FEATURES[name]
            rows[name][f"{size}, Python (s)"] = seconds(in_python, job)
            rows[name][f"{size}, command (s)"] = seconds(command, line.format(**SIZES[size]))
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
