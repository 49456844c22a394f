"""The files that `emulate init` writes: a commented study file, or one for a solver together with its input deck."""

from importlib.resources import files
from pathlib import Path

from emulate.files import atomic_write
from emulate.notices import suggestion
from emulate_support.errors import InputError


def write_example(path: Path, solver: str | None = None) -> list[Path]:
    """Write a study file to start from, and beside it the solver's files. Nothing is written if any of them exists."""
    package = files("emulate.study")
    if solver is None:
        contents = {path: package / "example.toml"}
    else:
        starters = {folder.name: folder for folder in (package / "starters").iterdir()}
        if solver.lower() not in starters:
            raise InputError(f"There is no starter for {solver!r}. {suggestion(solver, sorted(starters))}")
        starter = starters[solver.lower()]
        decks = {path.with_name(file.name): file for file in starter.iterdir() if file.name != "study.toml"}
        contents = {path: starter / "study.toml"} | decks
    for target in filter(Path.exists, contents):
        raise InputError(f"{target} exists already. Choose another name or folder, or delete it first.")
    for target, source in contents.items():
        with atomic_write(target) as file:
            file.write(source.read_bytes())
    return list(contents)
