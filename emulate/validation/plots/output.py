"""The diagnostic plots. In each, a shaded band shows where a sound emulator would put 95% of the marks."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.special import ndtri

from emulate.emulator.model.draws.joint import student_scales
from emulate.gp.arrays import Array, Mask
from emulate.plotting import (
    BAND,
    BLUE,
    FEW_MARKS,
    GREEN,
    GREY,
    INK,
    ORANGE,
    RED,
    Figure,
    Units,
    canvas,
    mark_style,
    panels,
    positions,
    short,
    with_unit,
)
from emulate.validation.diagnostics.output import Diagnostics
from emulate.validation.held_out.forecasts import LEVEL, LEVELS
from emulate.validation.verdict.decision import SummaryRow
from emulate_support.errors import InputError

DECISION_MARKS: dict[str, dict[str, Any]] = {
    "use": {"color": GREEN, "marker": "o"},
    "use with care": {"color": ORANGE, "marker": "^"},
    "untested": {"color": GREY, "marker": "s"},
    "do not use": {"color": RED, "marker": "D"},
}
_MOST_INPUTS = 24
_MOST_NAMED_OUTPUTS = 24


def diagnostic_panels(d: Diagnostics, units: Units) -> Figure:
    """Predicted against simulated, with the diagnostics beside it."""
    _require_runs(d)
    has_joint_test = bool(d.mahalanobis.expected)
    with panels(6 if has_joint_test else 4, 3 if has_joint_test else 2, (3.0, 2.5)) as (figure, axes):
        _predicted_against_simulated(axes[0], d, units)
        _errors_against_predicted(axes[1], d, units)
        _standardized(axes[2], d, d.forecasts.predicted)
        _name_extremes(axes[2], d)
        axes[2].set(title="Errors against error bars", xlabel=f"predicted {with_unit(d.output, units)}")
        axes[2].set_ylabel("standardized error")
        for ax in axes[:3]:
            ax.locator_params(nbins=5)
        _coverage(axes[3], d)
        if has_joint_test:
            _pivoted(axes[4], d)
            _quantiles(axes[5], d)
    return figure


def against_inputs(d: Diagnostics, units: Units) -> Figure:
    """Standardized errors against each input, or against those most related to their size if there are very many."""
    _require_runs(d)
    points = d.held_out.points
    names = list(points.columns)
    if len(names) > _MOST_INPUTS:
        associations = np.abs((points - points.mean()).T @ np.abs(d.forecasts.standardized))
        names = [name for name in names if name in associations.nlargest(_MOST_INPUTS).index]
    columns = {5: 3, 6: 3, 9: 3}.get(len(names), min(len(names), 4))  # These leave few panels empty.
    size = min(9 / columns, 4.5), 2.2 if len(names) <= 4 else 1.6 if len(names) <= 8 else 1.2
    with panels(len(names), columns, size, sharey=True) as (figure, axes):
        for name, ax in zip(names, axes, strict=True):
            _standardized(ax, d, positions(ax.xaxis, d.held_out.x[name]))
            ax.set_xlabel(with_unit(name, units))
        figure.supylabel("standardized error", fontsize=9)
    return figure


def _require_runs(d: Diagnostics) -> None:
    if not len(d.errors):
        raise InputError(f"No held-out run tested {d.output!r}, so there is nothing to draw. Add runs that give it.")


def across_outputs(rows: Mapping[Hashable, SummaryRow]) -> Figure:
    """Each output's relative error, marked by its decision, and its coverage.

    The coverage has plain marks, since it is only one of the things that a decision rests on.
    """
    errors, coverage = np.array([(row.relative_rmse, row.coverage) for row in rows.values()]).T
    low, high = np.array([row.coverage_range for row in rows.values()]).T
    decisions, names = np.array([str(row.decision) for row in rows.values()]), list(rows)
    at, are_many = np.arange(len(names)), len(names) > _MOST_NAMED_OUTPUTS
    style: dict[str, Any] = {"linestyle": "", "markersize": 2.5 if are_many else 5.5}
    with canvas(9, 3.8 if are_many else 1.2 + 0.2 * len(names)) as figure:
        first, second = figure.subplots(2, 1, sharex=True) if are_many else figure.subplots(1, 2, sharey=True)
        if are_many:
            second.fill_between(at, low, high, color=BAND, linewidth=0)
            first.set_ylim(0, 1.08 * np.nan_to_num(errors).max() or 1)
            ticks = np.linspace(0, len(names) - 1, 6).astype(int)
            second.set_xticks(ticks, [short(names[tick]) for tick in ticks])
        else:
            second.barh(at, high - low, 0.8, low, color=BAND)
            second.use_sticky_edges = False
            first.hlines(at, 0, errors, color=BAND, linewidth=2)
            first.set_yticks(at, map(short, names))
            first.set_ylim(len(names) - 0.4, -0.6)
        (second.axhline if are_many else second.axvline)(LEVEL, color=GREY, linewidth=0.8)
        order = slice(None, None, 1 if are_many else -1)
        for label, mark in DECISION_MARKS.items():
            if (those := decisions == label).any():
                first.plot(*(at[those], errors[those])[order], label=label, **style, **mark)
        second.plot(*(at, coverage)[order], marker="o", color=INK, **style)
        for ax in (first, second):
            (ax.yaxis if are_many else ax.xaxis).set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
            ax.locator_params("y" if are_many else "x", nbins=6, steps=[1, 2, 5, 10])
        first.set_title("Typical error, as a share of the output's range")
        second.set_title("Runs inside their 95% intervals")
        figure.legend(*first.get_legend_handles_labels(), loc="outside lower left", ncols=len(DECISION_MARKS))
    return figure


def _marks(ax: Axes, x: Array, y: Array, inside: Mask) -> None:
    """Mark the runs. Among many, the misses are drawn underneath, or they would hide the rest."""
    ax.plot(x[inside], y[inside], "o", color=BLUE, zorder=2.1 if len(x) > FEW_MARKS else 2, **mark_style(len(x)))
    ax.plot(x[~inside], y[~inside], "D", color=RED, **mark_style(len(x)))


def _predicted_against_simulated(ax: Axes, d: Diagnostics, units: Units) -> None:
    simulated, predicted = d.forecasts.simulated, d.forecasts.predicted
    ends = [min(simulated.min(), predicted.min()), max(simulated.max(), predicted.max())]
    ax.plot(ends, ends, color=GREY, linewidth=0.8)
    if len(simulated) <= FEW_MARKS:
        ax.vlines(simulated, d.forecasts.low, d.forecasts.high, color=BLUE, alpha=0.35, linewidth=1)
    _marks(ax, simulated, predicted, d.covered())
    ax.set(title="Predicted against simulated", xlabel=f"simulated {with_unit(d.output, units)}", ylabel="predicted")


def _errors_against_predicted(ax: Axes, d: Diagnostics, units: Units) -> None:
    predicted = d.forecasts.predicted
    ax.axhline(0, color=GREY, linewidth=0.8)
    for limit in () if d.tolerance is None else (-d.tolerance, d.tolerance):
        ax.axhline(limit, color=INK, linewidth=0.8, linestyle="--")
    _marks(ax, predicted, d.errors, d.covered())
    title = "Errors" if d.tolerance is None else "Errors, and the tolerance (dashed)"
    ax.set(title=title, xlabel=f"predicted {with_unit(d.output, units)}", ylabel="simulated minus predicted")


def _standardized(ax: Axes, d: Diagnostics, x: Array) -> None:
    errors = np.zeros(len(x)) if d.is_exact else d.forecasts.standardized
    error_band(ax, d)
    _marks(ax, x, errors, d.covered())


def _name_extremes(ax: Axes, d: Diagnostics) -> None:
    """Label the runs with the lowest and the highest standardized error, if their intervals miss them."""
    x, errors = d.forecasts.predicted, d.forecasts.standardized
    extremes = np.unique([errors.argmin(), errors.argmax()])
    for row in extremes[~d.covered()[extremes]]:
        left = x[row] > (x.min() + x.max()) / 2
        place: dict[str, Any] = {"xytext": (-5 if left else 5, 0), "ha": "right" if left else "left", "va": "center"}
        name = short(d.held_out.named(np.array([row])), 20)
        ax.annotate(name, (x[row], errors[row]), textcoords="offset points", fontsize=7, **place)


def error_band(ax: Axes, d: Diagnostics) -> None:
    ax.axhspan(-d.critical_value(), d.critical_value(), color=BAND, linewidth=0)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.update_datalim([(0, -3), (0, 3)], updatex=False)  # The band's edges must show.


def _coverage(ax: Axes, d: Diagnostics) -> None:
    ax.fill_between(LEVELS, *d.coverage_ranges.T, color=BAND, linewidth=0)
    ax.plot(LEVELS, LEVELS, color=GREY, linewidth=0.8)
    ax.plot(LEVELS, [d.covered(level).mean() for level in LEVELS], "o-", color=BLUE)
    ax.set(title="Coverage of the intervals", xlabel="share that they claim to hold", ylabel="share that they hold")
    ax.set_xticks([0.5, 0.68, 0.8, LEVEL])
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))


def _pivoted(ax: Axes, d: Diagnostics) -> None:
    errors = d.forecasts.joint.pivoted
    error_band(ax, d)
    _marks(ax, np.arange(1.0, len(errors) + 1), errors, np.abs(errors) <= d.critical_value())
    ax.set(title="Pivoted Cholesky errors", xlabel="pivot: far from other runs, then near", ylabel="pivoted error")
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))


def _quantiles(ax: Axes, d: Diagnostics) -> None:
    errors, rng = np.sort(d.forecasts.joint.pivoted), np.random.default_rng(0)
    expected = ndtri((np.arange(len(errors)) + 0.5) / len(errors))
    draws = np.sort(rng.standard_normal((500, len(errors)))) * student_scales(d.forecasts.dof, 500, rng)[:, None]
    low, middle, high = np.quantile(draws, [0.025, 0.5, 0.975], axis=0)
    ax.fill_between(expected, low, high, color=BAND, linewidth=0)
    ax.plot(expected, middle, color=GREY, linewidth=0.8)
    ax.plot(expected, errors, "o", color=BLUE, **mark_style(len(errors)))
    ax.set(title="Shape of the errors (QQ plot)", xlabel="normal quantile", ylabel="pivoted error, sorted")
