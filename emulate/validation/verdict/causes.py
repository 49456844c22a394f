"""From the pattern of the errors to their likely cause, after Bastos and O'Hagan (2009) and the MUCM toolkit."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from emulate.gp.arrays import Array
from emulate.validation.diagnostics.associations import significant_correlations
from emulate.validation.diagnostics.output import Diagnostics
from emulate.validation.verdict.error_bars import ErrorBars

_VERY_ACCURATE = 0.005  # This is an RMSE, as a share of the output's range.


class Cause(NamedTuple):
    """A likely cause of a failed validation.

    Attributes:
        finding: What the errors show.
        remedy: What to do about it.
        may_be_jump: Whether a jump in the output could give the same errors.
        doubts_the_runs: Whether the held-out runs may be at fault, as with wrong units, and not the emulator.
    """

    finding: str
    remedy: str = ""
    may_be_jump: bool = False
    doubts_the_runs: bool = False


def likely_causes(d: Diagnostics, bars: ErrorBars) -> list[Cause]:
    if bars.label == "valid" or bars is ErrorBars.UNTESTED or not len(d.errors):
        return []
    if bars is ErrorBars.CONTRADICTED:
        finding = (
            f"An earlier run has the same inputs as {d.contradicted}, but another result. The simulator is random or "
            "has changed, or depends on an input that the emulator lacks."
        )
        return [Cause(finding, "Find out which. If it is random, fit again with estimated noise.")]
    heteroscedastic = [_heteroscedastic_noise(subject)] if (subject := d.noise_varies_with()) else []
    if bars is ErrorBars.HETEROSCEDASTIC:
        return heteroscedastic
    has_far_misses = bars is ErrorBars.POINTWISE and d.standardized_rms > 1
    is_narrow = d.is_overconfident or bars.is_narrow or has_far_misses
    return heteroscedastic + (_narrow_bars(d) if is_narrow else [_wide_bars(d)])


def _narrow_bars(d: Diagnostics) -> list[Cause]:
    """The two likeliest causes of narrow error bars. If the runs themselves are in doubt, that alone is given."""
    checks = _extrapolation, _one_sign, _stray_runs, _region, _scale, _short_range_variation
    found = [cause for check in checks if (cause := check(d))]
    if not found:
        return [Cause("The simulator varies more, at least in places, than the training runs revealed.")]
    return found[: 1 if found[0].doubts_the_runs else 2]


def _heteroscedastic_noise(subject: str) -> Cause:
    return Cause(
        f"The size of the errors changes with {subject}, but the emulator has one level of noise everywhere.",
        'Fit again with noise="varying" (--noise varying).',
    )


def _wide_bars(d: Diagnostics) -> Cause:
    early, late = _pivot_sizes(d)
    if late < early / 2:
        return Cause("The simulator is smoother over short distances than the emulator assumes.")
    if d.forecasts.censored.any():
        return Cause("The output rests at its bound in part of the space, where it is easier to predict.")
    if np.all(d.held_out_rmse < _VERY_ACCURATE * d.span):
        return Cause("This is common with a very smooth output, whose errors fall faster than its error bars do.")
    return Cause(
        "The emulator expects more variation than these runs show. Its training runs may be too few to settle that, "
        "or one sharp feature may have widened the error bars everywhere."
    )


def _extrapolation(d: Diagnostics) -> Cause | None:
    outside, missed = d.held_out.outside, ~d.covered()
    if outside.all():
        finding = "Every run lies outside the range of the training runs."
        return Cause(finding, "Check that the inputs are in the same units.", doubts_the_runs=True)
    if not missed.any() or outside[missed].mean() < max(0.5, 2 * outside.mean()):
        return None
    return Cause(
        "Most of the misses lie outside the range of the training runs.", "Stay inside that range, or add runs beyond."
    )


def _stray_runs(d: Diagnostics) -> Cause | None:
    squares = d.forecasts.standardized**2
    worst = np.argsort(-squares)[: min(3, len(squares) // 8)]
    worst = worst[squares[worst] > max(16.0, squares.max() / 10)]
    if not len(worst) or squares[worst].sum() < 0.6 * squares.sum():
        return None
    runs = d.held_out.named(worst)
    return Cause(
        f"Most of the misfit comes from {runs}: a faulty run, or a sharp feature that the other runs do not show.",
        f"Check {runs}; if the simulator was right, add runs nearby.",
        may_be_jump=True,
    )


def _one_sign(d: Diagnostics) -> Cause | None:
    errors = d.forecasts.standardized
    if len(errors) < 8 or abs(np.sign(errors).mean()) < 0.75:
        return None
    return Cause(
        f"Nearly all the predictions are too {'low' if np.median(errors) > 0 else 'high'}: the regression mean is "
        "wrong, or these runs come from a different version of the simulator.",
        "Check that all runs used the same settings and units.",
        doubts_the_runs=d.coverage <= 0.1,
    )


def _region(d: Diagnostics) -> Cause | None:
    found = significant_correlations(np.abs(d.forecasts.standardized), d.held_out.points)
    if found.empty:
        return None
    name = found.abs().idxmax()
    is_numeric = d.held_out.x[name].dtype.kind in "fiu"
    where = f"at {'high' if found[name] > 0 else 'low'} values of {name}" if is_numeric else f"at some levels of {name}"
    return Cause(
        f"The misses gather {where}: the simulator behaves differently there.", f"Add runs {where}.", may_be_jump=True
    )


def _scale(d: Diagnostics) -> Cause | None:
    found = significant_correlations(np.abs(d.forecasts.standardized), pd.DataFrame(d.forecasts.predicted))
    if found.empty:
        return None
    return Cause(
        f"The misses gather where the output is {'large' if found.iloc[0] > 0 else 'small'}.",
        "A transform of the output, such as log or boxcox, may help.",
    )


def _short_range_variation(d: Diagnostics) -> Cause | None:
    early, late = _pivot_sizes(d)
    if late <= 1.5 * early:
        return None
    return Cause(
        "The late pivoted errors are the large ones: the simulator is rougher over short distances than the "
        "emulator assumes, or has some noise.",
        "Try a rougher kernel or estimated noise.",
    )


def _pivot_sizes(d: Diagnostics) -> Array:
    """The root mean square of the first and the second half of the pivoted errors, if there are enough to tell."""
    if d.mahalanobis.expected < 2:
        return np.ones(2)
    return np.sqrt([np.mean(half**2) for half in np.array_split(d.forecasts.joint.pivoted, 2)])
