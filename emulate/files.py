"""Writing a file so that a crash or a full disk leaves the old one, or the new one, and never a part."""

import errno
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from emulate_support.errors import InputError

_PAUSES = (0.01, 0.05, 0.2, 1.0)  # seconds between attempts to replace a file that is open


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that durably replaces `path` once the block has ended without an error."""
    given = Path(path)
    check_writable(given)
    if given.exists() and not given.is_file():
        with given.open("wb") as stream:  # a pipe or a device such as /dev/null must be written to, not replaced
            yield stream
        return
    target = given.resolve()  # write through a symbolic link, as open() would
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        file = temporary.open("xb")
    except PermissionError:
        raise InputError(f"Cannot write {given}: no permission to write in {target.parent}.") from None
    try:
        with file:
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(temporary, target, given)
    finally:
        temporary.unlink(missing_ok=True)
    sync_folder(target.parent)


def check_writable(path: Path) -> None:
    """Refuse a path at which no file can be made."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if not path.exists() and not (folder := path.resolve().parent).is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {folder}. Create it, or choose another.")


def sync_folder(folder: Path) -> None:
    """Make the folder's list of names survive a power cut, where the file system offers that."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:  # Windows and some network mounts refuse, each with an error of its own choice
        if error.errno in (errno.EIO, errno.ENOSPC, errno.EDQUOT):
            raise


def _replace(temporary: Path, target: Path, given: Path) -> None:
    """Windows replaces no file that is open. A worker or a virus scanner soon lets go, but a spreadsheet does not."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            temporary.replace(target)
            return
        time.sleep(pause)
    reason = "it cannot be replaced. If it is open in another program, such as Excel, close it and try again"
    raise PermissionError(errno.EACCES, reason, str(given))
