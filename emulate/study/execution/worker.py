"""Making one run and storing it. A worker does this alone, so the run survives the death of the driver."""

import errno
import os
import shutil
import signal
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from filelock import Timeout

from emulate.study.execution.store import RunRecord, Store
from emulate.study.simulators.outputs import Output, read_outputs
from emulate.study.simulators.processes import STDERR, STDOUT, Interrupted, end_abandoned, run_program
from emulate.study.simulators.simulator import Inputs, Simulator, digest
from emulate_support.errors import InputError

_NEARLY_FULL = 65_536  # bytes


class Busy(Interrupted):
    """Another process is making this run."""


@dataclass(frozen=True)
class Worker:
    store: Store
    simulator: Simulator
    outputs: Mapping[str, Output]
    time_limit: float | None

    @property
    def reading(self) -> str:
        """The fingerprint of how the outputs are read."""
        return digest([(name, output.description) for name, output in self.outputs.items()])

    def make(
        self, run: int, inputs: Inputs, replacing: RunRecord | None, lease: Path | None = None, wait: bool = False
    ) -> None:
        """Make the run, unless it has a result other than `replacing`. Deleting the file `lease` stops it.

        If another process has the run, `wait` for it or raise `Busy`.
        """
        if not self.store.folder.is_dir():
            raise InputError(f"A worker cannot see {self.store.folder}. Keep the study on a shared file system.")

        def is_wanted() -> bool:
            return lease is None or lease.exists()

        lock = self.store.lock(run)
        while not lock.is_locked:
            try:
                lock.acquire(timeout=0.2 if wait else 0)
            except Timeout:
                if not (wait and is_wanted()):
                    raise Busy("another process is running it") from None
        try:
            stored = self.store.result(run, inputs)
            if stored and stored != replacing:
                return
            if not is_wanted():
                raise Interrupted("stopped")
            if not stored and self._completion_marker(run, inputs).exists():
                result = self._read(run, inputs)
            else:
                result = self._attempt(run, inputs, is_wanted)
            self.store.save(run, result)
        finally:
            lock.release()

    def read_again(self, run: int, result: RunRecord) -> RunRecord:
        """Read the outputs again if their description has changed, so that a corrected pattern needs no new run."""
        if result.reading in (None, self.reading):
            return result
        outputs, failure = read_outputs(self.store.run_folder(run), self.outputs)
        return replace(result, outputs=outputs, failure=failure, reading=self.reading)

    def _attempt(self, run: int, inputs: Inputs, is_wanted: Callable[[], bool]) -> RunRecord:
        folder = self.store.run_folder(run)
        if (folder / STDOUT).exists() or self.store.result(run, inputs):
            end_abandoned(folder)
            self.store.set_aside(run)
        command = self.simulator.prepare(folder, run, inputs)
        try:
            status = run_program(command, folder, self.time_limit, is_wanted)
        except TimeoutError:
            result = replace(self._failed(inputs, f"timed out after {self.time_limit:g} s"), exceeded=self.time_limit)
        else:
            result = self._failed(inputs, _describe_crash(status, folder)) if status else self._read(run, inputs)
        if self._spoilt_by_full_disk(folder, result):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))
        if not result.failure:
            self._completion_marker(run, inputs).touch()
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
        if result.failure and any(os.strerror(code) in result.failure for code in (errno.ENOSPC, errno.EDQUOT)):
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
    return ": ".join([ending, *last_line])


def _now() -> str:
    return datetime.now(UTC).isoformat()
