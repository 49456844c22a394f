"""The measured tables of docs/performance.md. Each stands under a comment that names it."""

import re
from pathlib import Path

import pandas as pd

PAGE = Path(__file__).resolve().parents[1] / "docs" / "performance.md"


def three_digits(value):
    return f"{float(f'{value:.3g}'):g}"


def markdown(rows):
    """Of {row: {column: text}}."""
    frame = pd.DataFrame(rows).T.fillna("").reset_index(names="")
    lines = [list(frame.columns), ["---"] * frame.shape[1], *frame.to_numpy()]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def rewrite(name, table):
    old = re.search(rf"<!-- {name} -->\n(\|.*\n)*", PAGE.read_text())[0]
    PAGE.write_text(PAGE.read_text().replace(old, f"<!-- {name} -->\n{table}\n"))
