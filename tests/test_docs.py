"""Every Python block of the manual runs. A page's blocks share a namespace and a temporary folder."""

import os
import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

import pytest

from emulate.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r'^```(?P<language>\w*)(?: title="(?P<file>[^"]+)")?\n(?P<code>.*?)^```$', re.MULTILINE | re.DOTALL)


def has_python(page):
    return "```python" in page.read_text(encoding="utf-8")


@pytest.mark.filterwarnings("error::UserWarning", "ignore::emulate.EmulatorWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if has_python(page)], ids=lambda page: page.name)
def test_the_blocks_run(page, tmp_path, monkeypatch):
    """A block with a title is a file that the page asks its reader to save. The tutorial's commands run too."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)  # for simulators in Python
    module = ModuleType("manual_page")
    monkeypatch.setitem(sys.modules, module.__name__, module)  # dataclasses look their module up
    text = page.read_text(encoding="utf-8")
    blocks = list(BLOCK.finditer(text))
    assert sum(block["language"] == "python" for block in blocks) == text.count("```python")
    for block in blocks:
        if block["file"]:
            Path(block["file"]).write_text(block["code"], encoding="utf-8")
        elif block["language"] == "sh" and page.name == "tutorial.md":
            for line in block["code"].splitlines():
                with pytest.raises(SystemExit, match=r"^0$"):
                    main(shlex.split(line)[1:])
        elif block["language"] == "python":
            lines_before = "\n" * text.count("\n", 0, block.start("code"))  # so that a traceback names the page's line
            exec(compile(lines_before + block["code"], page, "exec"), vars(module))
