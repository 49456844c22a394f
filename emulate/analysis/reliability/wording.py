"""How chances are printed, so that one that is not resolved never appears as a figure."""

import math

NEGLIGIBLE = 1e-9
"""Once a chance is known to be below this, its size is of no interest."""
_RESOLVED = 10.0  # the greatest ratio of an interval's ends


def is_resolved(low: float, high: float) -> bool:
    """Whether a chance is known to within an order of magnitude, so that its estimate is worth printing."""
    return bool(high <= _RESOLVED * low)


def chance(value: float) -> str:
    """With enough digits to tell it from a certainty."""
    return f"{value:.3g}" if value < 0.99 or value == 1 else f"{value:.{2 - int(math.log10(1 - value))}g}"


def chance_with_interval(estimate: float, low: float, high: float) -> str:
    """'0.012 (0.011 to 0.014)', or only the limit that is known if the chance, or its complement, is not resolved."""
    if low == high:
        return chance(estimate)
    if estimate <= 0.5 and not is_resolved(low, high):
        return f"{'unresolved, ' * bool(high >= NEGLIGIBLE)}below {chance(high)}"
    if estimate > 0.5 and not is_resolved(1 - high, 1 - low):
        return f"{'unresolved, ' * bool(1 - low >= NEGLIGIBLE)}above {chance(low)}"
    return f"{chance(estimate)} ({chance(low)} to {chance(high)})"
