"""Where runs happen: in local processes, or on a Dask cluster. Both are `concurrent.futures` executors."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import loky

from emulate_support.errors import InputError

_working = threading.Lock()  # held in a local worker while it has a task


@contextmanager
def open_executor(workers: int | None = None, scheduler: str | None = None) -> Iterator[Executor]:
    """The Dask cluster at the address `scheduler`, or else `workers` local processes, by default one for each core."""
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
    with client:
        yield client.get_executor(pure=False)


def is_dask(executor: Executor) -> bool:
    return type(executor).__module__.startswith("distributed.")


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
    for name in ("SIGINT", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: None)
    threading.Thread(target=_watch, args=(driver,), daemon=True).start()


def _watch(driver: int) -> None:
    """End this worker once the driver has died and the run in hand is stored."""
    while os.getppid() == driver:
        time.sleep(0.1)
    with _working:
        os._exit(0)
