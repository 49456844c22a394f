"""The errors of related outputs are drawn together."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import designs
import emulate
from emulate.emulator.model.error_correlation import correlation_factor

X, NEW = designs.maxpro(3, 18), np.random.default_rng(0).uniform(0.1, 0.9, (40, 3))


def plant(x):
    a, b, c = x.T
    inflow, side = 3 + np.sin(5 * a) * b + np.cos(4 * c), np.sin(4 * b * c)
    return pd.DataFrame(
        {"inflow": inflow, "side": side, "outflow": inflow + 0.05 * a, "total": inflow + side, "k": 2.0}
    )


@pytest.fixture(scope="module")
def linked():
    return emulate.fit(X, plant(X))


@pytest.fixture(scope="module")
def separate():
    return emulate.fit(X, plant(X)[["inflow", "total"]], kernel="matern52", transform="log")


@pytest.fixture(scope="module")
def field():
    return emulate.fit(X, plant(X)[["inflow", "total", "side"]], kernel="matern52", layout="field")


@pytest.mark.parametrize("seed", range(4))
def test_the_correlation_is_found_from_many_runs_and_shrunk_for_few(seed):
    rng, truth = np.random.default_rng(seed), np.array([[1, 0.9, 0], [0.9, 1, -0.3], [0, -0.3, 1]])
    errors = np.c_[rng.multivariate_normal(np.zeros(3), truth, 3000), np.zeros(3000)]
    factor = correlation_factor(errors)
    assert_allclose(factor @ factor.T, np.pad(truth, (0, 1)), atol=0.06)
    assert_allclose(correlation_factor(rng.permutation(errors)), factor)
    few = rng.standard_normal((10, 12))
    assert np.abs(np.triu(correlation_factor(few) @ correlation_factor(few).T, 1)).max() < 0.45
    assert np.abs(np.triu(np.corrcoef(few.T), 1)).max() > 0.55


def test_a_small_difference_and_a_balance_hold_in_every_draw(linked):
    for draws in (linked.sample(NEW, 200), linked.paths(200)(NEW)):
        inflow, side, outflow, total, constant = np.moveaxis(draws, 2, 0)
        assert inflow.std(axis=0).mean() > 0.03 and np.allclose(constant, 2, rtol=1e-14, atol=0)
        assert_allclose(outflow - inflow, np.tile(0.05 * NEW[:, 0], (200, 1)), atol=0.01)
        assert_allclose(total, inflow + side, atol=0.01)
    assert "plus a remainder" in str(linked)


def test_linked_outputs_pass_through_the_runs_and_lose_no_accuracy(linked):
    assert_allclose(linked.mean(X), plant(X), atol=1e-9)
    assert_allclose(linked.predict(X).sd, 0, atol=1e-9)
    alone = emulate.fit(X, plant(X), layout="separate")
    errors = [np.linalg.norm(each.mean(NEW) - plant(NEW), axis=0)[:4] for each in (linked, alone)]
    assert len(alone.blocks) == 5 > len(linked.blocks) and (errors[0] / errors[1]).prod() ** 0.25 < 1.1


@pytest.mark.parametrize("kind", ["linked", "separate", "field"])
def test_draws_and_paths_have_the_predicted_variances_and_covariances(kind, request):
    em, x = request.getfixturevalue(kind), NEW[:4]
    names, columns = ["inflow", "total"], [em.outputs.index(name) for name in ("inflow", "total")]
    expected = np.block([[em.covariance(x, first, second) for second in names] for first in names])
    sd = em.predict(x).sd[:, columns].T.ravel()
    assert_allclose(np.sqrt(expected.diagonal()), sd, rtol=1e-6)
    assert (expected / np.outer(sd, sd)).diagonal(4).min() > 0.15
    for draws in (em.sample(x, 8000), em.paths(8000)(x)):
        found = np.cov(np.hstack([draws[:, :, column] for column in columns]).T)
        assert_allclose(found / np.outer(sd, sd), expected / np.outer(sd, sd), atol=0.12)


def test_one_output_of_a_path_is_the_same_alone(linked):
    paths = linked.paths(5)
    assert_allclose(paths(NEW, "total"), paths(NEW)[:, :, 3])


@pytest.mark.parametrize("output", ["outflow", "total"])
def test_gradients_of_linked_outputs_match_differences(linked, output):
    column, step = linked.outputs.index(output), 1e-4 * np.eye(3)[1]
    ahead, behind, found = linked.predict(NEW + step), linked.predict(NEW - step), linked.gradient(NEW, output)
    assert_allclose(found.mean[:, 1], (ahead.mean - behind.mean)[:, column] / 2e-4, atol=1e-3)
    assert_allclose(found.sd[:, 1], (ahead.sd - behind.sd)[:, column] / 2e-4, atol=1e-3)


def test_links_survive_a_file_and_further_runs(linked, tmp_path):
    linked.save(tmp_path / "m.emu")
    loaded = emulate.load(tmp_path / "m.emu")
    assert_allclose(loaded.sample(NEW, 3), linked.sample(NEW, 3), atol=1e-6)
    assert_allclose(loaded.update(NEW[:3], plant(NEW[:3]), refit=False).mean(NEW[:3]), plant(NEW[:3]), atol=1e-9)


def test_noise_that_outputs_share_is_drawn_together():
    rng = np.random.default_rng(0)
    x, shared = rng.random((80, 1)), rng.normal(0, 0.2, (80, 1))
    em = emulate.fit(x, np.c_[np.sin(3 * x), x] + shared + rng.normal(0, 0.05, (80, 2)), noise="estimate")
    draws = em.sample([0.5], 4000)[:, 0]
    assert np.std(draws[:, 0] - draws[:, 1]) == pytest.approx(0.05 * np.sqrt(2), rel=0.35)
    assert em.covariance([0.5], "y1", "y2").item() == pytest.approx(np.cov(draws.T)[0, 1], rel=0.1)
