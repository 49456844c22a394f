"""The program that calls a Python simulator in a run's folder: `python call_function.py INPUTS OUTPUTS [FUNCTION]`.

In a process of its own, a function gets a log and a time limit, and its crash harms no other run.
"""

import json
import pickle
import pkgutil
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

PICKLED = ".function.pickle"


def load(reference: str | None) -> Callable[..., Any]:
    """The function `file.py:name` or `package.module:name`, or else the one that the study put in this folder."""
    if reference is None:
        with Path(PICKLED).open("rb") as file:
            sys.path[:0] = pickle.load(file)
            return pickle.load(file)
    place, _, name = reference.rpartition(":")
    if not place.endswith(".py"):
        return pkgutil.resolve_name(reference)
    sys.path.insert(0, str(Path(place).parent))
    return runpy.run_path(place)[name]


def plain(value: Any) -> Any:
    """What JSON can hold of a pandas, NumPy or other number or collection."""
    if hasattr(value, "to_dict"):
        return value.to_dict()
    return value.tolist() if hasattr(value, "tolist") else float(value)


def main(inputs: str, outputs: str, reference: str | None = None) -> None:
    result = load(reference)(**json.loads(Path(inputs).read_bytes()))
    if result is None:
        sys.exit("The function returned nothing. Return a number, or a dict of the outputs.")
    Path(outputs).write_text(json.dumps(result._asdict() if hasattr(result, "_asdict") else result, default=plain))


if __name__ == "__main__":
    main(*sys.argv[1:])
