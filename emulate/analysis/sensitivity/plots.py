"""Plots of a `Sensitivity`."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from emulate.analysis.axes import along_outputs
from emulate.analysis.intervals import percent
from emulate.analysis.sensitivity.result import LABELS
from emulate.analysis.subject import MOST_LISTED
from emulate.plotting import BAND, BLUE, GREY, INK, PALETTE, SKY, Figure, Units, canvas, panels, short, with_unit

if TYPE_CHECKING:
    from emulate.analysis.sensitivity.result import Sensitivity

_MOST_BARS, _MOST_CURVES = 15, 6


def overview(result: Sensitivity, units: Units) -> Figure:
    ranking, outputs = result.ranking(), len(result.outputs)
    has_effects = outputs == 1 and result.subject.independent and result.total["estimate"].notna().any()
    curves = [name for name in ranking[:_MOST_CURVES] if has_effects and result.total.loc[name, "high"] > 0.001]
    below = 2.1 * -(-len(curves) // 3) if outputs == 1 else 3.2 if outputs > MOST_LISTED else 1.3 + 0.3 * outputs
    above = 1.0 + 0.32 * min(len(ranking), _MOST_BARS)
    with canvas(8.5, above + below) as figure:
        halves = figure.add_gridspec(2, height_ratios=[above, below or 1e-3])
        top, bottom = (figure.add_subfigure(halves[at]) for at in range(2))
        _bars(top.subplots(), result, ranking[:_MOST_BARS])
        if curves:
            grid = bottom.add_gridspec(-(-len(curves) // 3), min(len(curves), 3))
            _curves([bottom.add_subplot(grid[at]) for at in range(len(curves))], result, curves, units)
        elif outputs > 1:
            (_along if outputs > MOST_LISTED else _across)(bottom.subplots(), result)
    return figure


def main_effects(result: Sensitivity, inputs: list[Hashable], units: Units) -> Figure:
    with panels(len(inputs), size=(2.9, 2.3)) as (figure, axes):
        _curves(axes, result, inputs, units)
    return figure


def interactions(result: Sensitivity, pairs: list[tuple[Hashable, Hashable]], units: Units) -> Figure:
    """For each pair, the average output, and below it the part of that which neither input explains alone."""
    output = with_unit(result.subject.output, units)
    with panels(2 * len(pairs), len(pairs), size=(3.6, 2.8)) as (figure, axes):
        for (first, second), upper, lower in zip(pairs, axes, axes[len(pairs) :], strict=False):
            pure = result.interaction(first, second)
            reach = float(pure.abs().max(axis=None)) or 1.0
            _map(upper, result, result.joint_effect(first, second), f"Average {output}", units, cmap="viridis")
            _map(lower, result, pure, "Interaction alone", units, cmap="PuOr_r", vmin=-reach, vmax=reach)
    return figure


def _bars(ax: Axes, result: Sensitivity, names: list[Hashable]) -> None:
    height = 0.76 / len(result.kinds)
    for at, (kind, colour) in enumerate(zip(result.kinds, (BLUE, SKY), strict=False)):
        table = result.table(kind).loc[names].fillna(0.0)
        places = np.arange(len(names)) - 0.38 + (at + 0.5) * height
        ax.barh(places, table["estimate"], height, color=colour, label=LABELS[kind])
        ax.hlines(places, table["low"], table["high"], color=INK, linewidth=1.0)
    ax.set_yticks(range(len(names)), [short(name) for name in names])
    ax.set(xlim=(0, None), ylim=(len(names) - 0.4, -0.6))
    ax.set_xlabel(f"Share of the variance, with {percent(result.subject.level)} intervals")
    ax.set_title(f"What moves {result.subject.title}")
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)


def _curves(axes: list[Axes], result: Sensitivity, names: list[Hashable], units: Units) -> None:
    for at, (ax, table) in enumerate(zip(axes, result.main_effects(names), strict=True)):
        places, is_discrete = _places(ax.xaxis, result, table.index, units)
        if is_discrete:
            ax.vlines(places, table["low"], table["high"], color=SKY, linewidth=5)
            ax.plot(places, table["estimate"], "o", color=BLUE)
            ax.set_xlim(-0.6, len(places) - 0.4)
        else:
            ax.fill_between(places, table["low"], table["high"], color=BAND, linewidth=0)
            ax.plot(places, table["estimate"], color=BLUE)
        if at:
            ax.sharey(axes[0])
        if at % 3 == 0:
            ax.set_ylabel(f"Average {with_unit(result.subject.output, units)}")
    axes[0].autoscale(axis="y")
    axes[0].set_title("Main effects")


def _map(ax: Axes, result: Sensitivity, table: pd.DataFrame, title: str, units: Units, **colours: Any) -> None:
    x, y = _places(ax.xaxis, result, table.index, units)[0], _places(ax.yaxis, result, table.columns, units)[0]
    ax.figure.colorbar(ax.pcolormesh(x, y, table.to_numpy().T, rasterized=True, **colours), ax=ax)
    ax.set_title(title)


def _places(axis: Any, result: Sensitivity, values: pd.Index, units: Units) -> tuple[Any, bool]:
    """Set up an input's axis, and give the places of its values and whether they are separate levels."""
    assert result.subject.independent
    item = result.subject.independent.space[str(values.name)]
    axis.set_label_text(with_unit(values.name, units))
    if item.levels or item.kind == "fixed":
        axis.set_ticks(range(len(values)), [str(value) for value in values])
        return np.arange(len(values)), True
    if item.log and values.max() > 30 * values.min():
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    else:
        axis.get_major_locator().set_params(nbins=4)
    return values.to_numpy(dtype=float), False


def _across(ax: Axes, result: Sensitivity) -> None:
    shares = result.by_output()
    shares = shares[[name for name in result.ranking() if name in shares.max().nlargest(_MOST_BARS).index]]
    ax.imshow(shares.to_numpy(), cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares.to_numpy()):
        colour = "white" if share > 0.55 else INK if share >= 0.005 else GREY
        ax.text(column, row, f"{share:.2f}" if share >= 0 else "-", ha="center", va="center", color=colour, size=8)
    ax.set_xticks(range(shares.shape[1]), [short(name) for name in shares.columns], rotation=30, ha="right")
    ax.set_yticks(range(len(shares)), [short(name) for name in shares.index])
    ax.set_title(f"For each output: {LABELS[result.kinds[-1]]}")


def _along(ax: Axes, result: Sensitivity) -> None:
    shares, kind = result.by_output(), result.kinds[-1]
    places, order = along_outputs(ax, result.subject)
    stations = result.subject.outputs.get_indexer(result.stations)
    tables = [result[name].table(kind) for name in result.stations]
    shown = [name for name in result.ranking() if name in shares.mean().nlargest(_MOST_CURVES).index]
    for name, colour in zip(shown, PALETTE, strict=False):
        ax.plot(
            places[order], shares[name].to_numpy()[order], color=colour, label=str(name), rasterized=len(shares) > 5000
        )
        low, high = np.transpose([table.loc[name, ["low", "high"]] for table in tables])
        ax.vlines(places[stations], low, high, color=colour, alpha=0.4, linewidth=2.5)
    ax.set(ylim=(0, 1.02), ylabel="Share of the variance")
    ax.set_title(f"Output by output: {LABELS[kind]}")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
