"""The diagnostic plots of a curve or a field."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from emulate.gp.arrays import Array, Indices
from emulate.plotting import BAND, BLUE, GREY, INK, RED, Figure, panels, short
from emulate.validation.diagnostics.field import FieldDiagnostics
from emulate.validation.held_out.forecasts import LEVEL
from emulate.validation.plots.output import error_band

_MOST_DRAWN = 1500  # The marks of more outputs would only overlap.


def along_outputs(field: FieldDiagnostics) -> Figure:
    """The error over the spread, and the coverage, along the outputs."""
    with panels(2, 2, (4.5, 2.6)) as (figure, (errors, coverage)):
        for ax in (errors, coverage):
            at, drawn = _axis(ax, field)
        inexact = np.where(field.inexact, 1.0, np.nan)[drawn]
        errors.plot(at, field.relative[drawn] * inexact, color=BLUE, **_style(field))
        errors.set_title("Typical error, over the spread between runs")
        errors.set_ylim(bottom=0)
        errors.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
        coverage.axhspan(*field.pooled.coverage_range, color=BAND, linewidth=0)
        coverage.axhline(LEVEL, color=GREY, linewidth=0.8)
        coverage.plot(at, field.coverage[drawn] * inexact, color=BLUE, **_style(field))
        coverage.plot(
            at[field.undercovered[drawn]],
            field.coverage[drawn][field.undercovered[drawn]],
            ".",
            color=RED,
            markersize=3,
        )
        coverage.set_title("Runs inside their 95% intervals")
        coverage.set_ylim(min(0.6, field.coverage.min() - 0.03), 1.02)
        coverage.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


def example_runs(field: FieldDiagnostics) -> Figure:
    """The best, the median and the worst run: above as they are, and below as standardized errors."""
    forecasts, held_out = field.forecasts, field.pooled.held_out
    order = np.argsort(((forecasts.errors / np.where(field.spread > 0, field.spread, np.inf)) ** 2).mean(axis=1))
    rows = {order[len(order) // 2]: "Median", order[0]: "Best", order[-1]: "Worst"}
    shown = [row for row in order if row in rows]
    with panels(2 * len(shown), len(shown), (3.0, 2.2), sharex=True) as (figure, axes):
        for row, top, bottom in zip(shown, axes, axes[len(shown) :], strict=False):
            top.set_title(f"{rows[row]}: {short(held_out.named(np.array([row])), 24)}")
            at, drawn = _axis(top, field)
            names = ("low", "high", "predicted", "simulated", "standardized")
            low, high, predicted, simulated, errors = (getattr(forecasts, name)[row, drawn] for name in names)
            top.fill_between(at, low, high, color=BAND, linewidth=0, step="mid", label="95% interval")
            top.plot(at, predicted, color=BLUE, label="predicted", **_style(field))
            top.plot(at, simulated, color=INK, label="simulated", linewidth=0.7, **_style(field))
            top.ticklabel_format(axis="y", scilimits=(-3, 4))
            error_band(bottom, field.pooled)
            bottom.plot(at, errors * field.inexact[drawn], color=INK, linewidth=0.7, **_style(field))
        axes[len(shown)].set_ylabel("standardized error")
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def _axis(ax: Axes, field: FieldDiagnostics) -> tuple[Array, Indices]:
    """Where the outputs that are drawn go along the axis, and which they are."""
    count = len(field.outputs)
    index = np.arange(count, dtype=float) if field.index is None else field.index
    drawn = np.argsort(index, kind="stable")[np.unique(np.linspace(0, count - 1, _MOST_DRAWN).astype(int))]
    ax.locator_params(nbins=5)
    if field.index is None:
        ticks = [0, count // 2, count - 1]
        ax.set_xticks(ticks, [short(field.outputs[tick].output, 14) for tick in ticks])
    return index[drawn], drawn


def _style(field: FieldDiagnostics) -> dict[str, Any]:
    """Only outputs with an index form a line."""
    return {"linestyle": "", "marker": ".", "markersize": 3} if field.index is None else {}
