"""Running one program in its folder, and ending it together with everything that it started."""

import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from emulate_support.errors import InputError

STDOUT, STDERR = "stdout.log", "stderr.log"
_IDENTITY = ".process"
_POLL_SECONDS = 0.1
_KILLS = {getattr(signal, name) for name in ("SIGHUP", "SIGINT", "SIGKILL", "SIGTERM") if hasattr(signal, name)}


class Interrupted(Exception):
    """A run was stopped from outside, which says nothing about its inputs: it is still pending."""


def run_program(command: Sequence[str], folder: Path, time_limit: float | None, is_wanted: Callable[[], bool]) -> int:
    """Run to the end and give the exit status. Raises `TimeoutError` or `Interrupted` otherwise."""
    deadline = time.monotonic() + (time_limit or float("inf"))
    with (folder / STDOUT).open("wb") as stdout, (folder / STDERR).open("wb") as stderr:
        try:
            process = subprocess.Popen(
                command, cwd=folder, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, start_new_session=True
            )
        except OSError as error:
            raise InputError(
                f"Cannot start {command[0]!r}: {error.strerror}. Check the command; a script needs its interpreter "
                "before it, or a #! line and permission to execute."
            ) from None
    try:
        with suppress(OSError, psutil.Error):  # only `end_abandoned` needs this
            (folder / _IDENTITY).write_text(json.dumps(_identity(process.pid)))
        while process.poll() is None and time.monotonic() < deadline and is_wanted():
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
    finally:
        if cut_short := process.poll() is None:
            _end_tree(process.pid)
        status = process.wait()
    if cut_short and status:  # a program that succeeded just before it was to be killed still counts
        raise TimeoutError if time.monotonic() >= deadline else Interrupted("stopped")
    if -status in _KILLS or status - 128 in _KILLS:  # the second is how a wrapper script reports it
        raise Interrupted("killed from outside: by a user, a scheduler, or for lack of memory")
    return status


def end_abandoned(folder: Path) -> None:
    """End the program that a killed worker left running in this folder, if that was on this machine."""
    with suppress(OSError, ValueError, psutil.Error):
        identity = json.loads((folder / _IDENTITY).read_text())
        if identity == _identity(identity["pid"]):
            _end_tree(identity["pid"])


def _identity(pid: int) -> dict[str, object]:
    return {"host": socket.gethostname(), "pid": pid, "started": psutil.Process(pid).create_time()}  # pids are reused


def _end_tree(pid: int) -> None:
    """Kill a process, its process group and its descendants.

    Both are needed: a descendant may have left the group, and a member of the group may have lost its parent.
    """
    family = []
    with suppress(psutil.Error):
        leader = psutil.Process(pid)
        family = [leader, *leader.children(recursive=True)]
    if os.name == "posix":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
    for member in family:
        with suppress(psutil.Error):
            member.kill()
