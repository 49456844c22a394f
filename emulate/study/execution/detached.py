"""Calling a function in a process that outlives its caller, so that a run survives the death of its Dask worker."""

import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from emulate.study.simulators.processes import Interrupted


def call_detached(task: Callable[..., object], *arguments: Any) -> None:
    """Wait for the call to end, and raise what it raised."""
    ended = subprocess.run(
        [sys.executable, "-m", __spec__.name],
        input=pickle.dumps((task, arguments)),
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    if ended.returncode:
        raise Interrupted("its worker was lost")
    if ended.stdout:
        raise pickle.loads(ended.stdout)


def main() -> None:
    task, arguments = pickle.load(sys.stdin.buffer)
    try:
        task(*arguments)
    except Exception as error:
        pickle.dump(error, sys.stdout.buffer)


if __name__ == "__main__":
    main()
