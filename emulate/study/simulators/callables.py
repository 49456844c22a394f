"""Describing a Python callable in a form that is the same in the next process, which its pickle is not."""

import copyreg
import dis
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

from emulate.study.simulators.sources import Sources, is_library
from emulate.study.simulators.versions import digest

# A generator's state differs in each process, and every SciPy distribution holds one.
_GENERATORS = ("numpy.random.", "random.")


def describe(target: Callable[..., Any]) -> tuple[str, Sources]:
    """A hash of a callable's code and of every value that it can reach, and the files that it depends on.

    It follows pickling. What a run imports by name is represented by its module's file, and the rest by its contents.
    """
    description = _Description()
    found = description.of(target)
    paths = [Path(text) for text in description.texts if os.path.isabs(text) and os.path.exists(text)]  # noqa: PTH110, PTH117
    files = [*description.files, *(path for path in paths if path.is_file() and not is_library(path))]
    folders = [*description.folders, *(path for path in paths if path.is_dir() and path != path.parent)]
    return found, Sources(None, tuple(files), tuple(folders), "\n".join(description.texts), is_imported=True)


class _Description:
    def __init__(self) -> None:
        self.texts: set[str] = set()
        self.files: set[Path] = set()
        self.folders: set[Path] = set()
        self._known: dict[int, tuple[object, str]] = {}  # each object is held, so that its id is not used again

    def of(self, value: Any) -> str:
        if isinstance(value, str | PurePath):
            self.texts.add(str(value))
        if type(value) in (str, int, float, complex, bool, type(None)) or isinstance(value, PurePath):
            return repr(value)
        if id(value) not in self._known:
            self._known[id(value)] = value, "itself"
            self._known[id(value)] = value, digest(type(value).__qualname__, self._contents(value))
        return self._known[id(value)][1]

    def _contents(self, value: Any) -> object:
        kind = type(value)
        origin = f"{kind.__module__}.{kind.__name__}"
        if kind is bytes:
            return value
        if kind in (list, tuple):
            return [self.of(item) for item in value]
        if kind in (set, frozenset):
            return sorted(map(self.of, value))
        if kind is dict or origin == "builtins.mappingproxy":
            return sorted((self.of(key), self.of(item)) for key, item in value.items())
        if isinstance(value, ModuleType):
            self._watch(value)
            return value.__name__
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, value.co_varnames, self.of(value.co_consts)
        if isinstance(value, FunctionType | type) and (module := _importable_from(value)):
            self._watch(module)
            return value.__module__, value.__qualname__
        if origin.startswith(_GENERATORS):
            return None
        return self.of(self._parts(value, origin))

    def _parts(self, value: Any, origin: str) -> object:
        """The values that together determine this one."""
        if isinstance(value, FunctionType):
            cells = [_held_by(cell) for cell in value.__closure__ or ()]
            return value.__code__, value.__defaults__, value.__kwdefaults__, vars(value), cells, self._globals(value)
        if isinstance(value, type):
            # The rest of the double-underscore names are Python's own bookkeeping.
            own = {name: item for name, item in vars(value).items() if callable(item) or not name.startswith("__")}
            return value.__name__, value.__bases__, own
        if inspect.ismethod(value):
            return value.__func__, value.__self__
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, staticmethod | classmethod):
            return value.__func__
        # A compiled or cached function holds much that varies, and so does pandas in the layout of its tables.
        if not isinstance(value, partial) and "__wrapped__" in getattr(value, "__dict__", ()):
            return value.__wrapped__ if _is_from_library(type(value)) else (type(value), vars(value))
        if origin.startswith("pandas.") and hasattr(value, "to_numpy"):
            return value.to_numpy(), getattr(value, "axes", None), getattr(value, "name", None)
        if origin == "numpy.ndarray":
            return str(value.dtype), value.shape, value.tolist() if value.dtype.hasobject else value.tobytes()
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        except TypeError:  # such as a lock, which holds nothing that a result could depend on
            return None
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]

    def _globals(self, function: FunctionType) -> dict[str, object]:
        """The global values that the function uses, including in its comprehensions and inner functions."""
        if is_library(Path(function.__code__.co_filename)):
            return {}
        used = {}
        for step in _instructions(function.__code__):
            if step.opname == "IMPORT_NAME":
                self.texts.add(f"import {step.argval}")
            elif step.opname == "IMPORT_FROM":
                self.texts.add(f"import .{step.argval}")
            elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
                used[step.argval] = function.__globals__[step.argval]
        # This leads to the files beside the user's script. The script itself may be edited, as the function is pickled.
        if script := used.pop("__file__", None):
            self.folders.add(Path(script).resolve().parent)
        return used

    def _watch(self, module: ModuleType) -> None:
        if _is_from_library(module):
            return
        for name, each in list(sys.modules.items()):
            is_part = each is module or name.startswith(f"{module.__name__}.")
            if is_part and (file := getattr(each, "__file__", None)):
                self.files.add(Path(file))


def _importable_from(value: FunctionType | type) -> ModuleType | None:
    """The module from which another process can import this by name, if there is one."""
    module = sys.modules.get(value.__module__) if value.__module__ != "__main__" else None
    with suppress(AttributeError):
        if module and reduce(getattr, value.__qualname__.split("."), module) is value:
            return module
    return None


def _is_from_library(value: ModuleType | type) -> bool:
    module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
    place = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), None)
    return is_library(Path(place)) if place else getattr(module, "__name__", None) in sys.builtin_module_names


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _instructions(inner)


def _held_by(cell: Any) -> object:
    with suppress(ValueError):  # the variable has no value yet
        return cell.cell_contents
    return None


def outline(value: Any, enclosing: tuple[Any, ...] = ()) -> object:
    """The coarser description by which runs that were stored without a version are recognised. It must not change."""
    inner = partial(outline, enclosing=(*enclosing, value))
    if any(value is outer for outer in enclosing) or inspect.ismodule(value):
        return None
    if isinstance(value, str | bytes | int | float | None | Path):
        return value
    if isinstance(value, Mapping):
        return {str(key): inner(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [inner(item) for item in value]
    if isinstance(value, partial):
        return inner((value.func, value.args, value.keywords))
    if inspect.ismethod(value):
        return inner((value.__func__, value.__self__))
    if inspect.iscode(value):
        return inner((value.co_code, value.co_consts, value.co_names))
    if inspect.isfunction(value):
        if value.__code__.co_filename.startswith((sys.prefix, sys.base_prefix + "/lib")):  # a library's state varies
            return inner(value.__code__)
        outside = inspect.getclosurevars(value)
        return inner((value.__code__, value.__defaults__, value.__kwdefaults__, outside.nonlocals, outside.globals))
    if hasattr(value, "tolist"):
        return inner(value.tolist())
    if callable(value) and not inspect.isclass(value) and inspect.isfunction(type(value).__call__):
        return inner((type(value).__call__, getattr(value, "__dict__", None)))
    return type(value).__name__
