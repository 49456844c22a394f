import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from emulate import InputError, gp
from emulate.emulator.storage import archive

RNG = np.random.default_rng(0)
X, NEW = RNG.random((20, 2)), RNG.random((4, 2))
Y = np.sin(4 * X[:, 0]) + X[:, 1] + 0.1 * RNG.standard_normal(20)
MODEL = gp.Model(gp.Matern52([0.5, 0.5]), likelihood=gp.ConstantNoise())


def test_log_evidence_by_name():
    value, gradients = gp.log_evidence(MODEL, X, Y)
    moved = gp.log_evidence(gp.Model(gp.Matern52([0.5, 0.5 + 1e-7]), likelihood=gp.ConstantNoise()), X, Y)[0]
    assert list(gradients) == ["kernel.lengths[0]", "kernel.lengths[1]", "likelihood.variance"]
    assert gradients["kernel.lengths[1]"] == pytest.approx((moved - value) / 1e-7, rel=1e-5)


def test_parameter_table():
    lengths = gp.Parameter([1.0, 2.0], high=5.0, prior=gp.Gamma.centred([1.0, 3.0], 4), fixed=[True, False])
    table = gp.parameter_table(gp.Gaussian(lengths) + gp.Matern52(lengths))
    frame = pd.DataFrame(table).set_index("name")
    assert frame.loc["first.lengths[1]", ["value", "high", "fixed", "prior"]].tolist() == [2, 5, False, "Gamma(2, 1.5)"]
    assert len(repr(table).splitlines()) == 3


def test_fit_reaches_an_optimum():
    fit = gp.fit(MODEL, X, Y)
    assert fit.converged
    assert fit.log_evidence == pytest.approx(max(fit.trace))
    assert max(abs(entry.slope * entry.value) for entry in fit.parameters) < 1e-3
    assert "likelihood.variance" in repr(fit)
    noise = fit.posterior.variance[0] * fit.model.likelihood.variance.value
    assert_allclose(fit.predict(NEW, noise=True)[1] - fit.predict(NEW)[1], np.full(4, noise))


def test_more_starts_escape_a_poor_optimum():
    x = np.random.default_rng(0).uniform(0, 5, 40)
    model = gp.Model(gp.Periodic(1.0, 1.6), likelihood=gp.ConstantNoise())
    one, many = (gp.fit(model, x, np.sin(2 * np.pi * x) + 0.05 * np.cos(999 * x), starts=n) for n in (1, 30))
    assert many.log_evidence > one.log_evidence + 10


def test_posterior_draws_are_student_t_with_the_predicted_covariance():
    fit = gp.fit(gp.Model(gp.Matern52(gp.Parameter(0.5, fixed=True))), X[:7], Y[:7])
    points = np.concatenate([NEW, X[:1]])
    draws, (mean, variance) = fit.draw(points, 40_000), fit.predict(points)
    assert_array_equal(draws[:, -1], Y[0])
    assert stats.kstest((draws[:, 0] - mean[0]) / np.sqrt(variance[0] * 4 / 6), stats.t(6).cdf).pvalue > 0.01
    expected = fit.posterior.variance[0] * fit.posterior.covariance(points, points)
    assert_allclose(np.cov(draws.T), expected, atol=0.05 * variance.max())
    assert not fit.draw(X[:2], 3).std(axis=0).round(12).any()


def test_prior_draws():
    kernel, x = 2.0 * gp.Gaussian(0.5), np.linspace(0, 1, 30)
    assert_allclose(np.cov(gp.draw_prior(gp.Model(kernel), x, 40_000).T), kernel(x[:, None]), atol=0.06)


def test_shapes_follow_the_observations():
    assert gp.fit(MODEL, X, Y).draw(NEW, 3).shape == (3, 4)
    assert gp.fit(MODEL, X, np.column_stack([Y, Y**2])).predict(NEW)[1].shape == (4, 2)
    classes = gp.fit(gp.Model(1.0 * gp.Gaussian(), likelihood=gp.Softmax(3)), X, np.digitize(Y, [0.5, 1.2]))
    assert_allclose(classes.response(NEW).sum(axis=1), 1)
    assert classes.predict(NEW)[1].shape == classes.draw(NEW, 2).shape[1:] == (4, 3)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X, Y[:-1], "20 rows and y has 19"),
        (X, np.where(np.arange(20) == 3, np.nan, Y), "y is nan in row 3"),
        ([["a", "b"]], [1.0], "x must be an array of numbers"),
        (X[:1], Y[:1], "more runs"),
    ],
)
def test_bad_data_is_refused(x, y, message):
    with pytest.raises(InputError, match=message):
        gp.fit(MODEL, x, y)


def test_points_of_another_width_are_refused():
    with pytest.raises(InputError, match="1 inputs, but the runs have 2"):
        gp.fit(MODEL, X, Y).predict([0.5, 0.5])


@pytest.mark.parametrize("replicates", [1, 6])
@pytest.mark.parametrize("growth", [0.0, 3.0])
def test_varying_noise_is_recovered_and_not_invented(replicates, growth):
    rng, grid = np.random.default_rng(1), np.linspace(0.05, 0.95, 10)
    x = np.repeat(rng.random(240 // replicates), replicates)
    y = 1000 * rng.normal(np.sin(6 * x), 0.02 * np.exp(growth * x))
    fit = gp.fit_varying_noise(gp.Model(gp.Matern52(0.3), likelihood=gp.ConstantNoise()), x, y)
    sd = np.sqrt(fit.predict(grid, noise=True)[1] - fit.predict(grid)[1])
    assert_allclose(sd, 20 * np.exp(growth * grid), rtol=0.3 if growth else 0.15)
    assert len(fit.posterior.x) == 240 // replicates


def test_every_part_can_be_stored(tmp_path):
    varying = gp.fit_varying_noise(MODEL, X, Y, rounds=1).model
    kernel = gp.Gibbs(0.5, gp.Surface.over(X, 4)) + gp.Periodic() * gp.NeuralNetwork() + gp.RationalQuadratic()
    known = gp.Model(kernel, likelihood=gp.KnownNoise(X, X[:, 0]), integrate_variance=False)
    links = [gp.Model(kernel, likelihood=link) for link in (gp.Logit(), gp.Softmax(2), gp.Poisson())]
    archive.write(tmp_path / "parts", {"models": (models := [varying, known, *links])})
    for model, read in zip(models, archive.read(tmp_path / "parts", [])["models"], strict=True):
        assert gp.log_evidence(read, X, Y > 1) == gp.log_evidence(model, X, Y > 1)
