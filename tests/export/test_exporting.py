"""Options, refusals and files."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import designs
import emulate
from emulate import gp
from emulate.emulator.model.ensemble.process import Process
from emulate.export import exporting
from emulate.export.writers import c

X = designs.latin_hypercube(2, 12, seed=1)
Y = np.sin(4 * X[:, 0]) + X[:, 1]


class Cusp(gp.Gaussian):
    def profile(self, squared):
        return gp.Matern12().profile(squared)


def ripple(x):
    return np.sin(4 * x[:, :1])


def files():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": Cusp(0.5)}, "kernel 'Cusp' cannot be exported.*default kernel"),
        ({"kernel": gp.Anova(Cusp(0.5), [0.5, 0.5])}, "kernel 'Cusp' cannot be exported"),
        ({"kernel": "matern52", "trend": ripple}, "trend 'ripple' cannot be exported.*linear"),
    ],
)
def test_the_users_own_code_is_refused_by_name(options, message):
    with pytest.raises(emulate.InputError, match=message):
        emulate.fit(X, Y, **options).export("core.c")
    assert not files()


def test_a_model_that_no_longer_follows_its_formula_is_refused(stored, monkeypatch):
    predict = Process.predict
    monkeypatch.setattr(Process, "predict", lambda *given: (predict(*given)[0], 1.05 * predict(*given)[1]))
    with pytest.raises(emulate.InputError, match="'sd' would differ"):
        stored("textbook").export("core.c")
    assert not files()


@pytest.mark.parametrize(("kind", "figure"), [("additive", "mean"), ("quadratic_log_bounds", "median")])
def test_too_large_an_export_is_refused_with_one_that_fits(kind, figure, stored, points, through_c, monkeypatch):
    model, most = stored(kind), {"mean": 2500, "median": 200}[figure]
    monkeypatch.setitem(exporting.FORMATS, ".c", exporting.FORMATS[".c"]._replace(most_numbers=most))
    with pytest.raises(emulate.InputError, match=rf'at most {most:,}.*\.onnx.*the {figure} alone \(only="{figure}"'):
        model.export("core.c")
    assert not files()
    results = through_c(model, values := points(model), only=figure)
    prediction = model.predict(model.encoding.labelled(values))
    expected = prediction.mean if figure == "mean" else prediction.quantile(0.5)
    np.testing.assert_allclose(results["mean"][:, 0], expected, rtol=1e-7)
    assert np.isnan(results["sd"]).all() and f"{figure} alone" in Path("core.h").read_text()


def test_a_model_of_many_runs_is_refused_before_its_cells_are_factorised(stored):
    small, x = stored("vecchia"), np.random.default_rng(0).random((3000, 2)) * [1, 2] + [0, 2]
    model = small.update(x, np.sin(4 * x[:, 0]) + 0.3 * x[:, 0] * x[:, 1] ** 2, refit=False)
    before = len(model.blocks[0].posteriors[0]._posteriors)
    with pytest.raises(emulate.InputError, match=r"at most 5,000,000.*mean alone"):
        model.export("core.c")
    assert len(model.blocks[0].posteriors[0]._posteriors) == before


def test_too_deep_a_stack_is_refused(stored, monkeypatch):
    monkeypatch.setattr(c, "MOST_STACK", 1024)
    with pytest.raises(emulate.InputError, match=r"KiB of stack.*fewer outputs"):
        stored("field").export("core.c")


@pytest.mark.parametrize(
    ("kind", "outputs", "columns"),
    [
        ("several_outputs", "q", [1]),
        ("linked_outputs", ["q", "p"], [1, 0]),
        ("field", ["t_3", "t"], [2, 0, 1, *range(3, 22)]),
    ],
)
def test_outputs_can_be_chosen(kind, outputs, columns, stored, points, agree, through_onnx):
    model = stored(kind)
    agree(through_onnx(model, values := points(model), outputs=outputs), model, values, columns)


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("core.cpp", {}, r"\.c for C, \.onnx"),
        ("nowhere/core.c", {}, "no folder"),
        ("core.c", {"outputs": ["pp"]}, "no output 'pp'. Did you mean 'p'"),
        ("core.c", {"outputs": []}, "at least one"),
        ("core.c", {"only": "sd"}, "cannot be 'sd'"),
        ("core.fmu", {"fmi": 1}, "2 or 3"),
    ],
)
def test_bad_options_are_named(path, options, message, stored):
    with pytest.raises(emulate.InputError, match=message):
        stored("several_outputs").export(path, **options)
    assert not files()


def test_a_missing_extra_is_named(stored, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "emulate.export.writers.onnx", raising=False)
    with pytest.raises(emulate.InputError, match=r"needs the package onnx.*\[onnx\]"):
        stored("units").export("core.onnx")


def test_only_a_header_of_emulates_is_replaced(stored):
    stored("units").export("core.c")
    stored("several_outputs").export("core.c")
    assert "CORE_OUTPUTS 2" in Path("core.h").read_text()
    Path("pump.h").write_text("int mine;")
    with pytest.raises(emulate.InputError, match=r"would replace pump\.h"):
        stored("units").export("pump.c")
    assert files() == ["core.c", "core.h", "pump.h"] and Path("pump.h").read_text() == "int mine;"


def test_a_failed_validation_is_told_to_both_exporter_and_reader(stored):
    onnx = pytest.importorskip("onnx")
    model = stored("validated").without([], refit=False)
    model.validation = replace(stored("validated").validation, decision="do not use", is_mended=False)
    with pytest.warns(emulate.EmulatorWarning, match="failed its validation"):
        model.export("core.onnx")
    exported = onnx.load("core.onnx")
    metadata = {entry.key: json.loads(entry.value) for entry in exported.metadata_props}
    assert "DO NOT USE" in exported.doc_string and metadata["validation"]["failed"]
    assert [each["name"] for each in metadata["inputs"]] == ["a", "b"]


def test_onnx_has_the_stated_signature_and_standard_operators(stored, run_onnx):
    onnx = pytest.importorskip("onnx")
    stored("field").export("core.onnx")
    graph = onnx.load("core.onnx").graph
    types = {each.name: onnx.helper.printable_type(each.type) for each in (*graph.input, *graph.output)}
    assert types == {
        "inputs": "DOUBLE, pointsx2",
        "mean": "DOUBLE, pointsx22",
        "sd": "DOUBLE, pointsx22",
        "outside": "BOOL, points",
    }
    assert {node.domain for node in graph.node} == {""}
    assert run_onnx("core.onnx", np.array([[0.5, 3.0]]))["sd"].shape == (1, 22)
