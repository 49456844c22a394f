import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

MANUAL = Path(__file__).parents[2] / "docs" / "export.md"


@pytest.mark.parametrize(
    ("compiler", "level", "kind"),
    [("gcc", 2, "toolbox_kernel"), ("gcc", 0, "aligned_curve"), ("clang", 1, "failed_runs"), ("clang", 0, "jump")],
)
def test_the_code_is_clean_under_the_sanitizers(compiler, level, kind, stored, points, agree, through_c):
    model, flags = stored(kind), ["-std=c99", f"-O{level}"]
    agree(through_c(model, values := points(model), compiler, flags, sanitized=True), model, values)


@pytest.mark.parametrize(
    ("compiler", "flags"), [("gcc", ["-std=c99"]), ("clang", ["-std=c99"]), ("g++", ["-x", "c++"])]
)
def test_names_stay_in_the_comment(compiler, flags, awkward, points, agree, through_c):
    agree(through_c(awkward, values := points(awkward), compiler, flags), awkward, values)
    assert "int broken;" in Path("core.h").read_text(encoding="utf-8").partition("*/")[0]


def test_the_code_needs_only_libm_and_has_no_state(stored, program):
    stored("failed_runs").export("core.c")
    subprocess.run([program("gcc"), "-O2", "-fno-stack-protector", "-c", "core.c"], check=True)
    symbols = [line.split()[-2:] for line in subprocess.check_output([program("nm"), "core.o"], text=True).splitlines()]
    assert {name for kind, name in symbols if kind == "U"} <= {"exp", "log", "sqrt", "sin", "memset", "memcpy"}
    assert {name for kind, name in symbols if kind == "T"} == {
        "core_predict",
        "core_outside",
        "core_failure_probability",
    }
    assert {kind for kind, _ in symbols} <= set("UTtr")  # code and read-only data


def test_the_opening_comment_tells_a_reader_all(stored):
    comments = {}
    for kind in ("units", "validated", "mixed_inputs", "noise_known"):
        stored(kind).export("core.c")
        comments[kind] = " ".join(Path("core.c").read_text().partition("*/")[0].replace("\n *", "").split())
    a = stored("units").runs.x.a
    assert f"0 a: {a.min():.6g} to {a.max():.6g} mm" in comments["units"] and "0 y (kPa)" in comments["units"]
    assert "carries no validation" in comments["units"] and "The runs can be recovered" in comments["units"]
    assert str(stored("validated").validation) in comments["validated"]
    assert (
        "metal: 0 = steel, 1 = brass, 2 = tin" in comments["mixed_inputs"]
        and "g: always 9.8" in comments["mixed_inputs"]
    )
    assert "a new run, with its noise" in comments["noise_known"]


@pytest.mark.parametrize(
    ("file", "prefix"),
    [("heat sink-2.c", "heat_sink_2"), ("2d.c", "emulator_2d"), ("泵.c", "emulator"), ("Pump.C", "Pump")],
)
def test_functions_are_named_after_the_file(file, prefix, stored):
    stored("units").export(file)
    assert (
        f"void {prefix}_predict(const double *inputs, double *mean, double *sd);"
        in Path(file).with_suffix(".h").read_text()
    )


def test_the_manuals_programs_print_the_prediction(program):
    text, page = MANUAL.read_text(encoding="utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], page)
    for name, code in re.findall(r'```\w+ title="(.+?)"\n(.*?)```', text, re.DOTALL):
        Path(name).write_text(code)
    builds = [block for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL) if "./main" in block]
    assert len(builds) == 2 and program("gcc") and program("gfortran")
    prediction = page["em"].predict({"length": [1.2], "depth": [0.05], "metal": ["aluminium"]})
    for build in builds:
        printed = subprocess.check_output(["sh", "-ec", build], text=True)
        figures = [float(number) for number in re.findall(r"\d+\.\d+", printed)]
        np.testing.assert_allclose(figures, np.ravel([prediction.mean, prediction.sd]), atol=1e-4)
