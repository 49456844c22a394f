"""How coarsely the numbers in a column were rounded."""

import numpy as np

from emulate.gp.arrays import Array

_MOST_DIGITS = 9
_FEWEST_SIGNIFICANT = 3  # fewer digits are a choice of round values, and no way of writing results
_FEWEST_VALUES = 4  # one value in ten ends in a zero by chance


def rounding_steps(values: Array) -> Array:
    """For each of some distinct values, the step of the last decimal or significant digit. It is 0 if there is none."""
    magnitudes = np.floor(np.log10(np.where(values == 0, np.abs(values).max() or 1.0, np.abs(values))))
    by_decimals = (np.full(len(values), 10.0**-digits) for digits in range(_MOST_DIGITS - int(magnitudes.max())))
    by_digits = (10.0 ** (magnitudes + 1 - digits) for digits in range(_FEWEST_SIGNIFICANT, _MOST_DIGITS))
    found = [np.zeros(len(values))]
    for candidates in (by_decimals, by_digits):
        found += [steps for steps in candidates if _were_rounded(values / steps)][:1]
    return np.max(found, axis=0)


def _were_rounded(multiples: Array) -> bool:
    """Whether all values end by this digit, or clearly more end on it than on the next: later runs may be unrounded."""
    scaled = np.outer([0.1, 1, 10], multiples)
    before, here, after = (np.abs(scaled - np.rint(scaled)) < 1e-5).sum(axis=1).tolist()
    return bool(here == len(multiples) or here - before >= max(_FEWEST_VALUES, after - here))
