"""Reading a finished run's outputs from what its program printed or wrote."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from emulate.notices import suggestion
from emulate.study.curves.steps import without_repeats
from emulate.study.simulators.processes import STDOUT
from emulate.study.suffixes import BINARY
from emulate.study.text import decode, is_word, to_number
from emulate_support.errors import InputError

if TYPE_CHECKING:  # pandas would slow the start of every worker
    import pandas as pd

Take = Literal["last", "max", "min", "mean"]

_TIME_NAME = re.compile(r"(t|(?i:time))(\s*[(\[].*)?")  # T is a temperature
_EVEN_STEPS = 0.05  # steps that differ by less than this share are even ones whose times were rounded


@dataclass(frozen=True)
class Output:
    """Where to find one output: in `file` within the run's folder, by default what the program printed.

    With a `pattern`, it is the group in that regular expression's last match. Otherwise it is found under `key`, by
    default the output's name: in JSON, where dots lead into nested objects; in a line `key = value`; or in a table.
    A list in JSON, or a column or list `along` another such as time, is a curve: `name_0`, `name_1` and so on.

    `take` makes one number of a history: of all the matches, all such lines, the list or the column. The `"mean"` is
    weighted by the steps in `along`, or else by those in a column named time if they are uneven. `encoding` names the
    file's character encoding, if it is not one that `read_table` recognises.
    """

    file: str | None = None
    pattern: str | None = None
    key: str | None = None
    along: str | None = None
    take: Take | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.take not in (None, *get_args(Take)):
            raise InputError(f"there is no take {self.take!r}. {suggestion(self.take, get_args(Take))}")
        if self.encoding:
            decode(bytes(4), self.encoding)  # an unknown encoding is refused now, and not after the runs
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

    @property
    def is_curve(self) -> bool:
        """Whether it is a curve along an axis. A list in JSON is a curve too, but has none."""
        return bool(self.along) and not self.take and not self.pattern

    @property
    def description(self) -> dict[str, str | None]:
        """The fields. Stored runs hold a hash of this, which must stay the same while no newer field is used."""
        return {name: value for name, value in vars(self).items() if value or name not in ("take", "encoding")}


def read_outputs(folder: Path, outputs: Mapping[str, Output]) -> tuple[dict[str, float], str | None]:
    """The values that can be read, and why any others cannot."""
    values: dict[str, float] = {}
    faults = []
    for name, output in outputs.items():
        sharing = [other for other in outputs if outputs[other].source == output.source]
        try:
            found = _find(folder / output.source, output, output.key or name, sharing.index(name), len(sharing))
            points = dict(enumerate(found)) if isinstance(found, list) else found if output.is_curve else None
            named = {name: found} if points is None else {f"{name}_{at}": value for at, value in points.items()}
            if not named:
                raise InputError("it is an empty list.")
            values |= {column: _finite(value) for column, value in named.items()}
        except (InputError, FileNotFoundError, IsADirectoryError) as error:
            reason = "there is no such file." if isinstance(error, OSError) else error
            faults.append(f"cannot read {name} from {output.source}: {reason}")
    return values, faults[0] if faults else None


def _find(path: Path, output: Output, key: str, place: int, count: int) -> Any:
    """The output's value. `place` is its position among the `count` outputs that a list without names would hold."""
    if path.suffix.lower() in BINARY and not output.pattern:
        from emulate.study.tables.reading import binary_table

        return _from_table(binary_table(path), output, key)
    text = decode(path.read_bytes(), output.encoding, errors="replace")  # a log may hold stray bytes
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if re.match(r"([^\0]\0){2}", text):
        raise InputError('it has a zero byte after each letter, as UTF-16 does. Give the output encoding = "utf-16".')
    if output.pattern:
        if matches := re.findall(output.pattern, text, re.MULTILINE):
            return _taken(matches, output.take or "last")
        raise InputError(f"nothing matches {output.pattern!r}.")
    if output.along and (documents := [each for each in _json(text, every_line=False) if isinstance(each, dict)]):
        return _from_table(_json_table(documents[0], key, output.along), output, key)
    if not output.along:
        if documents := _json(text, every_line=output.take not in (None, "last")):
            found = [_from_json(document, key, place, count) for document in documents]
            return _taken(found[-1] if isinstance(found[-1], list) else found, output.take) if output.take else found[0]
        if matches := re.findall(rf"^[ \t]*{re.escape(key)}[ \t]*[=:][ \t]*(\S+)", text, re.MULTILINE):
            return _taken(matches, output.take or "last")
        if len(words := re.findall(r"[^\s,;]+", text)) == count and not any(map(is_word, words)):
            return words[place]
    return _from_table(_table(text, key), output, key)


def _json(text: str, every_line: bool) -> list[Any]:
    """The whole text as JSON, or else its last or every line that holds an object, as programs print other things."""
    lines = re.findall(r"^\{.*\}", text, re.MULTILINE)
    for candidates in ([text], lines if every_line else lines[-1:]):
        with suppress(ValueError):
            return [document for document in map(json.loads, candidates) if document is not None]
    return []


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


def _json_table(document: dict[str, Any], key: str, along: str) -> "pd.DataFrame":
    """Two lists, or the two columns that a function's table is saved as."""
    import pandas as pd

    found = {name: _from_json(document, name, 0, 1) for name in (along, key)}
    lists = {name: list(each.values()) if isinstance(each, dict) else each for name, each in found.items()}
    if not all(isinstance(each, list) for each in lists.values()) or len(lists[along]) != len(lists[key]):
        raise InputError(f"{key} and {along} must be two lists of the same length.")
    return pd.DataFrame(lists)


def _table(text: str, key: str) -> "pd.DataFrame":
    from emulate.study.tables.reading import parse_table

    try:
        return parse_table(text)
    except InputError:
        if key in text:
            raise
        raise InputError(f"it does not mention {key!r}. Say where to look with pattern or key.") from None


def _from_table(table: "pd.DataFrame", output: Output, key: str) -> Any:
    along = output.along
    for name in filter(None, (key, along)):
        if name not in table:
            raise InputError(f"it has no column {name!r}. {suggestion(name, table.columns)}")
    if output.take:
        times = _times(table, along) if output.take == "mean" else None
        return _taken(table[key].tolist(), output.take, times)
    if along is None:
        if len(table) > 1:
            raise InputError(
                f'it has {len(table)} rows. For one number, add take = "last", "max", "min" or "mean". For a curve, '
                "name the column that it runs along with along."
            )
        return table[key].tolist()[0]
    if table[along].isna().any():
        raise InputError(f"one of its rows has no {along}.")
    points = without_repeats(table[along].tolist(), table[key].tolist(), along)
    return {str(at).removesuffix(".0"): value for at, value in points.items()}


def _times(table: "pd.DataFrame", along: str | None) -> list[float] | None:
    """The times by which to weight a mean. An adaptive solver crowds its rows where the solution changes fast."""
    name = along or next(filter(_TIME_NAME.fullmatch, table.select_dtypes("number")), None)
    if name is None or len(table) < 2:
        return None
    times = [_finite(time) for time in table[name].tolist()]
    steps = [later - earlier for earlier, later in pairwise(times)]
    if min(steps) < 0 < max(steps) or not any(steps):
        raise InputError(f"its {name} does not run one way, so there is no mean along it.")
    return times if along or max(steps) - min(steps) > _EVEN_STEPS * abs(max(steps)) else None


def _taken(history: Sequence[Any], take: Take, times: Sequence[float] | None = None) -> float:
    """One number from a history. A gap fails all but "last", since the missing value might be the extreme one."""
    if not history:
        raise InputError("it is an empty list.")
    if take == "last":
        return _finite(history[-1])
    values = [_finite(value) for value in history]
    if take != "mean":
        return max(values) if take == "max" else min(values)
    if times is None:
        return math.fsum(values) / len(values)
    areas = ((t1 - t0) * (v0 + v1) / 2 for (t0, v0), (t1, v1) in pairwise(zip(times, values, strict=True)))
    return math.fsum(areas) / (times[-1] - times[0])


def _finite(value: Any) -> float:
    number = to_number(value) if isinstance(value, str) and "," not in value else value
    if not isinstance(number, int | float) or not math.isfinite(number):
        raise InputError(f"{str(value)[:40]!r} is not a finite number.")
    return float(number)
