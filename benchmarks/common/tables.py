"""The measured tables of docs/performance.md. Each stands under a comment that names it."""

import re

import pandas as pd

from benchmarks.common.places import ROOT

PAGE = ROOT / "docs" / "performance.md"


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
