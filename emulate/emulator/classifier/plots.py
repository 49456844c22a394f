"""The picture of a classifier."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from emulate.emulator.classifier.model import Chances
from emulate.plotting import BLUE, PALETTE, RED, Figure, Units, canvas, mark_style, positions, short, with_unit

_INPUTS_SHOWN = 4
_GRID = 24


def chance_panels(chances: Chances, x: pd.DataFrame, counts: pd.Series, units: Units) -> Figure:
    """The runs across the two inputs that matter most, and beside them the chances along each of the first few.

    `x` holds the runs' inputs, the most influential first, and `counts` the number of runs in each class.
    """
    names = list(x.columns[:_INPUTS_SHOWN])
    # The rarest class is the subject, and is drawn in red. A simulator's failures are so however common they are.
    rarest = 1 if list(counts.index) == ["completed", "failed"] else len(counts) - 1 - int(counts[::-1].argmin())
    colours = [colour for colour, _ in zip(cycle(PALETTE), counts)]
    if len(counts) == 2:
        colours = [RED if code == rarest else BLUE for code in range(2)]
    shown = [rarest] if len(counts) == 2 else range(len(counts))
    subject = f"Chance of “{short(counts.index[rarest], 16)}”" if len(counts) == 2 else "Chance of each class"
    layout = {1: "0", 2: "m0;m1", 3: "m0;m1;m2", 4: "mm01;mm23"}[len(names)]
    with canvas(9 if len(names) > 1 else 5.5, 4.2 if len(names) > 1 else 3.2) as figure:
        axes = figure.subplot_mosaic(layout)
        for at, name in enumerate(names):
            ax, effect = axes[str(at)], chances.effects[name]
            across = positions(ax.xaxis, effect.index.to_series(), jitter=0.0)
            style = "o" if name in chances.encoding.levels else "-"
            for code in shown:
                ax.plot(across, effect[code], style, color=colours[code], label=short(counts.index[code]))
            ax.set(xlabel=with_unit(name, units), title="" if at else subject)
            ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            ax.update_datalim([(0, 0), (0, 0.1)], updatex=False)
            if at:
                ax.sharey(axes["0"])
            ax.autoscale()
        if len(names) > 1:
            _runs_map(axes["m"], chances, x.iloc[:, :2], counts, colours, rarest, units)
        handles = axes.get("m", axes["0"]).get_legend_handles_labels()
        figure.legend(*handles, loc="outside upper center", ncols=min(len(counts), 6))
    return figure


def _runs_map(
    ax: Axes, chances: Chances, x: pd.DataFrame, counts: pd.Series, colours: list[str], rarest: int, units: Units
) -> None:
    names, encoding = list(x.columns), chances.encoding
    across, up = positions(ax.xaxis, x[names[0]]), positions(ax.yaxis, x[names[1]])
    if len(colours) == 2 and not set(names) & set(encoding.levels):
        columns = [encoding.active.tolist().index(encoding.names.index(name)) for name in names]
        grid = np.dstack(np.meshgrid(*[np.linspace(-0.02, 1.02, _GRID)] * 2)).reshape(-1, 2)
        values = (chances.values_along(column, grid[:, at]).to_numpy() for at, column in enumerate(columns))
        fields = [np.reshape(field, (_GRID, _GRID)) for field in (*values, chances.averaged(columns, grid)[:, rarest])]
        ax.contourf(*fields, levels=[0.1, 0.5, 0.9, 1.01], colors=["#fdf0ee", "#f8d5d1", "#f0b0a9"])
        ax.set_title(f"Shades: “{short(counts.index[rarest], 16)}” above 10%, 50% and 90%")
    for code in np.argsort(-counts.to_numpy()):
        rows, marker = chances.codes == code, "X" if colours[code] == RED else "o"
        label = short(counts.index[code])
        ax.plot(across[rows], up[rows], marker, color=colours[code], label=label, **mark_style(rows.sum()))
    ax.set(xlabel=with_unit(names[0], units), ylabel=with_unit(names[1], units))
