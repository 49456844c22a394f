"""Plots of a region or a posterior, for each pair of inputs."""

from functools import reduce
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm, TwoSlopeNorm
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter

from designs.space import Space
from emulate.gp.arrays import Array, Indices
from emulate.plotting import BAND, BLUE, GREY, ORANGE, Figure, Units, panels, with_unit
from emulate_support.errors import InputError

_SHOWN, _MOST_SHOWN, _BINS = 6, 12, 14
_DEPTH = LinearSegmentedColormap.from_list("depth", [BAND, BLUE, "#0b2b4a"])
_IMPLAUSIBILITY = LinearSegmentedColormap.from_list(
    "cut", [(0, "#0c5c4b"), (0.5, "#a9dccf"), (0.5, "#fbe6c0"), (1, ORANGE)]
)


class _Axis:
    """One input's bins, which cover the given part of its unit interval."""

    def __init__(self, space: Space, column: int, low: float, high: float, bins: int, units: Units) -> None:
        item = space.inputs[column]
        self.column, self.name, self.item = column, space.names[column], item
        self.label = with_unit(self.name, units)
        ends = item.from_unit(np.clip([low, high], *(0, 1) if np.isfinite(item.high - item.low) else (1e-3, 1 - 1e-3)))
        if item.levels:
            self.edges = np.arange(len(item.levels) + 1) - 0.5
        elif item.kind == "integer":
            step = -(-(ends[1] - ends[0] + 1) // bins)
            self.edges = np.arange(ends[0], ends[1] + step + 1, step) - 0.5
        else:
            self.edges = (np.geomspace if item.log else np.linspace)(ends[0], ends[1], bins + 1)

    def values(self, unit: Array) -> Array:
        """This input's place along the axis, for each point of the unit cube."""
        own, levels = unit[:, self.column], len(self.item.levels)
        return np.minimum(np.floor(own * levels), levels - 1) if levels else self.item.from_unit(own)

    def cells(self, unit: Array) -> Indices:
        return np.clip(np.searchsorted(self.edges, self.values(unit)) - 1, 0, len(self.edges) - 2)

    def prior(self) -> Array:
        """The probability of each bin."""
        if self.item.levels:
            return np.full(len(self.item.levels), 1 / len(self.item.levels))
        return np.diff(self.item.to_unit(self.edges))

    def set_up(self, ax: Axes, which: Literal["x", "y"], labelled: bool) -> None:
        axis = getattr(ax, f"{which}axis")
        decades = self.item.log and self.edges[-1] > 30 * self.edges[0]
        ax.set(**{f"{which}scale": "log" if decades else "linear", f"{which}lim": self.edges[[0, -1]]})
        if self.item.levels:
            axis.set_ticks(range(len(self.item.levels)), map(str, self.item.levels))
        elif not decades:
            axis.set_major_locator(MaxNLocator(4, integer=self.item.kind == "integer"))
            axis.get_major_formatter().set_useOffset(False)
        axis.set_label_text(self.label if labelled else "")
        ax.tick_params(which, **{"labelbottom" if which == "x" else "labelleft": labelled})
        ax.tick_params("x", rotation=30)


def plot_corner(space: Space, unit: Array, names: list[str] | None, units: Units) -> Figure:
    """Histograms against the prior, and the regions that hold 50% and 90% of each pair's draws."""
    ends = np.quantile(unit, [0.001, 0.999], axis=0)
    ends = np.clip(ends + np.outer([-0.15, 0.15], np.ptp(ends, axis=0)), 0, 1)
    axes_of = [_Axis(space, at, ends[0, at], ends[1, at], 30, units) for at in _chosen(space, unit, names)]
    count = len(axes_of)
    with panels(count**2, count, _panel_size(count)) as (figure, axes):
        for (row, column), ax in zip(np.ndindex(count, count), axes, strict=True):
            across, up = axes_of[column], axes_of[row]
            x, y = across.values(unit), up.values(unit)
            if column > row:
                ax.remove()
                continue
            if column == row:
                shares = np.histogram(x, across.edges)[0] / len(x)
                ax.stairs(shares, across.edges, fill=True, color=BLUE, label="posterior")
                ax.stairs(across.prior(), across.edges, baseline=None, color=ORANGE, linewidth=1.4, label="prior")
                ax.set_yticks([])
            else:
                _joint_density(ax, across, up, x, y)
                up.set_up(ax, "y", column == 0)
            across.set_up(ax, "x", row == count - 1)
        title = "shaded: 50% and 90%" if count > 1 else None
        figure.legend(*axes[0].get_legend_handles_labels(), loc="upper right", title=title)
    return figure


def _joint_density(ax: Axes, across: _Axis, up: _Axis, x: Array, y: Array) -> None:
    """Smoothed contours for two continuous inputs, and otherwise the count in each cell."""
    counts = np.histogram2d(y, x, [up.edges, across.edges])[0]
    if up.item.kind == across.item.kind == "continuous":
        smooth, stride = gaussian_filter(counts, 1.0), len(x) // 500 + 1
        ranked = np.sort(smooth, axis=None)
        levels = ranked[np.searchsorted(ranked.cumsum(), np.array([0.1, 0.5]) * ranked.sum())] * [0.999, 1]
        middles = [(axis.edges[1:] + axis.edges[:-1]) / 2 for axis in (across, up)]
        ax.plot(x[::stride], y[::stride], ".", color=GREY, ms=1, zorder=0, rasterized=True)
        ax.contourf(*middles, smooth, [*levels, 2 * ranked[-1]], colors=["#a9c6e2", BLUE])
    else:
        ax.pcolormesh(across.edges, up.edges, np.ma.masked_equal(counts, 0), cmap=_DEPTH, vmin=0, rasterized=True)


def plot_match(
    space: Space,
    tried: Array,
    implausibility: Array,
    cutoff: float,
    left: Array,
    share: float,
    names: list[str] | None,
    units: Units,
) -> Figure:
    """The least implausibility above the diagonal, and the optical depth (the share that is left) on and below it.

    The points `tried` have the `implausibility`. The points `left` are a uniform sample of what is not ruled out,
    which is the given `share` of the space. Both are in the unit cube.
    """
    columns = _chosen(space, left if len(left) else tried[np.argsort(implausibility)[:200]], names)
    count = len(columns)
    axes_of = [_Axis(space, at, 0, 1, max(_BINS, 60 // count), units) for at in columns]
    shades = TwoSlopeNorm(cutoff, 0, 3 * cutoff), LogNorm(min(0.1, (share or 1) / 10), 1)

    def least_and_depth(*chosen: _Axis) -> tuple[Array, Array]:
        prior = reduce(np.multiply.outer, [axis.prior() for axis in chosen])
        least, depth = np.full(prior.shape, np.nan), np.zeros(prior.shape)
        np.fmin.at(least, tuple(axis.cells(tried) for axis in chosen), implausibility)
        np.add.at(depth, tuple(axis.cells(left) for axis in chosen), share / max(len(left), 1))
        return least, np.minimum(depth / np.maximum(prior, 1e-300), 1)

    if count == 1:
        with panels(2, 2, (3.4, 2.6)) as (figure, axes):
            titles = "Least implausibility", "Share left"
            for ax, values, title in zip(axes, least_and_depth(*axes_of), titles, strict=True):
                ax.stairs(values, axes_of[0].edges, baseline=None, color=BLUE, linewidth=1.4)
                axes_of[0].set_up(ax, "x", True)
                ax.set(title=title, ylim=(0, None))
            axes[0].axhline(cutoff, color=ORANGE)
        return figure
    width, height = _panel_size(count)
    with panels(count**2, count, (width + 1.6 / count, height)) as (figure, axes):
        meshes = {}
        for (row, column), ax in zip(np.ndindex(count, count), axes, strict=True):
            across, up = axes_of[column], axes_of[row]
            if row == column:
                ax.stairs(least_and_depth(across)[1], across.edges, fill=True, color=GREY)
                ax.set(yticks=[], title=across.name)
            else:
                least, depth = least_and_depth(up, across)
                values, colours = (least, _IMPLAUSIBILITY) if column > row else (np.ma.masked_equal(depth, 0), _DEPTH)
                meshes[column > row] = ax.pcolormesh(
                    across.edges, up.edges, values, cmap=colours, norm=shades[column < row], rasterized=True
                )
                up.set_up(ax, "y", column == 0)
            across.set_up(ax, "x", row == count - 1)
        half, ticks = count // 2 * count, cutoff * np.arange(4)
        figure.colorbar(meshes[True], ax=axes[:half], label="least implausibility", extend="max", ticks=ticks)
        figure.colorbar(meshes[False], ax=axes[half:], label="depth: the share left")
    return figure


def _panel_size(count: int) -> tuple[float, float]:
    side = max(1.3, min(3.2, 6.5 / count))
    return side, 0.9 * side


def _chosen(space: Space, unit: Array, names: list[str] | None) -> list[int]:
    """The columns that are named, or else those in which the points are least like the prior."""
    if names is None:
        departures = np.abs(np.sort(unit, axis=0) - np.linspace(0, 1, len(unit))[:, None]).mean(axis=0)
        return sorted(np.argsort(-departures)[:_SHOWN].tolist())
    names = [names] if isinstance(names, str) else list(names)
    if not 0 < len(names) <= _MOST_SHOWN or not set(names) <= set(space):
        raise InputError(f"Choose up to {_MOST_SHOWN} inputs to plot from {space.names}, not {names}.")
    return [space.names.index(name) for name in names]
