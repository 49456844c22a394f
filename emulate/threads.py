"""Using several cores.

Work is cut into the same pieces for any number of threads, and BLAS is held to one thread meanwhile. So the results do
not depend on the number of threads, and BLAS's own threads never compete with these.
"""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ContextDecorator, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Answer = TypeVar("Answer")

THREADS_PAY_FROM = 1000  # BLAS's own threads slow down work on matrices with fewer rows than this.
_MOST_THREADS = 8  # More threads than this mostly wait for the interpreter's lock.
_BATCH = 64
_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
_is_in_pool = ContextVar("is_in_pool", default=False)


class _SerialBlas(ContextDecorator):
    """A context in which BLAS has one thread. It may be nested or shared; the last to leave restores the settings."""

    def __init__(self) -> None:
        self._lock, self._depth = threading.Lock(), 0
        self._before: list[int] = []
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._depth:
                self._before = [library.get_num_threads() for library in _libraries()]
                for library in _libraries():
                    library.set_num_threads(1)
            self._depth += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._depth -= 1
            if self._depth:
                return
            for library, threads in zip(_libraries(), self._before, strict=True):
                library.set_num_threads(threads)
            pool, self._pool = self._pool, None
        if pool:
            pool.shutdown(cancel_futures=True)

    def forget_threads(self) -> None:
        """Start afresh in a forked child, which inherits none of its parent's threads."""
        self._lock, self._pool = threading.Lock(), None

    def cores(self) -> int:
        """How many cores BLAS was allowed before this context began.

        A worker process uses one unless the environment says otherwise, as other workers use the other cores.
        """
        settings = [int(value) for name in _SETTINGS if (value := os.environ.get(name, "")).isdecimal()]
        most = _MOST_THREADS if settings or not multiprocessing.parent_process() else 1
        return min(most, os.cpu_count() or 1, *self._before, *settings)

    def pool(self) -> ThreadPoolExecutor | None:
        """A pool with a thread for each of the `cores`, or None if that is one."""
        with self._lock:
            if not self._pool and (threads := self.cores()) > 1:
                self._pool = ThreadPoolExecutor(threads, "emulate", _is_in_pool.set, (True,))
            return self._pool


serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas.forget_threads)


def in_parallel(work: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
    """Apply `work` to each item on several threads, which helps if it releases the GIL. Nested calls are serial."""
    with serial_blas:
        pool = serial_blas.pool() if len(items) > 1 and not _is_in_pool.get() else None
        return list(pool.map(work, items) if pool else map(work, items))


def in_batches(work: Callable[[Item], Answer], items: Sequence[Item]) -> Iterator[Answer]:
    """`in_parallel`, for answers that are too large to hold all at once."""
    for start in range(0, len(items), _BATCH):
        yield from in_parallel(work, items[start : start + _BATCH])


def allowed_cores() -> int:
    """How many cores a call may keep busy."""
    with serial_blas:
        return serial_blas.cores()


def blas_threads_for(rows: int) -> AbstractContextManager[Any]:
    """One thread while working on small matrices, where NumPy's and SciPy's thread pools only get in the way."""
    return serial_blas if rows < THREADS_PAY_FROM else nullcontext()


@cache
def _libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  (the controller sees only libraries that are loaded)

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
