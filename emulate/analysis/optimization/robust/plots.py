"""The plot of a robust design."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from emulate.analysis.optimization.goals import Goal
from emulate.plotting import BLUE, GREY, ORANGE, RED, Figure, Units, panels, with_unit

_MOST_OUTPUTS, _BINS = 12, 50
_IN_VIEW = 1.5  # widths of the histograms, within which a limit is drawn


def plot_scatter(goal: Goal, parts: pd.DataFrame, nominal: pd.DataFrame, units: Units) -> Figure:
    """A panel for each output, with histograms of the `parts` of the answer and of the `nominal` optimum."""
    names = list(parts)[:_MOST_OUTPUTS]
    with panels(len(names), size=(3.2, 2.4)) as (figure, axes):
        for name, ax in zip(names, axes, strict=True):
            edges = np.histogram_bin_edges(np.r_[parts[name], nominal[name]], _BINS).tolist()
            ax.hist(nominal[name], edges, color=GREY, alpha=0.45, label="nominal optimum")
            ax.hist(parts[name], edges, color=BLUE, alpha=0.75, label="robust design")
            for end in goal.limits.get(name, ()):
                if abs(end - np.mean(edges)) < _IN_VIEW * np.ptp(edges):
                    ax.axvline(end, color=RED, label="limit")
            if name == goal.output and goal.target is not None:
                ax.axvline(goal.target, color=ORANGE, label="target")
            ax.set(xlabel=with_unit(name, units), yticks=[], title=_wanted(goal, name))
            ax.locator_params("x", nbins=4)
        axes[0].set_ylabel("parts")
        entries = {label: handle for ax in axes for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)}
        figure.legend(list(entries.values()), list(entries), loc="outside upper center", ncols=min(4, len(axes) + 1))
    return figure


def _wanted(goal: Goal, name: Hashable) -> str:
    """What is asked of an output. Its limit may lie too far from the parts to be drawn."""
    return f"Must be {limit}" if (limit := goal.in_words(name)) else "The goal" * (name == goal.output)
