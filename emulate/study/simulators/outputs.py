"""Reading a finished run's outputs from what its program printed or wrote."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from emulate.notices import suggestion
from emulate.study.simulators.processes import STDOUT
from emulate.study.text import is_word, to_number
from emulate_support.errors import InputError


@dataclass(frozen=True)
class Output:
    """Where to find one output: in `file` within the run's folder, by default what the program printed.

    With a `pattern`, it is the group in that regular expression's last match. Otherwise it is found under `key`, by
    default the output's name: in JSON, where dots lead into nested objects; in a line `key = value`; or in a table.
    A list in JSON, or a table's column `along` another such as time, is a curve: `name_0`, `name_1` and so on.
    """

    file: str | None = None
    pattern: str | None = None
    key: str | None = None
    along: str | None = None

    def __post_init__(self) -> None:
        if self.file and (Path(self.file).is_absolute() or ".." in Path(self.file).parts):
            raise InputError(f"the file {self.file!r} must lie inside the run's folder, or all runs would share it.")
        try:
            groups = 1 if self.pattern is None else re.compile(self.pattern).groups
        except re.error as error:
            raise InputError(f"the pattern {self.pattern!r} is not a regular expression: {error}.") from None
        if groups != 1:
            raise InputError(r"the pattern needs one pair of brackets, around the number, as in 'flow = (\S+)'.")

    @property
    def source(self) -> str:
        return self.file or STDOUT


def read_outputs(folder: Path, outputs: Mapping[str, Output]) -> tuple[dict[str, float], str | None]:
    """The values that can be read, and why any others cannot."""
    values: dict[str, float] = {}
    faults = []
    for name, output in outputs.items():
        sharing = [other for other in outputs if outputs[other].source == output.source]
        try:
            text = (folder / output.source).read_text(encoding="utf-8-sig", errors="replace")
            found = _find(text, output, output.key or name, sharing.index(name), len(sharing))
            points = dict(enumerate(found)) if isinstance(found, list) else found if output.along else None
            named = {name: found} if points is None else {f"{name}_{at}": value for at, value in points.items()}
            if not named:
                raise InputError("it is an empty list.")
            values |= {column: _finite(value) for column, value in named.items()}
        except (InputError, FileNotFoundError, IsADirectoryError) as error:
            reason = "there is no such file." if isinstance(error, OSError) else error
            faults.append(f"cannot read {name} from {output.source}: {reason}")
    return values, faults[0] if faults else None


def _find(text: str, output: Output, key: str, place: int, count: int) -> Any:
    """The output's value. `place` is its position among the `count` outputs that a list without names would hold."""
    if output.pattern:
        if matches := re.findall(output.pattern, text, re.MULTILINE):
            return matches[-1]
        raise InputError(f"nothing matches {output.pattern!r}.")
    if not output.along:
        if (document := _json(text)) is not None:
            return _from_json(document, key, place, count)
        if matches := re.findall(rf"^[ \t]*{re.escape(key)}[ \t]*[=:][ \t]*(\S+)", text, re.MULTILINE):
            return matches[-1]
        if len(words := re.findall(r"[^\s,;]+", text)) == count and not any(map(is_word, words)):
            return words[place]
    return _from_table(text, key, output.along)


def _json(text: str) -> Any:
    """The whole text as JSON, or else its last line that holds an object, as programs print other things too."""
    for candidate in [text, *re.findall(r"^\{.*\}", text, re.MULTILINE)[-1:]]:
        with suppress(ValueError):
            return json.loads(candidate)
    return None


def _from_json(document: Any, key: str, place: int, count: int) -> Any:
    if isinstance(document, dict):
        for part in [key] if key in document else key.split("."):
            if not isinstance(document, dict) or part not in document:
                raise InputError(
                    f"it has no {part!r}. {suggestion(part, document) if isinstance(document, dict) else ''}"
                )
            document = document[part]
        return document
    if count == 1:
        return document[0] if isinstance(document, list) and len(document) == 1 else document
    if isinstance(document, list) and len(document) == count:
        return document[place]
    raise InputError(f"expected {count} values, one for each output.")


def _from_table(text: str, key: str, along: str | None) -> Any:
    if key not in text:
        raise InputError(f"it does not mention {key!r}. Say where to look with pattern or key.")
    from emulate.study.tables.reading import parse_table  # pandas would slow the start of every worker

    table = parse_table(text)
    for name in filter(None, (key, along)):
        if name not in table:
            raise InputError(f"it has no column {name!r}. {suggestion(name, table.columns)}")
    if along is None:
        if len(table) > 1:
            raise InputError(f"it has {len(table)} rows. For a curve, name the column that it runs along with along.")
        return table[key].tolist()[0]
    if not table[along].is_unique:
        raise InputError(f"it repeats a value of {along}.")
    return {str(at).removesuffix(".0"): value for at, value in zip(table[along], table[key], strict=True)}


def _finite(value: Any) -> float:
    number = to_number(value) if isinstance(value, str) and "," not in value else value
    if not isinstance(number, int | float) or not math.isfinite(number):
        raise InputError(f"{str(value)[:40]!r} is not a finite number.")
    return float(number)
