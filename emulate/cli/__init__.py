"""The `emulate` command: arguments in, text out.

A command is a function in a module of `commands`, registered below. It imports the rest of the project inside
its body, so that `emulate --help` is quick.
"""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from emulate.cli.command import with_shared_steps
from emulate.cli.commands import (
    analysing,
    designing,
    exporting,
    fitting,
    matching,
    optimizing,
    reporting,
    running,
    validating,
)
from emulate.cli.common import plain_failures
from emulate.cli.examples import epilog
from emulate.cli.idle_options import Command
from emulate.version import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"emulate {__version__}")
        raise typer.Exit


@app.callback()
def _emulate(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Fit a fast stand-in to the runs of an expensive simulator, and find out whether to trust it.

    Start with: emulate demo
    """


# In the order of the work.
app.command()(validating.demo)
app.command()(designing.init)
app.command()(running.study)
app.command()(designing.design)
app.command()(running.run)
app.command()(fitting.fit)
app.command()(validating.validate)
app.command()(fitting.predict)
app.command()(fitting.classify)
app.command()(analysing.sensitivity)
app.command()(analysing.uncertainty)
app.command()(analysing.reliability)
app.command()(reporting.report)
app.command("next")(designing.next_runs)
app.command()(optimizing.optimize)
app.command()(optimizing.pareto)
app.command()(matching.match)
app.command()(matching.calibrate)
app.command()(matching.abc)
app.command()(exporting.export)
for _registered in app.registered_commands:
    assert _registered.callback
    _name = _registered.name or _registered.callback.__name__
    _registered.cls, _registered.epilog = Command, epilog(_name)
    if _registered.callback is not designing.init:  # which replaces no file
        _registered.callback = with_shared_steps(_registered.callback, _name)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command and exit: 0 when done, 1 if it fails under --strict, 2 on bad input, 3 if runs are left."""
    # When the command has the process to itself, garbage is collected rarely, as searching the imported libraries
    # for it would take much of a short command's time.
    if arguments is None:
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        # Piped text is UTF-8, as tables are. Windows would choose a code page that lacks most letters.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    words = list(sys.argv[1:] if arguments is None else arguments)
    with plain_failures():
        app(words, prog_name="emulate", obj=words)  # a command finds them in its context, to offer a corrected line
