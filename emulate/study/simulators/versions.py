"""A simulator's version: the state of everything that it is made from. Each run records the version that made it."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from emulate.study.simulators.sources import is_code

Version = dict[str, str]  # by name, each file's hash, or one of the marks below

DEFINITION = "the command, a template or the function"  # the entry for all that is held in memory
# The marks of a file that changed while the run was under way: one for code, and one for data.
_EDITED, _WRITTEN = "edited", "written"
_LOG = re.compile(r"(?:^|[/._-])logs?(?:$|[/._-])", re.IGNORECASE)
_LARGE = 2**20  # bytes


def digest(*parts: object) -> str:
    """A short hash of the parts. Stored runs hold these hashes, so the way that they are computed must not change."""

    def summary(part: object) -> str:
        return hashlib.sha256(part).hexdigest() if isinstance(part, bytes) else repr(part)

    return hashlib.sha256(json.dumps(parts, default=summary, sort_keys=True).encode()).hexdigest()[:16]


def read_version(definition: str, files: Mapping[str, Path]) -> Version:
    """The version as it is now. A file that cannot be read has no entry."""
    version = {DEFINITION: definition}
    for name, path in files.items():
        with suppress(OSError):
            status = path.stat()
            stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            version[name] = _large_state(path, stamp) if status.st_size > _LARGE else _state(path)
    return version


def times_written(files: Mapping[str, Path]) -> dict[str, int]:
    times = {}
    for name, path in files.items():
        with suppress(OSError):
            times[name] = path.stat().st_mtime_ns
    return times


def since(before: Version, files: Mapping[str, Path], times: Mapping[str, int]) -> Version:
    """What made a run that has just ended. It began under the version `before`, whose files had these `times`.

    Data that was written again unchanged is left out, as it shows neither an edit nor a file that runs leave alone.
    """
    changed = differences(before, read_version(before[DEFINITION], files))
    marks = {name: _EDITED if is_code(files[name]) else _WRITTEN for name in changed}
    touched = [name for name, time in times_written(files).items() if times.get(name, time) != time]
    return {name: state for name, state in before.items() if name not in touched or is_code(files[name])} | marks


def differences(one: Version, other: Version) -> list[str]:
    """The names of the parts that both versions have, in different states."""
    return [name for name, state in one.items() if other.get(name, state) != state]


def changed_midway(version: Version, name: str) -> bool:
    """Whether this file changed during the run, so that nobody can tell which of its states the run saw."""
    return version.get(name) in (_EDITED, _WRITTEN)


def written_by_simulator(succeeded: Iterable[Version], failed: Iterable[Version]) -> set[str]:
    """The data files that are the simulator's products and not its sources, judging by the versions of its runs.

    A file that changes during runs is a product, unless a successful run left it alone: then a person may have edited
    it. A log need not change in every run.
    """
    succeeded = list(succeeded)
    states = {entry for version in (*succeeded, *failed) for entry in version.items()}
    steady = {name for version in succeeded for name in version if not changed_midway(version, name)}
    return {name for name, state in states if state == _WRITTEN and (name not in steady or _LOG.search(name))}


def _state(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


@lru_cache(maxsize=1024)
def _large_state(path: Path, stamp: object) -> str:
    """A mesh of gigabytes is read again only when its `stamp` changes."""
    return _state(path)
