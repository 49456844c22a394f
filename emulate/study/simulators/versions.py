"""A simulator's version: the state of everything that it is made from. Each run records the version that made it."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from emulate.study.simulators.sources import is_code

Version = dict[str, str]  # by name, each file's size and hash, or one of the marks below

DEFINITION = "the command, a template or the function"  # the entry for all that is held in memory
# The marks of a file that changed while the run was under way: code, and data that grew or was replaced.
_EDITED, _APPENDED, _REWRITTEN = "edited", "appended", "rewritten"
_BLOCK = 2**20  # bytes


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
            stamp = (status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
            is_large = status.st_size > _BLOCK
            version[name] = _large_state(path, status.st_size, stamp) if is_large else _state(path, status.st_size)
    return version


def since(before: Version, files: Mapping[str, Path]) -> Version:
    """What made a run that began under the version `before` and has just ended."""
    marks = {}
    for name in differences(before, now := read_version(before[DEFINITION], files)):
        size, path = int(before[name].partition(":")[0]), files[name]
        has_grown = int(now[name].partition(":")[0]) > size and _state(path, size) == before[name]
        marks[name] = _EDITED if is_code(path) else _APPENDED if has_grown else _REWRITTEN
    return before | marks


def differences(one: Version, other: Version) -> list[str]:
    """The names of the parts that both versions have, in different states."""
    return [name for name, state in one.items() if other.get(name, state) != state]


def changed_midway(version: Version, name: str) -> bool:
    """Whether this file changed during the run, so that nobody can tell which of its states the run saw."""
    return version.get(name) in (_EDITED, _APPENDED, _REWRITTEN)


def written_by_simulator(succeeded: Iterable[Version], failed: Iterable[Version]) -> set[str]:
    """The data files that are the simulator's products and not its sources, judging by the versions of its runs.

    A file that grew during any run is a log. One that was replaced is a product unless a successful run left it alone.
    """
    succeeded = list(succeeded)
    states = {entry for version in (*succeeded, *failed) for entry in version.items()}
    steady = {name for version in succeeded for name in version if not changed_midway(version, name)}
    return {name for name, state in states if state == _APPENDED or (state == _REWRITTEN and name not in steady)}


def _state(path: Path, size: int) -> str:
    """The state of a file's first `size` bytes."""
    found = hashlib.sha256()
    with path.open("rb") as file:
        for start in range(0, size, _BLOCK):
            found.update(file.read(min(_BLOCK, size - start)))
    return f"{size}:{found.hexdigest()[:16]}"


@lru_cache(maxsize=1024)
def _large_state(path: Path, size: int, stamp: object) -> str:
    """A mesh of gigabytes is read again only when its `stamp` changes."""
    return _state(path, size)
