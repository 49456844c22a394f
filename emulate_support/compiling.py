"""Compiling hot loops, for this package and those above it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache

from emulate_support.progress import working

# Wrappers that nothing would call take time to compile.
_FOR_PYTHON: dict[str, Any] = {"no_cfunc_wrapper": True}
_FOR_COMPILED: dict[str, Any] = _FOR_PYTHON | {"no_cpython_wrapper": True, "forceinline": True, "error_model": "numpy"}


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


class _Notice(event.Listener):
    """Says on the line of progress why a first call is slow. Numba sends no event when it loads from the cache."""

    def __init__(self) -> None:
        self.dispatchers: set[Any] = set()  # the user's own functions are none of our business
        self._open: list[working] = []  # Numba compiles on one thread at a time, but one function may need another.

    def on_start(self, compilation: event.Event) -> None:
        if compilation.data["dispatcher"] in self.dispatchers:
            self._open.append(working("Compiling for first use", remark=True))
            self._open[-1].__enter__()

    def on_end(self, compilation: event.Event) -> None:
        if compilation.data["dispatcher"] in self.dispatchers:
            self._open.pop().__exit__()


_notice = _Notice()
event.register("numba:compile", _notice)


def njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Numba's `njit`, cached on disk where possible. With Numba's own `cache=True`, a full disk fails the call."""

    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher: Any = numba.njit(**_FOR_PYTHON, **options)(function)
        with suppress(RuntimeError):  # Numba raises this when it finds no folder that it can write to.
            dispatcher._cache = _OptionalCache(function)
        _notice.dispatchers.add(dispatcher)
        return dispatcher

    return compiled


def inner(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """For a function that only compiled ones call. It becomes part of each, and so is quicker to compile."""
    return numba.njit(**_FOR_COMPILED, **options)
