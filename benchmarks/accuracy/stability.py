"""How far the default emulator's error bars move under another BLAS kernel: python -m benchmarks.accuracy.stability

It needs OpenBLAS on an x86 processor with AVX2. Each figure is the median change of the sd over 1,000 points.
"""

import json
import os
import subprocess
import sys
import warnings

import numpy as np

import emulate
from benchmarks.accuracy.held_out import formula_cases
from benchmarks.common.problems import HELD_OUT


def sds_under(kernel):
    environment = os.environ | {"OPENBLAS_CORETYPE": kernel}
    return np.array(json.loads(subprocess.check_output([sys.executable, "-m", __spec__.name, "fit"], env=environment)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if "fit" in sys.argv:
        cases = [case for per_input in (3, 10) for case in formula_cases(HELD_OUT, per_input)]
        print(json.dumps([emulate.fit(x, y).predict(new).sd.tolist() for _, x, y, new, _ in cases]))
    else:
        changes = np.sort(np.median(np.abs(sds_under("Sandybridge") / sds_under("Haswell") - 1), axis=1))
        print(changes.round(3))
        print(f"{len(changes)} fits: median {np.median(changes):.1%}, largest {changes.max():.1%}")
