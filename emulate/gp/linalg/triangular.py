"""Cholesky factors and their inverses, on several cores. Matrices are in Fortran order, and only their upper
triangles count.

SciPy's Python wrappers of BLAS and LAPACK hold the interpreter's lock and copy parts of matrices, so the same
routines are called here through the C entry points that SciPy publishes.
"""

import ctypes
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from numba.extending import get_cython_function_address

from emulate.gp.arrays import Array
from emulate.threads import in_parallel
from emulate_support.compiling import njit

_STRIP = 128  # Large matrices are shared among the threads in strips of this many columns.
_STRIPS_FROM = 900  # A matrix with fewer rows than this is not cut into strips.


def factorize(matrix: Array) -> Array:
    """Overwrite A with U, where A = U'U. A matrix in C order is copied first."""
    matrix = np.asfortranarray(matrix, dtype=float)

    def solve(done: slice, strip: slice) -> None:
        solve_in_place(matrix[done, done], matrix[done, strip], transposed=True)

    def update(done: slice, strip: slice) -> None:
        between, depth, width = slice(done.stop, strip.start), _length(done), _length(strip)
        left, right = matrix[done, between], matrix[done, strip]
        _blas("dgemm", b"T", b"N", _length(between), width, depth, -1.0, left, right, 1.0, matrix[between, strip])
        _blas("dsyrk", b"U", b"T", width, depth, -1.0, right, 1.0, matrix[strip, strip])

    for done in _strips(len(matrix), 0, 2 * _STRIP):
        failed_at = _lapack("dpotrf", b"U", _length(done), matrix[done, done])
        if failed_at or not np.isfinite(matrix[done.stop - 1, done.stop - 1]):
            row = done.start + (failed_at or _length(done))
            raise np.linalg.LinAlgError(f"The covariance of the runs is not positive definite (row {row}).")
        if done.stop < len(matrix):
            for step in solve, update:
                in_parallel(partial(step, done), _strips(len(matrix), done.stop)[::-1])
    return matrix


def invert_factor(upper: Array) -> Array:
    """U^-1, with zeros below the diagonal if U has them. It may overwrite U."""
    if len(upper) < _STRIPS_FROM:
        _lapack("dtrtri", b"U", b"N", len(upper), upper)
        return upper
    inverse = np.eye(len(upper), order="F")

    def solve(strip: slice) -> None:
        solve_in_place(upper[: strip.stop, : strip.stop], inverse[: strip.stop, strip])

    in_parallel(solve, _strips(len(upper))[::-1])
    return inverse


def invert_from_factor(upper: Array) -> Array:
    """Overwrite U with (U'U)^-1."""
    if len(upper) < _STRIPS_FROM:
        _lapack("dpotri", b"U", len(upper), upper)
        return upper
    inverse = invert_factor(upper)

    def multiply(strip: slice) -> None:
        above, width, depth = slice(0, strip.start), _length(strip), len(upper) - strip.start
        left, right = inverse[above, strip.start :], inverse[strip, strip.start :]
        _blas("dgemm", b"N", b"T", strip.start, width, depth, 1.0, left, right, 0.0, upper[above, strip])
        _blas("dsyrk", b"U", b"N", width, depth, 1.0, right, 0.0, upper[strip, strip])

    in_parallel(multiply, _strips(len(upper)))
    return upper


def solve_in_place(upper: Array, columns: Array, transposed: bool = False) -> Array:
    """Overwrite B with U^-1 B, or U^-T B."""
    _blas("dtrsm", b"L", b"U", b"T" if transposed else b"N", b"N", *columns.shape, 1.0, upper, columns)
    return columns


def multiply_in_place(rows: Array, upper: Array, transposed: bool = False) -> Array:
    """Overwrite B, which is in C order, with BU, or BU'."""
    if len(rows) == 1 and not transposed:  # By dtrmm, a one-point prediction takes 1.3 to 2.2 times as long.
        return _row_times(rows, upper.T)
    _blas("dtrmm", b"L", b"U", b"N" if transposed else b"T", b"N", *rows.T.shape, 1.0, upper, rows.T)
    return rows


@njit(nogil=True, fastmath={"contract", "reassoc"})
def _row_times(row: Array, transposed: Array) -> Array:
    for column in range(len(transposed) - 1, -1, -1):
        total = 0.0
        for position in range(column + 1):
            total += row[0, position] * transposed[column, position]
        row[0, column] = total
    return row


def _strips(size: int, start: int = 0, width: int = _STRIP) -> list[slice]:
    width = width if size >= _STRIPS_FROM else size
    return [slice(first, min(first + width, size)) for first in range(start, size, width)]


def _length(strip: slice) -> int:
    return int(strip.stop - strip.start)


def _lapack(name: str, *arguments: bytes | int | Array) -> int:
    """The routine's `info`."""
    info = ctypes.c_int()
    _routine("lapack", name)(*_pointers(arguments), ctypes.byref(info))
    return info.value


def _blas(name: str, *arguments: bytes | int | float | Array) -> None:
    if all(argument.size for argument in arguments if isinstance(argument, np.ndarray)):
        _routine("blas", name)(*_pointers(arguments))


def _pointers(arguments: tuple[bytes | int | float | Array, ...]) -> list[object]:
    """As Fortran takes them. A matrix stands for itself and its leading dimension."""
    pointers: list[object] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            (rows, columns), (down, across) = argument.shape, argument.strides
            if argument.dtype != float or (rows > 1 and down != 8) or (columns > 1 and across < 8 * rows):
                raise ValueError("BLAS needs a matrix of doubles in Fortran order.")
            pointers += ctypes.c_void_p(argument.ctypes.data), ctypes.byref(ctypes.c_int(max(across // 8, rows)))
        elif isinstance(argument, bytes):
            pointers.append(argument)
        else:
            number = ctypes.c_int(argument) if isinstance(argument, int) else ctypes.c_double(argument)
            pointers.append(ctypes.byref(number))
    return pointers


@cache
def _routine(library: str, name: str) -> Callable[..., None]:
    return ctypes.CFUNCTYPE(None)(get_cython_function_address(f"scipy.linalg.cython_{library}", name))
