"""The array types used throughout, and the checks on users' arrays."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from emulate.threads import in_parallel
from emulate_support.errors import InputError

Array: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]

LARGE_BLOCK = 2**19
"""The size of a block whose entries are cheap to compute. With smaller blocks, threads mostly wait for the GIL."""


def row_blocks(rows: int, width: int, entries: int = 2**18) -> list[slice]:
    """Cut `rows` rows of `width` entries into slices of about `entries` entries; at least one, even if empty."""
    step = max(1, entries // max(1, width))
    return [slice(start, min(start + step, rows)) for start in range(0, max(rows, 1), step)]


def by_rows(work: Callable[[slice], Array], shape: tuple[int, int], width: int, entries: int = 2**18) -> Array:
    """An array of this `shape`, from the answers of `work` for each of the `row_blocks`, found on several cores."""
    if shape[0] * width <= entries:  # Without this shortcut, a one-point prediction takes 1.4 times as long.
        return work(slice(0, shape[0]))
    answers = np.empty(shape)
    in_parallel(lambda rows: np.copyto(answers[rows], work(rows)), row_blocks(shape[0], width, entries))
    return answers


def as_points(x: Any, inputs: int | None = None) -> Array:
    """A user's points as rows. A vector is one input's values."""
    points = _finite_columns(x, "x")
    if inputs is not None and points.shape[1] != inputs:
        raise InputError(f"The points have {points.shape[1]} inputs, but the runs have {inputs}. Give a row per point.")
    return points


def as_runs(x: Any, y: Any) -> tuple[Array, Array]:
    points, outputs = as_points(x), _finite_columns(y, "y")
    if len(points) != len(outputs) or not len(points):
        raise InputError(f"x has {len(points)} rows and y has {len(outputs)}. Give one row of each for every run.")
    return points, outputs


def _finite_columns(values: Any, name: str) -> Array:
    try:
        array = np.array(values, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error
    if array.ndim not in (1, 2):
        raise InputError(f"{name} must be a vector or a matrix with a row per point, but has shape {array.shape}.")
    array = array[:, None] if array.ndim == 1 else array
    if not np.isfinite(array).all():
        row, column = np.argwhere(~np.isfinite(array))[0]
        raise InputError(f"{name} is {array[row, column]} in row {row}, column {column}. Correct or drop that row.")
    return array
