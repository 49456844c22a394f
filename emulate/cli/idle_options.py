"""Saying so when an option is given that has no effect without another."""

from collections.abc import Iterable
from typing import Any

from typer.core import TyperCommand

from emulate.notices import warn

_READING = ("run_id", "along", "missing", "sheet")
_DECODING = ("decimal", "encoding")
_RUNNING: dict[str, tuple[str, ...]] = dict.fromkeys(("workers", "scheduler"), ("study",))
# For each command, the parameters that matter only with one of some others.
NEEDS: dict[str, dict[str, tuple[str, ...]]] = {
    "validate": {
        **dict.fromkeys(("title", "units"), ("report",)),
        **dict.fromkeys(_READING + _DECODING, ("tables",)),
    },
    "report": dict.fromkeys(_READING, ("tables",)) | dict.fromkeys(_DECODING, ("tables", "sample")),
    "sensitivity": dict.fromkeys(_DECODING, ("sample",)),
    "uncertainty": dict.fromkeys(_DECODING, ("sample",)),
    "next": {"encoding": ("pending",)},
    "optimize": {"confidence": ("limit",), **_RUNNING},
    "pareto": {"confidence": ("limit",), **_RUNNING},
    "match": _RUNNING,
    "reliability": dict.fromkeys(_DECODING, ("sample",)) | _RUNNING,
    "abc": _RUNNING,
}


class Command(TyperCommand):
    """A command that first warns of any option which lacks what `NEEDS` says that it needs."""

    def invoke(self, ctx: Any) -> Any:
        for name, needed in NEEDS.get(str(self.name), {}).items():
            if not any(ctx.params[other] for other in needed):
                warn_if_given(ctx, [name], f"without {' or '.join(_spelling(ctx, other) for other in needed)}")
        return super().invoke(ctx)


def warn_if_given(context: Any, names: Iterable[str], reason: str) -> None:
    """Warn of each of these parameters that is on the command line. `reason` says when it has no effect."""
    for name in names:
        if context.get_parameter_source(name).name == "COMMANDLINE":
            warn(f"{_spelling(context, name)} has no effect {reason}.")


def _spelling(context: Any, name: str) -> str:
    (parameter,) = (each for each in context.command.params if each.name == name)
    return (
        "/".join([parameter.opts[0], *parameter.secondary_opts]) if parameter.opts[0][0] == "-" else "a table of runs"
    )
