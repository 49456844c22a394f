import numpy as np
import pandas as pd
import pytest
from scipy import stats

import designs
import emulate

pytestmark = pytest.mark.filterwarnings("ignore::emulate.EmulatorWarning")

SPACE = designs.Space({"a": (10, 30), "b": stats.loguniform(1e-4, 1e-1), "c": ["x", "y", "z"], "d": 4.0})


def simulator(x):
    return np.exp(np.sin(x["a"] / 2) + np.abs(np.log(100 * x["b"])) / 3 + 0.5 * (x["c"] == "y"))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"kernel": "matern52"},
        {"kernel": "matern52", "transform": "log"},
        {"kernel": "matern52", "transform": "log", "noise": "estimate"},
        {"kernel": "matern52", "bounds": (0.0, None)},
    ],
    ids=str,
)
def test_gradients_match_finite_differences_of_predict(settings):
    x, points = SPACE.sample(30, seed=1), SPACE.sample(6, seed=2)
    y = simulator(x) * np.exp(0.1 * np.random.default_rng(0).normal(size=30) * ("noise" in settings))
    em = emulate.fit(x, y, space=SPACE, **settings)
    gradient = em.gradient(points)
    for name in "ab":
        step = 1e-3 * points[name]  # rounding in the sd rules out a small one, so the differences are of fourth order
        moved = [em.predict(points.assign(**{name: points[name] + way * step})) for way in (-2, -1, 1, 2)]
        for figure in ("mean", "sd"):
            expected = np.dot([1, -8, 8, -1], [getattr(each, figure) for each in moved]) / (12 * step)
            np.testing.assert_allclose(getattr(gradient, figure)[name], expected, atol=3e-3 * expected.abs().max())
    assert gradient.mean["c"].isna().all()
    assert (gradient.mean["d"] == 0).all()


def test_arrays_give_arrays_and_the_runs_give_finite_slopes():
    x = np.random.default_rng(0).uniform(0, 2, (25, 2))
    y = pd.DataFrame({"sum": 3 * x[:, 0] + np.sin(x[:, 1]), "product": x[:, 0] * x[:, 1]})
    gradient = emulate.fit(x, y, kernel="gaussian").gradient(x, "product")
    np.testing.assert_allclose(gradient.mean, x[:, ::-1], atol=0.02)
    assert (gradient.sd == 0).all()


def test_one_output_of_a_curve():
    x, times = np.random.default_rng(0).random((20, 2)), np.linspace(0, 3, 40)
    y = np.sin(6 * x[:, [0]] + times) * np.exp(-x[:, [1]] * times)
    em, points = emulate.fit(x, y, kernel="matern52", layout="field"), np.array([[0.3, 0.6], [0.7, 0.2]])
    gradient = em.gradient(points, em.outputs[25])
    ahead, behind = (em.predict(points + np.array([0, way])) for way in (1e-4, -1e-4))
    np.testing.assert_allclose(gradient.mean[:, 1], (ahead.mean - behind.mean)[:, 25] / 2e-4, rtol=1e-3)
    np.testing.assert_allclose(gradient.sd[:, 1], (ahead.sd - behind.sd)[:, 25] / 2e-4, rtol=1e-2)


@pytest.mark.parametrize("noise", [True, False])
@pytest.mark.parametrize("kernel", ["auto", "matern52"])
def test_varying_noise_has_its_own_slope(kernel, noise):
    rng = np.random.default_rng(0)
    x = np.repeat(rng.uniform(0, 4, (25, 2)), 6, axis=0)
    y = np.sin(x[:, 0]) + x[:, 1] + 0.02 * np.exp(x[:, 0]) * rng.normal(size=len(x))
    em, points = emulate.fit(x, y, kernel=kernel, noise="varying"), rng.uniform(1, 3, (6, 2))
    gradient = em.gradient(points, noise=noise)
    for column, step in enumerate(1e-4 * np.eye(2)):
        ahead, behind = (em.predict(points + way, noise=noise) for way in (step, -step))
        np.testing.assert_allclose(gradient.mean[:, column], (ahead.mean - behind.mean) / 2e-4, atol=1e-4)
        np.testing.assert_allclose(gradient.sd[:, column], (ahead.sd - behind.sd) / 2e-4, atol=1e-4)
    if noise:  # the true sd grows by a factor of e for each unit of the first input
        assert np.median(gradient.sd[:, 0] / em.predict(points).sd) == pytest.approx(1, abs=0.4)
