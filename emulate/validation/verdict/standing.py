"""The rules that decide what one output's error bars are good for."""

from enum import Enum, IntEnum

import numpy as np
from scipy.special import ndtri

from emulate.validation.diagnostics.output import Diagnostics

SUSPECT_BELOW, INVALID_BELOW = 0.05, 0.001
MANY_RUNS = 30  # from here on, coverage says enough to outweigh the joint test
ABOUT_RIGHT = 0.8, 1.15  # of `Diagnostics.stretch`
_USABLE_COVERAGE, _LEAST_USABLE_STRETCH = 0.9, 0.5


class Risk(IntEnum):
    """Of trusting the error bars. It sets the colours, as the verdict's label does not say which way they err."""

    SOUND, CAUTIOUS, DOUBTFUL, UNSAFE = range(4)


class Standing(Enum):
    """From best to worst: the verdict's label, the risk, and a few words for tables."""

    EXACT = "valid", Risk.SOUND, "exact"
    SOUND = "valid", Risk.SOUND, "hold"
    WIDE = "suspect", Risk.CAUTIOUS, "may be too wide"
    POINTWISE = "suspect", Risk.DOUBTFUL, "hold point by point"
    UNEVEN = "suspect", Risk.DOUBTFUL, "uneven"
    NARROW = "suspect", Risk.DOUBTFUL, "may be too narrow"
    FAR_TOO_WIDE = "invalid", Risk.CAUTIOUS, "too wide (safe)"
    FAR_TOO_NARROW = "invalid", Risk.UNSAFE, "too narrow"
    CONTRADICTED = "invalid", Risk.UNSAFE, "contradicted"

    def __init__(self, label: str, risk: Risk, words: str) -> None:
        self.label, self.risk, self.words = label, risk, words

    @property
    def severity(self) -> int:
        return list(Standing).index(self)

    @property
    def is_narrow(self) -> bool:
        return self in (Standing.NARROW, Standing.FAR_TOO_NARROW)


def standing(d: Diagnostics, among: int = 1) -> Standing:
    """Judge one output, allowing for chance `among` so many (by Bonferroni's rule, so however they are related)."""
    found = _standing_on_average(d, among)
    could_be_uneven = found in (Standing.SOUND, Standing.POINTWISE, Standing.WIDE)
    return Standing.UNEVEN if could_be_uneven and d.noise_varies_with(among) else found


def _standing_on_average(d: Diagnostics, among: int) -> Standing:
    p_value = d.p_value * among
    if d.contradicted:
        return Standing.CONTRADICTED
    if d.is_exact:
        return Standing.EXACT
    # Coverage may fall short of what is usable by one standard error, or by as much as the least of `among` would.
    slack = -ndtri(0.16 / among) * np.sqrt(_USABLE_COVERAGE * (1 - _USABLE_COVERAGE) / len(d.errors))
    covers = d.coverage >= _USABLE_COVERAGE - slack
    if p_value >= SUSPECT_BELOW:
        return Standing.NARROW if d.is_coverage_too_low and not covers else Standing.SOUND
    if covers and len(d.errors) >= MANY_RUNS:  # enough runs expose any real emulator
        if d.is_overconfident or d.stretch >= ABOUT_RIGHT[0]:
            return Standing.POINTWISE
        if d.stretch >= _LEAST_USABLE_STRETCH:
            return Standing.WIDE
    if d.is_overconfident or (not covers and d.stretch > 1):
        return Standing.FAR_TOO_NARROW if p_value < INVALID_BELOW else Standing.NARROW
    return Standing.FAR_TOO_WIDE if p_value < INVALID_BELOW else Standing.WIDE
