"""A progress bar for long work, for this package and those above it."""

import sys
import threading
import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import TypeVar

Item = TypeVar("Item")

_DELAY, _REFRESH = 1.0, 0.2  # seconds
_line = threading.Lock()  # a notebook can redraw only one line, so the outermost loop has it


def track(items: Sequence[Item], description: str) -> Iterator[Item]:
    """Iterate with a bar on standard error. It appears only in a terminal or a notebook, and only after a second."""
    return _tracked(items, description) if len(items) > 1 and _is_watched() else iter(items)


def _is_watched() -> bool:
    from multiprocessing import parent_process

    has_screen = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return has_screen and parent_process() is None  # workers share their parent's screen


def _tracked(items: Sequence[Item], description: str) -> Iterator[Item]:
    bar = _Bar(description, len(items))
    bar.start()
    try:
        for item in items:
            yield item
            bar.done += 1
    finally:
        bar.ended.set()
        bar.join(_DELAY)  # it never ends if Python is already shutting down


class _Bar(threading.Thread):
    """A thread, so that the bar shows and its clock runs during a first step that takes hours."""

    def __init__(self, description: str, total: int) -> None:
        super().__init__(daemon=True)
        self.description, self.total, self.done = description, total, 0
        self.stream, self.begun, self.ended = sys.stderr, time.monotonic(), threading.Event()

    def run(self) -> None:
        while not self.ended.wait(_DELAY):
            if _line.acquire(blocking=False):
                try:
                    self._draw()
                finally:
                    _line.release()

    def _draw(self) -> None:
        """Rich's live display would take over the standard streams and the cursor, and needs widgets in a notebook."""
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress

        console = Console(file=self.stream, force_jupyter=False)
        bar = Progress("{task.description}", BarColumn(20), MofNCompleteColumn(), "{task.fields[clock]}")
        task = bar.add_task(self.description, total=self.total, clock="")
        while not self.ended.is_set():
            bar.update(task, completed=self.done, clock=self._clock())
            with console.capture() as line:
                console.print(bar)
            print("\r" + line.get().partition("\n")[0], end="", file=self.stream, flush=True)
            self.ended.wait(_REFRESH)
        print("\r" + " " * (console.width - 1), end="\r", file=self.stream, flush=True)

    def _clock(self) -> str:
        elapsed = time.monotonic() - self.begun
        clock = str(timedelta(seconds=round(elapsed)))
        return f"{clock} of about {timedelta(seconds=round(elapsed * self.total / self.done))}" if self.done else clock
