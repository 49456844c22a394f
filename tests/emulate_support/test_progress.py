import inspect
import io
import time
import warnings

import numba
import pytest

import designs
import emulate
from emulate_support import progress
from emulate_support.compiling import njit
from emulate_support.progress import track, working
from emulate_support.warning import warn_user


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


def test_work_without_steps_shows_a_clock_and_gives_way_to_a_count(screen, monkeypatch):
    monkeypatch.setattr("sys.stderr", screen)
    with working("Outer"):
        screen.wait_for("Outer 0:00:0")
        for _ in track(range(2), "Counted"):
            screen.wait_for("Counted")  # A task takes the line only once it has lasted, but a remark is added at once.
            with working("Inner"), working("Aside", remark=True):
                screen.wait_for("Aside")
    assert "Counted" in next(line for line in screen.getvalue().split("\r") if "Aside" in line)
    assert "Inner" not in screen.getvalue() and screen.getvalue().endswith(" \r")


def test_many_short_steps_show_the_work_that_they_belong_to(screen, monkeypatch):
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setattr(progress, "_DELAY", 0.3)
    with working("Whole"):
        for _ in range(2000):
            working("Step")(time.sleep)(0.005)
            if "Whole" in screen.getvalue():
                break
    assert "Whole" in screen.getvalue()


def test_a_loop_that_a_traceback_holds_open_ends_with_its_function(screen, monkeypatch):
    monkeypatch.setattr("sys.stderr", screen)

    @working("Outer")
    def fail():
        steps = track(range(3), "Held")
        next(steps)
        screen.wait_for("Held")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as kept:
        fail()
    written = screen.getvalue()
    time.sleep(0.1)
    assert kept.tb and screen.getvalue() == written and written.endswith(" \r")


def test_a_warning_starts_on_a_clean_line_and_names_the_caller(screen, monkeypatch):
    monkeypatch.setattr("sys.stderr", screen)

    with warnings.catch_warnings(), working("Outer"):
        warnings.simplefilter("always")
        warnings.showwarning = lambda message, _, file, *__: print(message, file, file=screen)
        screen.wait_for("Outer")
        working("Inner")(warn_user)("Careful")
    assert f" \rCareful {__file__}\n" in screen.getvalue()


@pytest.fixture
def begun(monkeypatch):
    descriptions = []
    monkeypatch.setattr(progress, "_is_watched", lambda: True)
    monkeypatch.setattr(progress._line, "begin", lambda task: descriptions.append(task.description) or task)
    return descriptions


def test_every_public_function_that_computes_shows_progress(begun):
    functions = [getattr(emulate, name) for name in emulate.__all__ if name != "read_study"]
    functions += [getattr(designs, name) for name in ("maximin", "maxpro", "extend", "nested", "validation", "quality")]
    functions += [emulate.gp.fit, emulate.gp.sample, emulate.Emulator.save, emulate.Emulator.update]
    for function in filter(inspect.isfunction, functions):
        begun.clear()
        with pytest.raises(TypeError, match="required positional"):
            function()
        assert begun, function


def test_compiling_is_announced_once_and_only_for_our_own_functions(begun):
    numba.njit(lambda x: x + 1)(1)
    assert not begun
    ours = njit()(eval("lambda x: x + 2"))  # With no source file, it cannot be cached.
    assert [ours(1), ours(2)] == [3, 4] and begun == ["Compiling for first use"]
