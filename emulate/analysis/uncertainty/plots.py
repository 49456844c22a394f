"""Plots of an `Uncertainty`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from emulate.analysis.axes import along_outputs
from emulate.analysis.intervals import percent
from emulate.analysis.subject import MOST_LISTED
from emulate.plotting import BAND, BLUE, INK, ORANGE, SKY, Figure, Units, panels, with_unit

if TYPE_CHECKING:
    from emulate.analysis.uncertainty.result import Uncertainty

_BINS = 24


def overview(result: Uncertainty, units: Units) -> Figure:
    count = len(result.outputs)
    if count > MOST_LISTED:
        with panels(1, size=(8.5, 3.6)) as (figure, [ax]):
            _along(ax, result, units)
    elif count > 1:
        with panels(count, size=(2.9, 2.3), sharey=True) as (figure, axes):
            for ax, name in zip(axes, result.outputs, strict=True):
                _cumulative(ax, result[name], units)
            for ax in axes[::3]:
                ax.set_ylabel("Chance of being below")
    else:
        with panels(2, size=(4.25, 3.0), sharex=True) as (figure, [left, right]):
            _density(left, result, units)
            _cumulative(right, result, units)
            right.set_title(f"Chance of being below, with its {percent(result.subject.level)} band")
    return figure


def _cumulative(ax: Axes, result: Uncertainty, units: Units) -> None:
    table = result.distribution
    ax.fill_betweenx(table.index, table["low"], table["high"], color=SKY, alpha=0.5, linewidth=0)
    ax.plot(table["estimate"], table.index, color=BLUE)
    for threshold, chance in result.above["estimate"].items():
        ax.axvline(threshold, color=ORANGE, linestyle="--", label=f"P(> {threshold:g}) = {chance:.3g}")
    if len(result.above):
        ax.legend(loc="lower right", frameon=True, edgecolor="none")
    ax.set(xlabel=with_unit(result.outputs[0], units), ylim=(0, 1))
    ax.locator_params("x", nbins=5)


def _density(ax: Axes, result: Uncertainty, units: Units) -> None:
    quantiles = result.distribution["estimate"]
    edges = np.linspace(quantiles.iloc[0], quantiles.iloc[-1], _BINS + 1)
    below = np.interp(edges, np.maximum.accumulate(quantiles.to_numpy()), quantiles.index)
    ax.stairs(np.diff(np.r_[0.0, below[1:-1], 1.0]), edges, fill=True, facecolor=BAND, edgecolor=BLUE, linewidth=1.0)
    ax.axvline(result.mean["estimate"], color=INK, linewidth=1.0, label="mean")
    ax.set(xlabel=with_unit(result.outputs[0], units), ylabel="Probability", title="Distribution")
    ax.legend()


def _along(ax: Axes, result: Uncertainty, units: Units) -> None:
    estimates, (places, order) = result.by_output(), along_outputs(ax, result.subject)
    stations = places[result.subject.outputs.get_indexer(result.stations)]
    tables = [result[name].to_frame() for name in result.stations]
    quantiles = list(estimates.columns[2 + np.argsort(result.question.quantiles)])
    dense = len(estimates) > 5000
    if len(quantiles) > 1:
        low, high = (estimates[label].to_numpy()[order] for label in (quantiles[0], quantiles[-1]))
        label = f"{quantiles[0].split()[0]} to {quantiles[-1]}"
        ax.fill_between(places[order], low, high, color=BAND, linewidth=0, label=label, rasterized=dense)
    ax.plot(places[order], estimates["mean"].to_numpy()[order], color=BLUE, label="mean", rasterized=dense)
    ends = np.array([table.loc[["mean", *quantiles[:1], *quantiles[-1:]], ["low", "high"]] for table in tables])
    label = f"{percent(result.subject.level)} intervals of these"
    ax.vlines(np.repeat(stations, ends.shape[1]), *ends.reshape(-1, 2).T, color=INK, linewidth=1.2, label=label)
    ax.set(ylabel=units.get(result.outputs[0], ""), title=f"The spread of {result.subject.title}")
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0)
