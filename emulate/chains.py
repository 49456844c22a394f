"""Markov chains as tables, as plots, and for ArviZ."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from emulate.gp.arrays import Array
from emulate.gp.mcmc.chains import Chains
from emulate.notices import suggestion
from emulate.plotting import BLUE, RED, Figure, panels
from emulate_support.errors import InputError

_MOST_PLOTTED = 8


def to_frame(chains: Chains) -> pd.DataFrame:
    """The draws as a table.

    Args:
        chains: The result of `gp.run_chains`, or the `chains` of a sampled fit.

    Returns:
        A column for each name, and a row for each chain and draw.

    Examples:
        >>> import numpy as np
        >>> from emulate import gp
        >>> from emulate import chains
        >>> chains.to_frame(gp.Chains(("a",), np.zeros((2, 10, 1)), np.zeros((2, 10), bool))).shape
        (20, 1)
    """
    index = pd.MultiIndex.from_product(list(map(range, chains.divergent.shape)), names=["chain", "draw"])
    return pd.DataFrame(chains.pooled, index, list(chains.names), copy=True)


def to_arviz(chains: Chains) -> Any:
    """Export to ArviZ, which the `arviz` extra installs.

    Args:
        chains: The result of `gp.run_chains`, or the `chains` of a sampled fit.

    Returns:
        The draws and the divergences in ArviZ's own container.
    """
    import arviz

    groups: dict[str, Any] = {
        "posterior": _chosen(chains, chains.names),
        "sample_stats": {"diverging": chains.divergent},
    }
    return arviz.from_dict(**groups) if arviz.__version__.startswith("0.") else arviz.from_dict(groups)


def plot_traces(chains: Chains, names: Sequence[str] | None = None) -> Figure:
    """Plot each chain's draws in order. Red ticks mark divergences.

    Args:
        chains: The result of `gp.run_chains`, or the `chains` of a sampled fit.
        names: What to plot. The default is the first eight.

    Returns:
        A figure with a panel for each name.
    """
    chosen = _chosen(chains, names)
    with panels(len(chosen), 2, (4.5, 1.7)) as (figure, axes):
        for (name, draws), ax in zip(chosen.items(), axes, strict=True):
            ax.plot(draws.T, linewidth=0.5, alpha=0.8)
            diverged = np.nonzero(chains.divergent)[1]
            ax.plot(diverged, np.zeros(len(diverged)), "|", color=RED, ms=12, transform=ax.get_xaxis_transform())
            ax.set(title=f"{name}   R-hat {chains.rhat[chains.names.index(name)]:.3f}", yscale=_scale(draws))
        figure.supxlabel("draw", fontsize="medium")
    return figure


def plot_pairs(chains: Chains, names: Sequence[str] | None = None) -> Figure:
    """Plot a histogram of each quantity, and the draws of each pair. Divergences are red.

    Args:
        chains: The result of `gp.run_chains`, or the `chains` of a sampled fit.
        names: What to plot. The default is the first eight.

    Returns:
        A figure with a triangle of panels.
    """
    chosen = _chosen(chains, names)
    count, items = len(chosen), list(chosen.items())
    with panels(count**2, count, (2.0, 1.8), sharex="col") as (figure, axes):
        for (row, column), ax in zip(np.ndindex(count, count), axes, strict=True):
            (x_name, x), (y_name, y) = items[column], items[row]
            if column > row:
                ax.remove()
                continue
            if column == row:
                edges = (np.geomspace if _scale(x) == "log" else np.linspace)(x.min(), x.max(), 31)
                ax.hist(x.ravel(), edges.tolist(), color=BLUE)
                ax.set_yticks([])
            else:
                ax.plot(x.ravel(), y.ravel(), ".", color=BLUE, ms=2, alpha=0.3, rasterized=True)
                ax.plot(x[chains.divergent], y[chains.divergent], ".", color=RED)
                ax.set(yscale=_scale(y), ylabel=y_name if column == 0 else "")
                ax.tick_params(labelleft=column == 0)
            ax.set(xscale=_scale(x), xlabel=x_name if row == count - 1 else "")
    return figure


def _chosen(chains: Chains, names: Sequence[str] | None) -> dict[str, Array]:
    names = [names] if isinstance(names, str) else names or chains.names[:_MOST_PLOTTED]
    for name in names:
        if name not in chains.names:
            raise InputError(f"The chains have no {name!r}. {suggestion(name, chains.names)}")
    return {name: chains.draws[..., chains.names.index(name)] for name in names}


def _scale(draws: Array) -> str:
    """Logarithmic for positive draws whose long upper tail would hide the rest."""
    low, middle, high = np.quantile(draws, [0, 0.5, 1])
    return "log" if low > 0 and high > 5 * middle and high > 100 * low else "linear"
