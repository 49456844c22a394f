"""Handing pending runs to workers, and following them until each is stored or is known to be still pending."""

import signal
import sys
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from emulate.study.execution.detached import call_detached
from emulate.study.execution.executors import is_dask
from emulate.study.execution.store import RunRecord
from emulate.study.execution.worker import Busy, Worker
from emulate.study.simulators.processes import Interrupted, Killed
from emulate.study.simulators.simulator import Inputs
from emulate_support.progress import track

Pending = dict[int, tuple[Inputs, RunRecord | None]]  # each run's inputs, and the result that it would replace

_WAKE_SECONDS = 0.2  # On Windows, Ctrl-C does not end a wait that has no time limit.


def make_all(worker: Worker, pending: Pending, executor: Executor) -> dict[int, str]:
    """Make the runs, and give the reason for each that did not finish."""
    # Workers go on only while this file exists, so deleting it stops them on any machine.
    lease = worker.store.folder / "locks" / f"{uuid.uuid4().hex}.lease"
    lease.touch()
    reasons: dict[int, str] = {}
    futures: dict[Future[None], int] = {}
    make: Callable[..., None] = partial(call_detached, worker.make) if is_dask(executor) else worker.make
    # A first kill ends the command, so that the user can see to its cause. If runs are killed after that too, it is
    # the simulator's habit, and they are tried again at once until they finish or count as failed.
    insist, wait = worker.store.has_kills(worker.code), False
    try:
        while pending:
            futures = {executor.submit(make, run, *pending[run], lease.exists, wait): run for run in pending}
            again, completed = {}, _as_completed(list(futures))
            for _ in track(range(len(futures)), "Running the simulator"):
                # While a finished future is held, Dask makes its task again whenever its worker is lost.
                run = futures.pop(future := next(completed))
                try:
                    future.result()
                except Exception as error:
                    if (isinstance(error, Busy) and not wait) or (isinstance(error, Killed) and insist):
                        again[run] = pending[run]
                    else:
                        reasons[run] = _why_interrupted(error)
            pending, wait = again, True  # runs that another process has in hand come last, and are waited for
    except BrokenExecutor as error:
        return dict.fromkeys(pending, _why_interrupted(error)) | reasons
    finally:
        lease.unlink(missing_ok=True)
        for future in futures:
            future.cancel()
    return reasons


def make_here(worker: Worker, run: int, inputs: Inputs, replacing: RunRecord | None) -> None:
    """Make one run in this process. SIGTERM, by which a scheduler pre-empts a job, ends the simulator too.

    The handlers only take note. An exception could come between any two steps, and leave the simulator running.
    """
    received: list[int] = []
    stops = [stop for stop in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(stop) != signal.SIG_IGN]
    handlers = {stop: signal.signal(stop, lambda number, _: received.append(number)) for stop in stops}
    try:
        worker.make(run, inputs, replacing, lambda: not received, wait=True)
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        if signal.SIGINT in received:
            raise KeyboardInterrupt from None
        if received:
            sys.exit(128 + signal.SIGTERM)


def _as_completed(futures: list[Future[None]]) -> Iterator[Future[None]]:
    """Like `concurrent.futures.as_completed`, but it wakes often enough to notice Ctrl-C."""
    done: SimpleQueue[Future[None]] = SimpleQueue()
    while futures:
        futures.pop().add_done_callback(done.put)
    while True:
        with suppress(Empty):
            yield done.get(timeout=_WAKE_SECONDS)


def _why_interrupted(error: Exception) -> str:
    """The reason, if the error leaves a run pending and lets the others go on. Any other error is raised."""
    if isinstance(error, Interrupted | OSError):
        return getattr(error, "strerror", None) or str(error)
    lost_by_dask = type(error).__name__ in ("KilledWorker", "FutureCancelledError")  # Dask may not be installed
    if lost_by_dask or isinstance(error, BrokenExecutor | CancelledError):
        return "its worker was lost"
    raise error
