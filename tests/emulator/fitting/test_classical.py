import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import emulate
from emulate import gp

TEXTBOOK = {"kernel": "gaussian", "trend": "linear", "prior": "flat"}


@pytest.mark.parametrize(
    ("source", "parts", "delta", "beta", "variance"),
    [
        ("mucm_ebm_1d", ["train"], [0.25], [-47.30, 53.79], 92.89),
        ("mucm_ebm_1d", ["train", "test"], [0.17], [-48.65, 56.47], 50.00),
        ("mucm_ebm_2d", ["train"], [0.4966, 0.1061], [33.5758, 4.9908, -39.7233], 1.0290),
        ("mucm_ebm_2d", ["train", "test"], [0.5437, 0.0961], [33.5981, 4.8570, -39.6695], 0.9354),
    ],
)
def test_mucm_worked_examples(shared_data, source, parts, delta, beta, variance):
    inputs = json.loads((shared_data / source / "meta.json").read_text())["inputs"]
    runs = pd.concat([pd.read_csv(shared_data / source / f"{part}.csv") for part in parts], ignore_index=True)
    details = emulate.fit(runs[inputs], runs.temperature, **TEXTBOOK).details()
    assert_allclose(details.delta, delta, rtol=0.015)
    assert_allclose(details.coefficients.estimate, beta, atol=0.03)
    assert details.variance == pytest.approx(variance, rel=0.02)
    assert details.dof == len(runs) - len(beta)


def textbook(x, y, new, lengths, terms):
    """O'Hagan's formulas as they are printed, in the user's units."""

    def c(a, b):
        return np.exp(-0.5 * (((a[:, None] - b) / lengths) ** 2).sum(axis=2))

    inverse, h, t = np.linalg.inv(c(x, x)), terms(x), c(x, new)
    spread = np.linalg.inv(h.T @ inverse @ h)
    beta, dof = spread @ h.T @ inverse @ y, len(x) - h.shape[1]
    variance = (y - h @ beta) @ inverse @ (y - h @ beta) / (dof - 2)
    u = terms(new).T - h.T @ inverse @ t
    covariance = variance * (c(new, new) - t.T @ inverse @ t + u.T @ spread @ u)
    errors = np.sqrt(variance * spread.diagonal())
    return beta, errors, terms(new) @ beta, t.T @ inverse @ (y - h @ beta), covariance, dof


def own_terms(x):
    return np.column_stack([np.log(x[:, 0]), x[:, 0] * x[:, 1]])


@pytest.mark.parametrize(
    ("trend", "terms"),
    [
        ("constant", lambda x: np.empty((len(x), 0))),
        ("linear", lambda x: x),
        ("quadratic", lambda x: np.column_stack([x, x[:, 0] ** 2, x[:, 0] * x[:, 1], x[:, 1] ** 2])),
        (own_terms, own_terms),
    ],
)
def test_fixed_lengths_give_the_textbook_formulas(design, wave, trend, terms):
    x, new = ([2, -1] + [3, 0.5] * design(count, 2, count) for count in (15, 6))
    y, lengths = 40 + 7 * wave(design(15, 2, 15)), np.array([0.6, 0.12])
    beta, errors, regression, residual, covariance, dof = textbook(
        x, y, new, lengths, lambda x: np.column_stack([np.ones(len(x)), terms(x)])
    )
    emulator = emulate.fit(x, y, kernel="gaussian", trend=trend, lengths=lengths)
    details, prediction = emulator.details(), emulator.predict(new)
    assert_allclose(details.lengths, lengths)
    assert_allclose(details.coefficients, np.column_stack([beta, errors]), rtol=1e-6)
    assert_allclose(emulator.parts(new), [regression, residual], atol=1e-6)
    assert_allclose(emulator.covariance(new), covariance, atol=1e-6)
    scale = np.sqrt(covariance.diagonal() * (dof - 2) / dof)
    assert_allclose(prediction.interval(0.9), stats.t.interval(0.9, dof, regression + residual, scale), rtol=1e-6)
    assert_allclose(prediction.sd**2, covariance.diagonal(), rtol=1e-5)


def test_lengths_can_be_partly_fixed_shared_or_started(table):
    x, y = table
    free = emulate.fit(x, y, kernel="matern52")
    partly = emulate.fit(x, y, kernel="matern52", lengths={"speed": 7.0}).details().lengths
    assert partly["speed"] == pytest.approx(7.0)
    assert partly["angle"] != pytest.approx(free.details().lengths["angle"], rel=0.05)
    shared = emulate.fit(x, y, kernel="matern52", lengths="shared").details().lengths / (x.max() - x.min())
    assert shared["speed"] == pytest.approx(shared["angle"])
    started = emulate.fit(x[::-1], y[::-1], kernel="matern52", start=free)
    assert_allclose(started.details().lengths, free.details().lengths, rtol=0.02)


def test_a_start_decides_which_peak_is_climbed(table):
    x, y = table
    collapsed = emulate.fit(x, y, kernel="gaussian", lengths=[0.06, 1.2e-6])
    stuck = emulate.fit(x, y, kernel="gaussian", prior="flat", start=collapsed)
    assert stuck.details().lengths["speed"] < 1 < emulate.fit(x, y, kernel="gaussian").details().lengths["speed"]


def test_the_default_prior_keeps_lengths_from_collapsing():
    x, y = np.linspace(0, 1, 8), np.array([0.0, 1, -1, 1, -1, 1, -1, 0])
    assert emulate.fit(x, y, kernel="gaussian").details().lengths.iloc[0] > 0.03


def test_a_kernel_object_is_fitted_as_it_is(design, wave):
    x, new = design(30, 2), 0.1 + 0.8 * design(50, 2, 1)
    emulator = emulate.fit(x, wave(x), kernel=gp.Gaussian([1.0, 1.0]) + 0.1 * gp.Matern32())
    assert np.abs(emulator.mean(new) - wave(new)).max() < 0.02
    assert len(emulator.details().members) == 1


@pytest.mark.parametrize("transform", ["log", "boxcox"])
def test_a_transform_straightens_an_exponential(design, transform):
    x, new = design(20, 2), 0.1 + 0.8 * design(40, 2, 1)
    emulator = emulate.fit(x, np.exp(x @ [4, 3]), kernel="matern52", trend="linear", transform=transform)
    assert_allclose(emulator.mean(new), np.exp(new @ [4, 3]), rtol=1e-3)
    if transform == "log":
        assert_allclose(emulator.details().coefficients.estimate, [0, 4, 3], atol=1e-8)


def test_terms_that_the_runs_cannot_tell_apart_are_dropped(design):
    x = pd.DataFrame({"a": design(20, 1)[:, 0], "switch": np.arange(20) % 2})
    x["twice_a"] = 2 * x.a
    emulator = emulate.fit(x, 1 + x.a**2 + 3 * x.switch, kernel="matern52", trend="quadratic")
    estimates = emulator.details().coefficients.estimate
    assert_allclose(estimates[["constant", "a^2", "switch"]], [1, 1, 3], atol=1e-6)
    assert "switch^2" not in estimates


def test_a_shared_length_changes_nothing_where_all_inputs_are_categories():
    x, y = pd.DataFrame({"metal": list("aaabbbccc"), "coat": list("uvwuvwuvw")}), np.sin(np.arange(9.0))
    shared, plain = (emulate.fit(x[:8], y[:8], kernel="matern52", lengths=lengths) for lengths in ("shared", None))
    assert_allclose(shared.mean(x), plain.mean(x))
