"""How results show themselves, as text and in a notebook."""

import html
import math
import textwrap
from typing import TypeAlias

import pandas as pd

from emulate_support.progress import working

Section: TypeAlias = str | pd.DataFrame


class Printable:
    """A result that prints as the paragraphs and tables of its `sections`."""

    def sections(self) -> list[Section]:
        raise NotImplementedError

    @working("Summarising")
    def __repr__(self) -> str:
        return "\n\n".join(
            textwrap.fill(part, 100) if isinstance(part, str) else part.to_string(float_format=number, max_rows=40)
            for part in self.sections()
        )

    @working("Summarising")
    def _repr_html_(self) -> str:
        return "\n".join(
            f"<p>{html.escape(part)}</p>" if isinstance(part, str) else part.to_html(float_format=number, max_rows=40)
            for part in self.sections()
        )


def with_error(value: float, error: float) -> str:
    """'4.2 ± 0.3': the error to one figure, or two if it starts with a 1, and the value to the same place."""
    if not 0 < error < math.inf:
        return number(value)
    places = -math.floor(math.log10(error / 2))
    return f"{round(value, places):.12g} ± {round(error, places):g}"


def number(value: float) -> str:
    """Four significant figures, without an exponent for everyday sizes."""
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e7 else f"{value:.4g}"
