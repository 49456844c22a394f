import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from emulate import InputError, gp

RNG = np.random.default_rng(0)
X, NEW = RNG.random((80, 2)), RNG.random((9, 2))
Y = np.column_stack([np.cos(4 * X[:, 1]) * X[:, 0], X.sum(axis=1) ** 2]) + 0.02 * RNG.standard_normal((80, 2))
MODELS = {
    "plane": gp.Model(gp.Matern32([0.4, 0.3]), gp.Polynomial.of_degree(1, range(2))),
    "rough": gp.Model(gp.Matern52(0.3) + gp.Linear(), roughness=gp.Parameter(1e-3), jitter=1e-3),
    "noisy": gp.Model(2.0 * gp.Gaussian(0.3), gp.Polynomial(()), gp.ConstantNoise(0.01), integrate_variance=False),
}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
WEAK = gp.ConjugateGradients(tolerance=1e-12, preconditioner=gp.Vecchia(4, 3))  # so that the iterations do the work


@every_model
def test_evidence_approaches_the_direct_one_with_many_probes(model):
    found, exact = replace(WEAK, probes=3000).evidence(model, X, Y), gp.Exact().evidence(model, X, Y)
    assert abs(WEAK.preconditioner.evidence(model, X, Y).value - exact.value) > 5
    assert found.value == pytest.approx(exact.value, abs=0.7)
    assert_allclose(found.observations, exact.observations, atol=1e-4 * np.abs(exact.observations).max())
    for parameter, slope in exact.parameters.items():  # for the logarithm, where gradients are tens to hundreds
        assert_allclose(found.parameters[parameter] * parameter.value, slope * parameter.value, atol=1.5)


@every_model
def test_one_probe_gives_the_evidence_if_the_preconditioner_is_exact(model):
    found = gp.ConjugateGradients(probes=1).evidence(model, X, Y)
    assert found.value == pytest.approx(gp.Exact().evidence(model, X, Y).value)


@every_model
def test_posterior_is_the_direct_one(model):
    found, exact, points = WEAK.posterior(model, X, Y), gp.Exact().posterior(model, X, Y), np.vstack([NEW, X[:2]])
    for name in ("dof", "variance", "coefficients", "coefficient_covariance"):
        assert_allclose(getattr(found, name), getattr(exact, name), rtol=1e-6)
    for part, expected in zip(
        [*found.predict(points), *found.leave_one_out()], [*exact.predict(points), *exact.leave_one_out()], strict=True
    ):
        assert_allclose(part, expected, atol=1e-8)
    assert_allclose(found.covariance(points, points[3:]), exact.covariance(points, points[3:]), atol=1e-10)
    assert_allclose(
        found.mean_gradient(NEW, np.array([0.0, 1.0])), exact.mean_gradient(NEW, np.array([0.0, 1.0])), atol=1e-7
    )
    assert_allclose(found.variance_gradient(NEW), exact.variance_gradient(NEW), atol=1e-7)


def test_loose_solves_still_give_a_sound_covariance():
    posterior = replace(WEAK, tolerance=0.01).posterior(MODELS["plane"], X, Y)
    covariance = posterior.covariance(NEW, NEW)
    assert np.linalg.eigvalsh(covariance)[0] > 0
    assert_allclose(covariance.diagonal(), posterior.predict(NEW)[1], rtol=1e-6)
    assert_array_equal(posterior.mean(X), Y)


def test_fit_finds_the_direct_optimum():
    model, way = MODELS["noisy"], gp.ConjugateGradients(preconditioner=gp.Vecchia(8, 16))
    found, exact = gp.fit(model, X, Y, way, tolerance=0.05), gp.fit(model, X, Y)
    assert gp.log_evidence(found.model, X, Y)[0] > exact.log_evidence - 0.5


def test_never_holds_the_matrix():
    x, way = np.random.default_rng(1).random((3000, 1)), gp.ConjugateGradients(2, preconditioner=gp.Vecchia(32, 32))
    way.evidence(gp.Model(gp.Matern12()), x[:99], x[:99])
    tracemalloc.start()
    way.evidence(gp.Model(gp.Matern12()), x, np.sin(x))
    optimum = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert optimum < 4 * len(x) ** 2


def test_failure_to_converge_and_bad_settings_are_raised():
    with pytest.raises(np.linalg.LinAlgError, match="2 iterations"):
        replace(WEAK, iterations=2).posterior(MODELS["plane"], X, Y)
    with pytest.raises(InputError, match="tolerance"):
        gp.ConjugateGradients(tolerance=0)
