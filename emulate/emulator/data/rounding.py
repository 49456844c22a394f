"""How coarsely the numbers in a column were rounded."""

import numpy as np

from emulate.gp.arrays import Array

_MOST_DIGITS = 12
_FEWEST_SIGNIFICANT = 3  # fewer digits are a choice of round values, and no way of writing results


def rounding_steps(values: Array) -> Array:
    """For each value, the step of the fewest decimals or significant digits that all of them have. It is 0 if none."""
    magnitudes = np.floor(np.log10(np.where(values == 0, np.abs(values).max() or 1.0, np.abs(values))))
    by_decimals = (np.full(len(values), 10.0**-digits) for digits in range(_MOST_DIGITS - int(magnitudes.max())))
    by_digits = (10.0 ** (magnitudes + 1 - digits) for digits in range(_FEWEST_SIGNIFICANT, _MOST_DIGITS))
    found = [np.zeros(len(values))]
    for candidates in (by_decimals, by_digits):
        found += [steps for steps in candidates if np.abs(values / steps - np.rint(values / steps)).max() < 1e-3][:1]
    return np.max(found, axis=0)
