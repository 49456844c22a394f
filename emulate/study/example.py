"""The study file that `emulate init` writes."""

from importlib.resources import files
from pathlib import Path

from emulate.files import atomic_write
from emulate_support.errors import InputError


def write_example(path: Path) -> None:
    """Write a commented study file to start from. An existing file is left alone."""
    if path.exists():
        raise InputError(f"{path} exists already. Choose another name, or delete it first.")
    with atomic_write(path) as file:
        file.write(files("emulate.study").joinpath("example.toml").read_bytes())
