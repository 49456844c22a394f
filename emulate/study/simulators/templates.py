"""Templates: reading a solver's input files, and filling in their placeholders and those of its command."""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

from emulate.notices import listing
from emulate_support.errors import InputError

# Placeholders: the run's number, the study's folder, a JSON file of the inputs and, in a command only, this Python.
BUILT_IN = ("run", "study", "inputs", "python")
_PLACEHOLDER = re.compile(rb"\{([^{}\r\n]+)\}")


def read_templates(names: Sequence[str], home: Path) -> dict[str, bytes]:
    """The content of each template, by the name that its copy has in a run's folder."""
    contents = {_copy_name(name): read_file(home / name) for name in names}
    if len(contents) < len(names):
        raise InputError(f"The templates {listing(names)} would overwrite each other. Rename one.")
    return contents


def check_placeholders(texts: Iterable[bytes], names: Sequence[str], varied: Sequence[str]) -> None:
    """Refuse a misspelt placeholder, and an input that is varied but would never reach the program."""
    used = {found.decode(errors="replace") for text in texts for found in _PLACEHOLDER.findall(text)}
    unused = [name for name in names if name not in used]
    for stray in sorted(used - {*names, *BUILT_IN}):  # other braces are the program's own, and stay
        for name in get_close_matches(stray, unused, 1, 0.7) or get_close_matches(stray, names, 1, 0.9):
            if re.fullmatch(r"\s*\w+(:\S*)?\s*", stray):
                raise InputError(f"The simulator has the placeholder {{{stray}}}. Did you mean {{{name}}}?")
    if "inputs" not in used and (lost := [name for name in varied if name in unused]):
        raise InputError(
            f"The simulator is never given {listing(lost)}. Put {{{lost[0]}}} in its command or template, "
            "or pass {inputs}, the name of a JSON file that holds them all."
        )


def fill(text: bytes, values: Mapping[str, object]) -> bytes:
    """The text with the values in place of their placeholders."""
    written = {as_bytes(name): as_bytes(value) for name, value in values.items()}
    return _PLACEHOLDER.sub(lambda found: written.get(found[1], found[0]), text)


def as_bytes(value: object) -> bytes:
    """A value as a program gets it. `str` gives every digit of a float."""
    return (str(value).lower() if isinstance(value, bool) else str(value)).encode(errors="surrogateescape")


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the simulator's file {path}: {error.strerror}.") from None


def _copy_name(template: str) -> str:
    path = Path(template)
    return (path.name if path.is_absolute() or ".." in path.parts else path.as_posix()).removesuffix(".template")
