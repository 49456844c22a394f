"""The commands of README.md, and checks of their answers. Run: python -m case_studies.amplifier.study"""

import io
import json
import re
import shlex
import shutil
import subprocess
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import designs
import emulate
from case_studies.amplifier import brute_force
from case_studies.common import Check, heading, main
from emulate import cli

HERE = Path(__file__).parent
SPECIFICATION = pd.Series({"gain": 85.0, "ugf": 15e6, "pm": 60.0})  # the least of each
RINGING = 50.0  # degrees of phase margin
YIELD = 0.99


def study(folder: Path, seed: int) -> list[Check]:
    copy = shutil.copytree(HERE, folder / f"seed{seed}", ignore=shutil.ignore_patterns("*.png"), dirs_exist_ok=True)
    answers = answered(copy, seed)
    ranges, production = (emulate.read_study(HERE / name).space for name in ("study.toml", "production.toml"))
    heading("Brute force")
    return [
        *yield_checks(answers["yield"], production),
        *rare_checks(answers["rare"], production),
        *front_checks(answers["front"], ranges),
        *robust_checks(answers["robust"], ranges, production),
        *export_checks(copy, production),
    ]


def commands() -> list[list[str]]:
    """The page's own commands, so that what is checked is what it shows."""
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", (HERE / "README.md").read_text(encoding="utf-8"))
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    return [shlex.split(line)[1:] for line in lines if line.startswith("emulate ")]


def answered(folder: Path, seed: int) -> dict[str, Any]:
    """Each question's answer, under the name of its plot."""
    with chdir(folder):
        for words in commands():
            heading(f"emulate {shlex.join(words)}")
            more = ["-o", f"{Path(words[-1]).stem}.json"] if "--plot" in words else []
            try:
                cli.main([*words, *more, *["--seed", str(seed)] * bool(more or words[0] == "study")])
            except SystemExit as stop:
                if stop.code:
                    raise
    return {name: json.loads((folder / f"{name}.json").read_text()) for name in ("yield", "rare", "front", "robust")}


def yield_checks(answer: dict[str, Any], production: designs.Space) -> list[Check]:
    found, truth = answer["passing"], brute_force.true_yield(production, SPECIFICATION, 8192)
    print(f"Yield: {found['estimate']:.3f} by the emulator, and {truth:.3f} by brute force.")
    error = np.sqrt(truth * (1 - truth) / 8192)
    return [Check("the true yield", truth, found["low"] - 2 * error, found["high"] + 2 * error)]


def rare_checks(answer: dict[str, Any], production: designs.Space) -> list[Check]:
    found, (truth, error) = answer["probability"], brute_force.rare_chance(production, "pm", RINGING, 8192)
    print(f"Ringing: {found['estimate']:.3g} after {answer['new_runs']} more runs, and {truth:.3g} ± {error:.1g}.")
    return [Check("the true chance of ringing", truth, found["low"] - 2 * error, found["high"] + 2 * error)]


def front_checks(answer: dict[str, Any], ranges: designs.Space) -> list[Check]:
    """Six of the front's designs are run, and compared with the least power that gives the same speed."""
    front = pd.DataFrame(answer["front"])
    true = brute_force.simulate(front[ranges.names])
    some = true.iloc[np.linspace(0, len(true) - 1, 6).round().astype(int)]
    least = [brute_force.least_power(ranges, pd.Series({**SPECIFICATION, "ugf": ugf}))["power"] for ugf in some["ugf"]]
    print(some.assign(**{"least power": least}).to_string())
    shortfall = (1 - true / SPECIFICATION)[["gain", "pm"]].max(axis=None)
    return [
        Check("the front's worst power over the least possible", (some["power"] / least).max(), 0.98, 1.05),
        Check("the most by which it misses a limit, as a share", max(shortfall, 0), 0, 0.01),
    ]


def robust_checks(answer: dict[str, Any], ranges: designs.Space, production: designs.Space) -> list[Check]:
    spreads = {name: production[name].distribution for name in production}
    scatter = pd.Series({name: each.std() / each.mean() for name, each in spreads.items()})
    design, count = pd.Series(answer["x"]), 16384
    truth = brute_force.true_yield(brute_force.scattered(design, scatter), SPECIFICATION, count)
    power = brute_force.simulate(design.to_frame().T)["power"].iloc[0]
    least = brute_force.least_robust_power(ranges, SPECIFICATION, scatter, YIELD, count // 2)
    print(f"The robust design: a true yield of {truth:.4f} at {power:.4f} mW. The least is {least:.4f} mW.")
    return [
        Check("the robust design's true yield", truth, YIELD - 2 * np.sqrt(YIELD * (1 - YIELD) / count), 1),
        Check("its power over the least possible", power / least, 0.98, 1.02),
    ]


def from_c(folder: Path) -> pd.DataFrame:
    """The table that the page's last command prints."""
    line = re.findall(r"(?m)^cc .*", (HERE / "README.md").read_text(encoding="utf-8"))[-1]
    return pd.read_csv(io.StringIO(subprocess.check_output(line, shell=True, cwd=folder, text=True)), sep=r"\s+")


def export_checks(folder: Path, production: designs.Space) -> list[Check]:
    table = from_c(folder)
    x = pd.DataFrame({name: production[name].distribution.mean() for name in production} | {"CL": table["CL"]})
    truth, python = brute_force.simulate(x)["pm"], emulate.load(folder / "model.emu").predict(x, quiet=True)
    print(table.assign(ngspice=truth).to_string(index=False))
    errors = ((table["pm"] - truth) / table["pm_sd"])[table["outside"] == 0]
    difference = (table["pm"] - python.mean["pm"]).abs().max()
    return [
        Check("the phase margin from C, to two decimals, less that from Python", difference, 0, 0.0051),
        Check("its largest error within the runs, in sds", errors.abs().max(), 0, 3),
    ]


if __name__ == "__main__":
    main(study, "amplifier")
