"""Calling a function in a process that outlives its caller, so that a run survives the death of its Dask worker."""

import multiprocessing
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import psutil

from emulate.study.simulators.processes import DETACHED, Interrupted

_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def call_detached(task: Callable[..., object], *arguments: Any) -> None:
    """Wait for the call to end, and raise what it raised."""
    ended = subprocess.run(
        [sys.executable, "-m", __spec__.name],
        input=pickle.dumps((task, arguments)),
        stdout=subprocess.PIPE,
        env=_without_dask_defaults(),
        **DETACHED,
    )
    if ended.returncode:
        raise Interrupted("its worker was lost")
    if ended.stdout:
        raise pickle.loads(ended.stdout)


def _without_dask_defaults() -> dict[str, str]:
    """This worker's environment, less the limits of one thread that Dask sets wherever the user has set none.

    They would hold a parallel solver to one core. The user's own are those with which the worker's parent was started.
    """
    starter = multiprocessing.parent_process() or multiprocessing.current_process()
    try:
        chosen = psutil.Process(starter.pid).environ()
    except psutil.Error:
        return dict(os.environ)
    imposed = [name for name in _THREAD_LIMITS if os.environ.get(name) == "1" and name not in chosen]
    return {name: value for name, value in os.environ.items() if name not in imposed}


def main() -> None:
    task, arguments = pickle.load(sys.stdin.buffer)
    try:
        task(*arguments)
    except Exception as error:
        pickle.dump(error, sys.stdout.buffer)


if __name__ == "__main__":
    main()
