"""How many threads linear algebra may use."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_THREADS_PAY_FROM = 1000  # rows


def blas_threads_for(rows: int) -> AbstractContextManager[Any]:
    """One thread while working on small matrices, where NumPy's and SciPy's thread pools only get in the way."""
    return _controller().limit(limits=1, user_api="blas") if rows < _THREADS_PAY_FROM else nullcontext()


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (the controller sees only libraries that are loaded)

    return ThreadpoolController()
