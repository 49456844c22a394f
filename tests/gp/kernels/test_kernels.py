import json
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.gaussian_process import kernels as sk

from emulate import InputError, gp
from emulate.gp.kernels.base import Product, Scaled, Sum
from emulate.gp.kernels.mapped import Mapped
from emulate.gp.linalg.pairs import Pairs


def spread(inputs):
    return np.linspace(0.4, 0.9, inputs)


def surface(inputs, functions):
    rng = np.random.default_rng(0)
    return gp.Surface(gp.Gaussian(0.5), rng.random((3, inputs)), rng.normal(0, 0.5, (3, functions)))


@dataclass(frozen=True, eq=False)
class Cauchy(gp.Formula):
    lengths: object = 1.0

    def covariance(self, a, b):
        return (1 / (1 + ((a - b) / self.lengths.value) ** 2)).prod(axis=1)


CASES = {
    gp.Constant: lambda d: gp.Constant(0.7),
    gp.Periodic: lambda d: gp.Periodic(spread(d), 0.8) + gp.Periodic(0.6, 2 * spread(d)),
    gp.NeuralNetwork: lambda d: gp.NeuralNetwork(0.6),
    gp.RationalQuadratic: lambda d: gp.Anova(k := gp.RationalQuadratic(spread(d), 1.7), spread(d)) + k,
    gp.Gibbs: lambda d: gp.Gibbs(spread(d), surface(d, 1)) + gp.Gibbs(0.5, surface(d, d)),
    gp.Terms: lambda d: gp.Terms(gp.Linear(0.3), gp.Polynomial.of_degree(2, range(d))),
    gp.Formula: lambda d: Cauchy(spread(d)),
    gp.Gaussian: lambda d: gp.Gaussian(spread(d)),
    gp.Matern12: lambda d: gp.Matern12(spread(d)),
    gp.Matern32: lambda d: gp.Matern32(0.7),
    gp.Matern52: lambda d: gp.Matern52(spread(d)),
    gp.Linear: lambda d: gp.Linear(spread(d), origin=0.5) + gp.Linear(0.3),
    Sum: lambda d: gp.Gaussian(0.5) + gp.Matern32(spread(d)),
    Product: lambda d: gp.Gaussian(shared := gp.Parameter(spread(d))) * gp.Matern52(shared),
    Scaled: lambda d: 2.5 * gp.Matern52(spread(d)),
    gp.Subset: lambda d: gp.Subset(gp.Matern52(0.6), tuple(range(d - 1, -1, -2))),
    gp.Warped: lambda d: gp.Warped(gp.Matern52(spread(d)), np.linspace(-2, 1, 3 * d).reshape(3, d)),
    gp.Projected: lambda d: gp.Projected(gp.Matern52(spread(d + 2)), np.linspace(-1, 2, 2 * d).reshape(d, 2)),
    gp.Anova: lambda d: gp.Anova(gp.Matern52(spread(d)), spread(d)),
    gp.Levels: lambda d: gp.Levels(0, [[0.1, 0.5], [-1.0, 0.2], [0.4, 0.9]], [0.2, 0.5, 1.0], 0.7),
}
ABSTRACT = {gp.Radial, Mapped}


def descendants(kind):
    return {found for child in kind.__subclasses__() for found in (child, *descendants(child))}


def test_every_kernel_has_a_case():
    assert {kind for kind in descendants(gp.Kernel) if kind.__module__.startswith("emulate.")} - ABSTRACT == set(CASES)


@pytest.mark.parametrize("inputs", [1, 2, 5])
@pytest.mark.parametrize("kind", CASES, ids=lambda kind: kind.__name__)
def test_contract(kind, inputs):
    x = np.random.default_rng(inputs).uniform(-0.3, 1.3, (40, inputs))
    discrete = (0,) if kind is gp.Levels else ()
    x[:, discrete] = np.arange(40)[:, None] % 3
    gp.check_kernel(CASES[kind](inputs), x, discrete=discrete, differentiable=kind is not gp.Matern12)


@pytest.mark.parametrize("kind", [gp.Matern12, gp.RationalQuadratic])
def test_many_inputs_lose_no_accuracy_at_close_points(kind):
    rng = np.random.default_rng(0)
    x = 1000 + rng.random((20, 40))
    x = np.concatenate([x, x[:3], x[:3] + 1e-7])
    kernel, weights = 2.0 * kind(3 * spread(40)) + gp.Constant(), rng.standard_normal(26 * 27 // 2)
    (values, pullback), (expected, pull_expected) = kernel.triangle(x), kernel.evaluate(*Pairs.triangle(x))
    assert_allclose(values, expected, rtol=1e-13)
    assert_allclose(pullback(weights).points, pull_expected(weights).points, atol=1e-8)
    for parameter, slope in pull_expected(weights).parameters.items():
        assert_allclose(pullback(weights).parameters[parameter], slope, atol=1e-5)


class Tent(gp.Radial):
    def profile(self, squared):
        r = np.sqrt(squared)
        return np.maximum(1 - r, 0), np.where((r > 0) & (r < 1), -0.5 / np.maximum(r, 1e-300), 0)


class WrongSlope(gp.Radial):
    def profile(self, squared):
        return np.exp(-squared), -1.001 * np.exp(-squared)


class UnguardedCusp(gp.Radial):
    def profile(self, squared):
        r = np.sqrt(squared)
        with np.errstate(divide="ignore"):
            return np.exp(-r), -0.5 * np.exp(-r) / r


@dataclass(frozen=True, eq=False)
class Lopsided(gp.Kernel):
    def evaluate(self, pairs):
        return pairs.points[pairs.indices()[0], 0], None


class Immobile(gp.Gaussian):
    def evaluate(self, pairs):
        values, pullback = super().evaluate(pairs)
        return values, lambda gradients: pullback(gradients)._replace(points=np.zeros_like(pairs.points))


@pytest.mark.parametrize(
    ("kernel", "complaint"),
    [
        (Tent(0.5), "not positive definite"),
        (WrongSlope(), "for the parameters"),
        (UnguardedCusp(), "coincident"),
        (Lopsided(), "not symmetric"),
        (Immobile(), "for the points"),
    ],
)
def test_contract_catches_faults(kernel, complaint):
    with pytest.raises(AssertionError, match=complaint):
        gp.check_kernel(kernel, np.random.default_rng(0).random((400, 2)))


def test_gpabc_values_and_gradients(shared_data):
    kinds = {"se": gp.Gaussian, "matern12": gp.Matern12, "matern32": gp.Matern32, "matern52": gp.Matern52}
    cases = json.loads((shared_data / "gpabc" / "kernels.json").read_text())
    assert len(cases) == 8
    for case in cases:
        sd, *lengths = np.exp(case["log_theta"])
        kernel, x, z = kinds[case["kernel"]](lengths) * sd**2, np.array(case["x1"]), np.array(case["x2"])
        assert_allclose(kernel(x, z), case["K_x1_x2"], rtol=1e-12)
        assert_allclose(kernel(x), case["K_x1_x1"], rtol=1e-12)
        gradients = kernel.evaluate(Pairs.between(x, x))[1](np.ravel(case["R"])).parameters
        by_logs = [2 * sd**2 * gradients[kernel.variance], *(gradients[kernel.kernel.lengths] * np.array(lengths))]
        assert_allclose(by_logs, case["grad"], rtol=1e-8)


@given(st.integers(1, 6), st.floats(-3, 3))
def test_values_match_scikit_learn_at_any_scale(inputs, log_length):
    x, lengths = np.random.default_rng(inputs).random((12, inputs)), spread(inputs) * 10**log_length
    for kind, nu in [(gp.Matern12, 0.5), (gp.Matern32, 1.5), (gp.Matern52, 2.5), (gp.Gaussian, np.inf)]:
        assert_allclose(kind(lengths)(x), sk.Matern(lengths, nu=nu)(x), rtol=1e-10, atol=1e-80)


def test_forms():
    x, a = np.random.default_rng(0).random((6, 3)), spread(3)
    assert_allclose(gp.Linear(a, origin=0.5)(x), ((x - 0.5) * a) @ (x - 0.5).T)
    gaps = x[:, None] - x
    assert_allclose(gp.Anova(gp.Gaussian(a), a)(x), (1 - a + a * np.exp(-0.5 * (gaps / a) ** 2)).prod(axis=2))
    assert_allclose(gp.Warped(gp.Gaussian(), a)(x), sk.RBF()(np.expm1(a * x) / np.expm1(a)))
    assert_allclose(gp.Subset(gp.Gaussian(a[:2]), (2, 0))(x), sk.RBF(a[:2])(x[:, [2, 0]]))
    assert_allclose(gp.Constant(0.7)(x), np.full((6, 6), 0.7))
    assert_allclose(gp.RationalQuadratic(0.4, 1.7)(x), sk.RationalQuadratic(0.4, 1.7)(x))
    assert_allclose(gp.Periodic(a, a[::-1])(x), np.exp(-0.5 * ((np.sin(np.pi * gaps / a[::-1]) / a) ** 2).sum(axis=2)))
    norms = np.sqrt(0.36 + 1 + (x * x).sum(axis=1))
    assert_allclose(gp.NeuralNetwork(0.6)(x), np.arcsin((1 + x @ x.T) / np.outer(norms, norms)))
    bumps = surface(3, 3)
    lengths = a * np.exp(sk.RBF(0.5)(x, bumps.centres) @ bumps.weights.value)
    total = lengths[:, None] ** 2 + lengths**2
    factors = np.sqrt(2 * lengths[:, None] * lengths / total) * np.exp(-(gaps**2) / total)
    assert_allclose(gp.Gibbs(a, bumps)(x), factors.prod(axis=2))


def test_a_kernel_without_a_pullback_fits_as_one_with_it():
    x = np.random.default_rng(0).random((15, 1))
    objective = gp.Exact().objective(x, np.abs(x - 0.4))
    own = gp.maximize(gp.Model(Cauchy(0.3)), objective)
    built_in = gp.maximize(gp.Model(gp.RationalQuadratic(0.3, gp.Parameter(1.0, fixed=True))), objective)
    assert own.value == pytest.approx(built_in.value, abs=1e-4)
    assert own.best.kernel.lengths.value == pytest.approx(2**0.5 * built_in.best.kernel.lengths.value, rel=1e-3)


@pytest.mark.parametrize("kind", [gp.Gaussian, gp.Linear, gp.Periodic])
def test_the_wrong_number_of_entries_is_refused(kind):
    with pytest.raises(InputError, match="3 entries for 1 inputs"):
        kind(spread(3))(np.ones((4, 1)))


@pytest.mark.parametrize("length", [0.4, 1e-3], ids=["ordinary", "too short for products of exponentials"])
@pytest.mark.parametrize("kind", [gp.Gaussian, gp.Matern12, gp.Matern32, gp.Matern52])
def test_anova_is_the_product_of_its_factors(kind, length):
    x, weights = 0.9 + length * np.random.default_rng(0).random((30, 3)), np.array([0.1, 0.6, 1.0])
    factors = [1 - weight + weight * kind(length)(x[:, [column]]) for column, weight in enumerate(weights)]
    assert_allclose(gp.Anova(kind(length), weights)(x), np.prod(factors, axis=0), rtol=1e-11)
    gp.check_kernel(gp.Anova(kind(length), 0.9 * weights), x, discrete=() if length > 0.1 else range(3))


def test_a_warp_takes_whole_numbers():
    kernel, x = gp.Warped(gp.Linear(), [[1.0, 2.0]]), np.array([[0, 1], [1, 0], [1, 1]])
    assert_allclose(kernel(x), kernel(1.0 * x))
    assert_allclose(kernel.diagonal(x), kernel.diagonal(1.0 * x))


def test_a_formula_may_give_truths():
    class SameHalf(gp.Formula):
        def covariance(self, a, b):
            return (a[:, 0] > 0.5) == (b[:, 0] > 0.5)

    x = np.linspace(0, 1, 10)
    fit = gp.fit(gp.Model(SameHalf(), likelihood=gp.ConstantNoise()), x, (x > 0.5) + 0.01 * np.cos(40 * x))
    assert_allclose(fit.predict([0.25, 0.75])[0], [0, 1], atol=0.01)
