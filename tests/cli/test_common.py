import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import emulate
from emulate.cli.common import json_text, plain_failures
from emulate.cli.overwriting import check_outputs


def test_version(command):
    assert command("--version").out == f"emulate {emulate.__version__}\n"


def test_help_imports_nothing_heavy():
    code = "import atexit, sys, emulate.cli; atexit.register(lambda: print(*sys.modules)); emulate.cli.main(['--help'])"
    words = set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split())
    assert "Usage:" in words
    assert not words & {"numpy", "pandas", "numba", "scipy", "matplotlib"}


def test_a_missing_file_is_a_message(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"), plain_failures():
        (tmp_path / "absent.csv").read_text()
    assert "absent.csv: No such file" in capsys.readouterr().err


def test_an_input_is_recognised_under_another_name(tmp_path):
    (tmp_path / "runs.csv").write_text("a")
    (tmp_path / "link.csv").symlink_to(tmp_path / "runs.csv")
    with pytest.raises(emulate.InputError, match="destroy"):
        check_outputs([tmp_path / "link.csv"], None, tmp_path / "runs.csv")


def test_json_is_strict():
    data = {1: np.array([1.0, np.nan]), "table": pd.DataFrame({"n": [2], "v": [np.inf]}, ["a"]), "flag": np.True_}
    assert json.loads(json_text(data)) == {"1": [1.0, None], "table": {"a": {"n": 2, "v": None}}, "flag": True}


def test_the_list_of_commands_cuts_no_summary_short(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert "..." not in command("--help").out.partition("Commands:")[2]
