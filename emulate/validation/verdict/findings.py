"""A verdict's figures, in plain sentences."""

from collections.abc import Sequence

import numpy as np

from emulate.display import number
from emulate.notices import counted, listing
from emulate.validation.diagnostics.field import FieldDiagnostics
from emulate.validation.diagnostics.mahalanobis import Mahalanobis
from emulate.validation.diagnostics.output import Diagnostics
from emulate.validation.verdict.error_bars import ABOUT_RIGHT, MANY_RUNS, ErrorBars, Risk


def percent(share: float) -> str:
    """Two figures, or as many more as it takes not to round up to 100%."""
    if np.isnan(share):
        return "-"
    if 0.995 <= share < 1:
        return f"{np.floor(1e4 * share) / 100:g}%"
    return f"{100 * share:.0f}%" if abs(share) >= 0.1 else f"{100 * share:.2g}%"


def size(value: float, figures: int = 3) -> str:
    """With this many significant figures."""
    return "-" if np.isnan(value) else number(float(f"{value:.{figures}g}"))


def chance(p_value: float) -> str:
    return f"p = {p_value:.2g}" if p_value >= 1e-4 else "p < 0.0001"


def coverage(d: Diagnostics) -> tuple[str, str]:
    """The coverage that was found and the range expected of it, as text. Very many runs get a decimal place."""
    found, low, high = (f"{share:.{int(len(d.errors) >= 1000)}%}" for share in (d.coverage, *d.coverage_range))
    return found, f"{low} to {high}"


def error_size(d: Diagnostics) -> str:
    if not len(d.errors):
        return "The error is unknown, since no held-out run could test this output."
    if d.held_out.blind_spot:
        return f"The error at new points is unknown. At the held-out runs its RMSE was {size(d.held_out_rmse)}."
    worst, (low, high) = int(np.abs(d.errors).argmax()), d.rmse_interval
    is_raised = d.held_out.method != "validation runs" and size(d.rmse) != size(d.held_out_rmse)
    text = f"The typical error (RMSE) {'at new points may be about' if is_raised else 'is'} {size(d.rmse)}"
    text += f", which is {percent(d.relative_rmse)} of the output's range." if d.span else "."
    if not d.is_exact:
        text += f" Its 95% interval is {size(low)} to {size(high)}."
    if is_raised:
        text += f" It was {size(d.held_out_rmse)} at the held-out runs, where the emulator is surer than elsewhere."
    if not d.is_exact:
        text += f" The largest error is {size(abs(d.errors[worst]))}, in {d.held_out.named(np.array([worst]))}."
    if d.q2 > 0:
        text += f" The emulator explains {'only ' * (d.q2 < 0.7)}{percent(d.q2)} of the variation between these runs."
    elif d.q2 <= 0:
        text += " The emulator predicts these runs no better than their average would."
    return text


def error_sizes(outputs: Sequence[Diagnostics]) -> str:
    ranked = sorted((d for d in outputs if d.relative_rmse >= 0), key=lambda d: d.relative_rmse)
    if not ranked:
        return ""
    least, most = (f"{percent(d.relative_rmse)} for {d.output}" for d in (ranked[0], ranked[-1]))
    poor = [d.output for d in outputs if d.q2 < 0.7]
    text = f"As a share of each output's range, the typical error (RMSE) goes from {least} to {most}."
    return text + (f" The emulator explains under 70% of the variation in {listing(poor, 3)}." if poor else "")


def field_error_size(field: FieldDiagnostics) -> str:
    if field.pooled.held_out.blind_spot:
        return ""
    worst = int(field.relative.argmax())
    return (
        f"Over the {len(field.outputs):,} outputs, the typical error (RMSE) is {percent(field.typical_error)} of the "
        f"spread between runs (their standard deviation). At worst it is {percent(field.relative[worst])}, for "
        f"{field.outputs[worst].output}, where the RMSE is {size(field.rmse[worst])}."
    ) + " Where the runs hardly differ, a tenth of the greatest spread is used." * field.curve.is_aligned


def field_error_bars(field: FieldDiagnostics) -> str:
    pooled, test = field.pooled, field.pooled.mahalanobis
    held, expected = coverage(pooled)
    text = (
        f"The 95% intervals hold {held} of all the values. Related outputs err together, so they "
        f"count as {counted(len(pooled.errors), 'run')} of one output, for which {expected} is expected."
    )
    if test.expected:
        text += f" The median output has {_distance(test)}."
    if field.undercovered.any():
        least = field.least_covered
        text += (
            f" The intervals hold too few runs for {counted(int(field.undercovered.sum()), 'output')}, down to "
            f"{percent(field.coverage[least])} for {field.outputs[least].output}."
        )
    return text


def tolerance(d: Diagnostics) -> str:
    if d.tolerance is None or d.held_out.blind_spot:
        return ""
    finding = "Met. The RMSE is within" if d.within_tolerance else "Missed. The RMSE is above"
    share = percent(float(np.mean(np.abs(d.errors) <= d.tolerance)))
    return f"{finding} the tolerance of {number(d.tolerance)}. Of the single errors, {share} are within it."


def tolerances(outputs: Sequence[Diagnostics]) -> str:
    given = [d for d in outputs if d.tolerance is not None and not d.held_out.blind_spot]
    if missed := [d.output for d in given if not d.within_tolerance]:
        return f"Missed by {len(missed)} of {counted(len(given), 'output')}: {listing(missed, 5)}."
    return f"Met for {listing((d.output for d in given), 3)}." if given else ""


def error_bars(d: Diagnostics, bars: ErrorBars) -> str:
    if not len(d.errors):
        return ""
    (held, expected), test, count = coverage(d), d.mahalanobis, len(d.errors)
    text = (
        f"The 95% intervals hold {d.covered().sum():,} of {counted(count, 'run')} ({held}), "
        f"where a sound emulator would hold {expected}."
    )
    if bars.label != "valid" and count >= MANY_RUNS and not ABOUT_RIGHT[0] < d.stretch < ABOUT_RIGHT[1]:
        text += f" To hold just 95% they would have to be {d.stretch:.2g} times as wide."
    elif bars.risk is Risk.CAUTIOUS:
        text += f" The errors are {d.standardized_rms:.2g} of the size that the emulator expected."
    if test.expected:
        subject = "All the errors" if test.expected == count else f"The errors of {test.expected:,.0f} runs"
        text += f" {subject} together give {_distance(test)}."
    if censored := int(d.forecasts.censored.sum()):
        text += f" Runs at a declared bound ({censored:,}) are left out of that joint test."
    return text


def tally(outputs: Sequence[Diagnostics], found: Sequence[ErrorBars]) -> str:
    """Count the outputs by what their error bars were `found` to be."""
    counts = [
        f"{each.words} for {counted(found.count(each), 'output')}" for each in reversed(ErrorBars) if each in found
    ]
    coverages = [d.coverage for d in outputs if len(d.errors)] or [np.nan]
    return (
        f"Allowing for the number of outputs: {'; '.join(counts)}. The 95% intervals hold "
        f"{percent(float(np.mean(coverages)))} of the runs on average, and {percent(min(coverages))} at the least."
    )


def _distance(test: Mahalanobis) -> str:
    return (
        f"a Mahalanobis distance of {number(test.distance)}, where {number(test.low)} to {number(test.high)} is "
        f"expected ({chance(test.p_value)})"
    )
