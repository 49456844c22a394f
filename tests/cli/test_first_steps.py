"""What a new user is likely to type, with the tables that they are likely to have."""

import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.main import get_command

import emulate
from emulate.cli import app
from emulate.cli.examples import EXAMPLES

QUICK = "--kernel", "matern52", "-o", "model.emu"


@pytest.fixture
def runs():
    x = pd.DataFrame(np.random.default_rng(0).random((10, 2)) + 1, columns=["span", "load"])
    return x.assign(lift=x.span**2 * x.load).set_axis(pd.RangeIndex(1, 11, name="run"))


@pytest.fixture
def long(runs):
    table = runs.drop(columns="lift").reset_index().merge(pd.DataFrame({"time": np.arange(1.0, 15)}), how="cross")
    return table.assign(heat=table.load * np.sin(table.time / 9 * table.span))


@pytest.mark.parametrize("name", get_command(app).commands)
def test_each_command_has_examples_that_it_accepts(name, command):
    shown = command(name, "--help").out
    for example in EXAMPLES[name]:
        assert f"  emulate {name} {example}".rstrip() + "\n" in shown
        get_command(app).commands[name].make_context(name, shlex.split(example))


def test_thousands_of_input_columns_are_refused_before_their_roles_are_examined(command, monkeypatch):
    monkeypatch.setattr("emulate.study.roles.assignment.find_results", None)
    table = pd.DataFrame(np.random.default_rng(0).random((6, 3001))).add_prefix("c")
    table.to_csv("wide.csv", index=False)
    result = command("fit", "wide.csv", "--outputs", "c3000", *QUICK)
    assert result.status == 2 and "3,000 inputs in 6 runs" in result.err and "transposed" in result.err


@pytest.mark.parametrize("options", [{}, {"index_label": "run"}, {"header": False}])
def test_a_transposed_file_is_recognised(command, runs, options):
    runs.T.to_csv("runs.csv", **options)
    result = command("fit", "runs.csv", "--outputs", "lift", *QUICK)
    assert result.status == 2 and "transposed" in result.err


def test_a_curve_is_chosen_by_its_name_and_remembers_its_axis(command, long):
    long.to_csv("long.csv", index=False)
    result = command("fit", "long.csv", "--along", "time", "--outputs", "heat", "--layout", "field", *QUICK)
    assert result.status == 0 and "Outputs:  heat_1 to heat_14 (14 columns)" in result.err
    validation = emulate.validate(emulate.load("model.emu"), folds="loo")
    assert [ax.get_xlabel() for ax in validation.plot().axes] == ["time", "time"]
    assert "The distribution of heat (14 outputs)" in command("uncertainty", "model.emu").out


def test_curves_that_are_fitted_without_along_get_a_warning(command, long):
    long.to_csv("long.csv", index=False)
    assert "add --along time" in command("fit", "long.csv", "--outputs", "heat", *QUICK).err


@pytest.mark.parametrize("slip", [np.inf, 15.0])
@pytest.mark.parametrize("row", [14, 20])
def test_one_odd_cell_does_not_make_an_input_a_curve(command, long, slip, row):
    long.loc[row, "span"] = slip
    long.to_csv("long.csv", index=False)
    result = command("fit", "long.csv", "--along", "time", "--outputs", "heat", *QUICK)
    assert (
        result.status == 2
        and f"'span' never changes with time, except that run 2 has {slip} in row {row + 2}" in result.err
    )


def test_an_input_need_not_stand_in_a_runs_first_row(long, runs):
    from emulate.study.joining import curves_from_long

    long.loc[14, "span"] = np.nan
    assert curves_from_long(long, "time").table["span"].tolist() == runs["span"].tolist()


@pytest.mark.parametrize("pattern", ["d_{output}_d_{input}", "d{output}/d{input}"])
def test_columns_of_gradients_are_offered_as_such(command, runs, pattern):
    runs[pattern.format(output="lift", input="span")] = 2 * runs.span * runs.load
    runs.to_csv("runs.csv")
    corrected = shlex.split(command("fit", "runs.csv", "--outputs", "lift", *QUICK).err.splitlines()[-1])
    assert corrected[-2:] == ["--gradients", pattern]
    assert "Gradients of: lift" in command(*corrected[1:]).err


def test_a_constant_output_is_described_as_such_with_fidelities(command, runs):
    pd.concat([runs.assign(mesh=1), runs[:6].assign(mesh=2, lift=runs.lift * 1.1)]).assign(area=2.0).to_csv("runs.csv")
    result = command("fit", "runs.csv", "--outputs", "lift,area", "--fidelity", "mesh", *QUICK)
    assert "area is 2 in every run at mesh = 2." in result.out and "Fidelity: mesh" in result.err


@pytest.mark.parametrize(
    ("code", "unused"),
    [
        ("import emulate.cli", ["numpy", "pandas"]),
        ("import emulate.study.study_file, emulate.study.runner", ["numba", "scipy.stats"]),
        ("import emulate; emulate.fit, emulate.load", ["scipy.stats", "scipy.optimize", "scipy.ndimage", "matplotlib"]),
    ],
)
def test_start_up_imports_only_what_is_needed(code, unused):
    script = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=Path(emulate.__file__).parents[1])
    assert not set(unused) & set(loaded.split())


def test_the_package_can_be_run_as_the_command():
    home = Path(emulate.__file__).parents[1]
    assert emulate.__version__ in subprocess.check_output(
        [sys.executable, "-m", "emulate", "--version"], text=True, cwd=home
    )
