"""The diagnostic plots of a curve or a field."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from emulate.emulator.curves import Curve
from emulate.emulator.data.gaps import mean_of_known
from emulate.gp.arrays import Array, Indices
from emulate.plotting import BAND, BLUE, GREY, INK, Figure, Units, curve_axis, panels, short, with_curve_unit
from emulate.validation.diagnostics.field import FieldDiagnostics
from emulate.validation.diagnostics.output import Diagnostics
from emulate.validation.held_out.forecasts import LEVEL
from emulate.validation.plots.output import DECISION_MARKS, error_band

_MOST_DRAWN = 1500  # The marks of more outputs would only overlap.


def along_outputs(field: FieldDiagnostics, decisions: Sequence[str], along: str | None) -> Figure:
    """The error over the spread, marked where the decision is not "use", and the coverage, along the outputs."""
    with panels(2, 2, (4.5, 2.8)) as (figure, (errors, coverage)):
        for ax in (errors, coverage):
            at, drawn = _axis(ax, field.curve, field.outputs, along), _drawn(field.curve)
        inexact = np.where(field.inexact, 1.0, np.nan)[drawn]
        errors.plot(at, field.relative[drawn] * inexact, color=BLUE, **_style(field.curve))
        for label, mark in DECISION_MARKS.items():
            if label != "use" and (those := np.array(decisions)[drawn] == label).any():
                errors.plot(at[those], field.relative[drawn][those], linestyle="", markersize=3, label=label, **mark)
                errors.legend()
        errors.set_title("Typical error, over the spread between runs")
        errors.set_ylim(bottom=0)
        errors.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
        coverage.axhspan(*field.pooled.coverage_range, color=BAND, linewidth=0)
        coverage.axhline(LEVEL, color=GREY, linewidth=0.8)
        coverage.plot(at, field.coverage[drawn] * inexact, color=BLUE, **_style(field.curve))
        coverage.set_title("Runs inside their 95% intervals")
        coverage.set_ylim(min(0.6, field.coverage.min() - 0.03), 1.02)
        coverage.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


def example_runs(curve: Curve, outputs: Sequence[Diagnostics], units: Units, along: str | None) -> Figure:
    """The best, the median and the worst run: above as they are, and below as standardized errors."""
    drawn, held_out = _drawn(curve), outputs[0].held_out.whole
    names, chosen = ("low", "high", "predicted", "simulated", "standardized"), [outputs[column] for column in drawn]
    low, high, predicted, simulated, errors = (
        np.transpose([d.held_out.padded(getattr(d.forecasts, name)) for d in chosen]) for name in names
    )
    errors, spans = errors * [not d.is_exact for d in chosen], np.array([d.span or np.inf for d in chosen])
    misses = mean_of_known((((simulated - predicted) / spans) ** 2).T)
    order = np.argsort(misses)[: max(np.count_nonzero(misses >= 0), 1)]  # A run that lacks the curve sorts last.
    rows = {order[len(order) // 2]: "Median", order[0]: "Best", order[-1]: "Worst"}
    shown = [row for row in order if row in rows]
    with panels(2 * len(shown), len(shown), (3.0, 2.2), sharex=True) as (figure, axes):
        for row, top, bottom in zip(shown, axes, axes[len(shown) :], strict=False):
            top.set_title(f"{rows[row]}: {short(held_out.named(np.array([row])), 24)}")
            at = _axis(bottom, curve, outputs, along)
            top.fill_between(at, low[row], high[row], color=BAND, linewidth=0, label="95% interval")
            top.plot(at, predicted[row], color=BLUE, label="predicted", **_style(curve))
            top.plot(at, simulated[row], color=INK, label="simulated", linewidth=0.7, **_style(curve))
            top.ticklabel_format(axis="y", scilimits=(-3, 4))
            error_band(bottom, outputs[0])
            bottom.plot(at, errors[row], color=INK, linewidth=0.7, **_style(curve))
        axes[0].set_ylabel(with_curve_unit(curve.name, outputs[0].output, units))
        axes[len(shown)].set_ylabel("standardized error")
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def _drawn(curve: Curve) -> Indices:
    """The positions among the curve's outputs of those that are drawn, in their order along it."""
    order = np.arange(len(curve.columns)) if curve.index is None else np.argsort(curve.index, kind="stable")
    return order[np.unique(np.linspace(0, len(order) - 1, _MOST_DRAWN).astype(int))]


def _axis(ax: Axes, curve: Curve, outputs: Sequence[Diagnostics], along: str | None) -> Array:
    """Label the axis, and give the places on it of the outputs that are drawn."""
    if curve.index is not None:
        curve_axis(ax, curve.index, curve.name, along)
        return curve.index[_drawn(curve)]
    ticks = [0, len(outputs) // 2, len(outputs) - 1]
    ax.set_xticks(ticks, [short(outputs[tick].output, 14) for tick in ticks])
    return _drawn(curve).astype(float)


def _style(curve: Curve) -> dict[str, Any]:
    """Only outputs with an index form a line."""
    return {"linestyle": "", "marker": ".", "markersize": 3} if curve.index is None else {}
