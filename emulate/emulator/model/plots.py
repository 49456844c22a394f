"""The picture of a prediction."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from emulate.emulator.data.outputs import LEAST_POINTS, Curve, common_name, named_curves
from emulate.gp.arrays import Array
from emulate.plotting import BLUE, GREY, Figure, Units, curve_axis, panels, with_curve_unit, with_unit

MOST_PANELS = 12
_CURVES_SHOWN = 6

Band = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]  # the means, and the lower and upper ends of their intervals


def plot_predictions(band: Band, index: Array | None, units: Units, along: dict[str, str]) -> Figure:
    """A panel for each curve, at the first few points, and one for each other output, at all of them."""
    names = band[0].columns.tolist()
    curves, singles = _subjects(names, index)
    is_alone = len(curves) == 1 and not singles
    with panels(len(curves) + len(singles), size=(6.5, 3.6) if is_alone else (3.6, 2.8)) as (figure, axes):
        for curve, ax in zip(curves, axes, strict=False):
            _curves(ax, curve, band, along.get(curve.name))
            ax.set_ylabel(with_curve_unit(curve.name, names[curve.columns[0]], units))
        for column, ax in zip(singles, axes[len(curves) :], strict=True):
            _values(ax, *(part.iloc[:, column].to_numpy() for part in band))
            ax.set_ylabel(with_unit(names[column], units))
        axes[0].set_title("Means and 95% intervals")
        if curves:
            axes[0].legend()
    return figure


def _subjects(names: list[Hashable], index: Array | None) -> tuple[list[Curve], list[int]]:
    """The curves, and the columns that are in none. If they need too many panels, all the outputs share one."""
    everything = [Curve(common_name(names), np.arange(len(names)), index)], list[int]()
    if index is not None and len(names) > 5:
        return everything
    curves = named_curves(names, LEAST_POINTS)
    singles = sorted(set(range(len(names))).difference(*(curve.columns for curve in curves)))
    return (curves, singles) if len(curves) + len(singles) <= MOST_PANELS else everything


def _curves(ax: Axes, curve: Curve, band: Band, along: str | None) -> None:
    places = np.arange(float(len(curve.columns))) if curve.index is None else curve.index
    curve_axis(ax, places, curve.name, "output" if curve.index is None else along)
    order = np.argsort(places)
    for row, label in enumerate(band[0].index[:_CURVES_SHOWN]):
        mean, low, high = (part.iloc[row, curve.columns[order]] for part in band)
        line = ax.plot(places[order], mean, label=f"point {label}")[0]
        ax.fill_between(places[order], low, high, color=line.get_color(), alpha=0.2, lw=0)


def _values(ax: Axes, mean: Array, low: Array, high: Array) -> None:
    order = np.argsort(mean)
    ax.vlines(range(len(order)), low[order], high[order], color=GREY, rasterized=True)
    ax.plot(mean[order], ".", color=BLUE, rasterized=True)
    ax.set_xlabel("points, in order of their mean")
    ax.locator_params("x", integer=True)
