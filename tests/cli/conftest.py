from types import SimpleNamespace

import pytest

from emulate.cli import main


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Runs `emulate ARGUMENTS` in an empty folder, and gives its status, out and err."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run
