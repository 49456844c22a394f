"""Warnings, for this package and those above it."""

import inspect
import warnings

from emulate_support.progress import line_cleared

_OWN_MODULES = ("emulate.", "designs.", "emulate_support.")


def warn_user(message: str, category: type[Warning] = UserWarning) -> None:
    """Raise a warning at the user's own line."""
    frame, depth = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(_OWN_MODULES):
        frame, depth = frame.f_back, depth + 1
    with line_cleared():
        warnings.warn(message, category, stacklevel=depth)
