"""What a report is made of. The template sets each kind of part, and escapes all text."""

from __future__ import annotations

import base64
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import pandas as pd

from emulate.display import Printable, number
from emulate.plotting import Figure, Units
from emulate.validation.verdict.verdict import Verdict

_MOST_ROWS = 60


@dataclass(frozen=True)
class Picture:
    source: str
    caption: str
    inches: float

    @classmethod
    def of(cls, figure: Figure, caption: str = "") -> Picture:
        source = "data:image/svg+xml;base64," + base64.b64encode(figure.svg().encode()).decode()
        return cls(source, caption, figure.get_figwidth())


@dataclass(frozen=True)
class Table:
    """Cells as text, each row's label first. A `Verdict` is set in its colour."""

    header: list[str]
    rows: list[list[str]]
    rows_left_out: int

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Table:
        corner = frame.index.name or frame.columns.name or ""
        rows = [[_text(cell) for cell in row] for row in frame.iloc[:_MOST_ROWS].itertuples()]
        return cls([_text(name) for name in (corner, *frame.columns)], rows, len(frame) - len(rows))


@dataclass(frozen=True)
class Facts:
    """Short texts, each under its name."""

    items: dict[str, str]


@dataclass(frozen=True)
class Tiles:
    """A few large figures, each over its meaning."""

    items: dict[str, str]


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part]
    new_page: bool = False

    @classmethod
    def of(cls, title: str, result: Printable, units: Units | None = None) -> Section:
        """Any result, as it prints and plots. A `plot` that takes `units` is given them."""
        pictures = []
        if plot := getattr(result, "plot", None):
            pictures.append(Picture.of(plot(units=units) if "units" in inspect.signature(plot).parameters else plot()))
        parts = printed(result)
        return cls(title, [*parts[:1], *pictures, *parts[1:]])


Part: TypeAlias = str | Verdict | Picture | Table | Facts | Tiles | Section


def printed(result: Printable) -> list[Part]:
    return [part if isinstance(part, str) else Table.of(part) for part in result.sections()]


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, tuple):
        return ", ".join(map(_text, cell))
    if pd.isna(cell):
        return "-"
    return number(cell) if isinstance(cell, float) else str(cell)
