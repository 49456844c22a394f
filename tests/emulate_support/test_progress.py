import io
import time

import pytest

from emulate_support import progress
from emulate_support.progress import track


class Screen(io.StringIO):
    def isatty(self):
        return True

    def wait_for(self, text):
        deadline = time.monotonic() + 20
        while text not in self.getvalue():
            assert time.monotonic() < deadline, self.getvalue()
            time.sleep(0.01)


@pytest.fixture
def screen(monkeypatch):
    monkeypatch.setattr(progress, "_DELAY", 0.05)
    monkeypatch.setattr(progress, "_REFRESH", 0.01)
    return Screen()


def test_the_outer_bar_shows_during_its_first_step_and_is_wiped(screen, monkeypatch):
    monkeypatch.setattr("sys.stderr", screen)
    for step in track(range(3), "Outer"):
        screen.wait_for(f"{step}/3")
        for _ in track(range(2), "Inner"):
            time.sleep(0.04)
    screen.wait_for(" \r")
    assert "Outer" in screen.getvalue()
    assert "Inner" not in screen.getvalue() and "\n" not in screen.getvalue()


def test_a_loop_that_fails_gives_up_the_line(screen, monkeypatch):
    monkeypatch.setattr("sys.stderr", screen)
    with pytest.raises(ZeroDivisionError):
        for step in track(range(3), "First"):
            screen.wait_for("First")
            1 / step
    for _ in track(range(2), "Second"):
        screen.wait_for("Second")


def test_a_log_file_gets_no_bar(screen, capsys):
    assert [time.sleep(0.1) or item for item in track("ab", "Quiet")] == ["a", "b"]
    assert capsys.readouterr().err == ""
