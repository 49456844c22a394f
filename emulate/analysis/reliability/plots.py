"""The plot of a `Reliability`."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from emulate.analysis.intervals import percent
from emulate.analysis.reliability.chances import Chances
from emulate.analysis.reliability.wording import chance, is_resolved
from emulate.plotting import BAND, BLUE, GREY, INK, RED, Figure, Units, panels, positions, short, with_unit

_MARKS = 600
_DECADES = 3  # shown below the upper limit of the whole chance


def plot_reliability(
    chances: Chances,
    limits: pd.DataFrame,
    drivers: pd.DataFrame,
    likeliest: pd.DataFrame,
    history: pd.DataFrame,
    level: float,
    units: Units,
) -> Figure:
    """A panel each for the limits, the drivers, the failures and the history, where there is something to show."""
    has_failures, has_history = len(drivers) > 0, len(history) > 1
    count = 1 + has_failures + (has_map := len(drivers) > 1) + has_history
    with panels(count, 3 if count == 3 else 2, (2.95, 2.8) if count == 3 else (4.25, 2.8)) as (figure, axes):
        free = iter(axes)
        _limits(next(free), limits.iloc[: 1 if len(limits) == 2 else None], level)
        if has_failures:
            _drivers(next(free), drivers)
        if has_map:
            first = int(history.index[0])
            _failures(next(free), chances, list(drivers.index[:2]), likeliest, first, units)
        if has_history:
            _history(next(free), history)
    return figure


def _limits(ax: Axes, table: pd.DataFrame, level: float) -> None:
    for place, (estimate, low, high, _) in enumerate(table.to_numpy()):
        colour = INK if place == len(table) - 1 else BLUE
        if is_resolved(low, high):
            at, figure = estimate, chance(estimate)
            ax.errorbar(estimate, place, xerr=[[estimate - low], [high - estimate]], fmt="o", color=colour, capsize=3)
        else:
            at, figure = max(high, table["high"].max() / 10**_DECADES), f"below {chance(high)}"
            ax.plot(at, place, "<", color=GREY, markersize=6)
        # A value is hard to read off a logarithmic axis, and an arrow may stand far above its bound.
        side = "left" if at < table["high"].max() / 10 else "center"
        ax.annotate(figure, (at, place), (0, 4), textcoords="offset points", ha=side, va="bottom", size="small")
    ax.set(xscale="log", ylim=(len(table) - 0.5, -0.8), title="Limits that are broken")
    ax.set_xlabel(f"Chance, with its {percent(level)} interval")
    low, high = ax.get_xlim()
    ax.set_xlim(10 ** np.floor(np.log10(low)), min(10 ** np.ceil(np.log10(high)), 1.2))
    ax.set_yticks(range(len(table)), [short(label, 24) for label in table.index])
    ax.locator_params("x", numticks=4)


def _drivers(ax: Axes, drivers: pd.DataFrame) -> None:
    ax.barh(range(len(drivers)), drivers["importance"].astype(float), color=BLUE, height=0.6)
    ax.set_yticks(range(len(drivers)), [short(name, 20) for name in drivers.index])
    ax.set(ylim=(len(drivers) - 0.5, -0.5), xlabel="Importance", title="Inputs that drive failure")


def _failures(
    ax: Axes, chances: Chances, names: list[Hashable], likeliest: pd.DataFrame, first: int, units: Units
) -> None:
    """Typical cases, typical failures, the runs and the design points, in the two inputs that matter most."""
    state, sample, rng = chances.state, chances.sample, np.random.default_rng(0)
    drawn = (rng.choice(len(w), _MARKS, p=w / w.sum()) for w in (sample.weights, sample.weights * sample.fails))
    usual, failing = (state.runs(sample.scores[rows]) for rows in drawn)
    layers: dict[str, tuple[pd.DataFrame, dict[str, Any]]] = {
        "usual": (usual, {"marker": ".", "color": BAND, "markersize": 6}),
        "failing": (failing, {"marker": ".", "color": RED, "alpha": 0.35, "markeredgewidth": 0}),
        "new runs": (state.emulator.runs.x.iloc[first:], {"marker": "+", "color": BLUE}),
        "likeliest": (likeliest, {"marker": "*", "color": INK, "markersize": 9}),
    }
    together = pd.concat({label: table[names] for label, (table, _) in layers.items() if len(table)})
    x, y = (positions(axis, together[name]) for axis, name in zip((ax.xaxis, ax.yaxis), names, strict=True))
    for label in together.index.unique(0):
        rows = together.index.get_level_values(0) == label
        ax.plot(x[rows], y[rows], linestyle="none", label=label, rasterized=rows.sum() >= _MARKS, **layers[label][1])
    ax.set(xlabel=with_unit(names[0], units), ylabel=with_unit(names[1], units))
    tight = {"borderaxespad": 0, "handletextpad": 0, "columnspacing": 0.4}
    for handle in ax.legend(loc="lower left", bbox_to_anchor=(-0.05, 1), ncols=4, **tight).legend_handles:
        handle.set_alpha(1)  # type: ignore[union-attr]


def _history(ax: Axes, history: pd.DataFrame) -> None:
    last = history["high"].iloc[-1]
    shown = history.clip(lower=last / 10**_DECADES)
    ax.fill_between(history.index, shown["low"], shown["high"], color=BAND, linewidth=0)
    ax.plot(history.index, shown["estimate"], color=BLUE)
    is_wide = shown["high"].max() > 30 * shown["low"].min()
    ax.set(yscale="log" if is_wide else "linear", xlabel="Runs", ylabel="Chance of failure")
    ax.set_title("As runs were added")
    ax.locator_params("x", integer=True, nbins=6)
