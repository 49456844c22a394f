"""The plot of a front."""

from collections.abc import Hashable
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from emulate.analysis.inputs.unknowns import Unknowns
from emulate.analysis.intervals import percent
from emulate.analysis.optimization.descent import searched_range
from emulate.analysis.pareto.draws import FrontDraws
from emulate.analysis.pareto.goals import Goals
from emulate.plotting import (
    BAND,
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    SKY,
    Figure,
    panels,
    positions,
    short,
    with_unit,
)

_MOST_INPUTS = 8
_COLOURS = (BLUE, GREEN, PURPLE, SKY, INK)
_AROUND = 0.25  # of the front's extent, within which runs are shown


def plot_front(
    unknowns: Unknowns,
    goals: Goals,
    front: pd.DataFrame,
    predictions: pd.DataFrame,
    knee: pd.Series | None,
    draws: FrontDraws,
    level: float,
) -> Figure:
    """A panel for each pair of goals, and one for each input that changes along the front."""
    space, runs, units = unknowns.space, unknowns.emulator.runs, unknowns.emulator.units
    pairs, groups = list(combinations(goals.names, 2)), _by_category(unknowns, front)
    moved = np.ptp(space.marginal_unit(space.to_unit(front)), axis=0) if len(front) else np.zeros(len(space))
    inputs = [space.names[column] for column in np.sort(np.argsort(-moved)[:_MOST_INPUTS]) if moved[column] > 0.01]
    made, kept = runs.y[runs.used], goals.feasible_runs(unknowns)[0]
    ends = space.from_unit(np.array(searched_range(space)))
    with panels(len(pairs) + len(inputs), size=(3.1, 2.6)) as (figure, axes):
        for (across, up), ax in zip(pairs, axes, strict=False):
            ax.plot(kept[across], kept[up], ".", color=GREY, label="runs that meet all conditions")
            if len(kept) < len(made):
                ax.plot(made[across], made[up], "o", color=GREY, mfc="none", ms=3, mew=0.5, label="other runs")
            if len(pairs) > 1 or len(front) == 1:
                ax.hlines(front[up], *_ends(predictions, across), BAND, zorder=1, label=f"{percent(level)} intervals")
                ax.vlines(front[across], *_ends(predictions, up), BAND, zorder=1)
            for (label, rows), colour in zip(groups.items(), _COLOURS, strict=False):
                ax.plot(rows[across], rows[up], ".", color=colour, label=label)
            if knee is not None:
                ax.plot([knee[across]], [knee[up]], "o", color=ORANGE, ms=7, label="knee or compromise")
            if len(front) > 1:
                ax.set(xlim=_around(front[across]), ylim=_around(front[up]))
            ax.set(xlabel=with_unit(across, units), ylabel=with_unit(up, units))
            ax.locator_params(nbins=5)
        if len(pairs) == 1 and len(front) > 1:
            _band(axes[0], goals, draws, level)
        for name, ax in zip(inputs, axes[len(pairs) :], strict=True):
            heights, along = _heights(ax, front[name], ends[name]), goals.names[0]
            for rows, colour in zip(groups.values(), _COLOURS, strict=False):
                ax.plot(rows[along], heights[rows.index], ".", color=colour)
            if knee is not None:
                ax.plot([knee[along]], [heights[knee.name]], "o", color=ORANGE, ms=7)
            ax.set(xlabel=with_unit(along, units), ylabel=with_unit(name, units))
            ax.locator_params("x", nbins=5)
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=min(4, len(axes) + 1))
    return figure


def _heights(ax: Axes, values: pd.Series, ends: pd.Series) -> pd.Series:
    """Where an input's values go. The axis spans the `ends` of its range, so that a slight wobble looks slight."""
    heights = positions(ax.yaxis, pd.concat([values, ends]), 0.0)
    ax.update_datalim(np.c_[heights, heights], updatex=False)
    return pd.Series(heights[: len(values)], values.index)


def _by_category(unknowns: Unknowns, front: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The front's rows under their labels: split by the first category that changes, if it has few enough levels."""
    for name in unknowns.space:
        if unknowns.space[name].levels and 1 < front[name].nunique() <= len(_COLOURS):
            return {f"front, {short(name, 14)} {short(level, 14)}": rows for level, rows in front.groupby(name)}
    return {"front": front} if len(front) else {}


def _band(ax: Axes, goals: Goals, draws: FrontDraws, level: float) -> None:
    """Where the true front may lie: quantiles of what the draws attain (the empirical attainment function)."""
    across = np.linspace(*ax.get_xlim(), 150)
    attained = draws.attained(goals.signs[0] * across)
    ends = goals.signs[1] * np.quantile(attained, [(1 - level) / 2, (1 + level) / 2], axis=0, method="nearest")
    label = f"true front, {percent(level)} interval"
    ax.fill_between(across, *np.clip(ends, *ax.get_ylim()), color=BAND, linewidth=0, zorder=0, label=label)


def _ends(predictions: pd.DataFrame, output: Hashable) -> tuple[pd.Series, pd.Series]:
    return predictions[f"{output}_low"], predictions[f"{output}_high"]


def _around(values: pd.Series) -> tuple[float, float]:
    margin = _AROUND * (values.max() - values.min() or abs(values.max()) or 1.0)
    return values.min() - margin, values.max() + margin
