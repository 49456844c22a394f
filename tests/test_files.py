import errno
import os
import stat
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock

import pytest

from emulate.files import atomic_write
from emulate_support.errors import InputError


def write(path, content=b"new"):
    with atomic_write(path) as file:
        file.write(content)


def test_a_new_file_has_ordinary_permissions_and_a_replaced_one_keeps_its_own(tmp_path):
    path, ordinary = tmp_path / "a", tmp_path / "ordinary"
    ordinary.touch()
    write(path)
    assert path.stat().st_mode == ordinary.stat().st_mode
    path.chmod(0o600)
    write(path, b"newer")
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"newer", 0o600)


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, error):
    path = tmp_path / "a"
    path.write_bytes(b"old")
    with pytest.raises(error), atomic_write(path) as file:
        file.write(b"half")
        raise error
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_place_that_cannot_hold_a_file_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        write(tmp_path)
    with pytest.raises(InputError, match="no folder"):
        write(tmp_path / "missing" / "a")


def test_links_and_pipes_are_written_through(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "a")
    write(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "a").read_bytes() == b"new"

    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write(tmp_path / "pipe")
    assert os.read(reader, 10) == b"new"
    os.close(reader)


@pytest.mark.parametrize("refusal", [errno.EINVAL, errno.ENOTSUP, errno.EBADF, errno.EIO])
def test_a_folder_that_cannot_be_synced_is_fatal_only_if_the_disk_fails(tmp_path, monkeypatch, refusal):
    def sync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(refusal, os.strerror(refusal))

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(OSError, match="Input/output") if refusal == errno.EIO else nullcontext():
        write(tmp_path / "a")
    assert (tmp_path / "a").read_bytes() == b"new"


def test_a_file_that_is_held_open_is_named_and_kept(tmp_path, monkeypatch):
    (tmp_path / "runs.csv").write_bytes(b"old")
    monkeypatch.setattr(Path, "replace", Mock(side_effect=PermissionError))
    with pytest.raises(PermissionError, match=r"Excel.*runs\.csv"):
        write(tmp_path / "runs.csv")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
