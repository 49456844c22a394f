"""Plots of a `Sensitivity`."""

from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle, product
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from emulate.analysis.axes import along_outputs
from emulate.analysis.intervals import percent
from emulate.analysis.scope import MOST_LISTED, Scope
from emulate.plotting import BAND, BLUE, GREY, INK, PALETTE, SKY, Figure, Units, canvas, panels, short, with_unit

_MOST_BARS, MOST_CURVES = 15, 6

Shares: TypeAlias = dict[str, pd.DataFrame]
"""For each kind of share, by its label, a table of the inputs with the most important first."""


def one_output(scope: Scope, shares: Shares, curves: list[pd.DataFrame], units: Units) -> Figure:
    """The shares, and below them the main effects in `curves`."""
    rows = -(-len(curves) // 3)
    with _below_bars(scope, shares, 2.1 * rows) as (figure, bottom):
        if curves:
            grid = bottom.add_gridspec(rows, min(len(curves), 3))
            _curves([bottom.add_subplot(grid[at]) for at in range(len(curves))], scope, curves, units)
    return figure


def several_outputs(
    scope: Scope, shares: Shares, by_output: pd.DataFrame, intervals: dict[Hashable, pd.DataFrame], along: str | None
) -> Figure:
    """The last kind of share `by_output`, with the `intervals` at hand. One quantity has its `shares` above."""
    label, is_line = list(shares)[-1], len(by_output) > MOST_LISTED and scope.is_one_quantity
    rows = by_output if is_line else by_output.loc[scope.listed(list(by_output.index))]
    height = 3.2 if is_line else 1.3 + 0.3 * len(rows)
    with ExitStack() as stack:
        if scope.is_one_quantity:
            figure, bottom = stack.enter_context(_below_bars(scope, shares, height))
        else:
            figure = bottom = stack.enter_context(canvas(8.5, height))
        ax = bottom.subplots()
        if is_line:
            _along(ax, scope, rows, intervals, along)
        else:
            _across(ax, rows)
        ax.set_title(f"Shares of each output's variance, {label}")
    return figure


def main_effects(scope: Scope, curves: list[pd.DataFrame], units: Units) -> Figure:
    with panels(len(curves), size=(2.9, 2.3)) as (figure, axes):
        _curves(axes, scope, curves, units)
    return figure


def interactions(scope: Scope, maps: list[tuple[pd.DataFrame, pd.DataFrame]], units: Units) -> Figure:
    """For each pair of inputs, the average output, and below it the part of that which neither explains alone."""
    with panels(2 * len(maps), len(maps), size=(3.6, 2.8)) as (figure, axes):
        for (joint, pure), upper, lower in zip(maps, axes, axes[len(maps) :], strict=False):
            reach = float(pure.abs().max(axis=None)) or 1.0
            _map(upper, scope, joint, f"Average {with_unit(scope.output, units)}", units, cmap="viridis")
            _map(lower, scope, pure, "Interaction alone", units, cmap="PuOr_r", vmin=-reach, vmax=reach)
    return figure


@contextmanager
def _below_bars(scope: Scope, shares: Shares, height: float) -> Iterator[tuple[Figure, Any]]:
    """A figure with the shares as bars, and an empty subfigure of this height below them."""
    names = next(iter(shares.values())).index[:_MOST_BARS]
    above, thickness = 1.0 + 0.32 * len(names), 0.76 / len(shares)
    with canvas(8.5, above + height) as figure:
        halves = figure.add_gridspec(2, height_ratios=[above, height or 1e-3])
        ax = figure.add_subfigure(halves[0]).subplots()
        for at, (label, table) in enumerate(shares.items()):
            table, places = table.loc[names].fillna(0.0), np.arange(len(names)) - 0.38 + (at + 0.5) * thickness
            ax.barh(places, table["estimate"], thickness, color=(BLUE, SKY)[at], label=label)
            ax.hlines(places, table["low"], table["high"], color=INK, linewidth=1.0)
        ax.set_yticks(range(len(names)), [short(name) for name in names])
        ax.set(xlim=(0, None), ylim=(len(names) - 0.4, -0.6), title=f"What moves {scope.title}")
        ax.set_xlabel(f"Share of the variance, with {percent(scope.level)} intervals")
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
        yield figure, figure.add_subfigure(halves[1])


def _curves(axes: list[Axes], scope: Scope, curves: list[pd.DataFrame], units: Units) -> None:
    for at, (ax, table) in enumerate(zip(axes, curves, strict=True)):
        places, is_discrete = _places(ax.xaxis, scope, table.index, units)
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
            ax.set_ylabel(f"Average {with_unit(scope.output, units)}")
    axes[0].autoscale(axis="y")
    axes[0].set_title("Main effects")


def _map(ax: Axes, scope: Scope, table: pd.DataFrame, title: str, units: Units, **colours: Any) -> None:
    x, y = _places(ax.xaxis, scope, table.index, units)[0], _places(ax.yaxis, scope, table.columns, units)[0]
    ax.figure.colorbar(ax.pcolormesh(x, y, table.to_numpy().T, rasterized=True, **colours), ax=ax)
    ax.set_title(title)


def _places(axis: Any, scope: Scope, values: pd.Index, units: Units) -> tuple[Any, bool]:
    """Set up an input's axis, and give the places of its values and whether they are separate levels."""
    assert scope.independent
    item = scope.independent.space[str(values.name)]
    axis.set_label_text(with_unit(values.name, units))
    if item.levels or item.kind == "fixed":
        axis.set_ticks(range(len(values)), [str(value) for value in values])
        return np.arange(len(values)), True
    if item.log and values.max() > 30 * values.min():
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    else:
        axis.get_major_locator().set_params(nbins=4)
    return values.to_numpy(dtype=float), False


def _across(ax: Axes, shares: pd.DataFrame) -> None:
    ax.imshow(shares.to_numpy(), cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares.to_numpy()):
        colour = "white" if share > 0.55 else INK if share >= 0.005 else GREY
        ax.text(column, row, f"{share:.2f}" if share >= 0 else "-", ha="center", va="center", color=colour, size=8)
    ax.set_xticks(range(shares.shape[1]), [short(name) for name in shares.columns], rotation=30, ha="right")
    ax.set_yticks(range(len(shares)), [short(name) for name in shares.index])


def _along(
    ax: Axes, scope: Scope, shares: pd.DataFrame, intervals: dict[Hashable, pd.DataFrame], along: str | None
) -> None:
    (places, order), is_dense = along_outputs(ax, scope, along), len(shares) > 5000
    styles = cycle(product(["-", "--", ":"], PALETTE))
    for name, (dashes, colour) in zip(shares, styles, strict=False):
        ax.plot(
            places[order], shares[name].to_numpy()[order], dashes, color=colour, label=str(name), rasterized=is_dense
        )
        low, high = np.transpose([table.loc[name, ["low", "high"]] for table in intervals.values()])
        ax.vlines(places[scope.outputs.get_indexer(list(intervals))], low, high, color=colour, alpha=0.4, linewidth=2.5)
    ax.set(ylim=(0, 1.02), ylabel="Share of the variance")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), ncols=1 + shares.shape[1] // 15)
