"""The real consumers of exports, each as a function from a model and points to the results by name."""

import os
import runpy
import shutil
import subprocess
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import emulate
from emulate.export.agreement import trial_points

STORAGE = Path(__file__).parents[1] / "emulator" / "storage"
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
OPTIONAL = {"failure_probability", "output_failure_probability"}
DRIVER = """
#include <stdio.h>
#include "core.h"
int main(void) {
    double inputs[CORE_INPUTS], results[4 * CORE_OUTPUTS + 2] = {0.0};
    while (fread(inputs, sizeof inputs, 1, stdin) == 1) {
        core_predict(inputs, results, results + CORE_OUTPUTS);
        core_predict(inputs, results + 2 * CORE_OUTPUTS, NULL);
        results[3 * CORE_OUTPUTS] = core_outside(inputs);
#ifdef failure_probability
        results[3 * CORE_OUTPUTS + 1] = core_failure_probability(inputs);
#endif
#ifdef output_failure_probability
        core_output_failure_probability(inputs, results + 3 * CORE_OUTPUTS + 2);
#endif
        fwrite(results, sizeof results, 1, stdout);
    }
    return 0;
}
"""


def found(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


@pytest.fixture(scope="session")
def program():
    """Gives a program's path, or skips the test."""
    return found


@pytest.fixture(autouse=True)
def in_an_empty_folder_without_warnings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", emulate.EmulatorWarning)
        yield


@pytest.fixture(scope="session")
def stored():
    """Loads a model of the storage tests, among which every kind has to be."""
    code = runpy.run_path(str(STORAGE / "make_fixtures.py"))["CODE"]
    return cache(lambda name, format=2: emulate.load(STORAGE / "fixtures" / f"format_{format}" / f"{name}.emu", code))


@pytest.fixture(scope="session")
def points():
    """Some of a model's runs, and points between and beyond them, with levels as their positions."""

    def of(model):
        runs = model.encoding.values(model.runs.used_x)[0]
        return np.vstack([trial_points(model.domain, 30), runs[:5]])

    return of


@pytest.fixture(scope="session")
def agree():
    """Asserts that results are those of the model to 1% of its sd, or to rounding where that is zero."""

    def check(results, model, values, columns=slice(None), **options):
        x = model.encoding.labelled(values)
        if isinstance(model, emulate.Classifier):
            chances = model.to_frame(x).iloc[:, 1:].to_numpy(float)
            np.testing.assert_allclose(results["mean"], chances, atol=1e-9)
            np.testing.assert_allclose(results["sd"] ** 2, chances * (1 - chances), atol=1e-9)
            return
        prediction = model.predict(x, quiet=True, **options)
        figures = {"mean": prediction.mean, "sd": prediction.sd, "mean alone": prediction.mean}
        figures |= dict(zip(("low", "high"), prediction.interval(0.95), strict=True))
        figures = {name: np.asarray(each).reshape(len(x), -1)[:, columns] for name, each in figures.items()}
        allowed = 0.01 * figures["sd"] + 1e-12 * np.abs(figures["mean"]).max()
        for name in {"mean", "sd"} | (figures.keys() & results.keys()):
            assert (np.abs(results[name] - figures[name]) <= allowed).all(), name
        np.testing.assert_array_equal(results["outside"], prediction.outside)
        failures = results.get("failure_probability", np.zeros(len(x)))
        np.testing.assert_allclose(failures, model.failure_probability(x), atol=1e-9)
        for name, chances in zip(
            model.outputs, results.get("output_failure_probability", values[:, :0]).T, strict=False
        ):
            np.testing.assert_allclose(chances, model.failure_probability(x, name), atol=1e-9)

    return check


@pytest.fixture
def through_c():
    def run(model, values, compiler="gcc", flags=("-std=c99", "-O0"), sanitized=False, **options):
        model.export("core.c", **options)
        Path("main.c").write_text(DRIVER)
        flags = [*flags, *STRICT, *SANITIZERS * sanitized]
        header = Path("core.h").read_text(encoding="utf-8")
        absent = {name for name in OPTIONAL if f"core_{name}(" not in header}
        flags += [f"-D{name}" for name in OPTIONAL - absent]
        subprocess.run([found(compiler), *flags, "main.c", "core.c", "-o", "main", "-lm"], check=True)
        environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}  # that needs ptrace, which containers deny
        done = subprocess.run(["./main"], input=values.tobytes(), stdout=subprocess.PIPE, check=True, env=environment)
        rows = np.frombuffer(done.stdout).reshape(len(values), -1)
        count = rows.shape[1] // 4
        mean, sd, alone, (outside, failure), by_output = np.split(rows.T, np.cumsum([count] * 3 + [2]))
        results = {"mean": mean.T, "sd": sd.T, "mean alone": alone.T, "outside": outside}
        results |= {"failure_probability": failure, "output_failure_probability": by_output.T}
        return {name: each for name, each in results.items() if name not in absent}

    return run


@pytest.fixture(scope="session")
def run_onnx():
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")

    def run(path, values):
        onnx.checker.check_model(path, full_check=True)
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        session = runtime.InferenceSession(path, options)
        names = [output.name for output in session.get_outputs()]
        return dict(zip(names, session.run(names, {"inputs": values}), strict=True))

    return run


@pytest.fixture
def through_onnx(run_onnx):
    def run(model, values, **options):
        model.export("core.onnx", **options)
        return run_onnx("core.onnx", values)

    return run


@pytest.fixture(scope="module")
def browser():
    driver, chromium = pytest.importorskip("playwright.sync_api"), found("chromium")
    with driver.sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium)
        yield launched
        launched.close()


@pytest.fixture(scope="session")
def awkward():
    """An emulator whose names, levels and units would be code if they were not kept as text."""
    rng = np.random.default_rng(0)
    names = ["*/ int broken; /*", "µ ??/", "</script><img src=x onerror=alert(1)>", 'a & "b"\n\x01\u202e{{ 1 }} \\']
    x = pd.DataFrame(rng.random((16, 3)), columns=[*names[:2], "time"])
    x[names[2]] = ["<b>tin</b>", "it's */", "]]>", "<!--"] * 4
    y = pd.DataFrame(
        {names[3]: np.sin(3 * x.time), "outside": x[names[0]] ** 2 + x.time, "outside_sd": x[names[1]] ** 3}
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", emulate.EmulatorWarning)
        return emulate.fit(x, y, kernel="matern52", units={names[0]: '<"m"/*s>', names[3]: "°C \\"})


@pytest.fixture(scope="session")
def gappy():
    """An emulator of outputs that fail in different places."""
    x = pd.DataFrame(np.random.default_rng(0).random((24, 2)), columns=["a", "b"])
    y = {"whole": x.a + x.b**2, "left": np.sin(3 * x.a + x.b).mask(x.a > 0.7), "low": np.exp(x.a * x.b).mask(x.b > 0.7)}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", emulate.EmulatorWarning)
        return emulate.fit(x, pd.DataFrame(y), kernel="matern52")
