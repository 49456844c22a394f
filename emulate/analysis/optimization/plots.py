"""The plot of an optimum."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.intervals import percent
from emulate.analysis.optimization.goals import Goal
from emulate.gp.arrays import Array
from emulate.plotting import BAND, BLUE, GREY, ORANGE, Figure, panels, with_unit

_MOST_INPUTS = 12


def plot_optimum(unknowns: Unknowns, goal: Goal, answer: Array, mean: float, level: float, new_runs: int) -> Figure:
    """Slices through `answer`, which is a point of the unit cube at which the output's prediction is `mean`."""
    space, point = unknowns.space, unknowns.space.from_unit(answer[None])
    determined = [follower.name for follower in space.followers if follower.tie.is_exact]
    moved = {name: column for column, name in enumerate(space) if name not in determined}
    slices = {name: _slice(unknowns, goal, answer, column, level) for name, column in moved.items()}
    steepest = sorted(slices, key=lambda name: -np.ptp(slices[name]["mean"]))[:_MOST_INPUTS]
    shown = [name for name in space if name in steepest]
    with panels(len(shown) + bool(new_runs), size=(3.0, 2.4)) as (figure, axes):
        for name, ax in zip(shown, axes, strict=False):
            cut, item, best = slices[name], space[name], point[name].iloc[0]
            x = cut["x"].astype(str) if item.levels else cut["x"]
            if item.kind == "continuous":
                ax.fill_between(x, cut["low"], cut["high"], color=BAND, label=f"{percent(level)} interval")
                ax.plot(x, cut["mean"], ":", color=GREY, label="not allowed" if not cut["allowed"].all() else None)
                ax.plot(x, cut["mean"].where(cut["allowed"]), color=BLUE, label="mean")
            else:
                ax.vlines(x, cut["low"], cut["high"], BAND, linewidth=5)
                ax.scatter(x, cut["mean"], c=np.where(cut["allowed"], BLUE, GREY).tolist(), zorder=2)
                ax.margins(x=0.2)
            ax.plot([str(best) if item.levels else best], [mean], "o", color=ORANGE, ms=7, label="answer")
            if goal.target is not None:
                ax.axhline(goal.target, color=ORANGE, linewidth=0.8)
            ax.set_xlabel(with_unit(name, unknowns.emulator.units))
            if item.log and x.max() > 30 * x.min():
                ax.set_xscale("log")
            elif not item.levels:
                ax.xaxis.set_major_locator(MaxNLocator(4, integer=item.kind == "integer"))
        for ax in axes[1 : len(shown)]:
            ax.sharey(axes[0])
        for ax in axes[::3]:
            ax.set_ylabel(with_unit(goal.output, unknowns.emulator.units))
        if new_runs:
            runs = unknowns.emulator.runs
            _progress(axes[-1], runs.y[goal.output].where(runs.used), mean, new_runs)
        entries = {label: handle for ax in axes for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)}
        figure.legend(list(entries.values()), list(entries), loc="outside upper center", ncols=min(4, len(axes) + 1))
    return figure


def _slice(unknowns: Unknowns, goal: Goal, answer: Array, column: int, level: float) -> pd.DataFrame:
    """The prediction as one input moves away from the answer, and where the limits and the simulator allow it."""
    unit = np.tile(answer, (100, 1))
    unit[:, column] = np.linspace(0.002, 0.998, len(unit))
    unit = unit[~unknowns.space.from_unit(unit).duplicated()]
    table = unknowns.complete(unknowns.space.from_unit(unit))
    figures = unknowns.emulator.predict(table, noise=False, quiet=True).to_frame(level)
    cut = pd.DataFrame({figure: figures[f"{goal.output}_{figure}"] for figure in ("mean", "low", "high")})
    search = goal.answer_search(unknowns)
    allowed = (search.evaluate(unit)[1] == 0) & (search.failure_probability(unit) < 0.5)
    return cut.assign(x=table[unknowns.space.names[column]], allowed=allowed & unknowns.space.feasible_unit(unit))


def _progress(ax: Axes, results: pd.Series, mean: float, new_runs: int) -> None:
    values, order, first = results.to_numpy(), np.arange(1, len(results) + 1), len(results) - new_runs
    ax.plot(order[:first], values[:first], ".", color=GREY)
    ax.plot(order[first:], values[first:], ".", color=BLUE)
    ax.axhline(mean, color=ORANGE, linewidth=0.8)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.set(xlabel="run (new ones in blue)", ylabel=str(results.name))
