import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, optimize, special, stats
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process import kernels as sk
from sklearn.metrics import roc_auc_score

from emulate import InputError, gp

RNG = np.random.default_rng(0)
X, NEW = RNG.random((30, 2)), RNG.random((4, 2))
F = 2 * np.sin(5 * X[:, :1]) + X[:, 1:]
LABELS, CLASSES = 1.0 * (RNG.normal(F) > 1), 1.0 * np.digitize(RNG.normal(F), [0, 2])
KERNEL, ZERO = 2.0 * gp.Matern52([0.4, 0.7]), gp.Polynomial(())
OBSERVED = {
    "probit": (gp.Probit(), LABELS),
    "logit": (gp.Logit(), LABELS),
    "poisson": (gp.Poisson(), 1.0 * RNG.poisson(np.exp(F))),
    "exponential": (gp.Exponential(), RNG.exponential(np.exp(F))),
}
every_method = pytest.mark.parametrize("method", [gp.Laplace(), gp.EP()], ids=["Laplace", "EP"])


class UnitNoise(gp.Link):
    def log_density(self, y, f):
        return -0.5 * ((y - f) ** 2 + np.log(2 * np.pi)), y - f

    def curvature(self, y, f):
        return np.ones(f.shape), np.zeros(f.shape)


@every_method
def test_exact_for_gaussian_noise(method):
    exact = gp.Model(KERNEL + gp.Constant(100.0), ZERO, gp.ConstantNoise(1.0), integrate_variance=False)
    model, expected = gp.Model(KERNEL, likelihood=UnitNoise()), gp.Exact().posterior(exact, X, F)
    assert method.evidence(model, X, F).value == pytest.approx(gp.Exact().evidence(exact, X, F).value)
    posterior = method.posterior(model, X, F)
    assert_allclose(posterior.mean(NEW), expected.mean(NEW), atol=1e-6)
    assert_allclose(posterior.covariance(NEW, NEW), expected.covariance(NEW, NEW), atol=1e-6)
    (mean, variance), (errors, variances) = posterior.held_out(), expected.leave_one_out()
    assert_allclose(mean, F - errors, atol=1e-5)
    assert_allclose(variance[:, 0], variances - 1, atol=1e-5)


@every_method
@pytest.mark.parametrize(("link", "y"), OBSERVED.values(), ids=OBSERVED)
def test_gradients(method, link, y):
    model = gp.Model(KERNEL, likelihood=link, roughness=gp.Parameter(0.01))
    gp.check_gradient(model, method.objective(X, y), tolerance=1e-4)


def test_laplace_matches_scikit_learn():
    peer = GaussianProcessClassifier(2.0 * sk.Matern([0.4, 0.7], nu=2.5), optimizer=None).fit(X, LABELS[:, 0])
    model = gp.Model(KERNEL, ZERO, gp.Logit())
    assert gp.Laplace().evidence(model, X, LABELS).value == pytest.approx(peer.log_marginal_likelihood_value_)
    assert_allclose(
        gp.Laplace().posterior(model, X, LABELS).response(NEW)[:, 0], peer.predict_proba(NEW)[:, 1], atol=1e-3
    )


def test_ep_evidence_is_close_to_the_orthant_probability():
    x, signs = X[:6], 2 * LABELS[:6] - 1
    expected = stats.multivariate_normal(cov=signs * (KERNEL(x) + np.eye(6)) * signs.T, seed=0).logcdf(np.zeros(6))
    assert gp.EP().evidence(gp.Model(KERNEL, ZERO, gp.Probit()), x, signs).value == pytest.approx(expected, abs=0.02)


def test_softmax_matches_the_dense_calculation():
    model, chosen = gp.Model(KERNEL, ZERO, gp.Softmax(3)), np.arange(3) == CLASSES
    root = np.kron(np.linalg.cholesky(KERNEL(X)), np.eye(3))

    def loss(v):
        logs = special.log_softmax((root @ v).reshape(-1, 3), axis=1)
        return 0.5 * v @ v - logs[chosen].sum(), v - root.T @ (chosen - np.exp(logs)).ravel()

    mode = optimize.minimize(loss, np.zeros(90), jac=True, method="L-BFGS-B", tol=1e-14)
    chances = special.softmax((root @ mode.x).reshape(-1, 3), axis=1)
    hessian = np.eye(90) + root.T @ linalg.block_diag(*(np.diag(p) - np.outer(p, p) for p in chances)) @ root
    evidence = -mode.fun - 0.5 * np.linalg.slogdet(hessian)[1]
    assert gp.Laplace().evidence(model, X, CLASSES).value == pytest.approx(evidence)
    gp.check_gradient(model, gp.Laplace().objective(X, CLASSES))

    loadings = np.linalg.solve(root, np.kron(KERNEL(X, NEW), np.eye(3))).T
    joint = np.kron(KERNEL(NEW), np.eye(3)) - loadings @ (np.eye(90) - np.linalg.inv(hessian)) @ loadings.T
    posterior = gp.Laplace().posterior(model, X, CLASSES)
    (mean, covariance), draws = posterior.moments(NEW), posterior.draw(NEW, 50_000, np.random.default_rng(0))
    assert_allclose(mean.ravel(), loadings @ mode.x, atol=1e-5)
    assert_allclose(covariance[1], joint[3:6, 3:6], atol=1e-5)
    assert_allclose(np.cov(draws.reshape(-1, 12).T), joint, atol=0.04)
    assert_allclose(posterior.response(NEW), special.softmax(draws, axis=2).mean(axis=0), atol=5e-3)


@every_method
@given(st.sampled_from(["probit", "logit"]), st.floats(-2, 2), st.floats(-4, 8), st.floats(-0.1, 1))
def test_settles_on_separable_classes_at_any_parameters(method, name, log_length, log_variance, edge):
    model = gp.Model(gp.Gaussian(10**log_length) * 10**log_variance, likelihood=OBSERVED[name][0])
    y = 1.0 * (X[:, :1] > edge)
    assert method.evidence(model, X, y).value < 0
    chances = method.posterior(model, X, y).response(NEW)
    assert ((chances >= 0) & (chances <= 1 + 1e-12)).all()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("method", "link", "edges"),
    [
        (gp.EP(), gp.Probit(), [0.5]),
        (gp.EP(), gp.Probit(), [-1.0]),
        (gp.Laplace(), gp.Logit(), [0.5]),
        (gp.OneAgainstRest(), gp.Probit(), [0.3, 0.6]),
    ],
)
def test_fits_separable_or_absent_classes_without_priors(method, link, edges, seed):
    x = np.random.default_rng(seed).random((15 + 15 * seed, 2))
    labels = np.digitize(x[:, 0], edges)
    chances = gp.fit(gp.Model(1.0 * gp.Gaussian([1, 1]), likelihood=link), x, labels, method).response(x)
    assert np.mean((chances.argmax(axis=1) if chances.ndim > 1 else chances > 0.5) == labels) > 0.9


def test_softmax_finds_its_mode_at_a_vast_variance():
    labels = 1.0 * np.digitize(X[:, :1], [0.3, 0.6])
    posterior = gp.Laplace().posterior(gp.Model(1e8 * gp.Gaussian(), likelihood=gp.Softmax(4)), X, labels)
    assert (posterior.moments(X)[0].argmax(axis=1) == labels[:, 0]).all()


def test_one_against_rest():
    model, method = gp.Model(KERNEL, likelihood=gp.Probit()), gp.OneAgainstRest()
    gp.check_gradient(model, method.objective(X, CLASSES), tolerance=1e-4)
    both, one = method.posterior(model, X, LABELS), gp.EP().posterior(model, X, LABELS)
    assert_allclose(both.response(NEW)[:, 1:], one.response(NEW))
    fit = gp.fit(model, X, CLASSES, method)
    draws, (mean, variance) = fit.draw(NEW, 20_000), fit.predict(NEW)
    assert_allclose((draws.mean(axis=0) - mean) / variance**0.5, 0, atol=0.03)
    assert_allclose(draws.var(axis=0), variance, rtol=0.05)
    with pytest.raises(InputError, match="Renumber"):
        gp.fit(model, X, CLASSES + 1, method)


@every_method
@pytest.mark.parametrize(("link", "scale"), [(gp.Poisson(), 1e6), (gp.Exponential(), 1e-9), (gp.Exponential(), 1e9)])
def test_observations_far_from_one(method, link, scale):
    rng, rates = np.random.default_rng(1), scale * np.exp(F)
    y = 1.0 * rng.poisson(rates) if isinstance(link, gp.Poisson) else rng.exponential(rates)
    fit = gp.fit(gp.Model(KERNEL, likelihood=link), X, y, method, tolerance=0.1)
    assert np.abs(fit.predict(X)[0] - np.log(rates)).mean() < 0.5


@pytest.mark.parametrize(
    ("method", "likelihood", "way_out"),
    [
        (gp.Exact(), gp.Probit(), "Use Laplace or EP"),
        (gp.EP(), gp.ConstantNoise(), "use Exact"),
        (gp.EP(), gp.Softmax(3), "Use Laplace"),
        (gp.Laplace(), gp.RobustMax(3), "Use Softmax"),
    ],
)
def test_mismatched_methods_are_refused(method, likelihood, way_out):
    with pytest.raises(InputError, match=way_out):
        method.evidence(gp.Model(KERNEL, likelihood=likelihood), X, LABELS)


@pytest.mark.parametrize(
    ("method", "log_length", "log_sd", "fitted", "evidence", "errors", "bits"),
    [
        (gp.Laplace(), 3, 0, False, 222.390, 35, 0.712),
        (gp.Laplace(), 3, 0, True, 98.869, 22, 0.834),
        (gp.EP(), 3, 0, False, 222.355, 35, 0.716),
        (gp.EP(), 2.55, 3.96, False, 90.227, 19, 0.891),
    ],
)
def test_usps(shared_data, method, log_length, log_sd, fitted, evidence, errors, bits):
    data = np.load(shared_data / "usps35" / "usps35.npz")
    length, variance = (gp.Parameter(np.exp(log), fixed=not fitted) for log in (log_length, 2 * log_sd))
    fit = gp.fit(gp.Model(gp.Gaussian(length) * variance, ZERO, gp.Probit()), data["x_train"], data["y_train"], method)
    chances = fit.response(data["x_test"])
    truths = np.where(data["y_test"] > 0, chances, 1 - chances)
    assert -fit.log_evidence == pytest.approx(evidence, abs=1e-3)
    assert (truths < 0.5).sum() == errors
    assert 1 + np.log2(truths).mean() == pytest.approx(bits, abs=1e-3)
    if fitted:
        assert_allclose(np.log([entry.value for entry in fit.parameters]), [2.755, 2 * 2.278], atol=2e-3)


def test_pop2_crashes(shared_data):
    folder = shared_data / "pop2_crashes"
    train, test = (np.loadtxt(folder / name, delimiter=",", skiprows=1)[:, 2:] for name in ("train.csv", "test.csv"))
    lengths = gp.Parameter(np.full(18, 18**0.5), prior=gp.LogNormal(18**0.5, 1.5))
    model = gp.Model(gp.Gaussian(lengths) * gp.Parameter(10.0, prior=gp.LogNormal(10.0, 2.0)), likelihood=gp.Probit())
    fit = gp.fit(model, train[:, :-1], train[:, -1], tolerance=1e-3)
    assert roc_auc_score(test[:, -1], fit.response(test[:, :-1])) >= 0.978
