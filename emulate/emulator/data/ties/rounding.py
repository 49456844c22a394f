"""How coarsely the numbers in a column were rounded."""

import numpy as np

from emulate.gp.arrays import Array, Mask

_MOST_DIGITS = 9
_FEWEST_SIGNIFICANT = 3  # fewer digits are a choice of round values, and no way of writing results
_FEWEST_VALUES = 4  # one value in ten ends in a zero by chance


def rounding_steps(values: Array) -> Array:
    """For each of some distinct values, the step of the last decimal or significant digit. It is 0 if there is none."""
    magnitudes = np.floor(np.log10(np.where(values == 0, np.abs(values).max() or 1.0, np.abs(values))))
    by_decimals = [np.full(len(values), 10.0**-digits) for digits in range(_MOST_DIGITS - int(magnitudes.max()))]
    by_digits = [10.0 ** (magnitudes + 1 - digits) for digits in range(_FEWEST_SIGNIFICANT, _MOST_DIGITS)]
    for ends_here in (_all_end_here, _many_end_here):
        coarsest = [next((s for s in kind if ends_here(values / s)), None) for kind in (by_decimals, by_digits)]
        if found := [steps * _is_whole(values / steps) for steps in coarsest if steps is not None]:
            return np.max(found, axis=0)
    return np.zeros(len(values))


def _all_end_here(multiples: Array) -> bool:
    return bool(_is_whole(multiples).all())


def _many_end_here(multiples: Array) -> bool:
    """Whether clearly more values end on this digit than on the next. Runs that were added later may be unrounded."""
    before, here, after = _is_whole(np.outer([0.1, 1, 10], multiples)).sum(axis=1).tolist()
    return bool(here - before >= max(_FEWEST_VALUES, after - here))


def _is_whole(numbers: Array) -> Mask:
    return np.abs(numbers - np.rint(numbers)) < 1e-5
