"""One line of progress for long work, for this package and those above it.

`track` marks a loop whose steps can be counted, and `working` any other work. They may be nested freely, as they
share the line. It is drawn on standard error, only in a terminal or a notebook, and only after a second.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from datetime import timedelta
from functools import wraps
from typing import Any, TextIO, TypeVar, cast

Item = TypeVar("Item")
Function = TypeVar("Function", bound=Callable[..., Any])

_DELAY, _REFRESH = 1.0, 0.2  # seconds


def track(items: Sequence[Item], description: str) -> Iterator[Item]:
    """Iterate with a bar that counts the items."""
    return _tracked(items, description) if len(items) > 1 and _is_watched() else iter(items)


class working:
    """Show a description and a clock during a block or, as a decorator, during each call of a function.

    A `remark` does not take the line from other work, but is added to it.
    """

    def __init__(self, description: str, *, remark: bool = False) -> None:
        self.description, self.remark = description, remark

    def __enter__(self) -> None:
        self._task = _line.begin(_Task(self.description, is_remark=self.remark)) if _is_watched() else None

    def __exit__(self, *_: object) -> None:
        if self._task:
            _line.end(self._task, with_inner=True)

    def __call__(self, function: Function) -> Function:
        @wraps(function)
        def shown(*arguments: Any, **options: Any) -> Any:
            with working(self.description, remark=self.remark):
                return function(*arguments, **options)

        return cast(Function, shown)


@contextmanager
def line_cleared() -> Iterator[None]:
    """Keep the screen free of progress during a block that prints."""
    if not _is_watched():
        yield
        return
    with _line.drawing:
        _line.wipe()
        yield


def _is_watched() -> bool:
    if not ("ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())):
        return False
    from multiprocessing import parent_process

    return parent_process() is None  # workers share their parent's screen


def _tracked(items: Sequence[Item], description: str) -> Iterator[Item]:
    task = _line.begin(_Task(description, len(items)))
    try:
        for item in items:
            yield item
            task.done += 1
    finally:
        _line.end(task)


class _Task:
    """Work that has begun. It has a `total` if its steps are counted."""

    def __init__(self, description: str, total: int | None = None, is_remark: bool = False) -> None:
        self.description, self.total, self.is_remark, self.done = description, total, is_remark, 0
        self.begun, self.thread, self.stream = time.monotonic(), threading.get_ident(), sys.stderr
        self.context = copy_context()  # A notebook finds in it the cell that the output belongs to.

    def clock(self) -> str:
        elapsed = time.monotonic() - self.begun
        clock = str(timedelta(seconds=round(elapsed)))
        if not (self.total and self.done):
            return clock
        return f"{clock} of about {timedelta(seconds=round(elapsed * self.total / self.done))}"


class _Line:
    """A notebook can redraw only one line. A thread draws it, so that its clock runs during a step that takes hours.

    The thread outlives a task by a moment, so that a loop of short calls does not pay to start one for each.
    """

    def __init__(self) -> None:
        # Both are reentrant, since the garbage collector may end an abandoned loop's task at any time.
        self.drawing, self._listing = threading.RLock(), threading.RLock()
        self._tasks: list[_Task] = []
        self._has_thread = False
        self._drawn: tuple[TextIO, int] | None = None  # where the line stands, and its width

    def begin(self, task: _Task) -> _Task:
        with self._listing:
            self._tasks.append(task)
            needs_thread, self._has_thread = not self._has_thread, True
        if needs_thread:
            threading.Thread(target=self._keep_drawing, name="emulate progress", daemon=True).start()
        return task

    def end(self, task: _Task, with_inner: bool = False) -> None:
        """`with_inner` also ends the loops that were begun within the task, and that a traceback still holds open."""
        with self._listing:
            if task not in self._tasks:
                return
            for each in self._tasks[self._tasks.index(task) :] if with_inner else [task]:
                if each.thread == task.thread and each in self._tasks:
                    self._tasks.remove(each)
        # When Python shuts down, it may stop the thread while that holds the lock.
        if not sys.is_finalizing():
            with self.drawing:
                if not self._old_tasks():
                    self.wipe()

    def wipe(self) -> None:
        if self._drawn:
            (stream, width), self._drawn = self._drawn, None
            print("\r" + " " * width, end="\r", file=stream, flush=True)

    def _old_tasks(self) -> list[_Task]:
        return [task for task in self._tasks.copy() if time.monotonic() - task.begun >= _DELAY]

    def _keep_drawing(self) -> None:
        while True:
            time.sleep(_REFRESH)
            with self._listing:
                if not self._tasks:
                    self._has_thread = False
                    return
            if old := self._old_tasks():
                # The outermost count says most about the time that is left. Without one, the latest step says most.
                steps = [task for task in old if not task.is_remark] or old
                task = next((task for task in steps if task.total), steps[-1])
                task.context.run(self._draw, task)

    def _draw(self, task: _Task) -> None:
        """Rich's live display would take over the standard streams and the cursor, and needs widgets in a notebook."""
        from rich.console import Console
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        console, text = Console(file=task.stream, force_jupyter=False), Text(f"{task.description} ")
        if task.total:
            bar = console.render_lines(ProgressBar(task.total, task.done, 20), console.options.update(width=20))
            text.append_tokens((segment.text, segment.style) for line in bar for segment in line)
            text.append(f" {task.done}/{task.total} ")
        text.append(task.clock())
        for remark in {each.description for each in self._tasks.copy() if each.is_remark} - {task.description}:
            text.append(f"  {remark}")
        with self.drawing:
            if task not in self._tasks:
                return
            width = min(max(text.cell_len, self._drawn[1] if self._drawn else 0), console.width - 1)
            text.truncate(width, overflow="crop", pad=True)
            with console.capture() as line:
                console.print(text, end="")
            print("\r" + line.get(), end="", file=task.stream, flush=True)
            self._drawn = task.stream, width


_line = _Line()
