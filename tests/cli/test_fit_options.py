import json

import numpy as np
import pandas as pd
import pytest

import emulate

FIT = ("fit", "runs.csv", "--kernel", "matern52", "-o", "model.emu")


def write_runs(path, seed, noise):
    rng = np.random.default_rng(seed)
    a, b, sd = rng.random(30), rng.random(30), noise * rng.uniform(0.5, 2, 30)
    flow = rng.normal(np.sin(4 * a) + b, sd)
    table = pd.DataFrame({"run": rng.permutation(30) + 1, "a": a, "b": b, "flow": flow, "flow_sd": sd})
    table.to_csv(path, index=False)
    return table


def test_a_column_of_noise_is_neither_input_nor_output(command):
    runs, check = write_runs("runs.csv", 0, 0.02), write_runs("check.csv", 1, 0.3)
    fitted = command(*FIT, "--outputs", "flow*", "--noise", "flow_sd")
    emulator = emulate.load("model.emu")
    assert (emulator.inputs, emulator.outputs) == (["a", "b"], ["flow"])
    assert "Noise:    flow_sd" in fitted.err
    np.testing.assert_array_equal(emulator.runs.sds[:, 0], runs["flow_sd"])

    expected = emulate.validate(emulator, check, noise=check["flow_sd"]).to_dict()
    validated = command("validate", "model.emu", "check.csv", "--noise", "flow_sd", "--json")
    assert json.loads(validated.out)["verdict"] == expected["verdict"] != "invalid"
    assert command("validate", "model.emu", "check.csv", "--strict").status == 1
    assert "no column 'sd'" in command("validate", "model.emu", "check.csv", "--noise", "sd").err


def test_each_output_has_its_own_noise(command):
    runs = write_runs("runs.csv", 0, 0.02).eval("head = a * b")
    runs.to_csv("runs.csv", index=False)
    command(*FIT, "--outputs", "flow,head", "--noise", "head=0.001,flow=flow_sd")
    np.testing.assert_array_equal(emulate.load("model.emu").runs.sds.T, [runs["flow_sd"], np.full(30, 0.001)])
    assert "gives none for head" in command(*FIT, "--outputs", "flow,head", "--noise", "flow=flow_sd").err
    assert "which output" in command(*FIT, "--outputs", "flow,head", "--noise", "flow_sd", "--noise", "0.1").err


@pytest.mark.parametrize("noise", ["estimate", "varying"])
def test_noise_is_found(command, noise):
    write_runs("runs.csv", 0, 0.05)
    command(*FIT, "--outputs", "flow", "--inputs", "a,b", "--noise", noise)
    assert emulate.load("model.emu").settings.noise == noise


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [("--noise", "estimated", "'estimate'"), ("--noise", "-1", "zero or more"), ("--inference", "hmc", "mcmc")],
)
def test_a_wrong_choice_is_named(command, option, value, message):
    write_runs("runs.csv", 0, 0.05)
    result = command(*FIT, "--outputs", "flow", "--inputs", "a,b", option, value)
    assert result.status == 2
    assert message in result.err


def test_a_field_on_request(command):
    write_runs("runs.csv", 0, 0.0).eval("head = a * b").to_csv("runs.csv", index=False)
    command(*FIT, "--outputs", "flow,head", "--inputs", "a,b", "--layout", "field")
    assert emulate.load("model.emu").blocks[0].is_field


def test_whole_numbers_stay_whole_beside_a_logarithmic_input(command):
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"k": 10 ** rng.uniform(-3, 0, 20), "fins": rng.integers(4, 12, 20)})
    runs.eval("flow = log(k) + fins ** 0.5").to_csv("runs.csv", index=False)
    command(*FIT, "--outputs", "flow", "--log", "k")
    assert command("next", "model.emu", "-n", 4, "-o", "more.csv").status == 0
    assert pd.read_csv("more.csv")["fins"].dtype.kind == "i"
    runs.assign(fins=6.5).to_csv("between.csv", index=False)
    assert command("predict", "model.emu", "between.csv").status == 0


def test_an_excluded_run_is_no_part_of_the_space(command):
    runs = write_runs("runs.csv", 0, 0.0)
    runs.assign(a=runs["a"].where(runs["run"] != 7, -1)).to_csv("runs.csv", index=False)
    command(*FIT, "--outputs", "flow", "--inputs", "a,b", "--log", "a", "--exclude", 7)
    assert emulate.load("model.emu").space["a"].low == runs["a"][runs["run"] != 7].min()


def test_a_study_s_output_is_not_confused_with_a_longer_name(command, tmp_path):
    write_runs("runs.csv", 0, 0.0)
    (tmp_path / "study.toml").write_text("inputs = {a = [0, 1], b = [0, 1]}\noutputs.flow = {}")
    command(*FIT, "--space", "study.toml")
    assert emulate.load("model.emu").outputs == ["flow"]
    command("predict", "model.emu", "runs.csv", "-o", "answers.json")
    assert len(json.loads((tmp_path / "answers.json").read_text())) == 30
