"""study_0_1_0.zip is a study's folder as emulate 0.1.0 left it, after `emulate run study.toml design.csv -o runs.csv`.

Its simulator adds a line to starts.log whenever it starts.
"""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import emulate


@pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")
def test_the_runs_that_release_0_1_0_stored_are_adopted_and_not_made_again(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("study_0_1_0.zip"), tmp_path)
    then = pd.read_csv(tmp_path / "runs.csv", index_col="run")
    design, runner = then[["load", "wood", "span"]], emulate.read_study(tmp_path / "study.toml").runner()
    with ThreadPoolExecutor(1) as pool:
        now = runner(design, executor=pool)
        assert not (tmp_path / "starts.log").exists()
        runner(design.head(1).assign(load=2.0), executor=pool)
    pd.testing.assert_series_equal(now["sag"], then["sag"], check_exact=True)
    assert now["failure"].dropna().to_dict() == {2: "exit status 1: the beam broke"}
    assert (tmp_path / "starts.log").read_text() == "2.0\n"
