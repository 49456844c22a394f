"""Fits to gradients, from the user's side."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import designs
import emulate
from emulate import InputError, gp
from emulate.emulator.data.encoding import Encoding
from emulate.emulator.data.gradients import read_gradients
from emulate.emulator.data.runs import Runs
from emulate.emulator.fitting.box_cox import LearnedBoxCox
from emulate.emulator.fitting.gradients.power_laws import with_power_laws

SPACE = designs.Space({"load": (10.0, 50.0), "gap": (-0.002, 0.002), "twist": (-1.0, 1.0)})
NEW = SPACE.sample(300, seed=5)


def stress(x):
    return (np.sin(x.load / 10 + 400 * x.gap) + x.twist * x.load / 30 + x.twist**2).rename("stress")


def gradients_of(function, x, names=("load", "gap", "twist")):
    """By complex steps, which are exact."""
    return pd.DataFrame({name: function(x.assign(**{name: x[name] + 1e-30j})).to_numpy().imag * 1e30 for name in names})


def runs(count=12):
    x = designs.latin_hypercube(SPACE, count, seed=1).reset_index(drop=True)
    return x, stress(x), gradients_of(stress, x)


def fit(x, y, gradients, kernel="matern52", **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", emulate.EmulatorWarning)
        return emulate.fit(x, y, gradients=gradients, kernel=kernel, **options)


def error(emulator, function=stress, points=NEW):
    return np.sqrt(np.mean((emulator.mean(points, quiet=True) - function(points)) ** 2))


@cache
def default():
    return fit(*runs(), kernel="auto")


@cache
def named():
    return fit(*runs())


def test_gradients_make_the_default_far_better_with_error_bars_that_hold():
    x, y, gradients = runs()
    assert error(default()) < 0.25 * error(fit(x, y, None, "auto"))
    assert stress(NEW).between(*default().predict(NEW, quiet=True).interval(0.95)).mean() > 0.9
    assert_allclose(default().mean(x), y, atol=1e-9)
    assert_allclose(default().gradient(x).mean / gradients.std(), gradients / gradients.std(), atol=0.02)
    assert not default().notes
    assert "gradients at 12 runs" in " ".join(str(default()).split())


def test_draws_saving_and_analyses_work(tmp_path):
    emulator, points = default(), NEW[:5]
    prediction = emulator.predict(points, quiet=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", emulate.EmulatorWarning)
        for draws in emulator.sample(points, 4000), emulator.paths(4000)(points):
            assert_allclose(draws.std(axis=0), prediction.sd, rtol=0.1)
    emulator.save(tmp_path / "stress.emu")
    assert_allclose(emulate.load(tmp_path / "stress.emu").predict(points, quiet=True).sd, prediction.sd)


@pytest.mark.parametrize("transform", ["log", "boxcox"])
def test_gradients_pass_through_logarithmic_inputs_and_transforms(transform):
    def flow(x):
        return x.bore**2 * np.exp(np.sin(3 * x.turn))

    space = designs.Space({"bore": designs.LogRange(0.1, 10), "turn": (0, 1)})
    x = designs.latin_hypercube(space, 12, seed=1).reset_index(drop=True)
    gradients = gradients_of(flow, x, ["bore", "turn"])
    emulator = fit(x, flow(x), gradients, "gaussian", space=space, transform=transform)
    assert_allclose(emulator.gradient(x).mean, gradients, rtol=0.05, atol=1e-3)
    assert emulator.details().gradient_error < 0.02


@pytest.mark.parametrize("side", [1, -1])
def test_a_learned_transform_has_the_density_of_the_untransformed_gradients(side):
    rng = np.random.default_rng(0)
    x, y, gradients = rng.random((6, 2)), np.linspace(-1, 1, 6)[:, None], rng.standard_normal((6, 2))
    gradients[0] = gradients[1, 0] = np.nan
    model, inference = gp.Model(gp.Matern52(0.5), gradient_error=gp.GradientError()), gp.GradientEnhanced(gradients)
    box_cox = LearnedBoxCox(gp.Parameter(0.4, positive=False), gp.Parameter(0.3), side)
    gp.check_gradient(box_cox, lambda each: each.evidence(model, x, y, inference))
    shifted = side * y + 1.3
    unit = np.exp(np.log(shifted).mean())
    slopes = side * (shifted / unit) ** -0.6
    bent = gp.GradientEnhanced(gradients * slopes).evidence(model, x, unit * (shifted / unit) ** 0.4 / 0.4).value
    jacobian = (np.log(np.abs(slopes)) * np.isfinite(gradients)).sum()
    assert_allclose(box_cox.evidence(model, x, y, inference)[0], bent + jacobian)


@pytest.mark.parametrize("kind", ["random", "biased"])
def test_inexact_gradients_still_help_and_their_error_is_found(kind):
    x, y, gradients = runs(20)
    wrong = gradients * (1 + 0.1 * (np.random.default_rng(0).standard_normal(x.shape) if kind == "random" else 1))
    emulator = fit(x, y, wrong, "gaussian")
    assert error(emulator) < error(fit(x, y, None, "gaussian"))
    assert 0.06 < emulator.details().gradient_error < 0.15
    assert not emulator.notes


FAULTS = {
    "The gradients of 'stress' contradict.*wrong sign": lambda g: -g,
    "in 'twist' contradict.*wrong sign": lambda g: g.assign(twist=-g.twist),
    "in 'gap' contradict.*other units.*about (1000|9.0)": lambda g: g.assign(gap=g.gap / 1000),
    "in 'load' and 'twist' contradict.*swapped": lambda g: g.assign(load=g.twist, twist=g.load),
    "in 'load' contradict.*unknown ones": lambda g: g.assign(load=0.0),
    "do not match its values|contradict": lambda g: g[::-1].reset_index(drop=True),
}


@pytest.mark.parametrize("message", FAULTS)
def test_faulty_gradients_are_named_and_do_no_harm(message):
    x, y, gradients = runs(20)
    with pytest.warns(emulate.EmulatorWarning, match=message):
        emulator = emulate.fit(x, y, gradients=FAULTS[message](gradients), kernel="matern52")
    assert error(emulator) < 1.3 * error(fit(x, y, None))
    assert stress(NEW).between(*emulator.predict(NEW, quiet=True).interval(0.95)).mean() > 0.85


def test_a_wrong_sign_is_named_with_more_inputs_than_runs():
    rng = np.random.default_rng(0)
    x, slopes = rng.random((12, 16)), rng.standard_normal(16)
    with pytest.warns(emulate.EmulatorWarning, match="The gradients of 'y' contradict.*wrong sign"):
        emulate.fit(x, x @ slopes + (x**2).sum(axis=1) / 4, gradients=-slopes - x / 2, kernel="matern52")


def test_columns_and_rows_are_matched_by_their_labels():
    x, y, gradients = runs()
    x, y, gradients = (each.set_axis([f"case {at}" for at in range(12)]) for each in (x, y, gradients))
    for given in gradients.iloc[::-1, ::-1], gradients.to_numpy(), {"stress": gradients}, gradients.to_dict("list"):
        assert_allclose(fit(x, y, given).runs.gradients["stress"], gradients)


def test_updating_and_leaving_out_carry_the_gradients():
    (x, y, gradients), points = runs(), NEW[:5]
    grown = fit(x[:9], y[:9], gradients[:9]).update(x[9:], y[9:], gradients=gradients[9:])
    assert_allclose(grown.mean(points, quiet=True), named().mean(points, quiet=True))
    assert np.isnan(named().update(points, stress(points), refit=False).runs.gradients["stress"][12:]).all()
    spoilt = fit(x, y, gradients.mask(x.load == x.load[3], 1e3, axis=0), exclude=[3])
    assert_allclose(named().without([3]).mean(points, quiet=True), spoilt.mean(points, quiet=True))
    with pytest.raises(InputError, match="refit=True"):
        fit(x, y, None).update(points, stress(points), gradients=gradients[:5].to_numpy(), refit=False)


def test_a_repeated_run_may_bring_the_gradient():
    x, y, gradients = runs()
    twice = fit(*(pd.concat(pair, ignore_index=True) for pair in ((x, x), (y, y), (gradients * np.nan, gradients))))
    assert_allclose(error(twice), error(named()))


def test_several_outputs_with_categories_and_unknown_entries():
    def outputs(x):
        return pd.DataFrame({"mass": x.load + x.twist, "stress": stress(x) * np.where(x.metal == "tin", 1.2, 1.0)})

    metals = np.array(["steel", "brass", "tin"])
    x, new = runs(18)[0].assign(metal=metals[np.arange(18) % 3]), NEW.assign(metal=metals[np.arange(300) % 3])
    gradients = gradients_of(lambda x: outputs(x).stress, x).mask(np.random.default_rng(0).random((18, 3)) < 0.2)
    with_them, without = (fit(x, outputs(x), given) for given in ({"stress": gradients}, None))
    errors = [(each.mean(new, quiet=True) - outputs(new)).std() for each in (with_them, without)]
    assert errors[0].stress < 0.6 * errors[1].stress
    assert errors[0].mass == errors[1].mass
    assert with_them.details("mass").gradient_error is None


@pytest.mark.parametrize("noise", ["estimate", 0.05])
def test_noisy_values(noise):
    x, y, gradients = runs(16)
    y = y + np.random.default_rng(0).normal(0, 0.05, 16)
    assert error(fit(x, y, gradients, noise=noise)) < 0.5 * error(fit(x, y, None, noise=noise))


def test_four_runs_do_not_outvote_their_gradients():
    def wave(x):
        return np.sin(3 * x[:, 0]) + x[:, 0] * x[:, 1]

    x = np.asarray(designs.latin_hypercube(2, 4, seed=2))
    emulator = fit(x, wave(x), np.column_stack([3 * np.cos(3 * x[:, 0]) + x[:, 1], x[:, 0]]), "auto")
    assert error(emulator, wave, np.random.default_rng(0).uniform(0.1, 0.75, (100, 2))) < 0.05
    assert not emulator.notes


def test_the_default_finds_a_direction_across_more_inputs_than_runs():
    def ridge(x):
        return np.sin(x @ direction)

    rng = np.random.default_rng(0)
    direction, x, new = rng.normal(0, 0.8, 12), rng.random((8, 12)), rng.random((100, 12))
    emulator = fit(x, ridge(x), np.cos(x @ direction)[:, None] * direction, "auto")
    assert error(emulator, ridge, new) < 0.1 * ridge(new).std()


def test_too_many_derivatives_are_projected():
    rng = np.random.default_rng(0)
    x, slopes = rng.random((42, 50)), rng.standard_normal(50)
    y, gradients = x @ slopes + (x**2).sum(axis=1) / 10, slopes + x / 5
    emulator = fit(x, y, gradients, "gaussian", lengths=20.0, trend="constant")
    assert "along the 47 directions" in emulator.details().description
    assert_allclose(emulator.gradient(x[:3]).mean, gradients[:3], atol=0.1)


def test_a_power_law_makes_an_input_logarithmic():
    def flow(x):
        return x.bore**2 * np.exp(x.heat)

    x = designs.latin_hypercube({"bore": (1.0, 8.0), "heat": (1.0, 3.0)}, 12, seed=1).reset_index(drop=True)
    given = read_gradients(Runs.of(x, flow(x), None, (), ()), gradients_of(flow, x, list(x)), x)
    assert with_power_laws(Encoding.of(given, None, True), given).axes().label.tolist() == ["log(bore)", "heat"]


BAD = {
    "12 runs, but the gradients of 'stress' have 11 rows": lambda g: {"gradients": g[1:]},
    "need 3 columns .*but have 2": lambda g: {"gradients": g.to_numpy()[:, :2]},
    "not inputs: 'lode'.*none for 'load'": lambda g: {"gradients": g.rename(columns={"load": "lode"})},
    "'strss', which is not an output": lambda g: {"gradients": {"strss": g}},
    "'gap' of row 0 holds the text 'failed'": lambda g: {"gradients": g.assign(gap="failed")},
    "'gap' of row 0 is infinite": lambda g: {"gradients": g.assign(gap=np.inf)},
    "indexed differently": lambda g: {"gradients": g[::-1]},
    'cannot go with layout="field"': lambda g: {"gradients": g, "layout": "field"},
    'cannot go with inference="vecchia"': lambda g: {"gradients": g, "inference": "vecchia"},
    "no derivatives": lambda g: {"gradients": g, "kernel": "matern12"},
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_named(message):
    x, y, gradients = runs()
    with pytest.raises(InputError, match=message):
        emulate.fit(x, y, **BAD[message](gradients))


def test_what_cannot_be_fitted_is_refused():
    x, y, gradients = runs()
    with pytest.raises(InputError, match="dict of tables"):
        emulate.fit(x, pd.DataFrame({"a": y, "b": y**2}), gradients=gradients)
    with pytest.raises(InputError, match="cannot go with several fidelities"):
        emulate.fit(x.assign(mesh=np.arange(12) % 2), y, fidelity="mesh", gradients=gradients)
    x = np.random.default_rng(0).random((2001, 2))
    with pytest.raises(InputError, match="at most 2,000 runs"):
        emulate.fit(x, x.sum(axis=1), gradients=np.ones(x.shape))
