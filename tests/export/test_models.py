"""Every kind of model, through C and ONNX Runtime."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import designs
import emulate
from emulate import gp
from emulate.emulator.emulator import Emulator

FIXTURES = Path(__file__).parents[1] / "emulator" / "storage" / "fixtures"
KINDS = sorted({path.stem for path in FIXTURES.glob("format_2/*.emu")} - {"own_code"})
RELEASED = sorted({path.stem for path in FIXTURES.glob("format_1/*.emu")} - {"own_code"})


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_agrees_with_predict(kind, stored, points, agree, through_c, through_onnx):
    model = stored(kind)
    for consumer in (through_c, through_onnx):
        agree(consumer(model, values := points(model)), model, values)


@pytest.mark.parametrize("kind", RELEASED)
def test_released_models_agree_too(kind, stored, points, agree, through_onnx):
    model = stored(kind, format=1)
    agree(through_onnx(model, values := points(model)), model, values)


def test_a_run_comes_back_with_no_sd(stored, through_c):
    model = stored("additive")
    results = through_c(model, model.runs.x.to_numpy())
    np.testing.assert_allclose(results["mean"], model.runs.y, rtol=1e-14, atol=1e-15)
    assert not results["sd"].any()


@pytest.mark.parametrize("kind", ["noise_estimated", "noise_varying", "noise_known"])
def test_the_noise_can_be_left_out(kind, stored, points, agree, through_onnx):
    model = stored(kind)
    agree(through_onnx(model, values := points(model), noise=False), model, values, noise=False)


@pytest.mark.parametrize("cell", [12, 200])
def test_each_cell_of_a_nearest_neighbour_model_has_its_own_runs(cell, stored, points, agree, through_c, through_onnx):
    whole = stored("vecchia")
    structure = replace(whole.blocks[0].structure, inference=gp.Vecchia(cell=cell, border=9))
    model = Emulator(whole.runs, whole.settings, whole.encoding, (structure,))
    for consumer in (through_c, through_onnx):
        agree(consumer(model, values := points(model)), model, values)


@pytest.fixture(scope="module")
def with_large_cells():
    """Its cells are as large as those of a default fit to many runs."""
    x = designs.latin_hypercube({"a": (0, 1), "b": (2, 4)}, 460, seed=0)
    fitted = emulate.fit(x, np.abs(x["a"] - 0.4) * x["b"], kernel="matern32")
    structure = replace(fitted.structures[0], inference=gp.LocalVariance())
    return Emulator(fitted.runs, fitted.settings, fitted.encoding, (structure,))


def test_c_leaves_a_cells_factor_off_the_stack(with_large_cells, points, agree, through_c):
    agree(through_c(with_large_cells, values := points(with_large_cells)), with_large_cells, values)


def test_onnx_takes_points_with_large_cells_one_at_a_time(with_large_cells, points, agree, through_onnx):
    """In a batch, each point would gather its own copy of its cell's factor."""
    onnx = pytest.importorskip("onnx")
    agree(through_onnx(with_large_cells, values := points(with_large_cells)), with_large_cells, values)
    assert "Loop" in [node.op_type for node in onnx.load("core.onnx").graph.node]
    assert through_onnx(with_large_cells, values[:0])["sd"].shape == (0, 1)


def test_points_off_a_tie_are_outside(agree, through_c):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(100 * rng.dirichlet([3, 3, 3], 30), columns=list("abc"))
    x = x.assign(metal=rng.choice(["tin", "lead", "zinc"], 30), size=rng.uniform(1, 9, 30))
    x = x.assign(area=x["size"] ** 2, density=x.metal.map({"tin": 7.3, "lead": 11.3, "zinc": 7.1}))
    model = emulate.fit(x, np.sin(x.a / 20) + x["size"], kernel="matern52")
    assert len(model.domain.ties) == 3
    values = model.encoding.values(x)[0]
    values[np.arange(7, 28), np.arange(21) % 7] = values[np.arange(21), np.arange(21) % 7]
    results = through_c(model, values)
    assert 10 < results["outside"].sum() <= 21
    agree(results, model, values)


def test_a_field_with_bounds_agrees(points, agree, through_c):
    x = designs.latin_hypercube(2, 12, seed=1)
    y = np.maximum(np.sin(np.outer(3 * x[:, 0] + x[:, 1], np.linspace(0.5, 2, 30))), 0)
    model = emulate.fit(x, y, kernel="matern52", layout="field", bounds=(0, 1))
    agree(through_c(model, values := points(model)), model, values)


def test_categories_alone_are_enough(points, agree, through_c, through_onnx):
    x = pd.DataFrame([(a, b) for a in "pqrs" for b in "uvw"], columns=["first", "second"])
    model = emulate.fit(x[:-2], np.sin(np.arange(10.0)))
    for consumer in (through_c, through_onnx):
        agree(consumer(model, values := model.encoding.values(x)[0]), model, values)


def test_bad_inputs_give_nan_and_absurd_ones_do_no_harm(stored, points, through_c, through_onnx):
    model = stored("mixed_inputs")
    metal, bad = model.inputs.index("metal"), [np.nan, np.inf, -np.inf]
    changes = [(0, value) for value in bad] + [(metal, value) for value in (*bad, -1, 3, 0.5, 1e300)]
    values = np.tile(points(model)[2], (len(changes) + 3, 1))
    for row, (column, value) in enumerate([*changes, (0, 1e308), (1, -1e308)]):
        values[row, column] = value
    for results in (through_c(model, values, sanitized=True), through_onnx(model, values)):
        assert np.isnan(results["mean"][: len(changes)]).all() and np.isnan(results["sd"][: len(changes)]).all()
        assert results["outside"].tolist() == [1] * (len(values) - 1) + [0]
        assert np.isfinite(results["mean"][-1]).all()


def test_a_level_whose_runs_all_failed_has_no_prediction(through_onnx):
    x = pd.DataFrame({"a": np.linspace(0, 1, 20), "metal": ["tin", "lead", "zinc", "iron"] * 5})
    model = emulate.fit(x, np.sin(3 * x.a).mask(x.metal == "iron"), kernel="matern52")
    results = through_onnx(model, np.array([[0.5, 0], [0.5, 1]]))
    assert np.isnan(results["mean"][:, 0]).tolist() == results["outside"].tolist() == [True, False]
    assert results["failure_probability"][0] > 0.5 > results["failure_probability"][1]


def with_gradients(**options):
    x = pd.DataFrame(designs.latin_hypercube(2, 9, seed=1), columns=["a", "b"]).assign(metal=list("uvw" * 3))
    gradients = pd.DataFrame({"a": 3 * np.cos(3 * x.a + x.b), "b": np.cos(3 * x.a + x.b).mask(x.a > 0.7)})
    return emulate.fit(x, np.sin(3 * x.a + x.b) + (x.metal == "u"), gradients=gradients, **options)


def test_gradients_with_gaps_and_levels_agree(points, agree, through_c):
    model = with_gradients(kernel="matern32")
    assert isinstance(model.blocks[0].posteriors[0], gp.GradientPosterior)
    agree(through_c(model, values := points(model)), model, values)


def test_gradients_by_finite_differences_are_refused_by_name():
    with pytest.raises(emulate.InputError, match="'RationalQuadratic' cannot be exported from a fit to gradients"):
        with_gradients(kernel=gp.RationalQuadratic(0.5)).export("core.c")


def test_each_output_has_its_own_chance_of_failure(gappy, points, agree, through_c, through_onnx):
    values = points(gappy)
    for consumer in (through_c, through_onnx):
        results = consumer(gappy, values)
        assert "output_failure_probability" in results
        agree(results, gappy, values)
    assert "failure_probability" not in through_onnx(gappy, values, outputs=["whole"])


def test_three_fidelities_whose_runs_are_apart_agree(points, agree, through_onnx):
    counts = {0: 14, 1: 8, 2: 5}
    x = pd.DataFrame(np.random.default_rng(0).random((27, 2)), columns=["a", "b"])
    x["mesh"] = np.repeat(list(counts), list(counts.values()))
    y = np.sin(5 * x.a + 0.2 * x.mesh) * (1 + x.b * (2 + x.mesh)) + 0.1 * x.mesh * x.b
    model = emulate.fit(x, y.mask(x.index == 3).rename("y"), fidelity="mesh")  # only a cheap run failed
    assert model.blocks[0].structure.coupling and model.cheaper.blocks[0].structure.coupling
    for level in (model, model.cheaper):
        values = np.vstack([points(level), x[["a", "b"]]])
        agree(through_onnx(level, values), level, values)


@pytest.mark.parametrize("noise", [None, "estimate"])
def test_two_aligned_peaks_beside_a_number_agree(noise, points, agree, through_onnx):
    x, t = designs.latin_hypercube(2, 14, seed=1), np.linspace(0, 1, 61)
    peaks = sum(1 / (1 + ((t - start - 0.15 * x[:, [at]]) / 0.04) ** 2) for at, start in enumerate([0.2, 0.65]))
    peaks += np.random.default_rng(0).normal(0, 0.003 if noise else 0, peaks.shape)
    y = pd.DataFrame(peaks, columns=[f"v_{time:g}" for time in t]).assign(cost=x[:, 0] + x[:, 1] ** 2)
    model = emulate.fit(x, y, kernel="matern52", noise=noise)
    assert "aligned by" in str(model)
    agree(through_onnx(model, values := points(model)), model, values)
