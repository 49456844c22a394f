"""Simulators: what to write into a run's folder, and the command to run there."""

import hashlib
import inspect
import json
import os
import pickle
import re
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle

from emulate.study.simulators import call_function
from emulate.study.simulators.placeholders import as_bytes, fill, in_braces
from emulate.study.simulators.templates import Template, read_file, read_templates
from emulate_support.errors import InputError

Inputs = dict[str, str | bool | int | float]

INPUTS_FILE = "inputs.json"
_RETURNED = "outputs.json"
_CALL = (sys.executable, "-P", call_function.__file__, "{inputs}", _RETURNED)
_SCRIPTS = {".py", ".sh", ".bash", ".r", ".jl", ".m", ".pl", ".rb", ".js", ".jar", ".tcl", ".lua", ".ps1", ".bat"}
_RUNS_SCRIPT = re.compile(r"(\{python\}|python[\d.]*|Rscript|julia) \w[\w./-]*\.(py|[rR]|jl)")


@dataclass(frozen=True)
class Simulator:
    """Made by `program` or `function`. The `fingerprint` changes when the results might."""

    command: tuple[str, ...]
    fingerprint: str
    home: Path
    templates: Mapping[str, Template] = field(default_factory=dict)
    attachments: Mapping[str, bytes] = field(default_factory=dict)  # like templates, but written as they are
    output_file: str | None = None

    @property
    def braced(self) -> frozenset[str]:
        """Whatever stands in braces in the command and the templates."""
        in_command = (in_braces(as_bytes(word)) for word in self.command)
        return frozenset().union(*in_command, *(template.braced for template in self.templates.values()))

    def prepare(self, folder: Path, run: int, inputs: Inputs) -> list[str]:
        """Write the run's files into its folder, and give its command."""
        given = {"run": run, "study": self.home, "inputs": INPUTS_FILE, **inputs}
        folder.mkdir(exist_ok=True)
        for name, content in {INPUTS_FILE: json.dumps(inputs).encode(), **self.attachments}.items():
            (folder / name).write_bytes(content)
        for name, template in self.templates.items():
            template.write(folder / name, given)
        return [os.fsdecode(fill(as_bytes(argument), given)) for argument in self.command]


def program(
    command: str | Sequence[str],
    *,
    templates: Sequence[str] = (),
    output_file: str | None = None,
    home: str | Path = ".",
) -> Simulator:
    """Describe a simulator that is a program. No shell is involved.

    Args:
        command: The program and its arguments. `{name}` stands for an input's value, and `{python}` for this Python.
        templates: Files or folders that may hold `{name}` too, or `{name:8.5f}` for a fixed width. Each run gets a
            filled copy, without any ending `.template`.
        output_file: The file that holds the outputs. By default they are read from what the program prints.
        home: The folder in which to look for the templates, the program and its scripts.

    Returns:
        A simulator for `Runner`.

    Examples:
        >>> from emulate.study.simulators import program
        >>> program("solver --radius {radius}").command
        ('solver', '--radius', '{radius}')
    """
    home = Path(home).resolve()
    words = _split(command) if isinstance(command, str) else list(command)
    if not words or not words[0]:
        raise InputError("The simulator's command is empty. Give the program to run, and its arguments.")
    copied = read_templates(templates, home)
    contents = {name: template.checksum for name, template in copied.items()}
    # Only the program and scripts are looked for in `home`. Another argument might name a file to write, and all the
    # runs would then share that file.
    code = {
        place: path
        for place, word in enumerate(words)
        if (place == 0 or Path(word).suffix.lower() in _SCRIPTS) and Path(word).as_posix() not in contents
        if os.path.isfile(path := home / word.replace("{study}", str(home)))  # noqa: PTH113, as any word is allowed
    }
    if len(words) > 1 and 1 not in code and words[1] not in contents and _RUNS_SCRIPT.fullmatch(" ".join(words[:2])):
        raise InputError(f"The simulator's script {words[1]} is not in {home}. Put it there, or change the command.")
    fingerprint = digest(words, contents, [read_file(path) for path in code.values() if path.is_relative_to(home)])
    resolved = tuple(str(code.get(place, word)).replace("{python}", sys.executable) for place, word in enumerate(words))
    return Simulator(resolved, fingerprint, home, copied, output_file=output_file)


def function(target: Callable[..., Any] | str, *, home: str | Path = ".") -> Simulator:
    """Describe a simulator that is a Python function.

    Args:
        target: The function, or its name as `"file.py:name"` or `"package.module:name"`. It takes the inputs as
            keyword arguments, and returns a number, a dict of outputs, or their values in order.
        home: The folder in which to look for the file.

    Returns:
        A simulator for `Runner`.
    """
    home = Path(home).resolve()
    if callable(target):
        pickled = pickle.dumps([str(Path(entry).resolve()) for entry in sys.path]) + cloudpickle.dumps(target)
        return Simulator(_CALL, digest(_describe(target)), home, {}, {call_function.PICKLED: pickled}, _RETURNED)
    place, _, name = target.rpartition(":")
    if not place or not name.isidentifier():
        raise InputError(f'The function {target!r} must be written as "file.py:name" or "package.module:name".')
    file = home / (place if place.endswith(".py") else f"{place}.py")
    if not place.endswith(".py") and not file.is_file():
        return Simulator((*_CALL, target), digest(target), home, output_file=_RETURNED)
    return Simulator((*_CALL, f"{file}:{name}"), digest(target, read_file(file)), home, output_file=_RETURNED)


def digest(*parts: object) -> str:
    """A short hash of the parts. Stored runs hold these hashes, so the way that they are computed must not change."""

    def summary(part: object) -> str:
        return hashlib.sha256(part).hexdigest() if isinstance(part, bytes) else repr(part)

    return hashlib.sha256(json.dumps(parts, default=summary, sort_keys=True).encode()).hexdigest()[:16]


def _split(command: str) -> list[str]:
    command = command.replace("\u00a0", " ")  # as copied from a web page
    try:
        words = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    except ValueError as error:
        raise InputError(f"The command {command!r} cannot be split into words: {error}.") from None
    if operators := [word for word in words if re.fullmatch(r"[|&;<]+|\d?>.*", word)]:
        raise InputError(f"The command has {operators[0]!r}, but is not run by a shell. Put such steps in a script.")
    return words


def _describe(value: Any, enclosing: tuple[Any, ...] = ()) -> object:
    """A function's code and the values that it refers to, in a form that is the same in the next process."""
    describe = partial(_describe, enclosing=(*enclosing, value))
    if any(value is outer for outer in enclosing) or inspect.ismodule(value):
        return None
    if isinstance(value, str | bytes | int | float | None | Path):
        return value
    if isinstance(value, Mapping):
        return {str(key): describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, partial):
        return describe((value.func, value.args, value.keywords))
    if inspect.ismethod(value):
        return describe((value.__func__, value.__self__))
    if inspect.iscode(value):
        return describe((value.co_code, value.co_consts, value.co_names))
    if inspect.isfunction(value):
        if value.__code__.co_filename.startswith((sys.prefix, sys.base_prefix + "/lib")):  # a library's state varies
            return describe(value.__code__)
        outside = inspect.getclosurevars(value)
        return describe((value.__code__, value.__defaults__, value.__kwdefaults__, outside.nonlocals, outside.globals))
    if hasattr(value, "tolist"):
        return describe(value.tolist())
    if callable(value) and not inspect.isclass(value) and inspect.isfunction(type(value).__call__):
        return describe((type(value).__call__, getattr(value, "__dict__", None)))
    return type(value).__name__
