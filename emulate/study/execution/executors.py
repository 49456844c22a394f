"""Where runs happen: in local processes, or on a Dask cluster. Both are `concurrent.futures` executors."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any
from weakref import WeakSet

import loky
import psutil

from emulate.shell import WINDOWS
from emulate_support.errors import InputError

_working = threading.Lock()  # held in a local worker while it has a task
_QUIET_SECONDS = 5.0  # how long a cluster may be without workers before the user is told
_watched: WeakSet[Executor] = WeakSet()


@contextmanager
def open_executor(
    workers: int | None = None, scheduler: str | None = None, given: Executor | None = None
) -> Iterator[Executor]:
    """The executor that is `given`, or else the Dask cluster at the address `scheduler`, or else local processes.

    There are `workers` of those, by default one for each core.
    """
    if given is not None:
        with _telling_of_no_workers(given):
            yield given
        return
    if scheduler is None:
        with _LocalProcesses(workers, initializer=_start_worker, initargs=(os.getpid(),)) as executor:
            yield executor
        return
    if find_spec("distributed") is None:
        raise InputError("A scheduler's address needs Dask: install emulate[cluster].")
    from distributed import Client

    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {scheduler} ({error}). Check that it runs there.") from None
    with client, _telling_of_no_workers(cluster := client.get_executor(pure=False)):
        yield cluster


def is_dask(executor: Executor) -> bool:
    return type(executor).__module__.startswith("distributed.")


@contextmanager
def _telling_of_no_workers(executor: Any) -> Iterator[None]:
    """Say when a Dask cluster has no workers. Its jobs may be queued for hours, so that is no reason to give up."""
    if not is_dask(executor) or executor in _watched:
        yield
        return
    ended = threading.Event()
    _watched.add(executor)
    threading.Thread(target=_watch_cluster, args=(executor._client, ended), daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        _watched.discard(executor)


def _watch_cluster(client: Any, ended: threading.Event) -> None:
    # This is logged, as a warning could not be seen: Python shows each only once, and a study silences them.
    log, has_told = logging.getLogger("emulate"), False
    while not ended.wait(_QUIET_SECONDS):
        with suppress(Exception):  # if the scheduler itself is lost, the runs report that
            if (is_empty := not client.nthreads()) and not has_told:
                log.warning(
                    "The Dask cluster has no workers, so the runs are waiting. Its jobs may be queued, or may have "
                    "reached their time limit: start more, or stop with Ctrl-C. Finished runs are stored."
                )
            elif has_told and not is_empty:
                log.warning("The Dask cluster has workers now.")
            has_told = is_empty


class _LocalProcesses(loky.ProcessPoolExecutor):
    """Processes that outlive a killed driver just long enough to finish and store the run in hand.

    Unlike the standard library's, loky's do not run the user's script again as they start.
    """

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(_work, fn, *args, **kwargs)


def _work(task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with _working:
        return task(*args, **kwargs)


def _start_worker(driver: int) -> None:
    # Only the driver acts on Ctrl-C or a closed terminal. The handler does nothing, rather than being SIG_IGN, because
    # simulators would inherit that.
    for name in ("SIGINT", "SIGHUP", "SIGBREAK"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: None)
    threading.Thread(target=_watch, args=(driver,), daemon=True).start()


def _watch(driver: int) -> None:
    """End this worker once the driver has died and the run in hand is stored."""
    with suppress(psutil.Error):
        process = psutil.Process(driver)  # on Windows, `os.getppid` goes on naming a parent that has died
        while process.is_running() and (WINDOWS or process.status() != psutil.STATUS_ZOMBIE):
            time.sleep(0.1)
    with _working:
        os._exit(0)
