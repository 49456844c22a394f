"""Compiling hot loops, for this package and those above it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache


class _OptionalCache(FunctionCache):
    """Numba's disk cache, except that a failure to read or write it only costs a compilation."""

    @contextmanager
    def _guard_against_spurious_io_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError:
            # Numba writes the index before the code. Left alone, the index could name an older version's code.
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()


def njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Numba's `njit`, cached on disk where possible. With Numba's own `cache=True`, a full disk fails the call."""

    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher: Any = numba.njit(**options)(function)
        with suppress(RuntimeError):  # Numba raises this when it finds no folder that it can write to.
            dispatcher._cache = _OptionalCache(function)
        return dispatcher

    return compiled
