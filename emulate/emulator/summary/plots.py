"""The picture of an emulator."""

import numpy as np

from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.runs import Runs
from emulate.emulator.model.block import Block
from emulate.emulator.model.plots import MOST_PANELS
from emulate.emulator.model.prediction import Marginals
from emulate.plotting import BAND, BLUE, INK, ORANGE, Figure, Units, panels, with_unit


def plot_slices(block: Block, runs: Runs, encoding: Encoding, units: Units) -> Figure:
    """The prediction of a block of one output along each input, through the run nearest the middle."""
    points, y = block.points, runs.y.iloc[block.rows, block.columns[0]]
    middle = points[((points - points.mean(axis=0)) ** 2).sum(axis=1).argmin()]
    shown = encoding.active[:MOST_PANELS]
    with panels(len(shown), size=(3.0, 2.6) if len(shown) > 1 else (5.5, 3.4), sharey=True) as (figure, axes):
        for axis, (source, ax) in enumerate(zip(shown, axes, strict=True)):
            name = encoding.names[source]
            steps = np.unique(points[:, axis]) if name in encoding.levels else np.linspace(0, 1, 201)
            on_slice = np.abs(np.delete(points - middle, axis, axis=1)).sum(axis=1) == 0
            line = np.tile(middle, (len(steps), 1))
            line[:, axis] = steps
            marginals = Marginals.of(block, line, noise=True)
            mean, low, high = np.hstack([marginals.moments()[0], *map(marginals.quantile, (0.025, 0.975))]).T
            at, at_runs = encoding.table(line)[name], runs.x[name].iloc[block.rows][on_slice]
            if name in encoding.levels:
                at, at_runs = at.map(str), at_runs.map(str)
                ax.errorbar(at, mean, np.abs([mean - low, high - mean]), fmt="_", markersize=12, color=BLUE)
            else:
                ax.fill_between(at, low, high, color=BAND, label="95% interval")
                ax.plot(at, mean, color=BLUE, label="mean")
                if len(block.posteriors[0].coefficients) > 1:
                    regression = block.transform.inverse(block.regression(line))
                    ax.plot(at, regression, "--", color=ORANGE, label="regression part")
                if encoding.stretch[source] and at.min() > 0:
                    ax.set_xscale("log")
            ax.plot(at_runs, y[on_slice], "o", color=INK, label="runs on this line")
            ax.set_xlabel(with_unit(name, units))
        figure.supylabel(with_unit(y.name, units), fontsize="medium")
        axes[0].legend()
    return figure
