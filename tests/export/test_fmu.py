import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import emulate

fmpy = pytest.importorskip("fmpy")
validation = pytest.importorskip("fmpy.validation")


@pytest.fixture(autouse=True)
def strict_compiler(program, monkeypatch):
    monkeypatch.setenv("CC", f"{program('gcc')} -Wall -Wextra -pedantic -Werror")


def simulated(model, values, interface):
    """The inputs step through the points, and each step's outputs are read at its middle."""
    variables = fmpy.read_model_description("core.fmu").modelVariables
    inputs, outputs = ([each for each in variables if each.causality == role] for role in ("input", "output"))
    kinds = [("time ", float), *((each.name, int if each.type in ("Integer", "Int32") else float) for each in inputs)]
    signals = np.array([(at + end, *row) for at, row in enumerate(values) for end in (0, 1)], kinds)
    result = fmpy.simulate_fmu(
        "core.fmu", fmi_type=interface, input=signals, stop_time=len(values), output_interval=0.5
    )
    middles = result[np.isclose(result[result.dtype.names[0]] % 1, 0.5)]
    columns, count = np.transpose([middles[each.name] for each in outputs]), len(model.outputs)
    others = dict(zip(("outside", "failure_probability"), columns[:, 2 * count :].T, strict=False))
    others["output_failure_probability"] = columns[:, 2 * count + 2 :]
    return {"mean": columns[:, :count], "sd": columns[:, count : 2 * count], **others}


@pytest.mark.parametrize(("kind", "fmi"), [("failed_runs", 2), ("gappy", 3), ("mixed_inputs", 2)])
def test_a_unit_is_valid_and_simulates(kind, fmi, stored, gappy, points, agree):
    model = gappy if kind == "gappy" else stored(kind)
    model.export("core.fmu", fmi=fmi)
    assert validation.validate_fmu("core.fmu") == []
    assert fmpy.read_model_description("core.fmu").fmiVersion == f"{fmi}.0"
    for interface in ("CoSimulation", "ModelExchange"):
        agree(simulated(model, values := points(model)[:8], interface), model, values)


@pytest.mark.parametrize("fmi", [2, 3])
def test_names_units_and_ranges_stay_text(fmi, awkward):
    awkward.export("core.fmu", fmi=fmi)
    assert validation.validate_fmu("core.fmu") == []
    variables = fmpy.read_model_description("core.fmu").modelVariables
    first, level = variables[0], variables[3]
    assert [each.name for each in variables[:4]] == awkward.inputs and first.unit == '<"m"/*s>'
    assert [float(first.min), float(first.max)] == awkward.runs.x.iloc[:, 0].agg(["min", "max"]).tolist()
    assert "2 = ]]>" in level.description and (level.min, level.max) == ("0", "3")
    assert [each.name for each in variables[5:7]] == ["outside", "outside_sd"]  # the user's own keep their names
    with zipfile.ZipFile("core.fmu") as unit:
        assert b"<img" not in unit.read("documentation/index.html")
    with pytest.raises(Exception, match="failed with status 3"):
        fmpy.simulate_fmu("core.fmu", start_values={level.name: 7}, output=["outside"])


@pytest.mark.parametrize(("compiler", "reason"), [("", "no C compiler was found"), ("false", "false failed")])
def test_without_a_compiler_the_unit_says_how_to_build_one(compiler, reason, stored, monkeypatch):
    with monkeypatch.context() as bare, pytest.warns(emulate.EmulatorWarning, match=f"{reason}.*fmpy compile"):
        bare.setenv("CC", compiler)
        bare.setenv("PATH", "/bin:/usr/bin" if compiler else "")
        stored("units").export("core.fmu")
    assert fmpy.supported_platforms("core.fmu") == ["c-code"] and validation.validate_fmu("core.fmu") == []


def test_the_advice_on_building_works(stored, points, agree, monkeypatch, program):

    model = stored("units")
    monkeypatch.setenv("CC", "no-such-compiler")
    model.export("core.fmu", fmi=3)
    monkeypatch.delenv("CC")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)  # FMPy brings its own CMake
    assert program("make")
    subprocess.run([sys.executable, "-m", "fmpy", "compile", "core.fmu"], check=True, stdout=subprocess.DEVNULL)
    agree(simulated(model, values := points(model)[:4], "CoSimulation"), model, values)
