from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from emulate import InputError, gp
from emulate.gp.inference.neighbours import local
from emulate.gp.inference.neighbours.cells import Cells, kernel_scaling

RNG = np.random.default_rng(0)
X, NEW = RNG.random((90, 2)), RNG.random((30, 2))
Y = np.column_stack([np.sin(5 * X[:, 0]) + X[:, 1], np.exp(X.prod(axis=1))]) + 0.01 * RNG.standard_normal((90, 2))
KERNEL = gp.Matern32([0.3, 0.5])
RICH = gp.Warped(gp.Projected(gp.Anova(gp.Matern32([0.3, 0.5, 1]), [0.5] * 3), [[1.0], [0.5]]) + gp.Linear(), [1, -1])
MODELS = {
    "textbook": gp.Model(KERNEL, gp.Polynomial.of_degree(1, range(2))),
    "noisy": gp.Model(KERNEL, likelihood=gp.ConstantNoise(0.02)),
    "rich": gp.Model(RICH, roughness=gp.Parameter(1e-3)),
    "known noise": gp.Model(
        1.7 * KERNEL, gp.Polynomial(()), gp.KnownNoise(X, 0.01 + 0.1 * X[:, 0]), integrate_variance=False
    ),
}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
COMPLETE, SPARSE = gp.Vecchia(7, 90, 10, 90), gp.Vecchia(5, 8, 10, 15)


@every_model
def test_evidence_is_exact_when_every_earlier_run_is_a_neighbour(model):
    exact = gp.Exact().evidence(model, X, Y)
    found = COMPLETE.evidence(model, X, Y)
    assert found.value == pytest.approx(exact.value)
    assert_allclose(found.observations, exact.observations, rtol=1e-6, atol=1e-6)
    for parameter, slope in exact.parameters.items():
        assert_allclose(found.parameters[parameter], slope, rtol=1e-6, atol=1e-6)


def test_evidence_is_exact_for_a_markov_process_given_a_neighbour_on_each_side():
    x, model = np.linspace(0, 1, 200)[:, None], gp.Model(gp.Matern12(0.3), gp.Polynomial.of_degree(1, [0]))
    found, exact = (way.evidence(model, x, np.sin(9 * x)) for way in (gp.Vecchia(4, 30), gp.Exact()))
    assert found.value == pytest.approx(exact.value)
    assert_allclose(found.observations, exact.observations, atol=1e-4)


@every_model
def test_gradients_match_differences(model):
    gp.check_gradient(model, SPARSE.objective(X, Y))
    gp.check_gradient(model, replace(SPARSE, searched=40).objective(X, Y))
    held, shift = SPARSE.held(model, X), 1e-6 * np.random.default_rng(1).standard_normal(Y.shape)
    change = held.evidence(model, X, Y + shift).value - held.evidence(model, X, Y - shift).value
    assert 2 * np.vdot(held.evidence(model, X, Y).observations, shift) == pytest.approx(change, rel=1e-5)


@every_model
def test_posterior_is_exact_when_every_cell_sees_every_run(model):
    found, exact = COMPLETE.posterior(model, X, Y), gp.Exact().posterior(model, X, Y)
    for name in ("dof", "variance", "coefficients", "coefficient_covariance", "white"):
        assert_allclose(getattr(found, name), getattr(exact, name), rtol=1e-7)
    for ask in (
        lambda p: p.mean(NEW),
        lambda p: np.column_stack(p.predict(NEW)),
        lambda p: np.column_stack(p.leave_one_out()),
        lambda p: p.mean_gradient(NEW, np.array([0.0, 1.0])),
        lambda p: p.variance_gradient(NEW),
        lambda p: p.covariance(NEW[:1], NEW[:1] + 1e-3),
    ):
        assert_allclose(ask(found), ask(exact), atol=1e-8)
    one_cell = replace(COMPLETE, cell=90).posterior(model, X, Y)
    assert_allclose(one_cell.covariance(NEW, NEW[:7]), exact.covariance(NEW, NEW[:7]), atol=1e-10)


@every_model
def test_covariance_is_that_of_one_process(model):
    posterior, points = SPARSE.posterior(model, X, Y), np.concatenate([NEW, NEW[:3], X[:3], 3 * NEW[:3]])
    covariance = posterior.covariance(points, points)
    assert np.linalg.eigvalsh(covariance)[0] > -1e-12
    assert_allclose(covariance.diagonal(), posterior.predict(points)[1], atol=1e-12)
    assert_allclose(posterior.covariance(points[:5], points[2:]), covariance[:5, 2:], atol=1e-12)
    assert posterior.mean(NEW[:0]).shape == (0, 2)


@given(st.integers(0, 1000), st.booleans())
def test_passes_through_the_runs(seed, on_grid):
    rng = np.random.default_rng(seed)
    x = np.unique(rng.integers(9, size=(60, 2)) / 8, axis=0) if on_grid else rng.random((60, 2))
    y = rng.standard_normal((len(x), 1))
    mean, variance = SPARSE.posterior(MODELS["rich"], x, y).predict(x * (1 + 1e-15))
    assert_array_equal(mean, y)
    assert not variance.any()


def test_answers_are_the_same_when_no_factor_is_kept(monkeypatch):
    kept = SPARSE.posterior(MODELS["rich"], X, Y).predict(NEW)
    monkeypatch.setattr(local, "_KEPT_BYTES", 0)
    posterior = SPARSE.posterior(MODELS["rich"], X, Y)
    assert_array_equal(posterior.mean(NEW), kept[0])
    assert_array_equal(posterior.predict(NEW)[1], kept[1])
    assert not posterior._posteriors


def test_fit_is_nearly_as_good_as_the_exact_one():
    rng = np.random.default_rng(0)
    x, new = rng.random((2, 700, 4))
    y, truth = (np.sin(9 * p[:, 0]) * np.cos(4 * p[:, 1]) + 0.2 * p[:, 2] for p in (x, new))
    start = gp.fit(gp.Model(gp.Matern52(np.ones(4))), x[:80], y[:80], tolerance=0.1).model
    fits = [gp.fit(start, x, y, way, tolerance=0.5) for way in (gp.Vecchia(32, 64, 50, 150), gp.Exact())]
    (mean, variance), (exact_mean, _) = (fit.predict(new) for fit in fits)
    assert np.std(mean - truth) < 1.5 * np.std(exact_mean - truth)
    assert np.mean(np.abs(mean - truth) < 2 * np.sqrt(variance)) > 0.9


def test_scaling_finds_lengths_directions_and_categories():
    assert_allclose(kernel_scaling(gp.Gaussian([0.5, 4.0]), X), np.diag([2, 0.25]), atol=0.01)
    ridge = gp.Projected(gp.Gaussian([1e3, 1e3, 1.0]), [[0.6], [0.8]])
    assert_allclose(kernel_scaling(ridge, X), np.outer([0.6, 0.8], [0.6, 0.8]), atol=0.1)
    mixed = gp.Subset(gp.Gaussian(), (0,)) * gp.Levels(1, np.zeros((3, 1)), np.ones(3), 5.0)
    codes = np.column_stack([X[:, 0], np.arange(90) % 3, np.ones(90)])
    assert_allclose(kernel_scaling(mixed, codes).diagonal(), [1, 2**0.5, 0], atol=0.01)


@given(st.integers(0, 1000), st.integers(1, 20))
def test_cells_hold_each_point_once(seed, size):
    points = np.random.default_rng(seed).integers(6, size=(70, 2)) * 0.1
    cells = Cells(points, size)
    assert_array_equal(np.sort(np.concatenate(cells.rows)), np.arange(70))
    for cell, rows in enumerate(cells.rows):
        assert (cells.find(points[rows]) == cell).all()
        assert len(rows) <= size or not np.ptp(points[rows], axis=0).any()


def test_refuses_bad_settings_and_links():
    with pytest.raises(InputError, match="neighbours"):
        gp.Vecchia(neighbours=0)
    with pytest.raises(InputError, match="Laplace"):
        SPARSE.evidence(gp.Model(KERNEL, likelihood=gp.Probit()), X, Y)
