"""Making one run and storing it. A worker does this alone, so the run survives the death of the driver."""

import errno
import json
import os
import re
import shutil
import signal
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Self

from filelock import Timeout

from emulate.study.execution.store import RunRecord, Store
from emulate.study.simulators.outputs import Output, read_outputs
from emulate.study.simulators.processes import STDERR, STDOUT, Interrupted, Killed, end_abandoned, run_program
from emulate.study.simulators.simulator import Inputs, Simulator
from emulate.study.simulators.sources import is_code
from emulate.study.simulators.versions import Version, digest, read_version, since, times_written
from emulate_support.errors import InputError

# One kill says nothing about a run's inputs, and two may be bad luck. After this many the run counts as failed.
MOST_KILLS = 3
_NEARLY_FULL = 65_536  # bytes
_DISK_IS_FULL = re.compile("No space left on device|Dis[ck] quota exceeded|not enough space on the disk", re.IGNORECASE)
_BEGUN_UNDER = ".version"
_WINDOWS_CRASHES = 0xC0000000  # statuses from here on are exceptions, which Microsoft lists in hexadecimal


class Busy(Interrupted):
    """Another process is making this run."""


class Superseded(Interrupted):
    """The simulator's code is no longer that of the runs before this one, so the run was not begun."""


@dataclass(frozen=True)
class Worker:
    store: Store
    simulator: Simulator
    outputs: Mapping[str, Output]
    time_limit: float | None
    files: Mapping[str, Path] = field(default_factory=dict)  # what the simulator is made from
    version: Version = field(default_factory=dict)  # the state of those files, when they were looked for

    @property
    def reading(self) -> str:
        """The fingerprint of how the outputs are read."""
        return digest([(name, output.description) for name, output in self.outputs.items()])

    @cached_property
    def code(self) -> str:
        """The fingerprint of the simulator without its data files."""
        return digest({name: state for name, state in self.version.items() if not self.is_data(name)})

    def up_to_date(self) -> Self:
        """This worker, for the simulator as it is on disk now."""
        files = self.simulator.files(output.source for output in self.outputs.values())
        return replace(self, files=files, version=read_version(self.simulator.definition, files))

    def make(
        self, run: int, inputs: Inputs, replacing: RunRecord | None, is_wanted: Callable[[], bool], wait: bool
    ) -> None:
        """Make the run, unless it has a result other than `replacing`. It is stopped once it is no longer wanted.

        If another process has the run, `wait` for it or raise `Busy`.
        """
        if not self.store.folder.is_dir():
            raise InputError(f"A worker cannot see {self.store.folder}. Keep the study on a shared file system.")
        lock = self.store.lock(run)
        while not lock.is_locked:
            try:
                lock.acquire(timeout=0.2 if wait else 0)
            except Timeout:
                if not (wait and is_wanted()):
                    raise Busy("another process is running it") from None
        try:
            stored = self.store.result(run, inputs)
            if stored and not (replacing and stored.finished == replacing.finished):
                return
            if not is_wanted():
                raise Interrupted("stopped")
            if not stored and self._completion_marker(run, inputs).exists():
                result = self._recover(run, inputs)
            else:
                result = self._attempt(run, inputs, is_wanted)
            self.store.save(run, result)
        finally:
            lock.release()

    def prepare(self, run: int, inputs: Inputs) -> list[str]:
        """Write the run's files, and give its command. No file is left over from templates that have changed since."""
        marker = self.store.run_folder(run) / f".prepared-{self.simulator.definition}"
        if any(other != marker for other in marker.parent.glob(".prepared-*")):
            self.store.set_aside(run)
        command = self.simulator.prepare(marker.parent, run, inputs)
        marker.touch()
        return command

    def is_data(self, name: str) -> bool:
        return name in self.files and not is_code(self.files[name])

    def read_again(self, run: int, result: RunRecord) -> RunRecord:
        """Read the outputs again if their description has changed, so that a corrected pattern needs no new run."""
        if result.reading in (None, self.reading):
            return result
        outputs, failure = read_outputs(self.store.run_folder(run), self.outputs)
        return replace(result, outputs=outputs, failure=failure, reading=self.reading)

    def _attempt(self, run: int, inputs: Inputs, is_wanted: Callable[[], bool]) -> RunRecord:
        folder, before = self.store.run_folder(run), read_version(self.simulator.definition, self.files)
        changed = (name for name, state in self.version.items() if before.get(name) != state)
        if edited := [name for name in changed if not self.is_data(name)]:
            raise Superseded(f"{edited[0]} was changed while the runs were being made")
        if (folder / STDOUT).exists() or self.store.result(run, inputs):
            end_abandoned(folder)
            self.store.set_aside(run)
        command = self.prepare(run, inputs)
        times = times_written(self.files)
        (folder / _BEGUN_UNDER).write_text(json.dumps([before, times]))
        try:
            status = run_program(command, folder, self.time_limit, is_wanted)
        except TimeoutError:
            result = replace(self._failed(inputs, f"timed out after {self.time_limit:g} s"), exceeded=self.time_limit)
        except Killed:
            self.store.add_kill(run, self.code)
            if self.store.kills(run, self.code) < MOST_KILLS:
                raise
            result = self._failed(inputs, f"killed at each of {MOST_KILLS} attempts, probably for lack of memory")
        else:
            result = self._failed(inputs, _describe_crash(status, folder)) if status else self._read(run, inputs)
        if self._spoilt_by_full_disk(folder, result):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))
        if not result.failure:
            self._completion_marker(run, inputs).touch()
        return replace(result, version=since(before, self.files, times))

    def _recover(self, run: int, inputs: Inputs) -> RunRecord:
        """The result of a run that completed, but could not be stored at the time."""
        result = self._read(run, inputs)
        with suppress(FileNotFoundError):
            before, times = json.loads((self.store.run_folder(run) / _BEGUN_UNDER).read_bytes())
            return replace(result, version=since(before, self.files, times))
        return result

    def _completion_marker(self, run: int, inputs: Inputs) -> Path:
        """The file that says that the run's outputs are complete. It is empty, so that it fits on a full disk."""
        return self.store.run_folder(run) / f".complete-{digest(self.simulator.fingerprint, inputs)}"

    def _read(self, run: int, inputs: Inputs) -> RunRecord:
        outputs, failure = read_outputs(self.store.run_folder(run), self.outputs)
        return RunRecord(inputs, outputs, failure, self.simulator.fingerprint, self.reading, None, _now())

    def _failed(self, inputs: Inputs, reason: str) -> RunRecord:
        return RunRecord(inputs, {}, reason, self.simulator.fingerprint, None, None, _now())

    def _spoilt_by_full_disk(self, folder: Path, result: RunRecord) -> bool:
        """Whether a full disk may have caused the failure, or have cut an output file short.

        Many programs ignore a failed write. Their file then ends where a disk block does, perhaps within a number.
        """
        if result.failure and _DISK_IS_FULL.search(result.failure):
            return True
        sizes = ((folder / output.source).stat().st_size for output in self.outputs.values())
        doubtful = result.failure or any(size % 512 == 0 for size in sizes)
        return bool(doubtful) and shutil.disk_usage(folder).free < _NEARLY_FULL


def _describe_crash(status: int, folder: Path) -> str:
    """How the program ended, and the last line of its standard error."""
    with (folder / STDERR).open("rb") as log:
        log.seek(max(log.seek(0, os.SEEK_END) - 1000, 0))
        last_line = log.read().decode(errors="replace").strip().splitlines()[-1:]
    ending = f"crashed ({signal.strsignal(-status)})" if status < 0 else f"exit status {status}"
    if status >= _WINDOWS_CRASHES:
        ending = f"crashed (0x{status:X})"
    return ": ".join([ending, *last_line])


def _now() -> str:
    return datetime.now(UTC).isoformat()
