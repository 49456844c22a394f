import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emulate import shell
from emulate.study.simulators import processes
from emulate_support.errors import InputError


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(shell, "WINDOWS", True)
    monkeypatch.setenv("COMSPEC", "cmd.exe")


@settings(derandomize=True)
@given(st.lists(st.text("a '\"\\#$*")))
def test_splitting_undoes_joining(words):
    assert shell.split_command(shell.join_command(words)) == words


def test_windows_keeps_backslashes_and_quotes_as_its_programs_expect(windows):
    line = r"""match data\seen.csv --space "C:\my study\s.toml" '\\host\a'"""
    assert shell.split_command(line) == ["match", r"data\seen.csv", "--space", r"C:\my study\s.toml", r"\\host\a"]
    words = ["emulate", r"C:\runs\a.csv", "mass_*", "my folder\\", ""]
    assert shell.join_command(words) == subprocess.list2cmdline(words)


def test_a_batch_file_is_found_without_its_ending_and_its_arguments_stay_text(windows, tmp_path):
    (tmp_path / "solver.bat").touch()
    line = processes._for_windows(["solver", "job=a", "R&D", "5%"], tmp_path)
    assert line.endswith('solver.bat job=a "R&D" 5%"')
    for word in ("%PATH%", 'a"b'):
        with pytest.raises(InputError, match="template"):
            processes._for_windows(["solver", word], tmp_path)
