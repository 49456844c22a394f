"""Each sampled model against the posterior from weighted draws of its prior, which shares no code with it."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from emulate import EmulatorWarning, InputError, gp
from emulate.gp.mcmc.whitened import Sparse, Whitened

X, ZERO = np.array([[0.0], [0.3], [0.5], [0.9], [1.0]]), gp.Polynomial(())
KERNEL = gp.Matern12(gp.Parameter(0.5, prior=gp.LogNormal(0.5, 0.5))) * gp.Parameter(1.0, prior=gp.Gamma(4.0, 0.25))
SHORT = {"chains": 2, "draws": 400, "warmup": 150, "acceptance": 0.9}
pytestmark = pytest.mark.filterwarnings("ignore:The chains have not converged")


def prior(points, count=60_000):
    """Draws of the length and the variance, and their covariance matrices."""
    rng = np.random.default_rng(0)
    length, variance = rng.lognormal(np.log(0.5), 0.5, (count, 1, 1)), rng.gamma(4.0, 0.25, (count, 1, 1))
    return np.hstack([length, variance])[..., 0], variance * np.exp(-np.abs(points - points.T) / length), rng


def assert_matches(chains, draws, log_likelihoods):
    weights, count = special.softmax(log_likelihoods), draws.shape[1]
    mean = weights @ draws
    sd = np.sqrt(weights @ (draws - mean) ** 2)
    errors = (chains.pooled[:, :count].mean(axis=0) - mean) / sd
    assert (np.abs(errors) < 4 * np.sqrt(1 / chains.ess[:count] + weights @ weights)).all()
    assert_allclose(chains.pooled[:, :count].std(axis=0), sd, rtol=0.2)
    assert chains.ess.min() > 150
    return weights


def test_parameters_of_a_regression():
    y, (parameters, covariance, _) = np.array([2.0, -1.0, 1.5, 2.5, 0.3]), prior(np.concatenate([X, [[0.7]]]))
    model = gp.Model(KERNEL, ZERO, gp.KnownNoise(X, np.full(5, 0.1)), integrate_variance=False)
    sampled, inverse = gp.sample(model, X, y, **SHORT), np.linalg.inv(covariance[:, :5, :5] + 0.1 * np.eye(5))
    weights = assert_matches(sampled.chains, parameters, 0.5 * (np.linalg.slogdet(inverse)[1] - inverse @ y @ y))
    t = covariance[:, 5, :5]
    means, variances = (inverse @ y * t).sum(axis=1), covariance[:, 5, 5] - np.einsum("di,dij,dj->d", t, inverse, t)
    expected = [[weights @ means], [weights @ (variances + means**2) - (weights @ means) ** 2]]
    assert_allclose(sampled.predict([0.7]), expected, rtol=0.06)
    assert sampled.draw([0.7], 1001).var() == pytest.approx(expected[1][0], rel=0.15)


def test_function_values_under_a_link():
    y, (parameters, covariance, rng) = np.array([0.2, 4.0, 6.0, 0.5, 0.1]), prior(X)
    v = rng.standard_normal((len(covariance), 5, 1))
    f = (np.linalg.cholesky(covariance) @ v)[..., 0]
    sampled = gp.sample(gp.Model(KERNEL, ZERO, gp.Exponential()), X, y, **SHORT)
    weights = assert_matches(sampled.chains, np.hstack([parameters, v[..., 0]]), (-f - y * np.exp(-f)).sum(axis=1))
    assert_allclose(sampled.predict(X)[0], weights @ f, atol=0.2)
    assert_allclose(sampled.response(X), weights @ np.exp(f), rtol=0.25)


def test_sparse_with_several_classes():
    y, inducing = np.array([0, 0, 1, 2, 2]), np.array([[0.15], [0.8]])
    parameters, covariance, rng = prior(np.concatenate([inducing, X]), 20_000)
    v = rng.standard_normal((len(covariance), 2, 3))
    loadings = np.linalg.solve(np.linalg.cholesky(covariance[:, :2, :2]), covariance[:, :2, 2:])
    scaled = loadings.mT @ v / np.sqrt(parameters[:, 1:] - (loadings**2).sum(axis=1))[..., None]
    leads = scaled[:, range(5), y, None] - scaled[:, np.arange(3) != y[:, None]].reshape(-1, 5, 2)
    grid = np.linspace(-5, 5, 21)
    wins = special.ndtr(leads[..., None] + grid).prod(axis=2) @ special.softmax(stats.norm.logpdf(grid))
    sampled = gp.sample(gp.Model(KERNEL, ZERO, gp.RobustMax(3, 0.1)), X, y, inducing=inducing, **SHORT)
    assert_matches(sampled.chains, np.hstack([parameters, v.reshape(-1, 6)]), np.log(0.9 / 0.05) * wins.sum(axis=1))
    assert sampled.response([0.0, 1.0]).argmax(axis=1).tolist() == [0, 2]


@dataclass(frozen=True, eq=False)
class Cauchy(gp.Link):
    width: gp.Parameter

    def log_density(self, y, f):
        total = self.width.value**2 + (y - f) ** 2
        return np.log(self.width.value / (np.pi * total)), 2 * (y - f) / total


LIKELIHOODS = [gp.Poisson(), gp.Softmax(3), gp.ConstantNoise(0.3), Cauchy(gp.Parameter(2.0))]


@pytest.mark.parametrize(
    ("kind", "likelihood"), [*((k, p) for k in (Whitened, Sparse) for p in LIKELIHOODS), (Sparse, gp.RobustMax(3))]
)
def test_gradients(kind, likelihood):
    y, points = np.array([[0.0], [2], [1], [1], [2]]), X if kind is Whitened else X[:3] + 0.1
    model = gp.Model(KERNEL, gp.Polynomial.of_degree(1, [0]), likelihood, gp.Parameter(0.01), jitter=1e-3)
    v = gp.Parameter(np.random.default_rng(0).normal(0, 0.05, (len(points), likelihood.functions(y))), positive=False)
    gp.check_gradient(kind(model, points, v), lambda tree: tree.log_likelihood(X, y))


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_sparse_becomes_exact_with_inducing_points_at_the_runs(likelihood):
    y, model = np.array([[0.0], [2], [1], [1], [2]]), gp.Model(KERNEL, ZERO, likelihood)
    v = gp.Parameter(np.random.default_rng(0).standard_normal((5, likelihood.functions(y))), positive=False)
    assert Sparse(model, X, v).log_likelihood(X, y)[0] == pytest.approx(Whitened(model, X, v).log_likelihood(X, y)[0])


def test_short_chains_say_so():
    with pytest.warns(EmulatorWarning, match="have not converged"):
        gp.sample(gp.Model(KERNEL, likelihood=gp.Probit()), X, [0, 0, 1, 0, 1], gp.Laplace(), draws=10, warmup=20)


def test_improper_priors_are_refused():
    with pytest.raises(InputError, match=r"prior or two bounds for kernel\.variance"):
        gp.sample(gp.Model(1.0 * gp.Gaussian()), X, X)
