"""fit, predict, validate and demo, as a user types them."""

import io
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import emulate
from emulate import borehole

FIT = shlex.split("fit runs.csv --outputs flow --kernel matern52 -o model.emu")


def table(count, seed):
    rng = np.random.default_rng(seed)
    runs = pd.DataFrame({"run": 100 * seed + 3 * np.arange(count), "a": rng.random(count)})
    runs = runs.assign(k=10 ** rng.uniform(-3, 0, count), grade=rng.integers(1, 4, count))
    return runs.assign(flow=9 + np.sin(5 * runs["a"]) + 0.3 * np.log(runs["k"]) + runs["grade"] % 2)


@pytest.fixture
def runs(command):
    table(12, 2).to_csv("check.csv", index=False)
    (runs := table(40, 1)).to_csv("runs.csv", index=False)
    return runs


def test_fit_predict_validate(command, runs):
    fitted = command(*FIT, "--log", "k", "--categories", "grade")
    assert fitted.status == 0
    assert "Run id:   run" in fitted.err
    em = emulate.load("model.emu")
    assert em.space["k"].log
    assert set(em.encoding.levels) == {"grade"}

    predicted = pd.read_csv(io.StringIO(command("predict", "model.emu", "runs.csv").out))
    assert predicted["run"].equals(runs["run"])
    np.testing.assert_allclose(predicted["flow_mean"], runs["flow"])
    assert json.loads(command("predict", "model.emu", "check.csv", "--json").out)[1]["run"] == 203

    result = json.loads(command("validate", "model.emu", "check.csv", "--json", "--report", "r.html").out)
    expected = emulate.validate(em, table(12, 2).astype({"grade": str}))
    assert result["outputs"]["flow"]["mahalanobis"]["distance"] == pytest.approx(expected.mahalanobis.distance)
    assert f"in run {expected.errors.abs().idxmax()}" in Path("r.html").read_text("utf-8")


def test_failures_exclusions_and_bounds(command, runs):
    runs.assign(flow=runs["flow"].mask(runs["run"] == 106, -999)).to_csv("runs.csv", index=False)
    fitted = command(*FIT, "--failure-values", "-999,0", "--exclude", "109", "--bounds", "fl*=0:", "--json")
    assert json.loads(fitted.out)["runs"] == 38
    assert "run 106" in fitted.err
    assert emulate.load("model.emu").settings.bounds == {"flow": (0, np.inf)}
    assert "failure_probability" in command("predict", "model.emu", "check.csv").out


def test_a_study_file_gives_the_roles(command, runs):
    Path("s.toml").write_text(
        "[inputs]\ndepth = 3.0\na = [0, 1]\nk = { log = [1e-3, 1] }\ngrade.categories = [1, 2, 3]\n[outputs.flow]"
    )
    assert command("fit", "runs.csv", "--space", "s.toml", "--kernel", "matern52", "-o", "model.emu").status == 0
    assert emulate.load("model.emu").encoding.levels == {"grade": (1, 2, 3)}
    assert command("validate", "model.emu", "check.csv").status == 0


def test_outputs_in_another_table_are_joined_by_id(command, runs):
    runs.drop(columns="flow").to_csv("x.csv", index=False)
    runs[["run", "flow"]][::-1].to_csv("y.csv", index=False)
    long = pd.concat([runs[["run"]].assign(time=time, flow=time * runs["flow"]) for time in (1, 2)])
    long.to_csv("long.csv", index=False)
    for files, first in ((["y.csv"], "flow"), (["long.csv", "--along", "time"], "flow_1")):
        assert command("fit", "x.csv", *files, "--outputs", "flow*", *FIT[4:]).status == 0
        np.testing.assert_allclose(emulate.load("model.emu").runs.y[first], runs["flow"])


def test_the_corrected_command_works(command, runs):
    runs.assign(flow_peak=2 * runs["flow"]).to_csv("runs.csv", index=False)
    stopped = command(*FIT)
    assert stopped.status == 2
    assert command(*shlex.split(stopped.err.splitlines()[-1])[1:]).status == 0
    assert emulate.load("model.emu").inputs == ["a", "k", "grade"]


@pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")
def test_strict(command, runs):
    command(*FIT)
    check = table(12, 2)
    check.assign(flow=emulate.load("model.emu").sample(check, 1)[0]).to_csv("check.csv", index=False)
    check.assign(flow=check["flow"] + 5).to_csv("shifted.csv", index=False)
    assert command("validate", "model.emu", "shifted.csv", "--strict").status == 1
    validate = ["validate", "model.emu", "check.csv", "--tolerance"]
    assert command(*validate, "1e-9").status == 0
    assert command(*validate, "1e-9", "--strict").status == 1
    assert command(*validate, "flow=50%", "--strict").status == 0


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit runs.csv --outputs flow -o runs.csv", "destroy"),
        ("predict model.emu check.csv -o check.csv", "destroy"),
        ("predict model.emu check.csv -o model.emu", "destroy"),
        ("validate model.emu check.csv --report ./check.csv", "destroy"),
        ("validate model.emu --report r.html -o r.html", "own file"),
        ("fit runs.csv --outputs flwo -o model.emu", "Did you mean 'flow'"),
        ("fit runs.csv -o model.emu", "--outputs"),
        ("fit runs.csv --outputs flow --bounds 0 -o model.emu", "LOW:HIGH"),
        ("fit runs.csv --outputs flow --kernel matern -o model.emu", "no kernel"),
        ("fit absent.csv --outputs flow -o model.emu", "absent.csv"),
        ("predict runs.csv check.csv", "not a model file"),
        ("predict model.emu check.csv --level 95", "between 0 and 1"),
        ("validate model.emu runs.csv", "repeating a training run"),
        ("validate model.emu --folds some", "folds"),
    ],
)
def test_bad_input_gets_a_message_and_harms_no_file(command, runs, line, words):
    command(*FIT)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = command(*shlex.split(line))
    assert (result.status, result.out) == (2, "")
    assert words in result.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_demo_ends_in_a_report_and_steps_that_work(command, monkeypatch):
    result = command("demo", "here")
    assert result.status == 0
    assert result.out.startswith("USE. ") and "do not use" in result.err  # the second emulator has too few runs
    assert "Flow through a borehole" in Path("here/report.html").read_text("utf-8")
    monkeypatch.chdir("here")
    assert command(*shlex.split(result.err.splitlines()[-1])[1:]).out.startswith("run,well_radius")


def test_the_demo_spares_the_users_report(command):
    Path("report.html").write_text("mine")
    assert command("demo", ".").status == 2
    assert Path("report.html").read_text() == "mine"


def test_the_borehole_at_the_middle_of_its_ranges():
    assert borehole.flow(borehole.SPACE.from_unit(np.full((1, 8), 0.5))).item() == pytest.approx(70.87, abs=0.01)
