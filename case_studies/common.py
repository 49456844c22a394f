"""What the case studies share: their command line, their checks and the size of their pictures."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure


class Check(NamedTuple):
    """A figure that compares a study's conclusion with brute force, and the range in which it must lie."""

    what: str
    found: float
    low: float
    high: float

    @property
    def passed(self) -> bool:
        return bool(self.low <= self.found <= self.high)

    def __str__(self) -> str:
        return f"{'ok' if self.passed else 'FAILED':6} {self.what}: {self.found:.3g} ({self.low:g} to {self.high:g})"


def heading(text: str) -> None:
    print(f"\n== {text}\n")


def save(figure: Figure, path: Path) -> None:
    figure.savefig(path, dpi=min(100, 800 / figure.get_figwidth()))


def main(study: Callable[[Path, int], list[Check]], name: str) -> None:
    """Run a study, and exit with status 1 if any of its checks fails."""
    parser = argparse.ArgumentParser(description=f"The {name} case study.")
    parser.add_argument("-o", "--output", type=Path, default=Path("build", name), help="the folder to write to")
    parser.add_argument("--seed", type=int, default=0, help="for the designs, and any random data")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    checks = study(options.output, options.seed)
    heading("Checks against brute force")
    print(*checks, f"\nThe pictures are in {options.output}", sep="\n")
    raise SystemExit(0 if all(check.passed for check in checks) else 1)
