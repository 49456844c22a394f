"""What a report is made of. The template lays out each kind of part, and escapes all text."""

from __future__ import annotations

import base64
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import pandas as pd

from emulate.display import Printable, number
from emulate.emulator.record import Standing
from emulate.plotting import Figure
from emulate.validation.verdict.decision import Decision

_MOST_ROWS = 60


class Picture:
    """A figure, embedded as SVG so that the report is a single file."""

    def __init__(self, figure: Figure, caption: str = "") -> None:
        self.source = "data:image/svg+xml;base64," + base64.b64encode(figure.svg().encode()).decode()
        self.caption, self.inches = caption, figure.get_figwidth()


class Table:
    """A table's cells as text, with each row's label first. The template shows a `Decision` in its colour."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.header = [_text(name) for name in (frame.index.name or frame.columns.name or "", *frame.columns)]
        self.rows = [[_text(cell) for cell in row] for row in frame.iloc[:_MOST_ROWS].itertuples()]
        self.rows_left_out = len(frame) - len(self.rows)


class Facts(dict[str, str]):
    """Short texts, each under its name."""


class Tiles(dict[str, str]):
    """A few large figures, each over its meaning."""


@dataclass(frozen=True)
class ReportSection:
    """A heading and the parts under it, which may be sections themselves."""

    title: str
    parts: Sequence[Part]
    new_page: bool = False

    @classmethod
    def of(cls, title: str, result: Printable, **labels: Any) -> ReportSection:
        """A section that shows any result as it prints and plots. Its `plot` is given those `labels` that it takes."""
        pictures = []
        if plot := getattr(result, "plot", None):
            taken = inspect.signature(plot).parameters
            pictures.append(Picture(plot(**{name: value for name, value in labels.items() if name in taken})))
        parts = printed(result)
        return cls(title, [*parts[:1], *pictures, *parts[1:]])


Part: TypeAlias = str | Decision | Picture | Table | Facts | Tiles | ReportSection


def printed(result: Printable) -> list[Part]:
    """The paragraphs and tables that a result prints, but for what it says of the emulator's validation."""
    parts = [part for part in result.sections() if not isinstance(part, Standing)]
    return [part if isinstance(part, str) else Table(part) for part in parts]


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, tuple):
        return ", ".join(map(_text, cell))
    if pd.isna(cell):
        return "-"
    return number(cell) if isinstance(cell, float) else str(cell)
