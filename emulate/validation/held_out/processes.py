"""Sharing the folds among processes."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

import loky
from threadpoolctl import threadpool_limits

from emulate_support.progress import track

Fold = TypeVar("Fold")
Answer = TypeVar("Answer")

_WORTH_PROCESSES = 6.0  # seconds of work; starting them takes about three


def each_fold(work: Callable[[Fold], Answer], folds: Sequence[Fold], workers: int, only_if_slow: bool) -> list[Answer]:
    """`work` on each fold, in up to `workers` processes. With `only_if_slow`, the first fold shows if they would pay.

    This process is one of them, so no time is lost while the others start.
    """
    steps, answers = track(range(len(folds)), "Cross-validating"), {}
    if only_if_slow:
        started = time.perf_counter()
        answers[next(steps)] = work(folds[0])
        workers = workers if (time.perf_counter() - started) * (len(folds) - 1) > _WORTH_PROCESSES else 1
    others = min(workers, len(folds) - len(answers)) - 1
    if not others:
        return [*answers.values(), *(work(folds[at]) for at in steps)]
    # Unlike the standard pool, loky's needs no guard in the user's script. It would claim folds before it can start
    # on them, so a thread for each process hands them over singly, and those still waiting can be taken back.
    pool, porters = loky.ProcessPoolExecutor(others), ThreadPoolExecutor(others)
    try:
        offered = {
            at: porters.submit(lambda fold: pool.submit(_on_one_core, work, fold).result(), folds[at])
            for at in range(len(answers), len(folds))
        }
        for at in steps:
            if offered[at].cancel():
                answers[at] = _on_one_core(work, folds[at])
            if at == len(folds) - 1:  # while the bar still shows
                wait(offered[at] for at in offered.keys() - answers.keys())
        return [answers[at] if at in answers else offered[at].result() for at in range(len(folds))]
    finally:
        porters.shutdown(wait=False, cancel_futures=True)
        pool.shutdown(kill_workers=True)


def _on_one_core(work: Callable[[Fold], Answer], fold: Fold) -> Answer:
    """The other processes have the rest."""
    with threadpool_limits(1):
        return work(fold)
