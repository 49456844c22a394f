"""The rules that decide what one output's error bars are good for."""

from enum import Enum, IntEnum

import numpy as np

from emulate.validation.diagnostics.output import Diagnostics

SUSPECT_BELOW, INVALID_BELOW = 0.05, 0.001
MANY_RUNS = 20  # With this many runs, the coverage says enough to outweigh the joint test.
ABOUT_RIGHT = 0.8, 1.15  # Intervals with a `Diagnostics.stretch` in this range have about the right width.
_USABLE_COVERAGE, _LEAST_USABLE_STRETCH = 0.9, 0.5


class Risk(IntEnum):
    """The risk in trusting the error bars. It sets the colours, since a label does not say which way they err."""

    SOUND, CAUTIOUS, DOUBTFUL, UNSAFE = range(4)


class ErrorBars(Enum):
    """What an output's error bars were found to be, from best to worst.

    Attributes:
        label: The verdict that follows: "valid", "suspect" or "invalid".
        risk: The risk in trusting them.
        words: A few words for tables.
    """

    EXACT = "valid", Risk.SOUND, "exact"
    SOUND = "valid", Risk.SOUND, "hold"
    WIDE = "suspect", Risk.CAUTIOUS, "may be too wide"
    POINTWISE = "suspect", Risk.DOUBTFUL, "hold point by point"
    HETEROSCEDASTIC = "suspect", Risk.DOUBTFUL, "uneven"
    NARROW = "suspect", Risk.DOUBTFUL, "may be too narrow"
    UNTESTED = "suspect", Risk.DOUBTFUL, "untested"
    FAR_TOO_WIDE = "invalid", Risk.CAUTIOUS, "too wide (safe)"
    FAR_TOO_NARROW = "invalid", Risk.UNSAFE, "too narrow"
    CONTRADICTED = "invalid", Risk.UNSAFE, "contradicted"

    def __init__(self, label: str, risk: Risk, words: str) -> None:
        self.label, self.risk, self.words = label, risk, words

    @property
    def severity(self) -> int:
        return _SEVERITIES[self]

    @property
    def is_narrow(self) -> bool:
        return self in (ErrorBars.NARROW, ErrorBars.FAR_TOO_NARROW)


_SEVERITIES = {bars: place for place, bars in enumerate(ErrorBars)}


def assess_error_bars(d: Diagnostics, among: int = 1) -> ErrorBars:
    """Assess one output's error bars, with Bonferroni's correction for its being one `among` so many outputs."""
    bars = _on_average(d, among)
    is_mild = bars in (ErrorBars.SOUND, ErrorBars.POINTWISE, ErrorBars.WIDE)
    return ErrorBars.HETEROSCEDASTIC if is_mild and d.noise_varies_with(among) else bars


def _on_average(d: Diagnostics, among: int) -> ErrorBars:
    if d.contradicted:
        return ErrorBars.CONTRADICTED
    if d.held_out.blind_spot:
        return ErrorBars.UNTESTED
    if d.is_exact:
        return ErrorBars.EXACT
    p_value = d.p_value * among
    # Coverage may fall short of what is usable by one standard error.
    slack = np.sqrt(_USABLE_COVERAGE * (1 - _USABLE_COVERAGE) / len(d.errors))
    covers = d.coverage >= _USABLE_COVERAGE - slack
    if p_value >= SUSPECT_BELOW:
        return ErrorBars.NARROW if d.is_coverage_too_low and not covers else ErrorBars.SOUND
    if covers and len(d.errors) >= MANY_RUNS:  # Given enough runs, any real emulator fails an exact test.
        if d.is_overconfident or d.stretch >= ABOUT_RIGHT[0]:
            return ErrorBars.POINTWISE
        if d.stretch >= _LEAST_USABLE_STRETCH:
            return ErrorBars.WIDE
    if d.is_overconfident or (not covers and d.stretch > 1):
        return ErrorBars.FAR_TOO_NARROW if p_value < INVALID_BELOW else ErrorBars.NARROW
    return ErrorBars.FAR_TOO_WIDE if p_value < INVALID_BELOW else ErrorBars.WIDE
