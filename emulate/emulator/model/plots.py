"""The picture of a prediction."""

import numpy as np
import pandas as pd

from emulate.plotting import BLUE, GREY, Figure, panels

MOST_PANELS = 12


def plot_predictions(mean: pd.DataFrame, low: pd.DataFrame, high: pd.DataFrame, index: np.ndarray | None) -> Figure:
    """A curve for each of the first points if the outputs have an `index`, and otherwise a panel for each output."""
    if index is not None or mean.shape[1] > MOST_PANELS:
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
