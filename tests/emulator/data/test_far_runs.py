import numpy as np
import pandas as pd

from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.runs import Runs
from emulate.emulator.fitting.automatic.folds import few_levels


def test_a_far_run_makes_an_input_neither_logarithmic_nor_coarse():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"cluster": np.r_[rng.normal(10, 1, 99), 26], "decades": 10 ** rng.uniform(0, 3, 100)})
    x["levels"] = np.arange(100) % 5 + rng.normal(0, 1e-4, 100)
    encoding = Encoding.of(Runs.of(x, x["cluster"].rename("y"), None, (), ()), None, find_stretch=True)
    assert (encoding.stretch > 0).tolist() == [False, True, False]
    assert list(few_levels(encoding.encode(x), 100)) == [2]
