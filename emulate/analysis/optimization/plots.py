"""The plot of an optimum."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from emulate.analysis.intervals import percent
from emulate.plotting import BAND, BLUE, GREY, ORANGE, Figure, panels, short

if TYPE_CHECKING:
    from emulate.analysis.optimization.optimize import Optimization

_MOST_INPUTS = 12


def plot_optimum(optimum: Optimization) -> Figure:
    space, goal = optimum.unknowns.space, optimum.goal
    slices = {name: _slice(optimum, column) for column, name in enumerate(space)}
    steepest = sorted(slices, key=lambda name: -np.ptp(slices[name]["mean"]))[:_MOST_INPUTS]
    shown = [name for name in space if name in steepest]
    with panels(len(shown) + bool(optimum.new_runs), size=(3.0, 2.4)) as (figure, axes):
        for name, ax in zip(shown, axes, strict=False):
            cut, item, best = slices[name], space[name], optimum.point[name].iloc[0]
            x = cut["x"].astype(str) if item.levels else cut["x"]
            if item.kind == "continuous":
                ax.fill_between(x, cut["low"], cut["high"], color=BAND, label=f"{percent(optimum.level)} interval")
                ax.plot(x, cut["mean"], ":", color=GREY, label="not allowed" if not cut["allowed"].all() else None)
                ax.plot(x, cut["mean"].where(cut["allowed"]), color=BLUE, label="mean")
            else:
                ax.vlines(x, cut["low"], cut["high"], BAND, linewidth=5)
                ax.scatter(x, cut["mean"], c=np.where(cut["allowed"], BLUE, GREY).tolist(), zorder=2)
                ax.margins(x=0.2)
            ax.plot([str(best) if item.levels else best], [optimum.mean], "o", color=ORANGE, ms=7, label="answer")
            if goal.target is not None:
                ax.axhline(goal.target, color=ORANGE, linewidth=0.8)
            ax.set_xlabel(short(name))
            if item.log and x.max() > 30 * x.min():
                ax.set_xscale("log")
            elif not item.levels:
                ax.xaxis.set_major_locator(MaxNLocator(4, integer=item.kind == "integer"))
        for ax in axes[1 : len(shown)]:
            ax.sharey(axes[0])
        for ax in axes[::3]:
            ax.set_ylabel(str(goal.output))
        if optimum.new_runs:
            _progress(axes[-1], optimum)
        entries = {label: handle for ax in axes for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)}
        figure.legend(list(entries.values()), list(entries), loc="outside upper center", ncols=min(4, len(axes) + 1))
    return figure


def _slice(optimum: Optimization, column: int) -> pd.DataFrame:
    """The prediction as one input moves away from the answer, and where the limits and the simulator allow it."""
    unknowns, emulator, goal = optimum.unknowns, optimum.guide, optimum.goal
    unit = np.tile(optimum.ends[0], (100, 1))
    unit[:, column] = np.linspace(0.002, 0.998, len(unit))
    unit = unit[~unknowns.space.from_unit(unit).duplicated()]
    table = unknowns.complete(unknowns.space.from_unit(unit))
    figures = emulator.predict(table, noise=False, quiet=True).to_frame(optimum.level)
    cut = pd.DataFrame({figure: figures[f"{goal.output}_{figure}"] for figure in ("mean", "low", "high")})
    search = goal.answer_search(unknowns)
    allowed = (
        unknowns.space.feasible_unit(unit) & (search.judge(unit)[1] == 0) & (search.failure_probability(unit) < 0.5)
    )
    return cut.assign(x=table[unknowns.space.names[column]], allowed=allowed)


def _progress(ax: Axes, optimum: Optimization) -> None:
    runs, output = optimum.guide.runs, optimum.goal.output
    values, order = runs.y[output].where(runs.used).to_numpy(), np.arange(1, len(runs.y) + 1)
    first = len(order) - optimum.new_runs
    ax.plot(order[:first], values[:first], ".", color=GREY)
    ax.plot(order[first:], values[first:], ".", color=BLUE)
    ax.axhline(optimum.mean, color=ORANGE, linewidth=0.8)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.set(xlabel="run (new ones in blue)", ylabel=str(output))
