import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import designs
import emulate
from emulate.emulator import emulator as emulator_module

pytestmark = pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")

X = np.random.default_rng(0).random((50, 5))
Y = np.exp(np.sin(5 * X[:, 0]) + np.abs(X[:, 1] - 0.4) * X[:, 2] + 0.3 * X[:, 3])
POINTS = np.random.default_rng(1).random((300, 5))


@pytest.fixture(scope="module")
def em():
    return emulate.fit(X, Y)


@pytest.fixture(scope="module")
def paths(em):
    return em.paths(3000, seed=1)


def test_paths_have_the_mean_and_sd_of_predict_beyond_the_runs_too(em, paths):
    points = np.vstack([POINTS, 1.3 * POINTS[:50]])
    values, prediction = paths(points), em.predict(points)
    np.testing.assert_allclose(values.std(axis=0), prediction.sd, rtol=0.12)
    assert np.abs((values.mean(axis=0) - prediction.mean) / prediction.sd).max() < 0.1


def test_paths_have_the_covariance_of_the_emulator(em, paths):
    values, covariance = paths(POINTS), em.covariance(POINTS)
    sd = np.sqrt(covariance.diagonal())
    assert (np.corrcoef(values.T) - covariance / np.outer(sd, sd)).std() < 0.04
    assert values.mean(axis=1).var() == pytest.approx(covariance.mean(), rel=0.2)


def test_paths_pass_through_the_runs(paths):
    np.testing.assert_allclose(paths(X), np.tile(Y, (3000, 1)), rtol=1e-10)


@given(st.lists(st.integers(0, 39), min_size=1, max_size=10))
def test_a_value_does_not_depend_on_the_other_points(paths, rows):
    np.testing.assert_allclose(paths(POINTS[rows]), paths(POINTS[:40])[:, rows], atol=1e-5)


def test_the_seed_decides_the_paths(em):
    first, same, other = (em.paths(3, seed)(POINTS[:4]) for seed in (1, 1, 2))
    assert (first == same).all()
    assert (first != other).all()


def test_a_curve_has_the_sd_of_predict_and_moves_as_one():
    y = np.sin(6 * X[:, [0]] + np.linspace(0, 3, 40)) * np.exp(-X[:, [1]] * np.linspace(0, 3, 40))
    em = emulate.fit(X[:, :2], np.c_[y, np.full(50, 7.0)], kernel="matern52", layout="field")
    paths = em.paths(2000)
    values = paths(POINTS[:20, :2])
    np.testing.assert_allclose(values.std(axis=0), em.predict(POINTS[:20, :2]).sd, rtol=0.1, atol=1e-9)
    assert np.corrcoef(values[:, 0, 20], values[:, 0, 21])[0, 1] > 0.9
    np.testing.assert_allclose(paths(POINTS[:20, :2], em.outputs[5]), values[:, :, 5], atol=1e-6)


def test_categories_alone_where_every_combination_was_run():
    x = pd.DataFrame([(a, b) for a in "pqr" for b in "uvw"], columns=["a", "b"])
    em = emulate.fit(x, np.arange(9.0) ** 2, space=designs.Space({"a": list("pqr"), "b": list("uvw")}))
    np.testing.assert_allclose(em.paths(2)(x), np.tile(np.arange(9.0) ** 2, (2, 1)), atol=1e-9)


def test_sample_goes_on_past_the_limit_of_a_joint_prediction_with_noise(monkeypatch):
    em = emulate.fit(X, Y + 0.2 * np.random.default_rng(2).normal(size=50), kernel="matern52", noise="estimate")
    monkeypatch.setattr(emulator_module, "MOST_JOINT_POINTS", 100)
    for noise in (True, False):
        values = em.sample(POINTS, 2000, noise=noise)
        np.testing.assert_allclose(values.std(axis=0), em.predict(POINTS, noise=noise).sd, rtol=0.1)


def test_many_points_take_little_memory():
    em, points = emulate.fit(X, Y, kernel="matern52"), np.random.default_rng(3).random((50_000, 5))
    tracemalloc.start()
    assert em.sample(points, 4).shape == (4, 50_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6


@pytest.mark.parametrize("noise", [None, "estimate"])
def test_samples_of_a_field_are_whole_curves_with_the_covariance_of_the_emulator(noise):
    times = np.linspace(0, 3, 200)
    y = np.sin(6 * X[:, [0]] + times) * np.exp(-X[:, [1]] * times)
    y += 0.02 * np.random.default_rng(4).normal(size=(50, 1)) * np.cos(times) * bool(noise)
    em, points = emulate.fit(X[:, :2], y, kernel="matern52", layout="field", noise=noise), POINTS[:12, :2]
    np.testing.assert_allclose(em.sample(points, 1500).std(axis=0), em.predict(points).sd, rtol=0.15)
    curves = em.sample(points, 1500, noise=False)
    assert np.corrcoef(curves[:, 0, 100], curves[:, 0, 101])[0, 1] > 0.95
    covariance = em.covariance(points, em.outputs[100], noise=False)
    sd = np.sqrt(covariance.diagonal())
    assert (np.corrcoef(curves[:, :, 100].T) - covariance / np.outer(sd, sd)).std() < 0.08
    for count in (0, 1):
        assert em.sample(points[:count], 3).shape == (3, count, 200)
    if not noise:
        np.testing.assert_allclose(em.sample(X[:3, :2], 2), np.tile(y[:3], (2, 1, 1)), atol=1e-7)
