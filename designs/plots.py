"""A picture of a design."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from designs import cube
from designs.inputs import Input
from designs.space import Space
from emulate_support.errors import InputError
from emulate_support.progress import working

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_INPUTS = 12


@working("Plotting")
def plot_pairs(space: Space | int, x: Any, new: Any = None, *, names: Sequence[str] | None = None) -> Figure:
    """Plot a design in every pair of inputs, under each input's histogram.

    Args:
        space: A `Space`, or the number of inputs of a unit cube.
        x: The runs.
        new: Further runs, which are drawn in another colour.
        names: The inputs to show, at most 12. The default is all that are not fixed.

    Returns:
        A pyplot figure.

    Examples:
        >>> import designs
        >>> len(designs.plot_pairs(2, designs.sobol(2, 8)).axes)
        3
    """
    import matplotlib.pyplot as plt

    inputs = cube.as_space(space)
    names = [name for name in inputs if inputs[name].kind != "fixed"] if names is None else list(names)
    if not 1 <= len(names) <= MOST_INPUTS:
        raise InputError(f"a pairs plot shows 1 to {MOST_INPUTS} inputs, not {len(names)}: choose some with `names`")
    groups = [_positions(space, runs, names) for runs in (x, new) if runs is not None]
    colours = ["tab:blue", "tab:orange"][: len(groups)]
    side = 2.5 + 1.2 * len(names)
    figure, axes = plt.subplots(len(names), len(names), figsize=(side, side), squeeze=False, layout="constrained")
    size = np.clip(1500 / max(1, sum(map(len, groups))), 2, 20)
    for (row, column), panel in np.ndenumerate(axes):
        if column > row:
            panel.remove()
            continue
        panel.sharex(axes[-1, column])
        if row == column:
            _histogram(panel, inputs[names[row]], [group[:, row] for group in groups], colours)
        else:
            for group, colour in zip(groups, colours, strict=True):
                panel.scatter(group[:, column], group[:, row], s=size, color=colour, linewidths=0)
            _label(panel, "y", names[row], inputs[names[row]])
        _label(panel, "x", names[column], inputs[names[column]])
        panel.label_outer()
    if new is not None:
        figure.legend([bars[0] for bars in axes[0, 0].containers], ["existing runs", "new runs"], frameon=False)
    return figure


def _positions(space: Space | int, runs: Any, names: list[str]) -> np.ndarray:
    """Numbers in the user's units, and levels by their place in the unit interval."""
    inputs, unit = cube.as_space(space), cube.unit_runs(space, runs)
    table = inputs.select(runs if isinstance(space, Space | dict) else np.asarray(runs))
    columns = [unit[:, inputs.names.index(name)] if inputs[name].levels else table[name] for name in names]
    return np.column_stack(columns).astype(float)


def _histogram(panel: Axes, item: Input, groups: list[np.ndarray], colours: list[str]) -> None:
    values = np.concatenate(groups)
    if item.levels:
        edges = np.linspace(0, 1, len(item.levels) + 1)
    elif item.kind == "integer" and np.ptp(values) < 20:
        edges = np.arange(values.min() - 0.5, values.max() + 1)
    else:
        edges = np.exp(np.histogram_bin_edges(np.log(values))) if item.log else np.histogram_bin_edges(values)
        edges[[0, -1]] = min(edges[0], values.min()), max(edges[-1], values.max())  # rounding must not lose an end
    panel.hist(groups, edges.tolist(), stacked=True, color=colours, alpha=0.6, rwidth=0.9)
    panel.set_yticks([])


def _label(panel: Axes, side: str, name: str, item: Input) -> None:
    from matplotlib.ticker import MaxNLocator, NullFormatter

    axis = panel.xaxis if side == "x" else panel.yaxis
    axis.set_label_text(name, parse_math=False)
    if item.levels:
        places = cube.slice_middles(len(item.levels), 1)[:, 0]
        axis.set_ticks(places, [str(level) for level in item.levels], parse_math=False)
        panel.set(**{f"{side}lim": (0, 1)})
        if side == "x":
            panel.tick_params("x", labelrotation=45)
    elif item.log:
        panel.set(**{f"{side}scale": "log"})
        axis.set_minor_formatter(NullFormatter())
    else:
        axis.set_major_locator(MaxNLocator(3, integer=item.kind == "integer"))
    axis.set_tick_params(labelsize="small")
