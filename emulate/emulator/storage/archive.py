"""The model file: a zip of one JSON document and NumPy arrays. Reading it imports and runs nothing that it names."""

import io
import json
import os
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np

from emulate.emulator.storage.migrations import FORMAT_VERSION, migrated
from emulate.emulator.storage.values import Reader, Writer
from emulate.files import atomic_write
from emulate.notices import listing
from emulate.version import __version__
from emulate_support.errors import InputError

FORMAT = "emulate model"
LARGEST_UNPACKED = 4 * 2**30
_LARGEST_DOCUMENT = 2**28
# Large arrays are stored without compression, so a sound file unpacks to a modest multiple of its size.
_ALWAYS_ALLOWED, _MOST_GROWTH = 2**24, 200
_DOCUMENT = "model.json"

Contents = dict[str, Any]


def write(path: str | os.PathLike[str], contents: Contents, restore: Callable[[Contents], Any] = dict) -> None:
    """Write a file, but only after reading it back.

    The schema vouches for the built-in parts. If there is code of the user's, the model is also restored as a trial.
    """
    writer, packed = Writer(), io.BytesIO()
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "emulate_version": __version__}
    document = json.dumps(header | {"contents": {key: writer.encode(value) for key, value in contents.items()}})
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(_DOCUMENT, document, zipfile.ZIP_DEFLATED)
        for name, array in writer.arrays.items():
            with archive.open(name, "w", force_zip64=True) as entry:
                np.save(entry, array, allow_pickle=False)
    try:
        read_back = _Archive(packed, path, writer.code.values()).contents()
        if writer.code:
            restore(read_back)
    except Exception as error:
        advice = (
            f" Your own code ({listing(map(repr, writer.code))}) is stored by name, so no two pieces may share one. "
            "A class must be a dataclass that keeps all its state in fields of numbers, text, arrays and model parts."
        )
        problem = f"Nothing was saved, because the model could not be loaded again ({error})."
        raise InputError(problem + advice * bool(writer.code)) from error
    with atomic_write(path) as file:
        file.write(packed.getbuffer())


def read(path: str | os.PathLike[str], code: Iterable[Any], restore: Callable[[Contents], Any] = dict) -> Any:
    """What `restore` makes of a file's contents. `code` holds the user's own functions and classes."""
    if not Path(path).is_file():
        raise InputError(f"There is no model file {path}. Check the name, or fit and save an emulator first.")
    used_code: set[str] = set()
    contents = None
    try:
        with Path(path).open("rb") as file:
            archive = _Archive(file, path, code)
            used_code = archive.reader.used_code
            contents = archive.contents()
        return restore(contents)
    except Exception as error:  # damaged data, and the wrong code, can fail in any way
        is_explained = isinstance(error, InputError) and (contents is None or not used_code)
        if is_explained or isinstance(error, MemoryError):
            raise
        if used_code:
            raise InputError(
                f"{path} does not load with the {listing(map(repr, sorted(used_code)))} that you supplied ({error}). "
                "Supply the very code that it was fitted with, or fit the runs again."
            ) from error
        raise InputError(
            f"{path} is damaged or is not a model file ({error}). Check that it is the file that a fit saved; "
            "if it is, restore it from a copy, or fit the runs again."
        ) from error


class _Archive:
    """A model file that is being read. It keeps count of the memory that its document and its arrays ask for."""

    def __init__(self, file: IO[bytes], path: str | os.PathLike[str], code: Iterable[Any]) -> None:
        self._path, self._reserved = path, 0
        self._allowed = min(_ALWAYS_ALLOWED + _MOST_GROWTH * file.seek(0, os.SEEK_END), LARGEST_UNPACKED)
        self._zip = zipfile.ZipFile(file)
        self.reader = Reader(self._open, self._reserve, code)

    def contents(self) -> Contents:
        size = self._zip.getinfo(_DOCUMENT).file_size
        self._reserve(size, _LARGEST_DOCUMENT)
        with self._open(_DOCUMENT) as entry:
            document = json.loads(entry.read(size))
        if document["format"] != FORMAT:
            raise ValueError("it is another kind of file")
        if document["format_version"] > FORMAT_VERSION:
            raise InputError(f"{self._path} was saved by emulate {document['emulate_version']}. Upgrade to read it.")
        return {key: self.reader.decode(value) for key, value in migrated(document)["contents"].items()}

    def _open(self, name: str) -> IO[bytes]:
        # With other methods, zipfile unpacks without limit, whatever size is asked for.
        if self._zip.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} is compressed by an unknown method")
        return self._zip.open(name)

    def _reserve(self, size: int, most: int = LARGEST_UNPACKED) -> None:
        self._reserved += size
        if self._reserved > self._allowed or size > most:
            raise InputError(
                f"{self._path} unpacks to {self._reserved // 2**20:,} MiB or more, which is too much for a model file "
                "of its size. If it is damaged, restore it from a copy."
            )
