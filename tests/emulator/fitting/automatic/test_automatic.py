"""The default emulator: what it finds, and the kinds of awkward runs that it must cope with."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import designs
import emulate
from case_studies.climate.model import simulate
from case_studies.climate.study import SPACE as CLIMATES
from emulate import gp
from emulate.borehole import SPACE, flow
from emulate.emulator.fitting.box_cox import LearnedBoxCox
from emulate.gp.hyperparameters.parameters import Flat

pytestmark = pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")


def error(emulator, x, truth):
    return np.sqrt(np.mean((emulator.mean(x) - truth) ** 2)) / np.std(truth)


def coverage(emulator, x, truth):
    low, high = emulator.predict(x).interval(0.95)
    return np.mean((low <= truth) & (truth <= high))


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: np.sin(7 * x + np.arange(5)).sum(axis=1), "add up"),
        (lambda x: np.tanh(4 * (x @ [1, -1, 1, 0.5, -0.7] - 0.4)), "combination"),
        (lambda x: np.exp(2 * np.sin(3 * x + np.arange(5)).sum(axis=1)), "Box-Cox"),
        (lambda x: np.sin(6 * x[:, 0] ** 3) * np.cos(np.exp(2 * x[:, 1])), "changes faster"),
    ],
)
def test_structure_is_found_used_and_described(design, function, words):
    x, new = design(60, 5), design(400, 5, 1)
    emulator = emulate.fit(x, function(x))
    plain = emulate.fit(x, function(x), kernel="matern52")
    assert error(emulator, new, function(new)) < 0.5 * error(plain, new, function(new))
    assert coverage(emulator, new, function(new)) > 0.85
    assert words in emulator.details().description
    assert_allclose(emulator.mean(x), function(x), rtol=1e-10, atol=1e-10)


def test_rounded_outputs_are_reproduced_yet_smoothed(design, wave):
    x, new = design(80, 2), design(200, 2, 1)
    y = wave(x).round(1)
    emulator = emulate.fit(x, y)
    at_runs = emulator.predict(np.array([[float(f"{value:.15g}") for value in row] for row in x]))
    assert_allclose(at_runs.mean, y, atol=1e-12)
    assert not at_runs.sd.any()
    assert emulator.details().roughness == pytest.approx(0.1 / 12**0.5, rel=0.3)
    assert np.std(emulator.mean(new) - wave(new)) < 0.1 / 12**0.5
    assert "roughness" in emulator.details().description


@settings(max_examples=5, phases=[Phase.generate])
@given(st.integers(-12, 12), st.integers(-12, 12), st.floats(-1e3, 1e3))
def test_units_change_nothing(skewed, design, input_power, output_power, shift):
    scale, unit, new = np.array([10.0**input_power, 3.0]), 10.0**output_power, design(30, 2, 9)
    x, y = skewed.runs.x.to_numpy(), skewed.runs.y.to_numpy()[:, 0]
    expected = emulate.fit(x, y).predict(new)
    got = emulate.fit((x + shift) * scale, y * unit).predict((new + shift) * scale)
    assert_allclose(got.mean / unit, expected.mean, atol=1e-4 * expected.sd.max())
    assert_allclose(got.sd / unit, expected.sd, rtol=1e-3)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("power", [-0.7, 0.0, 1.6])
def test_a_learned_transforms_evidence_has_the_right_gradient(design, wave, side, power):
    x = design(15, 2)
    values, model = wave(x)[:, None] / 3, gp.Model(gp.Matern52(0.5))
    flat = Flat(LearnedBoxCox(gp.Parameter(power, positive=False), gp.Parameter(0.2), side))

    def log_posterior(vector):
        return flat.log_posterior(vector, lambda box_cox: box_cox.evidence(model, x, values, gp.Exact()))

    steps = [log_posterior(flat.start + h)[0] - log_posterior(flat.start - h)[0] for h in 1e-5 * np.eye(2)]
    assert_allclose(log_posterior(flat.start)[1], np.array(steps) / 2e-5, rtol=1e-5)


def test_crowded_runs_do_no_harm(design, wave):
    x, new = design(25, 2), design(200, 2, 1)
    crowded = np.vstack([x, x[0] + 1e-7 * design(15, 2, 2), x[1] + 1e-3 * design(15, 2, 3)])
    emulator = emulate.fit(crowded, wave(crowded))
    assert error(emulator, new, wave(new)) < 1.5 * error(emulate.fit(x, wave(x)), new, wave(new))
    assert coverage(emulator, new, wave(new)) > 0.8


def test_collinear_inputs():
    t, new = np.linspace(0, 1, 15), np.linspace(0.02, 0.98, 50)
    x, x_new = (np.column_stack([u, 2 * u + 1, -u]) for u in (t, new))
    assert error(emulate.fit(x, np.sin(5 * t)), x_new, np.sin(5 * new)) < 1e-3


@pytest.mark.parametrize("dtype", [np.int16, np.uint8, np.float32, object, "Int64", str])
def test_any_type_of_number(dtype):
    x = pd.DataFrame([(a, b) for a in range(1, 6) for b in range(1, 5)], columns=["a", "b"])
    y, new = x.a**2 + x.a * x.b, pd.DataFrame({"a": [2.5], "b": [1.5]})
    assert emulate.fit(x.astype(dtype), y.astype(dtype)).mean(new).item() == pytest.approx(10, abs=0.02)


def test_a_clipped_output(design):
    def clipped(x):
        return np.maximum(0, x[:, 0] + x[:, 1] ** 2 - 0.7)

    x, new = design(50, 2), design(300, 2, 1)
    emulator = emulate.fit(x, clipped(x))
    assert error(emulator, new, clipped(new)) < 0.05
    assert coverage(emulator, new, clipped(new)) > 0.85
    assert not emulator.notes


@pytest.mark.parametrize("y", [[2.5] * 6, [0.0] * 6, [0, 0, 0, 0, 0, 1.0], [0, 1, 0, 1, 1, 0.0]])
@pytest.mark.parametrize("options", [{}, {"kernel": "gaussian", "transform": "boxcox"}])
def test_flat_outputs_and_very_few_runs(design, y, options):
    x = design(6, 3)
    emulator = emulate.fit(x, y, **options)
    prediction = emulator.predict(design(20, 3, 1))
    assert_allclose(emulator.mean(x), y, atol=1e-9)
    assert np.isfinite([prediction.mean, prediction.sd]).all()
    assert (prediction.sd.max() < 1e-9) == (len(set(y)) == 1)


def test_a_very_smooth_output_is_predicted_almost_exactly(design):
    x, new = design(150, 2), design(200, 2, 1)
    assert error(emulate.fit(x, np.exp(x[:, 0]) * x[:, 1]), new, np.exp(new[:, 0]) * new[:, 1]) < 2e-5


def test_error_bars_widen_beyond_the_runs(design):
    x = design(30, 2)
    sd = emulate.fit(x, x @ [1.0, 2.0]).predict([[0.5, 0.5], [1.3, 0.5], [2.0, 0.5]]).sd
    assert sd[0] < 1e-4 and 0.03 < sd[1] < sd[2] and sd[2] > 1


def test_many_runs_are_searched_on_a_sample(design):
    def function(x):
        return np.exp(np.sin(6 * x).sum(axis=1))

    x, new = design(450, 4), design(300, 4, 1)
    emulator = emulate.fit(x, function(x))
    assert error(emulator, new, function(new)) < 1e-3
    assert coverage(emulator, new, function(new)) > 0.85


def test_levels_share_information():
    space = designs.Space({"t": (0.0, 1.0), "alloy": list("abcdef")})

    def function(x):
        return np.where(x.alloy.isin(list("abc")), np.sin(6 * x.t), np.cos(5 * x.t)) + 0.02 * (x.alloy == "b")

    x, new = designs.maximin(space, 30, seed=0), space.sample(300, seed=1)
    emulator = emulate.fit(x, function(x))
    correlations = emulator.details().level_correlations["alloy"]
    assert correlations.loc["a", "c"] > 0.95 > correlations.loc["a", "d"]
    assert error(emulator, new, function(new)) < 0.03
    with pytest.raises(emulate.InputError, match=r"'alloy' of row 0 is 'g', a level"):
        emulator.predict({"t": 0.5, "alloy": "g"})


def test_only_categories():
    x = pd.DataFrame([(a, b) for a in "pqrs" for b in "uvw"], columns=["a", "b"])
    y = x.a.map({"p": 0, "q": 1, "r": 5, "s": 2}) + x.b.map({"u": 0, "v": 3, "w": 1})
    assert emulate.fit(x[:-1], y[:-1]).mean(x[-1:]).item() == pytest.approx(3, abs=0.3)


def test_an_ordinal_level_without_runs_is_interpolated():
    space = designs.Space({"mesh": designs.Ordinal(list("vwxyz")), "n": designs.Integer(1, 9)})
    x = designs.latin_hypercube(space, 40, seed=0).query("mesh != 'x'")
    y = x.mesh.map("vwxyz".index) * x.n
    assert emulate.fit(x, y, space=space).mean({"mesh": "x", "n": 4}).item() == pytest.approx(8, abs=0.05)


@pytest.mark.parametrize("declared", [True, False])
def test_an_input_that_spans_decades(declared):
    space = designs.Space({"k": designs.LogRange(1e-6, 1.0), "t": (0.0, 1.0)})
    x, new = designs.maximin(space, 30, seed=0), space.sample(200, seed=1)
    y, truth = (np.sin(np.log(each.k) / 2) + each.t for each in (x, new))
    emulator = emulate.fit(x, y, space=space if declared else None)
    assert error(emulator, new, truth) < 0.05
    assert "logarithmic scale: 'k'" in emulator.details().description
    assert_allclose(emulator.encoding.table(emulator.encode(new)), new, rtol=1e-8)


@pytest.mark.parametrize("raised", [1, 2])
@pytest.mark.parametrize("inputs", [1, 3])
def test_an_output_that_seldom_leaves_its_floor_stays_in_proportion(design, raised, inputs):
    x = design(30, inputs)
    y = np.maximum(0, x.sum(axis=1) - np.sort(x.sum(axis=1))[-raised - 1])
    prediction = emulate.fit(x, y).predict(design(200, inputs, 1))
    assert np.abs(prediction.mean).mean() < 0.3 * y.max() and np.median(prediction.sd) < y.max()


def test_a_transform_never_magnifies_errors_beyond_the_outputs_range():
    def peak(u):
        return np.sin(2 * u.sum(axis=1)) / 4 + 1 / (1 + 60 * ((u - [0.3, 0.65, 0.4]) ** 2).sum(axis=1))

    x, new = designs.maximin(3, 37, seed=1), np.random.default_rng(0).random((500, 3))
    assert error(emulate.fit(x, peak(x)), new, peak(new)) < 0.5


def test_an_oblique_jump_is_followed():
    def tipping(u):
        return np.where(u[:, 0] + 0.3 * u[:, 1] > 0.45, 15 + 6 * u[:, 0] + u[:, 1], -40 + 12 * u[:, 0] - 8 * u[:, 2])

    new = np.random.default_rng(0).random((500, 3))
    for seed in range(4):
        x = designs.maxpro(3, 40, seed=seed)
        assert error(emulate.fit(x, tipping(x)), new, tipping(new)) < 0.5


def test_a_transform_does_not_overshoot_beside_a_jump():
    x, new = designs.maxpro(CLIMATES, 40, seed=6), CLIMATES.sample(500, seed=1)
    y, truth = simulate(x).temperature, simulate(new).temperature
    assert error(emulate.fit(x, y), new, truth) < 1.3 * error(emulate.fit(x, y, kernel="matern52"), new, truth)


def test_predictions_ring_less_beside_a_step_than_a_plain_models():
    new = np.random.default_rng(0).random((1000, 2))

    def overshoot(seed, kernel):
        x = designs.latin_hypercube(2, 60, seed=seed)
        mean = emulate.fit(x, (x[:, 0] > 0.5) + 0.2 * x[:, 1], kernel=kernel).mean(new)
        return max(mean.max() - 1.2, -mean.min())

    by_default, by_plain = (
        np.median([overshoot(seed, kernel) for seed in range(9)]) for kernel in ("auto", "matern52")
    )
    assert by_default < by_plain


@pytest.mark.parametrize("seed", [0, 2, 13, 24])
def test_a_named_kernel_finds_the_input_with_the_step(seed):
    """For these designs the evidence has a second, far lower peak, at which both lengths are short."""
    x = designs.latin_hypercube(2, 60, seed=seed)
    lengths = emulate.fit(x, (x[:, 0] > 0.5) + 0.2 * x[:, 1], kernel="matern52").details().lengths
    assert lengths["x2"] > 10 * lengths["x1"]


def test_error_bars_hold_with_more_parameters_than_runs():
    new = SPACE.sample(500, seed=9)
    designs_of_24 = [designs.latin_hypercube(SPACE, 24, seed=seed) for seed in range(4)]
    assert np.mean([coverage(emulate.fit(x, flow(x)), new, flow(new)) for x in designs_of_24]) > 0.85
