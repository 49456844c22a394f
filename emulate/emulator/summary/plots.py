"""Pictures of an emulator and of its predictions."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from emulate.plotting import BAND, BLUE, GREY, INK, ORANGE, Figure, panels

if TYPE_CHECKING:
    from emulate.emulator.emulator import Emulator

_MOST_PANELS = 12


def plot_slices(emulator: Emulator, output: Hashable | None) -> Figure:
    """The prediction along each input, through the run nearest the middle."""
    block, position = emulator.block_of(output)
    column, runs, encoding = block.columns[position], emulator.runs, emulator.encoding
    points, y = emulator.encode(runs.used_x), runs.y.to_numpy()[runs.used, column]
    middle = points[((points - points.mean(axis=0)) ** 2).sum(axis=1).argmin()]
    shown = encoding.active[:_MOST_PANELS]
    with panels(len(shown), size=(3.0, 2.6) if len(shown) > 1 else (5.5, 3.4), sharey=True) as (figure, axes):
        for axis, (source, ax) in enumerate(zip(shown, axes, strict=True)):
            name = encoding.names[source]
            steps = np.unique(points[:, axis]) if name in encoding.levels else np.linspace(0, 1, 201)
            on_slice = np.abs(np.delete(points - middle, axis, axis=1)).sum(axis=1) == 0
            line = np.tile(middle, (len(steps), 1))
            line[:, axis] = steps
            x = encoding.table(line)
            prediction = emulator.predict(x, quiet=True)
            mean, low, high, regression = (
                np.reshape(np.asarray(part), (len(x), -1))[:, column]
                for part in (prediction.mean, *prediction.interval(), emulator.parts(x)[0])
            )
            at, at_runs = x[name], runs.x[name][runs.used][on_slice]
            if name in encoding.levels:
                at, at_runs = at.map(str), at_runs.map(str)
                ax.errorbar(at, mean, np.abs([mean - low, high - mean]), fmt="_", markersize=12, color=BLUE)
            else:
                ax.fill_between(at, low, high, color=BAND, label="95% interval")
                ax.plot(at, mean, color=BLUE, label="mean")
                if len(block.posteriors[0].coefficients) > 1:
                    ax.plot(at, regression, "--", color=ORANGE, label="regression part")
                if encoding.stretch[source] and at.min() > 0:
                    ax.set_xscale("log")
            ax.plot(at_runs, y[on_slice], "o", color=INK, label="runs on this line")
            ax.set_xlabel(str(name))
        figure.supylabel(str(emulator.outputs[column]), fontsize="medium")
        axes[0].legend()
    return figure


def plot_predictions(mean: pd.DataFrame, low: pd.DataFrame, high: pd.DataFrame, index: np.ndarray | None) -> Figure:
    """A curve for each of the first points if the outputs have an `index`, and otherwise a panel for each output."""
    if index is not None or mean.shape[1] > _MOST_PANELS:
        along = np.arange(mean.shape[1]) if index is None else index
        order = np.argsort(along)
        with panels(size=(6.5, 3.6)) as (figure, (ax,)):
            for row, label in enumerate(mean.index[:6]):
                line = ax.plot(along[order], mean.iloc[row, order], label=f"point {label}")[0]
                ax.fill_between(
                    along[order], low.iloc[row, order], high.iloc[row, order], color=line.get_color(), alpha=0.2, lw=0
                )
            ax.set(xlabel="output" if index is None else "output index", title="Means and 95% intervals")
            ax.legend()
        return figure
    with panels(mean.shape[1], size=(3.6, 2.8)) as (figure, axes):
        for name, ax in zip(mean, axes, strict=True):
            order = np.argsort(mean[name].to_numpy())
            ax.vlines(range(len(order)), low[name].iloc[order], high[name].iloc[order], color=GREY, rasterized=True)
            ax.plot(mean[name].to_numpy()[order], ".", color=BLUE, rasterized=True)
            ax.set(xlabel="points, in order of their mean", ylabel=str(name), title="Means and 95% intervals")
    return figure
