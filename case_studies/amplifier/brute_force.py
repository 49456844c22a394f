"""The amplifier's answers from many thousands of ngspice runs, with no emulator."""

import re
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import optimize, stats
from scipy.special import ndtr, ndtri

import designs

NETLIST = (Path(__file__).parent / "amp.cir.template").read_text()
OUTPUTS = ["power", "gain", "ugf", "pm"]
LOAD = 10.0  # pF
_STEP = 2e-3  # of differences in the logarithm of an input. ngspice prints only six or seven digits.


def simulate(x: pd.DataFrame) -> pd.DataFrame:
    """One ngspice process makes all the runs, and leaves out the transient, which none of the outputs needs."""
    circuit, control = NETLIST.split(".control\n")
    analyses = control[: control.index("wrdata")] + "destroy all\nremcirc\n"
    if len(x) > 512:  # ngspice slows down as its script grows
        return pd.concat([simulate(x.iloc[at : at + 512]) for at in range(0, len(x), 512)])
    with tempfile.TemporaryDirectory() as folder:
        for run, row in enumerate(x.to_dict("records")):
            Path(folder, f"{run}.cir").write_text(circuit.format(**row) + ".end\n")
        script = "".join(f"source {run}.cir\n{analyses}" for run in range(len(x)))
        Path(folder, "all.cir").write_text(f"all runs\n.control\n{script}quit\n.endc\n.end\n")
        done = subprocess.run(["ngspice", "-b", "all.cir"], cwd=folder, capture_output=True, text=True, check=True)
    found = {name: np.array(re.findall(rf"(?m)^{name}\s*=\s*(\S+)", done.stdout), float) for name in OUTPUTS}
    return pd.DataFrame(found, x.index)


def normal_scores(count: int, inputs: int) -> np.ndarray:
    return ndtri(stats.qmc.Sobol(inputs, rng=12345).random(count))


def true_yield(space: designs.Space, least: pd.Series, count: int) -> float:
    """The share of `count` parts whose outputs are all at least these."""
    outputs = simulate(space.from_unit(ndtr(normal_scores(count, len(space)))))
    return float((outputs[least.index] >= least).all(axis=1).mean())


def rare_chance(space: designs.Space, output: str, least: float, count: int) -> tuple[float, float]:
    """The chance of a lower value, and its standard error, by importance sampling about the likeliest failure."""

    def margins(scores: np.ndarray) -> np.ndarray:
        return simulate(space.from_unit(ndtr(scores)))[output].to_numpy() - least

    centre = np.zeros(len(space))
    for _ in range(10):
        here, *beside = margins(centre + 0.1 * np.eye(len(space) + 1, len(space), -1))
        gradient = (np.array(beside) - here) / 0.1
        centre = (gradient @ centre - here) * gradient / (gradient @ gradient)
    scores = centre + normal_scores(count, len(space))
    chances = (margins(scores) < 0) * np.exp(centre @ centre / 2 - scores @ centre)
    return float(chances.mean()), float(stats.sem(chances))


def scattered(design: pd.Series, scatter: pd.Series) -> designs.Space:
    """Normal inputs about a design, whose sds are these shares of it."""
    return designs.Space({name: stats.norm(design[name], share * design[name]) for name, share in scatter.items()})


def least_power(space: designs.Space, least: pd.Series) -> pd.Series:
    """The design, and its outputs, that takes least power and has at least these outputs."""
    middle = space.from_unit(np.full((1, len(space)), 0.5)).iloc[0]
    starts = (
        pd.Series({**middle, "W3": width}) for width in (space["W3"].low, space["W3"].high)
    )  # each has an optimum
    ends = (_descent(space, lambda x: (simulate(x)[least.index] / least - 1).to_numpy(), start) for start in starts)
    return min((end for end in ends if (end[least.index] > 0.999 * least).all()), key=lambda end: end["power"])


def least_robust_power(space: designs.Space, least: pd.Series, scatter: pd.Series, wanted: float, count: int) -> float:
    """The least power at the `wanted` yield.

    The descent takes the outputs as linear in the scatter. Counting failures among `count` parts then corrects the
    chance that it is asked for, and it descends again.
    """

    def best(chance: float, start: pd.Series) -> pd.Series:
        def slack(designs: pd.DataFrame) -> np.ndarray:
            factors = 1 + np.vstack([0 * scatter, np.diag(scatter)])
            parts = np.vstack([row * factors for row in designs[scatter.index].to_numpy()])
            outputs = simulate(pd.DataFrame(parts, columns=scatter.index))[least.index].to_numpy()
            centre, moved = np.split(outputs.reshape(len(designs), len(factors), -1), [1], axis=1)
            indices = (centre[:, 0] - least.to_numpy()) / np.linalg.norm(moved - centre, axis=1)
            # The joint index levels off where a design fails, so each limit's own is there to lead back.
            joint = -ndtri(np.clip(ndtr(-indices).sum(axis=1), 1e-300, 0.5))
            return (np.c_[indices, joint] + ndtri(chance)) / 10

        end = _descent(space, slack, start)
        if slack(end.to_frame().T).min() < -1e-3:
            raise RuntimeError("The descent did not reach the yield.")
        return end

    first = best(1 - wanted, least_power(space, least * [1, 1.15, 1.15]))  # which leaves room for the scatter
    failing = 1 - true_yield(scattered(first, scatter), least, count)
    return float(best((1 - wanted) ** 2 / failing, first)["power"])


def _descent(space: designs.Space, slack: Callable[[pd.DataFrame], np.ndarray], start: pd.Series) -> pd.Series:
    """SLSQP on the logarithms of the sizes, keeping every `slack` positive."""
    names = [name for name in space if name != "CL"]
    bounds = np.log([(space[name].low, space[name].high) for name in names])

    @cache
    def linearised(*logs: float) -> tuple[np.ndarray, np.ndarray]:
        table = pd.DataFrame(np.exp(logs + _STEP * np.eye(len(names) + 1, len(names), -1)), None, names).assign(CL=LOAD)
        values = np.c_[np.log(simulate(table)["power"]), slack(table)]
        return values[0], (values[1:] - values[0]).T / _STEP

    limits = {"type": "ineq", "fun": lambda x: linearised(*x)[0][1:], "jac": lambda x: linearised(*x)[1][1:].copy()}
    found = optimize.minimize(
        lambda x: (linearised(*x)[0][0], linearised(*x)[1][0].copy()),
        np.log(start[names].to_numpy()),
        **{"jac": True, "method": "SLSQP", "bounds": bounds, "constraints": limits, "tol": 1e-4},
    )
    design = pd.DataFrame([np.exp(found.x)], None, names).assign(CL=LOAD)
    return pd.concat([design, simulate(design)], axis=1).iloc[0]
