import os
import subprocess
import sys

import pytest

# Each makes a simulator `f` that depends on K in its own way.
CASES = {
    "attribute": "class M:\n def __init__(s): s.k = K\n def run(s, a): return s.k\nf = M().run",
    "slots": "class M:\n __slots__ = 'k',\n def run(s, a): return s.k\nm = M(); m.k = K; f = m.run",
    "class attribute": "class M:\n k = K\n def __call__(s, a): return s.k\nf = M()",
    "other method": "class M:\n @property\n def k(s): return K\n def run(s, a): return s.k\nf = M().run",
    "dataclass": "@dataclasses.dataclass(frozen=True)\nclass P:\n k: float\nf = functools.partial(max, P(K))",
    "enum": "E = enum.Enum('E', {'k': K})\nf = lambda a: E.k.value",
    "table": "t = pd.DataFrame({'k': [K], 'name': ['x']})\nf = (lambda t: lambda a: t.k[0])(t)",
    "labels": "f = functools.partial(max, t=pd.Series([1], index=[K]))",
    "large array": "t = np.zeros(5000); t[2500] = K\nf = lambda a: t.sum()",
    "set": "t = {'a', 'b', 'c', 'd', K}\nf = lambda a: a in t or a in {'x', 'y', 'z'}",
    "comprehension": "f = lambda a: [K * i for i in range(3)]",
    "cached": "@functools.cache\ndef g(): return K\nf = lambda a: g()",
    "compiled": "@numba.njit\ndef g(): return K\nf = lambda a: g()",
    "vectorised": "f = np.vectorize(lambda a: K)",
    "distribution": "d = stats.norm(K)\nf = lambda a: d.cdf(a)",
    "interpolant": "f = interpolate.CubicSpline([0, 1, 2], [0, K, 0])",
    "cycle": "t = types.SimpleNamespace(k=K); t.me = t\nf = lambda a: t.me.k",
}
SCRIPT = f"""
import dataclasses, enum, functools, types
import numba, numpy as np, pandas as pd
from scipy import interpolate, stats
from emulate.study.simulators import function
for source in {list(CASES.values())!r}:
    for K in (1, 2):
        exec(source)
        print(function(f).definition, end=" ")
    print()
"""


@pytest.fixture(scope="module")
def definitions():
    """What two processes make of each case."""
    outputs = (
        subprocess.check_output([sys.executable, "-c", SCRIPT], env=os.environ | {"PYTHONHASHSEED": seed}, text=True)
        for seed in "12"
    )
    return [dict(zip(CASES, map(str.split, output.splitlines()), strict=True)) for output in outputs]


@pytest.mark.parametrize("case", CASES)
def test_a_definition_follows_every_value_and_is_the_same_in_the_next_process(definitions, case):
    first, second = (process[case] for process in definitions)
    assert first[0] != first[1] and first == second


def test_the_modules_and_files_that_a_function_uses_but_not_the_script_that_holds_it(tmp_path):
    for name in ("early.py", "late.py", "unused.py", "near.csv", "far.csv"):
        (tmp_path / name).write_text("def g(): pass")
    (tmp_path / "script.py").write_text(
        "from pathlib import Path\nfrom early import g\nimport unused, numpy\n"
        "from emulate.study.simulators import function\n"
        "def f(a):\n import late\n"
        f" return g(), numpy, Path(__file__).parent / 'near.csv', {str(tmp_path / 'far.csv')!r}\n"
        "print(*sorted(function(f).files()))"
    )
    found = subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True)
    assert found.split() == ["early.py", "far.csv", "late.py", "near.csv"]
