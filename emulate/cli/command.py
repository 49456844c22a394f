"""What every command does before its own work: it takes --force, and expands wildcards that the shell has left."""

import inspect
import os
from collections.abc import Callable
from functools import wraps
from glob import glob
from pathlib import Path
from typing import Annotated, Any

import typer

from emulate.cli.overwriting import writing
from emulate_support.progress import working

Force = Annotated[bool, typer.Option("--force", help="Replace a file even if this command could not make it again.")]


def with_shared_steps(command: Callable[..., Any], name: str) -> Callable[..., Any]:
    @wraps(command)
    def run(force: bool = False, **options: Any) -> Any:
        with working("Working"), writing(name, force):
            return command(**{option: _expanded(value) for option, value in options.items()})

    # Typer reads a command's options from its signature.
    signature = inspect.signature(command)
    force = inspect.Parameter("force", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Force)
    run.__signature__ = signature.replace(parameters=[*signature.parameters.values(), force])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | {"force": Force}
    return run


def _expanded(value: Any) -> Any:
    """The shells of Windows expand nothing. Only lists of files are expanded here, as other patterns name columns."""
    if not (isinstance(value, list) and all(isinstance(item, Path) for item in value)):
        return value
    matches = ([path] if os.path.lexists(path) else sorted(glob(str(path))) or [path] for path in value)  # noqa: PTH207
    return [Path(name) for names in matches for name in names]
