"""Try emulate with the Windows build of CPython, under Wine: the tutorial, Ctrl-C, a batch file and more.

python -m benchmarks.studies.windows FOLDER [CHECK ...] [--source CHECKOUT]

It needs Debian's wine, wine64 and gcc-mingw-w64-x86-64-win32, and micromamba and uv. The first call installs CPython
from conda-forge in FOLDER, with a virtual environment of emulate's dependencies. `--source` tries another checkout.
"""

import argparse
import os
import pty
import re
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import chdir, suppress
from pathlib import Path

import pandas as pd
import psutil

from benchmarks.common.places import ROOT

# Wine 8 lacks this function of Windows 10, which extensions that are written in Rust call.
RANDOM_BYTES = """
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID, ULONG);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) { return SystemFunction036(data, size); }
"""
# Runs after the second wait for the file `go`, so that a check knows what is under way.
GATED = """
import os, sys, time
x, home = float(sys.argv[1]), sys.argv[2]
open(os.path.join(home, f"started-{x:g}-{os.getpid()}"), "w").close()
while x > 2 and not os.path.exists(os.path.join(home, "go")):
    time.sleep(0.1)
print("y =", x)
"""
# Under Wine, Python cannot start with its output sent to a Unix file.
PIPED = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
RUN = "emulate run study.toml design.csv -o runs.csv"


def windows_path(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


def install(folder: Path, source: Path) -> None:
    base, venv = folder / "python", folder / "venv"
    # Microsoft's own C library comes with this Python. Wine's lacks the complex numbers that NumPy needs.
    overrides = "ucrtbase=n,b;winedbg.exe,mscoree,mshtml=d"
    os.environ.update(WINEPREFIX=str(folder / "wine"), WINEDEBUG="-all", WINEDLLOVERRIDES=overrides)
    os.environ.update(WINEPATH=f"{windows_path(venv / 'Scripts')};{windows_path(folder / 'solvers')}")
    os.environ.update(PYTHONPATH=windows_path(source), NUMBA_CACHE_DIR=windows_path(folder / "compiled"))
    if (venv / "Scripts/emulate.bat").exists():
        return
    (folder / "solvers").mkdir(parents=True, exist_ok=True)
    (folder / "random.c").write_text(RANDOM_BYTES)
    channel = ["--platform=win-64", "--override-channels", "--channel=conda-forge"]
    wheels = ["--python-platform=x86_64-pc-windows-msvc", "--python-version=3.11", "--only-binary=:all:"]
    for step in (
        ["micromamba", "create", "--yes", "--prefix", base, *channel, "python=3.11"],
        ["wine", "reg", "add", r"HKCU\Software\Wine", "/v", "Version", "/d", "win10", "/f"],
        ["x86_64-w64-mingw32-gcc", "-shared", "-o", base / "bcryptprimitives.dll", folder / "random.c"],
        ["wine", base / "python.exe", "-m", "venv", "--without-pip", windows_path(venv)],
        ["uv", "pip", "install", *wheels, "--target", venv / "Lib/site-packages", "-r", ROOT / "pyproject.toml"],
    ):
        done = subprocess.run(step, env=os.environ | {"CONDA_OVERRIDE_WIN": "10"}, **PIPED)
        assert done.returncode == 0, done.stdout.decode(errors="replace")
    (venv / "Scripts/emulate-script.py").write_text("from emulate.cli import main\nmain()\n")
    (venv / "Scripts/emulate.bat").write_text('@"%~dp0python.exe" "%~dp0emulate-script.py" %*\n')


def cmd(line: str, fails: bool = False) -> str:
    """Give a line to cmd.exe, with its output piped, and return what it printed."""
    Path("line.bat").write_text(f"@call {line}\n@exit %errorlevel%\n")
    done = subprocess.run(["wine", "cmd", "/c", "line.bat"], timeout=1800, **PIPED)
    printed = done.stdout.decode(errors="replace")
    assert bool(done.returncode) == fails, f"{line} ended with {done.returncode}:\n{printed}"
    return printed


def in_console(line: str) -> tuple[subprocess.Popen, int]:
    """Start an `emulate` command in a console window, and give the keyboard of that."""
    keyboard, terminal = pty.openpty()
    words = ["setsid", "--ctty", "wine", "python", "-c", "from emulate.cli import main; main()", *line.split()[1:]]
    process = subprocess.Popen(words, stdin=terminal, stdout=terminal, stderr=terminal)
    os.close(terminal)

    def show() -> None:
        with suppress(OSError), Path("screen.txt").open("wb", buffering=0) as screen:
            while text := os.read(keyboard, 4096):
                screen.write(text)

    threading.Thread(target=show, daemon=True).start()
    return process, keyboard


def wait_until(condition: Callable[[], object], what: str, seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.2)


def pythons() -> list[psutil.Process]:
    """The Windows Pythons that are at work in this check's folder."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.name() == "python.exe" and Path(process.cwd()).is_relative_to(Path.cwd()):
                found.append(process)
    return found


def write_study(command: str, x: list[object], inputs: str = "x = [0, 20]", more: str = "") -> None:
    text = f"inputs.{inputs}\noutputs.y = {{}}\nsimulator.command = '{command}'\nstudy = {{workers = 2, budget = 15}}\n"
    Path("study.toml").write_text(text + more)
    pd.DataFrame({"x": x}).to_csv("design.csv", index=False)


def starts() -> list[int]:
    return sorted(int(path.name.split("-")[1]) for path in Path().glob("started-*"))


def gated_study() -> tuple[subprocess.Popen, int]:
    write_study("python model.py {x} {study}", [1, 2, 3, 4, 5, 6])
    Path("model.py").write_text(GATED)
    console = in_console(RUN)
    wait_until(lambda: starts() == [1, 2, 3, 4], "two runs to be under way")
    return console


def tutorial(_: Path) -> None:
    """Every command of the tutorial, and its Python, in a folder with a space in its name."""
    page = (ROOT / "docs/tutorial.md").read_text()
    for language, name, code in re.findall(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', page, re.M | re.S):
        if name or language == "python":
            Path(name or "block.py").write_text(code)
        for line in code.splitlines() if language == "sh" else ["python block.py"] * (language == "python"):
            printed = cmd(line)
    assert "The accuracy was reached" in printed and pd.read_csv("runs.csv")["sag"].count() == 40


def ctrl_c(_: Path) -> None:
    """Ctrl-C ends the simulators, and their runs are made by the next command."""
    driver, keyboard = gated_study()
    os.write(keyboard, b"\x03")
    assert driver.wait(120) == 130
    wait_until(lambda: not pythons(), "the simulators to end", 60)
    assert sorted(path.stem for path in Path("study.runs/results").iterdir()) == ["1", "2"]
    Path("go").touch()
    cmd(RUN)
    assert pd.read_csv("runs.csv")["y"].tolist() == [1, 2, 3, 4, 5, 6] and starts() == [1, 2, 3, 3, 4, 4, 5, 6]


def killed_driver(_: Path) -> None:
    """The workers of a killed driver store the runs in hand, and end."""
    write_study("python model.py {x} {study}", [1, 2, 3, 4, 5, 6])
    Path("model.py").write_text(GATED)
    announce = "import os, emulate.cli; open('pid', 'w').write(str(os.getpid())); emulate.cli.main()"
    subprocess.Popen(["wine", "python", "-c", announce, *RUN.split()[1:]], **PIPED)
    wait_until(lambda: starts() == [1, 2, 3, 4], "two runs to be under way")
    cmd(f"taskkill /f /pid {Path('pid').read_text()}")
    Path("go").touch()
    wait_until(lambda: not pythons(), "the workers to end", 60)
    cmd(RUN)
    assert pd.read_csv("runs.csv")["y"].tolist() == starts() == [1, 2, 3, 4, 5, 6]


def batch_file(folder: Path) -> None:
    """A batch file is found on the PATH or beside the study, and gets its arguments as text."""
    script = '@echo off\r\nif %1==steel (echo y = 1) else if %1=="R&D" (echo y = 2) else if %1=="a b" echo y = 3\r\n'
    for place, name in ((folder / "solvers", "launcher"), (Path(), "local")):
        (place / f"{name}.bat").write_text(script)
        write_study(f"{name} {{x}}", ["steel", "R&D", "a b"], 'x = ["steel", "R&D", "a b"]')
        cmd(f"{RUN} --folder {name}.runs")
        assert pd.read_csv("runs.csv")["y"].tolist() == [1, 2, 3]


def simulators(_: Path) -> None:
    """`python` is the environment's and may print Greek. An unknown error is a failure, and so is a time-out."""
    write_study("python model.py {x}", [1, 2, 3], more="simulator.time_limit = 30")
    model = "import sys, time, psutil\nx = float(sys.argv[1])\nif x == 2: sys.exit('Unknown error')\n"
    Path("model.py").write_text(model + "if x == 3: time.sleep(600)\nprint('\\u03c3\\ny =', x)")
    cmd(RUN)
    failures = pd.read_csv("runs.csv")["failure"].fillna("").tolist()
    assert failures == ["", "exit status 1: Unknown error", "timed out after 30 s"], failures
    wait_until(lambda: not pythons(), "the simulator to end", 60)


def command_line(_: Path) -> None:
    """Wildcards, a Greek name in piped output, the quotes of a suggested command, and backslashes in --also."""
    Path("out").mkdir()
    x = pd.Series(range(1, 11), pd.RangeIndex(1, 11, name="run"), name="x") / 10
    x.to_csv("design.csv")
    for run, value in x.items():
        pd.DataFrame({"time": [0, 1], "\u03c3_max": [value, value**2]}).to_csv(f"out/run_{run}.csv", index=False)
    printed = cmd(r'emulate fit design.csv out\run_*.csv --outputs "*_max*" --kernel matern52 -o "my model.emu"')
    assert "\u03c3_max" in printed
    cmd(printed.rpartition("run: ")[2].strip() + " --folds loo")
    Path("out/seen.csv").write_text("\u03c3_max_1\n0.25\n", encoding="utf-8")
    cmd(r'emulate report "my model.emu" --analyses none --also "match out\seen.csv --observation-sd 0.05"')


def open_in_excel(_: Path) -> None:
    """A study ends although its table is held open, and another command names the file that it cannot replace."""
    write_study("cmd /c echo y = {x}", [1, 2])
    cmd(RUN)
    cmd("emulate study study.toml")
    Path("study.runs/model.emu").unlink()
    hold = "import sys; files = open('runs.csv'), open('study.runs/runs.csv'); print(flush=True); sys.stdin.read()"
    with subprocess.Popen(["wine", "python", "-c", hold], **PIPED | {"stdin": subprocess.PIPE}) as excel:
        assert not excel.stdout.readline().strip()
        assert "runs.csv: it cannot be replaced" in cmd(RUN, fails=True)
        assert "runs-2.csv" in cmd("emulate study study.toml") and Path("study.runs/model.emu").exists()


CHECKS = [batch_file, simulators, ctrl_c, killed_driver, tutorial, command_line, open_in_excel]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=lambda name: Path(name).resolve())
    parser.add_argument("checks", nargs="*", help=", ".join(check.__name__ for check in CHECKS))
    parser.add_argument("--source", type=lambda name: Path(name).resolve(), default=ROOT)
    options = parser.parse_args()
    chosen = [{check.__name__: check for check in CHECKS}[name] for name in options.checks] or CHECKS
    install(options.folder, options.source)
    failed = False
    for check in chosen:
        with tempfile.TemporaryDirectory(" study", dir=options.folder) as home, chdir(home):
            try:
                check(options.folder)
                print(f"{check.__name__}: passed", flush=True)
            except (AssertionError, subprocess.TimeoutExpired):
                print(f"{check.__name__}: FAILED\n{traceback.format_exc()}", flush=True)
                failed = True
            finally:
                subprocess.run(["wineserver", "--kill"], check=False)  # of this folder's Wine alone
    sys.exit(failed)


if __name__ == "__main__":
    main()
