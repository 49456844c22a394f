import io
from pathlib import Path

import numpy as np
import pandas as pd

import emulate


def test_a_table_with_empty_cells_is_fitted_and_says_where_each_output_fails(command):
    x = np.linspace(0, 1, 16)
    pd.DataFrame({"x": x, "stress": np.sin(5 * x), "energy": np.where(x < 0.6, x**2, np.nan)}).to_csv(
        "runs.csv", index=False
    )
    Path("points.csv").write_text("x\n0.1\n0.9\n")
    options = "runs.csv", "--outputs", "stress,energy", "--kernel", "matern52"
    assert "'energy' in 7 runs" in command("fit", *options, "-o", "kept.emu").err
    table = pd.read_csv(io.StringIO(command("predict", "kept.emu", "points.csv").out))
    np.testing.assert_allclose(table["stress_mean"], np.sin([0.5, 4.5]), atol=0.01)
    assert table["energy_failure_probability"].round().tolist() == [0, 1]
    assert not table["stress_failure_probability"].any()
    command("fit", *options, "--no-partial", "-o", "whole.emu")
    assert emulate.load("whole.emu").runs.failed.sum() == 7
