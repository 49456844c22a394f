"""How results show themselves, as text and in a notebook."""

import html
import textwrap
from typing import TypeAlias

import pandas as pd

Section: TypeAlias = str | pd.DataFrame


class Printable:
    """A result that prints as the paragraphs and tables of its `sections`."""

    def sections(self) -> list[Section]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(
            textwrap.fill(part, 100) if isinstance(part, str) else part.to_string(float_format=number, max_rows=40)
            for part in self.sections()
        )

    def _repr_html_(self) -> str:
        return "\n".join(
            f"<p>{html.escape(part)}</p>" if isinstance(part, str) else part.to_html(float_format=number, max_rows=40)
            for part in self.sections()
        )


def number(value: float) -> str:
    """Four significant figures, without an exponent for everyday sizes."""
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e7 else f"{value:.4g}"
