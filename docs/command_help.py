"""A MkDocs hook that fills the command reference with each command's own help."""

from typer.main import get_command
from typer.testing import CliRunner

from emulate.cli import app


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri != "docs/reference/commands.md":
        return markdown
    helps = {name: CliRunner().invoke(app, [name, "--help"], prog_name="emulate") for name in get_command(app).commands}
    return markdown + "".join(f"\n## {name}\n\n```text\n{result.output}```\n" for name, result in helps.items())
