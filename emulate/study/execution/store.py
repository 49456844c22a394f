"""The folder that holds a study's runs. Any number of processes may share it, and any may die at any moment.

`plan.json` lists the inputs of run 1, 2, 3 and so on, and only ever grows. `results/7.json` appears, whole, once run 7
has finished; until then the run is pending. `7/` is where it works. `kills/` has an empty file for each attempt that
was killed.
"""

import json
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from emulate.files import atomic_write, sync_folder
from emulate.study.simulators.simulator import Inputs
from emulate.study.simulators.versions import Version
from emulate_support.errors import InputError

_BRIEFLY = 1.0  # seconds: enough for another process to finish writing a file, but not to make a run


@dataclass(frozen=True)
class RunRecord:
    """What became of a run. It repeats the inputs, so that it can never be paired with others."""

    inputs: Inputs
    outputs: dict[str, float]
    failure: str | None
    simulator: str  # the fingerprint of the command and its scripts, which counts only if there is no `version`
    reading: str | None  # the fingerprint of how the outputs were read; None if the program did not end normally
    exceeded: float | None  # the time limit, if the run was ended for it
    finished: str
    version: Version | None = None  # what made the run
    kept_for: list[Version] = field(default_factory=list)  # other versions that are taken to give the same result


@dataclass
class Plan:
    runs: list[Inputs] = field(default_factory=list)
    equivalent: dict[str, list[str]] = field(default_factory=dict)  # by fingerprint, simulators whose runs are kept


@dataclass(frozen=True)
class Store:
    folder: Path

    def plan(self) -> Plan:
        return self._load(self.folder / "plan.json", Plan) or Plan()

    @contextmanager
    def changing_plan(self) -> Iterator[Plan]:
        if self._holds_other_files():
            raise InputError(f"{self.folder} holds other files, which runs could overwrite. Keep runs in a new folder.")
        for name in ("locks", "results"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        with self.lock("plan"):
            plan = self.plan()
            before = json.dumps(vars(plan))
            yield plan
            if json.dumps(vars(plan)) != before:  # so that finished runs can still be read from a full disk
                self._save(self.folder / "plan.json", plan)
                sync_folder(self.folder.parent)

    def register(self, design: Iterable[Inputs]) -> list[int]:
        """The number of each row's run, adding runs as needed. Equal rows are replicates, and get a run each."""
        with self.changing_plan() as plan:
            known = defaultdict(list)
            for number, inputs in enumerate(plan.runs, start=1):
                known[_key(inputs)].append(number)
            numbers = []
            for inputs in design:
                if free := known.get(_key(inputs)):
                    numbers.append(free.pop(0))
                else:
                    plan.runs.append(inputs)
                    numbers.append(len(plan.runs))
        return numbers

    def result(self, run: int, inputs: Inputs) -> RunRecord | None:
        result = self._load(self._result_file(run), RunRecord)
        if result and result.inputs != inputs:
            raise InputError(
                f"{self._result_file(run)} is for other inputs than run {run} of plan.json: one of them was edited or "
                "replaced. Restore it, or move the whole folder away to start afresh."
            )
        return result

    def save(self, run: int, result: RunRecord) -> None:
        self._save(self._result_file(run), result)

    def amend(self, run: int, old: RunRecord, new: RunRecord) -> None:
        """Replace a result with a note added, unless another process is making that run again or has just done so."""
        with suppress(Timeout), self.lock(run).acquire(timeout=_BRIEFLY):
            if (now := self.result(run, old.inputs)) and now.finished == old.finished:
                self.save(run, new)

    def kills(self, run: int, version: str) -> int:
        """How many attempts at this run were killed, under the `version` of the simulator's code that is given."""
        return len(list((self.folder / "kills").glob(f"{run}.{version}.*")))

    def has_kills(self, version: str) -> bool:
        return any((self.folder / "kills").glob(f"*.{version}.*"))

    def add_kill(self, run: int, version: str) -> None:
        (self.folder / "kills").mkdir(exist_ok=True)
        (self.folder / "kills" / f"{run}.{version}.{uuid.uuid4().hex}").touch()

    def run_folder(self, run: int) -> Path:
        return self.folder / str(run)

    def set_aside(self, run: int) -> None:
        """Make way for another attempt, which must not find this one's files. They are kept under `earlier/`."""
        if self.run_folder(run).exists():
            (self.folder / "earlier").mkdir(exist_ok=True)
            places = (self.folder / "earlier" / f"{run}.{attempt}" for attempt in count(1))
            self.run_folder(run).rename(next(place for place in places if not place.exists()))
        self._result_file(run).unlink(missing_ok=True)

    def lock(self, name: int | str) -> FileLock:
        """A lock that the system releases if its holder dies."""
        return FileLock(self.folder / "locks" / f"{name}.lock")

    def _holds_other_files(self) -> bool:
        """Whether the folder holds files and is not a store.

        Another process may be setting it up. That makes `locks` before anything else, so `locks` is looked for last.
        """
        in_use = any(self.folder.glob("[!.]*"))
        return in_use and not any((self.folder / name).exists() for name in ("locks", "plan.json"))

    def _result_file(self, run: int) -> Path:
        return self.folder / "results" / f"{run}.json"

    def _load(self, path: Path, kind: type) -> Any:
        try:
            return kind(**json.loads(path.read_bytes()))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError) as error:
            raise InputError(f"{path} is damaged ({error}). Restore it; or delete a result to run it again.") from None

    def _save(self, path: Path, record: Plan | RunRecord) -> None:
        with atomic_write(path) as file:
            file.write(json.dumps(vars(record)).encode())


def _key(inputs: Inputs) -> tuple[tuple[str, object], ...]:
    """The inputs rounded to twelve digits, so that a design still matches its runs after a spreadsheet has saved it."""
    return tuple((name, f"{v:.12g}" if isinstance(v, float) else v) for name, v in sorted(inputs.items()))
