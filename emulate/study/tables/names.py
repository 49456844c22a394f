"""What a column's name says about it, and finding columns by name or pattern."""

import re
import unicodedata
from collections.abc import Sequence
from fnmatch import fnmatchcase

from emulate.emulator.data.grids.tables import places_in
from emulate.notices import suggestion
from emulate_support.errors import InputError

Patterns = str | Sequence[str]

ROW = "line"  # the name of an index that holds each row's place in its file, counted as a spreadsheet does
BATCH_NAME = re.compile(r"(study|batch|wave|ensemble|campaign)( (id|no|nr|number))?")


def called(name: str, columns: Sequence[str]) -> list[str]:
    """The columns that have this name, in any letter case."""
    return [column for column in columns if column.casefold() == name.casefold()]


def matching(patterns: Patterns, columns: Sequence[str], *, required: bool = True, curves: bool = False) -> list[str]:
    """The columns that comma-separated names or shell-style patterns select, in the order asked for.

    A name is taken literally where it can be, so `flow [m/s]` works. Case matters only where it tells columns apart.
    With `curves`, a name such as `mass` may also stand for `mass_1840`, `mass_1850` and so on.
    """
    known = set(columns)
    found: list[str] = []
    for option in [patterns] if isinstance(patterns, str) else patterns:
        option = unicodedata.normalize("NFC", option)
        for pattern in [option] if option in known else filter(None, map(str.strip, option.split(","))):
            folded = pattern.casefold()
            hits = (
                ([pattern] if pattern in known else called(pattern, columns))
                or [name for name in columns if fnmatchcase(name, pattern)]
                or [name for name in columns if fnmatchcase(name.casefold(), folded)]
                or list(places_in(columns if curves else ()).get(pattern, ()))
            )
            if required and not hits:
                raise InputError(f"There is no column {pattern!r}. {suggestion(pattern, columns)}")
            found += hits
    return list(dict.fromkeys(found))
