import textwrap
import time

import pytest

from emulate.study.study_file import read_study


@pytest.fixture
def make_study(tmp_path):
    """A study of y against x, whose simulator is this shell script. Each start is logged in the file `starts`."""

    def make(script='echo "y = $1"', output="{}", simulator=""):
        (tmp_path / "model.sh").write_text(f'echo "$1" >> "$2/starts"\n{textwrap.dedent(script)}\n')
        (tmp_path / "study.toml").write_text(
            f"[inputs]\nx = [0, 100]\n[outputs]\ny = {output}\n[study]\nworkers = 2\n"
            f'[simulator]\ncommand = "sh model.sh {{x}} {{study}}"\n{simulator}\n'
        )
        return read_study(tmp_path / "study.toml")

    return make


@pytest.fixture
def starts(tmp_path):
    """The input of every start of the simulator so far, sorted."""
    log = tmp_path / "starts"
    return lambda: sorted(map(float, log.read_text().split())) if log.exists() else []


@pytest.fixture
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return wait
