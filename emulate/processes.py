"""Sharing long work among processes, for work that holds the interpreter's lock and so gains nothing from threads."""

import multiprocessing
import time
from collections.abc import Callable, Sequence
from math import ceil
from typing import TypeVar

import loky
import psutil

from emulate_support.progress import track

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_SECONDS_TO_START = 3.0  # A new process takes about this long to import the package and load its compiled code.
_BYTES_TO_START = 3e8
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def affordable_workers(bytes_each: float) -> int:
    """How many processes there are cores and memory for, if the work takes this much memory in each."""
    return max(1, min(loky.cpu_count(), int(0.7 * psutil.virtual_memory().available / (_BYTES_TO_START + bytes_each))))


def in_processes(
    work: Callable[[Item], Answer], items: Sequence[Item], workers: int, only_if_slow: bool, description: str = ""
) -> list[Answer]:
    """Do `work` on each item, in up to `workers` processes, and return the answers in the items' order.

    With `only_if_slow`, the first item is timed here, and processes start only if they would save more time than they
    take to start. The pool is loky's, which unlike the standard one needs no `__main__` guard in the user's script.
    A daemonic process, such as a worker of a `multiprocessing.Pool`, may have no children, so it does all the work.
    Each new process has one thread, because the others use the other cores.
    """
    steps, started = track(items, description), time.perf_counter()
    answers = [work(next(steps))] if only_if_slow and items else []
    rest = items[len(answers) :]
    seconds_saved = (time.perf_counter() - started) * (len(rest) - ceil(len(rest) / workers))
    if workers == 1 or multiprocessing.current_process().daemon or (only_if_slow and seconds_saved < _SECONDS_TO_START):
        return [*answers, *map(work, steps)]
    pool = loky.ProcessPoolExecutor(min(workers, len(rest)), env=_ONE_THREAD)
    try:
        futures = [pool.submit(work, item) for item in rest]
        return [*answers, *(future.result() for _, future in zip(steps, futures, strict=True))]
    finally:
        pool.shutdown(kill_workers=True)  # After an error or an interrupt, nothing waits for the other items.
