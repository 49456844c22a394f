import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize("names", [("completed", "failed"), (0, 1), (False, True)])
def test_classify_validate_and_predict(command, names):
    table = pd.DataFrame(np.random.default_rng(0).random((70, 2)), columns=["load", "speed"])
    table["status"] = [names[int(load > 0.6)] for load in table["load"]]
    table[:40].to_csv("runs.csv", index=False)
    table[40:].to_csv("check.csv", index=False)
    assert f"labelled {names[1]}" in command("classify", "runs.csv", "--label", "status", "-o", "c.emu").out
    assert json.loads(command("validate", "c.emu", "check.csv", "--json", "--report", "r.html").out)["auc"] > 0.95
    assert "Classifier of status" in Path("r.html").read_text("utf-8")
    predicted = pd.read_csv(io.StringIO(command("predict", "c.emu", "check.csv").out))
    assert ((predicted[f"p_{names[1]}"] > 0.5) == (predicted["load"] > 0.6)).mean() > 0.9
