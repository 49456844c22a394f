"""Which runs have which outputs. A gap is an output that a run lacks, and is NaN in a table of values."""

import numpy as np

from emulate.gp.arrays import Array, Indices, Mask


def whole_rows(values: Array) -> Mask:
    """Marks the runs that have every one of these columns."""
    return np.asarray(~np.isnan(values).any(axis=1))


def by_pattern(values: Array) -> list[Indices]:
    """The columns in sets that have their gaps in the same runs. The sets with the fewest gaps come first."""
    sets: dict[bytes, list[int]] = {}
    gaps = np.isnan(values)
    for column in np.argsort(gaps.sum(axis=0), kind="stable").tolist():
        sets.setdefault(gaps[:, column].tobytes(), []).append(column)
    return [np.array(columns) for columns in sets.values()]


def spans(values: Array) -> Array:
    """Each column's range over the runs that have it, or NaN if none has."""
    return np.asarray(np.fmax.reduce(values, axis=0) - np.fmin.reduce(values, axis=0))


def mean_of_known(values: Array) -> Array:
    """Each column's mean over the runs that have it, or NaN if none has."""
    counts = (~np.isnan(values)).sum(axis=0)
    return np.asarray(np.nansum(values, axis=0) / np.where(counts, counts, np.nan))


def padded(values: Array, rows: Mask, filler: float = np.nan) -> Array:
    """The values, which are those of the marked `rows`, with the filler in all other rows."""
    if rows.all():
        return values
    whole = np.full((len(rows), *values.shape[1:]), filler)
    whole[rows] = values
    return whole
