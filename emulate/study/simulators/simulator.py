"""Simulators: what to write into a run's folder, and the command to run there."""

import json
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import cloudpickle

from emulate.shell import WINDOWS, split_command, with_program_ending
from emulate.study.simulators import call_function
from emulate.study.simulators.callables import describe, outline
from emulate.study.simulators.placeholders import as_bytes, fill, in_braces
from emulate.study.simulators.sources import SCRIPTS, Sources, module_file
from emulate.study.simulators.templates import Template, read_file, read_templates
from emulate.study.simulators.versions import digest
from emulate_support.errors import InputError

Inputs = dict[str, str | bool | int | float]

INPUTS_FILE = "inputs.json"
_RETURNED = "outputs.json"
_CALL = (sys.executable, "-P", call_function.__file__, "{inputs}", _RETURNED)
_RUNS_SCRIPT = re.compile(r"(\{python\}|python[\d.]*|Rscript|julia) \w[\w./-]*\.(py|[rR]|jl)")


@dataclass(frozen=True)
class Simulator:
    """Made by `program` or `function`.

    Its version is the `definition`, a hash of what is held in memory, together with the state of its `files` on disk.
    The `fingerprint` covers less, and identifies the runs that were stored without a version.
    """

    command: tuple[str, ...]
    fingerprint: str
    home: Path
    templates: Mapping[str, Template] = field(default_factory=dict)
    attachments: Mapping[str, bytes] = field(default_factory=dict)  # like templates, but written as they are
    output_file: str | None = None
    definition: str = ""
    sources: Sources = field(default_factory=Sources)

    def files(self, outputs: Iterable[str] = ()) -> dict[str, Path]:
        """The files that the simulator is made from, by name. `outputs` are those that a run writes in its folder."""
        texts = [each.content for each in self.templates.values() if each.content and b"\0" not in each.content]
        return self.sources.find(texts, [INPUTS_FILE, *self.templates, *outputs])

    def watching(self, watch: Iterable[str] = (), unwatched: Iterable[str] = ()) -> Self:
        """The same simulator, with more or fewer of the files whose change stops stored runs from being used.

        Args:
            watch: Files or folders that the simulator reads, although its command and scripts do not name them.
            unwatched: Files or folders that cannot affect the results. Both may be patterns, such as `"data/*.csv"`.

        Returns:
            A simulator for `Runner`.

        Examples:
            >>> from emulate.study.simulators import program
            >>> simulator = program("solver {radius}").watching(unwatched=["status.txt"])
        """
        sources = replace(self.sources, watch=tuple(watch), unwatched=tuple(unwatched))
        if absent := [pattern for pattern in sources.watch if not sources.matching([pattern])]:
            raise InputError(f"There is no file {absent[0]} to watch. Correct the name, or take it out.")
        return replace(self, sources=sources)

    @property
    def is_function(self) -> bool:
        """Whether it was made by `function`."""
        return self.command[: len(_CALL)] == _CALL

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
        if (place == 0 or Path(word).suffix.lower() in SCRIPTS) and Path(word).as_posix() not in contents
        if os.path.isfile(path := home / word.replace("{study}", str(home)))  # noqa: PTH113, as any word is allowed
    }
    if len(words) > 1 and 1 not in code and words[1] not in contents and _RUNS_SCRIPT.fullmatch(" ".join(words[:2])):
        raise InputError(f"The simulator's script {words[1]} is not in {home}. Put it there, or change the command.")
    fingerprint = digest(words, contents, [read_file(path) for path in code.values() if path.is_relative_to(home)])
    resolved = tuple(str(code.get(place, word)).replace("{python}", sys.executable) for place, word in enumerate(words))
    if WINDOWS and 0 not in code and (start := with_program_ending(home / words[0])) and start.name not in contents:
        code[0], resolved = start, (str(start), *resolved[1:])
    in_study = [home / found[1] for word in words if (found := re.search(r"\{study\}[/\\]+([^{}]*\w[^{}]*)$", word))]
    sources = Sources(home, (*code.values(), *filter(os.path.exists, in_study)), text=" ".join(words))
    return Simulator(resolved, fingerprint, home, copied, {}, output_file, digest(words, contents), sources)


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
        attachments = {call_function.PICKLED: pickled}
        return Simulator(_CALL, digest(outline(target)), home, {}, attachments, _RETURNED, *describe(target))
    place, _, name = target.rpartition(":")
    if not place or not name.isidentifier():
        raise InputError(f'The function {target!r} must be written as "file.py:name" or "package.module:name".')
    file = home / (place if place.endswith(".py") else f"{place}.py")
    if not place.endswith(".py") and not file.is_file():
        reference, fingerprint = target, digest(target)
        sources = Sources(home, tuple(filter(None, [module_file(place)])), text=f"import {place}", is_imported=True)
    else:
        reference, fingerprint = f"{file}:{name}", digest(target, read_file(file))
        sources = Sources(home, (file,), is_imported=True)
    return Simulator((*_CALL, reference), fingerprint, home, {}, {}, _RETURNED, digest(target), sources)


def _split(command: str) -> list[str]:
    command = command.replace("\u00a0", " ")  # as copied from a web page
    try:
        words = split_command(command)
    except ValueError as error:
        raise InputError(f"The command {command!r} cannot be split into words: {error}.") from None
    if operators := [word for word in words if re.fullmatch(r"[|&;<]+|\d?>.*", word)]:
        raise InputError(f"The command has {operators[0]!r}, but is not run by a shell. Put such steps in a script.")
    return words
