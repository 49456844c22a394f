"""Running one program in its folder, and ending it together with everything that it started."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from emulate.shell import WINDOWS, join_command, with_program_ending
from emulate_support.errors import InputError

STDOUT, STDERR = "stdout.log", "stderr.log"
_IDENTITY = ".process"
_POLL_SECONDS = 0.1
# A scheduler that ends a job signals its processes one by one. The worker waits this long for its own turn.
_SECONDS_TO_SIGNAL_ALL = 1.0

# The options that keep Ctrl-C and a closed terminal from a new process, and the exit statuses of a killed one.
if sys.platform == "win32":
    DETACHED: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    _ASKED_TO_END, _KILLED = {0xC000013A, 0x40010004}, set[int]()  # by Ctrl-C or a closed console, and by logging off
else:
    DETACHED: dict[str, Any] = {"start_new_session": True}
    # A wrapper script reports its program's signal as 128 plus the number.
    _ASKED_TO_END = {status for n in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM) for status in (-n, 128 + n)}
    _KILLED = {-signal.SIGKILL, 128 + signal.SIGKILL}


class Interrupted(Exception):
    """A run was stopped from outside, which says nothing about its inputs: it is still pending."""


class Killed(Interrupted):
    """The program was killed while its worker was spared, as happens when it runs out of memory."""


def run_program(command: Sequence[str], folder: Path, time_limit: float | None, is_wanted: Callable[[], bool]) -> int:
    """Run to the end and give the exit status. Raises `TimeoutError` or `Interrupted` otherwise."""
    deadline = time.monotonic() + (time_limit or float("inf"))
    # Python would otherwise write a log in the system's code page, and crash on a Greek letter.
    environment = {"PYTHONIOENCODING": "utf-8", **os.environ}
    with (folder / STDOUT).open("wb") as stdout, (folder / STDERR).open("wb") as stderr:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
        try:
            words = _for_windows(command, folder) if WINDOWS else command
            process = subprocess.Popen(words, cwd=folder, env=environment, **streams, **DETACHED)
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
    if not status:  # a program that succeeded just before it was to be killed still counts
        return status
    if cut_short and time.monotonic() >= deadline:
        raise TimeoutError
    if status in _ASKED_TO_END and not cut_short:
        time.sleep(_SECONDS_TO_SIGNAL_ALL)
    if cut_short or not is_wanted():  # a program that is told to stop may report that as an ordinary failure
        raise Interrupted("stopped")
    if status in _ASKED_TO_END | _KILLED:
        raise Killed("killed from outside: by a user, a scheduler, or for lack of memory")
    return status


def end_abandoned(folder: Path) -> None:
    """End the program that a killed worker left running in this folder, if that was on this machine."""
    try:
        identity = json.loads((folder / _IDENTITY).read_text())
    except (OSError, ValueError):  # the worker died between starting the program and writing down which it was
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.cwd() == str(folder) and _prints_to(process, folder / STDOUT):
                    _end_tree(process.pid)
    else:
        with suppress(psutil.Error):
            if identity == _identity(identity["pid"]):
                _end_tree(identity["pid"])


def _prints_to(process: psutil.Process, log: Path) -> bool:
    return any(file.path == str(log) and file.fd in (1, 2) for file in process.open_files() if not WINDOWS)


def _for_windows(command: Sequence[str], folder: Path) -> Sequence[str] | str:
    """The command with its program found as a shell finds it.

    Left to itself, Windows looks beside the base Python before the PATH, and only for names that end in .exe.
    """
    name, *arguments = command
    program = with_program_ending(folder / name) or Path(shutil.which(name) or name).absolute()
    if program.suffix.lower() not in (".bat", ".cmd"):
        return [str(program), *arguments]
    # A batch file's arguments are read by cmd.exe. Within quotes it still acts on these, and nothing escapes them.
    if unsafe := re.search(r'["\r\n]|%.*%', " ".join(arguments)):
        raise InputError(
            f"{program.name} cannot be given {unsafe[0]!r}, as Windows would take that for part of a command. "
            "Pass the value in a template, or in {inputs}."
        )
    return f'"{os.environ["COMSPEC"]}" /d /v:off /s /c "{join_command([program, *arguments])}"'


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
