"""Checking runs against the inputs that a space holds fixed."""

import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from designs.inputs import Fixed
from designs.space import Space
from emulate.notices import listing

_ROUNDING = 1e-5  # a table may give a number to six digits
_BEYOND = 0.25  # of the runs' spread. Even a small design comes this near the end of a range.


def other_fixed_value(runs: pd.DataFrame, space: Space) -> str | None:
    """Words such as "k = 2, but k is fixed at 5", if the runs say nothing about the value at which an input is fixed.

    An input that the runs vary may be fixed anywhere within their range.
    """
    for name, item in zip(space.names, space.inputs, strict=True):
        if isinstance(item, Fixed) and name in runs and len(values := runs[name].dropna().infer_objects()):
            if is_numeric_dtype(values) and not is_bool_dtype(values) and not isinstance(item.value, str):
                low, high = values.min(), values.max()
                margin = _BEYOND * (high - low) + _ROUNDING * abs(item.value)
                is_covered = low - margin <= item.value <= high + margin
            else:  # a spreadsheet turns True into the text TRUE
                is_covered = str(item.value).casefold() in {str(value).casefold() for value in values}
            if not is_covered:
                return f"{name} = {listing(values.unique(), 3)}, but {name} is fixed at {item.value}"
    return None
