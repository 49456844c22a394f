"""The diagnostic plots of a classifier."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from scipy.special import bdtrik

from emulate.gp.arrays import Array, Indices, Mask
from emulate.plotting import BAND, BLUE, GREY, Figure, panels, short

_EDGES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)


def reliability_panels(chances: pd.DataFrame, codes: Indices) -> Figure:
    """The reliability diagram and the ROC curves. Of two classes the rarer is shown; more share one diagram."""
    counts = np.bincount(codes, minlength=chances.shape[1])
    shown = [int(counts[1] <= counts[0])] if len(counts) == 2 else list(range(len(counts)))
    given, happened = chances.to_numpy()[:, shown], codes[:, None] == np.array(shown)
    subject = f"“{short(chances.columns[shown[0]], 16)}”" if len(shown) == 1 else "a class"
    with panels(2, 2, (4.0, 3.3)) as (figure, (reliability, curves)):
        _reliability(reliability, given.ravel(), happened.ravel())
        reliability.set(xlabel=f"predicted chance of {subject}", ylabel="how often it happened")
        for code, own, truth in zip(shown, given.T, happened.T, strict=True):
            found = np.append(0, truth[np.argsort(-own)].cumsum())
            false = np.arange(len(found)) - found
            curves.plot(false / max(false[-1], 1), found / max(found[-1], 1), label=short(chances.columns[code]))
        curves.set(title="Telling the classes apart (ROC)", xlabel="other runs taken for it")
        curves.set_ylabel(f"runs of {subject} found")
        if len(shown) > 1:
            curves.legend(loc="lower right")
        for ax in (reliability, curves):
            ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, zorder=1.5)
            ax.xaxis.set_major_formatter(PercentFormatter(1))
            ax.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _reliability(ax: Axes, given: Array, happened: Mask) -> None:
    groups = pd.DataFrame({"given": given, "happened": happened}).groupby(np.digitize(given, _EDGES))
    (claimed, found), sizes = groups.mean().to_numpy().T, groups.size().to_numpy()
    low, high = np.ceil(np.nan_to_num(bdtrik([[0.025], [0.975]], sizes, claimed))).clip(0, sizes) / sizes
    ax.bar(claimed, high - low, 0.035, low, color=BAND)
    ax.use_sticky_edges = False
    ax.plot(claimed, found, "o", color=BLUE, markersize=5)
    # The groups crowd together at both ends, so their numbers go above and below by turns.
    for size, x, y, rise in zip(sizes, claimed, found, cycle((8, -9))):
        ax.annotate(f"{size:,}", (x, y), (0, rise), textcoords="offset points", fontsize=7, ha="center", va="center")
    ax.margins(0.07)
    ax.set_title("Reliability, with the number in each group")
