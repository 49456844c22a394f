"""An option that has no effect as it is given gets a warning."""

import numpy as np
import pandas as pd
import pytest
import typer

from emulate.cli import app
from emulate.cli.idle_options import NEEDS


@pytest.fixture
def fitted(command):
    a = np.linspace(0, 1, 12)
    pd.DataFrame({"a": a, "y": np.sin(3 * a), "high": a > 0.5}).to_csv("runs.csv", index=False)
    command("fit", "runs.csv", "--inputs", "a", "--outputs", "y", "--kernel", "matern52", "-o", "model.emu")
    command("classify", "runs.csv", "--inputs", "a", "--label", "high", "-o", "class.emu")


def test_every_listed_parameter_exists():
    commands = typer.main.get_command(app).commands
    for name, needs in NEEDS.items():
        assert set(needs).union(*needs.values()) <= {parameter.name for parameter in commands[name].params}


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ("validate model.emu --folds loo --title T", "--title has no effect without --report"),
        ("validate model.emu --folds loo --sheet S", "--sheet has no effect without a table of runs"),
        ("optimize model.emu --confidence 0.95", "--confidence has no effect without --limit"),
        ("optimize model.emu --confidence 0.9 --limit y=0.5:", None),
        ("predict class.emu runs.csv --level 0.9", "--level has no effect on a classifier"),
        ("predict model.emu runs.csv --level 0.9", None),
        ("report model.emu --folds loo --analyses none --threshold 1", "--threshold has no effect unless --analyses"),
    ],
)
def test_an_idle_option_is_named_and_the_work_goes_on(command, fitted, line, warning):
    done = command(*line.split())
    assert done.status == 0 and (warning in done.err if warning else "no effect" not in done.err)
