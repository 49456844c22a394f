"""The array types used throughout."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]


def row_blocks(rows: int, width: int, entries: int = 2**18) -> list[slice]:
    """Cut `rows` rows of `width` entries into slices of about `entries` entries; at least one, even if empty."""
    step = max(1, entries // max(1, width))
    return [slice(start, min(start + step, rows)) for start in range(0, max(rows, 1), step)]
