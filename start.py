"""Install the project into a virtual environment beside this file, then run the demo or the tests.

    python start.py demo [FOLDER]
    python start.py test [PYTEST OPTIONS]

Set EMULATE_VENV to keep the environment somewhere other than .venv.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036  (this runs before anything has checked the version)
        sys.exit("emulate needs Python 3.11 or later.")
    if arguments[:1] not in (["demo"], ["test"]):
        sys.exit(__doc__)
    folder, testing = Path(os.environ.get("EMULATE_VENV", ROOT / ".venv")).resolve(), arguments[0] == "test"
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    if not any(programs.glob("pip*")):
        venv.create(folder, with_pip=True)
    print(f"Installing into {folder}", file=sys.stderr)
    install = ["install", "--quiet", "--no-compile", "--editable", ".[test]" if testing else "."]
    if status := subprocess.call([programs / "python", "-m", "pip", *install], cwd=ROOT):
        return status
    if testing:
        # The tests run side by side, so each keeps to one thread.
        command = [programs / "python", "-m", "pytest", "--numprocesses=auto", "--dist=loadfile", *arguments[1:]]
        return subprocess.call(command, cwd=ROOT, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    return subprocess.call([programs / "emulate", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
