"""Sharing the folds among processes."""

import multiprocessing
import time
from collections.abc import Callable, Sequence
from math import ceil
from typing import TypeVar

import loky

from emulate_support.progress import track

Fold = TypeVar("Fold")
Answer = TypeVar("Answer")

_SECONDS_TO_START = 3.0  # A new process takes about this long to import the package and load its compiled code.
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def map_folds(work: Callable[[Fold], Answer], folds: Sequence[Fold], workers: int, only_if_slow: bool) -> list[Answer]:
    """Do `work` on each fold, in up to `workers` processes, and return the answers in the folds' order.

    With `only_if_slow`, the first fold is timed here, and processes start only if they would save more time than they
    take to start. The pool is loky's, which unlike the standard one needs no `__main__` guard in the user's script.
    A daemonic process, such as a worker of a `multiprocessing.Pool`, may have no children, so it does all the work.
    Each new process has one thread, because the others use the other cores.
    """
    steps, started = track(folds, "Cross-validating"), time.perf_counter()
    answers = [work(next(steps))] if only_if_slow else []
    rest = folds[len(answers) :]
    seconds_saved = (time.perf_counter() - started) * (len(rest) - ceil(len(rest) / workers))
    if workers == 1 or multiprocessing.current_process().daemon or (only_if_slow and seconds_saved < _SECONDS_TO_START):
        return [*answers, *map(work, steps)]
    pool = loky.ProcessPoolExecutor(min(workers, len(rest)), env=_ONE_THREAD)
    try:
        futures = [pool.submit(work, fold) for fold in rest]
        return [*answers, *(future.result() for _, future in zip(steps, futures, strict=True))]
    finally:
        pool.shutdown(kill_workers=True)  # After an error or an interrupt, nothing waits for the other folds.
