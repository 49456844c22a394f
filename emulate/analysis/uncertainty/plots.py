"""Plots of an `Uncertainty`."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from emulate.analysis.axes import along_outputs
from emulate.analysis.intervals import COLUMNS, percent
from emulate.analysis.reliability.wording import chance_with_interval
from emulate.analysis.scope import Scope
from emulate.analysis.uncertainty.statistics import OutputStatistics
from emulate.gp.arrays import Array
from emulate.plotting import BAND, BLUE, INK, ORANGE, SKY, Figure, Units, panels, with_unit

_BINS = 24


def distributions(scope: Scope, found: dict[Hashable, OutputStatistics], units: Units) -> Figure:
    """The distribution function of each of a few outputs. A single output gets a histogram too."""
    if len(scope.outputs) > 1:
        with panels(len(scope.outputs), size=(2.9, 2.3), sharey=True) as (figure, axes):
            for ax, name in zip(axes, scope.outputs, strict=True):
                _cumulative(ax, found[name], with_unit(name, units))
            for ax in axes[::3]:
                ax.set_ylabel("Chance of being below")
    else:
        with panels(2, size=(4.25, 3.0), sharex=True) as (figure, [left, right]):
            _density(left, found[scope.output], with_unit(scope.output, units))
            _cumulative(right, found[scope.output], with_unit(scope.output, units))
            right.set_title(f"Chance of being below, with its {percent(scope.level)} band")
    return figure


def along_curve(
    scope: Scope,
    estimates: pd.DataFrame,
    tables: dict[Hashable, pd.DataFrame],
    probabilities: Array,
    units: Units,
    along: str | None,
) -> Figure:
    """The mean and the outer quantiles of every output, with intervals at the outputs that have `tables`."""
    quantiles, dense = list(estimates.columns[2 + np.argsort(probabilities)]), len(estimates) > 5000
    ends = np.array([each.loc[["mean", *quantiles[:1], *quantiles[-1:]], ["low", "high"]] for each in tables.values()])
    with panels(1, size=(8.5, 3.6)) as (figure, [ax]):
        places, order = along_outputs(ax, scope, along)
        if len(quantiles) > 1:
            low, high = (estimates[label].to_numpy()[order] for label in (quantiles[0], quantiles[-1]))
            label = f"{quantiles[0].split()[0]} to {quantiles[-1]}"
            ax.fill_between(places[order], low, high, color=BAND, linewidth=0, label=label, rasterized=dense)
        ax.plot(places[order], estimates["mean"].to_numpy()[order], color=BLUE, label="mean", rasterized=dense)
        at = np.repeat(places[scope.outputs.get_indexer(list(tables))], ends.shape[1])
        label = f"{percent(scope.level)} intervals of these"
        ax.vlines(at, *ends.reshape(-1, 2).T, color=INK, linewidth=1.2, label=label)
        ax.set(ylabel=units.get(scope.outputs[0], ""), title=f"The spread of {scope.title}")
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0)
    return figure


def _cumulative(ax: Axes, found: OutputStatistics, label: str) -> None:
    table = found.distribution
    ax.fill_betweenx(table.index, table["low"], table["high"], color=SKY, alpha=0.5, linewidth=0)
    ax.plot(table["estimate"], table.index, color=BLUE)
    for threshold, *figures in found.above[COLUMNS].itertuples():
        chance = chance_with_interval(*figures).partition(" (")[0]
        ax.axvline(threshold, color=ORANGE, linestyle="--", label=f"P(> {threshold:g}): {chance}")
    if len(found.above):
        ax.legend(loc="lower right", frameon=True, edgecolor="none")
    ax.set(xlabel=label, ylim=(0, 1))
    ax.locator_params("x", nbins=5)


def _density(ax: Axes, found: OutputStatistics, label: str) -> None:
    quantiles = found.distribution["estimate"]
    edges = np.linspace(quantiles.iloc[0], quantiles.iloc[-1], _BINS + 1)
    below = np.interp(edges, np.maximum.accumulate(quantiles.to_numpy()), quantiles.index)
    ax.stairs(np.diff(np.r_[0.0, below[1:-1], 1.0]), edges, fill=True, facecolor=BAND, edgecolor=BLUE, linewidth=1.0)
    ax.axvline(found.mean["estimate"], color=INK, linewidth=1.0, label="mean")
    ax.set(xlabel=label, ylabel="Probability", title="Distribution")
    ax.legend()
