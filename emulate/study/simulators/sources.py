"""Finding the files that a simulator is made from, so that a change in any of them is noticed.

One rule serves every language: a file counts if the command, a template or a file that already counts mentions it.
Names are looked up in the study's folder, beside each script, and in the subfolders that are mentioned in turn.
"""

import ast
import os
import re
import sysconfig
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

SCRIPTS = {".py", ".sh", ".bash", ".r", ".jl", ".m", ".pl", ".rb", ".js", ".jar", ".tcl", ".lua", ".ps1", ".bat"}
_CODE_STARTS = (b"#!", b"\x7fELF")
_CODE_ENDINGS = SCRIPTS | {".cmd", ".exe", ".dll"}
_MODULES = {".py", ".so", ".pyd"}
_CALLED_WITHOUT_ENDING = {".m", ".lua", ".js", ".rb", ".pm", ".bat", ".cmd", ".exe"}
_NOT_SOURCES = ("locks/plan.lock", "results/1.json", "pyvenv.cfg")  # these mark stored runs and virtual environments
_SYSTEM_PROGRAMS = ("/bin", "/usr/bin")  # such as /bin/sh, which may differ between the nodes of a cluster
_LARGEST_SCRIPT = 2**20  # bytes. A larger file is a mesh or a table, which is watched but not searched for names.
_LIBRARIES = [
    *(Path(sysconfig.get_path(kind)).resolve() for kind in ("stdlib", "platstdlib")),
    *(Path(__file__).resolve().parents[3] / package for package in ("emulate", "designs", "emulate_support")),
]

_WORD = re.compile(r"[\w.+-]+")
_VARIABLE_OR_REMARK = re.compile(r"\$\w+|%[ds\d]\b|\s# .*")
_COMMENT_OR_NUMBERS = re.compile(r"^[ \t]*(?:(?:#(?!include)|% |//|::|\*\*|@?rem\s).*|[-+\d \t\r.,e()]*)$", re.I | re.M)
_IMPORT = re.compile(r"""(?:\b(?:from|import|using)\s+|(?<!\S)-m\s+)([\w.]+)""")
_OUTSIDE = re.compile(r"(?<![\w.])(?:\.\.[/\\]+)+[\w./\\+-]*")


@dataclass(frozen=True)
class Sources:
    """Where the search for a simulator's files starts."""

    home: Path | None = None
    named: tuple[Path, ...] = ()  # files that certainly count, and folders in which every file does
    folders: tuple[Path, ...] = ()  # more places in which to look names up
    text: str = ""  # the command, or the text within a function
    is_imported: bool = False  # Python files are imported, so what they do as scripts is no part of the simulator
    watch: tuple[str, ...] = ()  # patterns of more files, relative to `home`
    unwatched: tuple[str, ...] = ()  # patterns of files to leave out

    def find(self, templates: Iterable[bytes], in_run_folder: Iterable[str]) -> dict[str, Path]:
        """The files, by names that stay the same if the study is moved.

        A mention of one of the names `in_run_folder` means the run's own file, and not its namesake in the study.
        """
        search = _Search(self, {Path(name).name for name in in_run_folder})
        for text in (self.text.encode(errors="replace"), *templates):
            search.read(_mentions(text), self.home)
        for path in (*self.named, *self.matching(self.watch)):
            search.add_whole(path)
        search.complete()
        files: dict[str, Path] = {}
        for path in sorted(search.files, key=lambda path: (not self._holds(path), path)):
            names = [Path(*path.parts[-length:]) for length in range(1, len(path.parts) + 1)]
            if self.home and self._holds(path):
                names = [path.relative_to(self.home)]
            files[next(name.as_posix() for name in names if name.as_posix() not in files)] = path
        return files

    def matching(self, patterns: Iterable[str]) -> list[Path]:
        """The files and folders that these patterns name."""
        from glob import glob  # `Path.glob` takes no absolute pattern

        home = self.home or Path.cwd()
        found = (name for each in patterns for name in glob(each, root_dir=home, recursive=True))  # noqa: PTH207
        return [_normal(home / name) for name in found]

    def _holds(self, path: Path) -> bool:
        return self.home is not None and path.is_relative_to(self.home)


def is_code(path: Path) -> bool:
    """Whether this is a script or a program, which unlike a data file the simulator is not expected to write to."""
    with suppress(OSError), path.open("rb") as file:
        if file.read(4).startswith(_CODE_STARTS):
            return True
    return path.suffix.lower() in _CODE_ENDINGS


def is_library(path: Path) -> bool:
    """Whether the file belongs to Python or to an installed package, and not to the user's own code."""
    return bool({"site-packages", "dist-packages"} & set(path.parts)) or any(
        map(path.resolve().is_relative_to, _LIBRARIES)
    )


def module_file(module: str) -> Path | None:
    """The file of a module's outermost package, found without importing anything."""
    with suppress(ImportError, ValueError):
        if (spec := find_spec(module.partition(".")[0])) and spec.has_location and spec.origin:
            return Path(spec.origin)
    return None


@dataclass(frozen=True)
class _Mentions:
    words: frozenset[str]
    modules: frozenset[str]
    outside: frozenset[str]  # paths that begin with ".."


class _Search:
    """The files found so far, the names that they mention, and the folders in which to look those up."""

    def __init__(self, sources: Sources, in_run_folder: set[str]) -> None:
        self.sources, self.in_run_folder = sources, in_run_folder
        self.unwatched = set(sources.matching(sources.unwatched))
        self.files: set[Path] = set()
        self.words: set[str] = set()
        self.modules: set[str] = set()
        self.entries: dict[Path, list[Path]] = {}
        self.subfolders: set[Path] = set()
        for folder in filter(None, (sources.home, *sources.folders)):
            self._enter(folder)

    def read(self, mentions: _Mentions, folder: Path | None) -> None:
        self.words |= mentions.words
        for module in mentions.modules:
            # The user's own packages may be anywhere on Python's path. A library's parts are not the user's namesakes.
            parts, file = module.split("."), module_file(module)
            self.modules.update(parts[:1] if file and is_library(file) else parts)
            if file and not is_library(file):
                self._add(file)
        for start in filter(None, (folder, self.sources.home)):
            for path in (_normal(start / name.replace("\\", "/")) for name in mentions.outside):
                self._enter(path) if os.path.isdir(path) else self._add(path)  # noqa: PTH112, as any text is allowed

    def add_whole(self, path: Path) -> None:
        self._add(path)
        if path.is_dir() and self._may_hold_sources(path):
            for entry in _listing(path):
                if not entry.name.startswith(".") and not (entry.is_symlink() and entry.is_dir()):
                    self.add_whole(entry)

    def complete(self) -> None:
        """Follow the mentions until they lead to nothing new."""
        known = None
        while known != (known := (len(self.files), len(self.entries))):
            for entry in [entry for entries in self.entries.values() for entry in entries if self._is_mentioned(entry)]:
                if not entry.is_dir():
                    self._add(entry)
                elif entry.resolve() not in self.entries and self._may_hold_sources(entry):
                    self._enter(entry)
                    self.subfolders.add(entry)

    def _is_mentioned(self, entry: Path) -> bool:
        name, ending = entry.name, entry.suffix.lower()
        parts, stem = _WORD.findall(name), name.partition(".")[0]
        if name in self.in_run_folder:
            return False
        if parts and self.words.issuperset(parts):
            return True
        if ending in _MODULES or not ending:
            return stem in self.modules or (stem == "__init__" and entry.parent.name in self.modules)
        if ending in _CALLED_WITHOUT_ENDING and stem in self.words:
            return True
        # A name may be put together as the simulator runs, like mesh_{size}.dat or meshes/{size}.dat.
        beginnings = (name[: mark.end()] for mark in re.finditer("[_-]", name))
        return entry.suffix in self.words and (entry.parent in self.subfolders or not self.words.isdisjoint(beginnings))

    def _add(self, path: Path) -> None:
        path = _normal(path)
        if (
            path in self.files
            or str(path.parent) in _SYSTEM_PROGRAMS
            or not self.unwatched.isdisjoint((path, *path.parents))
        ):
            return
        with suppress(OSError):
            if not path.is_file():
                return
            self.files.add(path)
            if path.stat().st_size <= _LARGEST_SCRIPT and b"\0" not in (content := path.read_bytes()):
                self._enter(path.parent)
                is_python = path.suffix == ".py"
                self.read(
                    _python_mentions(content, self.sources.is_imported) if is_python else _mentions(content),
                    path.parent,
                )

    def _enter(self, folder: Path) -> None:
        if folder.resolve() not in self.entries:
            self.entries[folder.resolve()] = _listing(folder)

    def _may_hold_sources(self, folder: Path) -> bool:
        is_foreign = folder.name == "__pycache__" or any(os.path.lexists(folder / mark) for mark in _NOT_SOURCES)
        return not is_foreign and folder not in self.unwatched


@lru_cache(maxsize=256)
def _mentions(content: bytes) -> _Mentions:
    text = _COMMENT_OR_NUMBERS.sub("", content.decode(errors="replace"))
    words = (word.rstrip(".") for word in _WORD.findall(_VARIABLE_OR_REMARK.sub(" ", text)))
    return _Mentions(frozenset(words), frozenset(_IMPORT.findall(text)), frozenset(_OUTSIDE.findall(text)))


def _python_mentions(content: bytes, is_imported: bool) -> _Mentions:
    """Python names a file only in an import or a string, so its variables, comments and docstrings are passed over."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(content)
    except (SyntaxError, ValueError, RecursionError):  # as in the Python 2 that some solvers embed
        return _mentions(content)
    return _mentions("\n".join(_imports_and_strings(tree, is_imported)).encode(errors="replace"))


def _imports_and_strings(tree: ast.AST, is_imported: bool) -> Iterator[str]:
    nodes = [tree]
    while nodes:
        match node := nodes.pop():
            case ast.Import(names):
                yield from (f"import {alias.name}" for alias in names)
            case ast.ImportFrom(module, names, level):
                yield from (f"import {'.' * level}{module or ''}.{alias.name}" for alias in names)
            case ast.Call(ast.Name("import_module") | ast.Attribute(attr="import_module"), [ast.Constant(name), *_]):
                yield f"import {name!s}"
            case ast.Constant(str(text)):
                yield text
            case ast.Expr(ast.Constant()):
                pass
            case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()])) if is_imported:
                nodes += node.orelse
            case _:
                nodes += ast.iter_child_nodes(node)


def _listing(folder: Path) -> list[Path]:
    with suppress(OSError):
        return list(folder.iterdir())
    return []


def _normal(path: Path) -> Path:
    """Without any "..", but with links left as they are, so that a link which is pointed elsewhere is a change."""
    return Path(os.path.abspath(path))  # noqa: PTH100
