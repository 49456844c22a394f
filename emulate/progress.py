"""A progress bar for long work."""

import sys
from collections.abc import Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def track(items: Sequence[Item], description: str) -> Iterator[Item]:
    """Iterate with a bar on standard error. It appears only in a terminal or a notebook, and only after a second."""
    from tqdm import tqdm

    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return iter(tqdm(items, description, delay=1.0, leave=False, disable=not watched))
