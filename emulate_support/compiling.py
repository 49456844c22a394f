"""Compiling hot loops, for this package and those above it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Numba's `njit`, cached on disk wherever that can be written. Numba's own `cache=True` is fatal elsewhere."""

    def compiled(function: Callable[..., Any]) -> Any:
        with suppress(RuntimeError):
            return numba.njit(cache=True, **options)(function)
        return numba.njit(**options)(function)

    return compiled
