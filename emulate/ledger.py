"""Knowing a file that emulate wrote from one that a person made or edited, where its contents cannot tell.

Each folder has a hidden ledger, with a line for each table or text that was written there.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

_LEDGER = ".emulate-written"


def note_written(path: Path, command: str) -> None:
    """Record that the command wrote this file. If that fails, the only harm is that replacing it needs --force."""
    path = path.resolve()
    with suppress(OSError), (path.parent / _LEDGER).open("ab") as ledger:  # appending is safe without a lock
        ledger.write(json.dumps([path.name, command, checksum(path)]).encode() + b"\n")


def writers(path: Path) -> set[str]:
    """The commands that wrote exactly what the file now holds."""
    now = checksum(path)
    return {command for _, command, written in _entries(path) if written == now}


def is_edited(path: Path) -> bool:
    """Whether emulate wrote a file of this name, which now holds something else."""
    return path.is_file() and any(name == path.resolve().name for name, _, _ in _entries(path)) and not writers(path)


def _entries(path: Path) -> list[tuple[str, str, str]]:
    entries = []
    with suppress(OSError):
        for line in (path.resolve().parent / _LEDGER).read_bytes().splitlines():
            with suppress(ValueError, TypeError):  # a line that a full disk cut short
                name, command, written = json.loads(line)
                entries.append((name, command, written))
    return entries


def with_checksum(path: Path) -> str:
    """The file's name and hash, as a report records them."""
    return f"{path.name} ({checksum(path)})" if path.is_file() else path.name


def checksum(path: Path) -> str:
    """The first 16 digits of the file's SHA-256 hash."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
