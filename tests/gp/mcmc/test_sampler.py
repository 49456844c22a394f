import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats

from emulate import InputError, gp


def standard(vector):
    return -0.5 * vector @ vector, -vector


@pytest.mark.parametrize("steps", [None, 3])
def test_a_correlated_badly_scaled_normal(steps):
    root = np.array([[3.0, 0.0], [0.45, 0.15]])
    precision = np.linalg.inv(root @ root.T)
    chains = gp.run_chains(lambda v: (-0.5 * v @ precision @ v, -precision @ v), [0, 0], chains=2, steps=steps)
    assert chains.converged
    assert_allclose(np.cov(np.linalg.solve(root, chains.pooled.T)), np.eye(2), atol=0.15)


def test_bounds_of_every_kind():
    low, high = np.array([0.5, -np.inf, -1.0, -1.0]), np.array([np.inf, -0.5, 0.2, 9.0])
    chains = gp.run_chains(standard, [0.5, -1, 0, 1], low=low, high=high, chains=2, draws=700, warmup=150)
    for draws, peer in zip(chains.pooled.T, map(stats.truncnorm, low, high), strict=True):
        assert stats.kstest(draws[::4], peer.cdf).pvalue > 0.001


def test_seeded():
    first, again, other = (gp.run_chains(standard, [0], chains=1, draws=11, warmup=20, seed=s) for s in (1, 1, 2))
    assert_array_equal(first.draws, again.draws)
    assert (first.draws != other.draws).any()
    assert "effective draws" in repr(first)


def test_diagnostics_of_an_autoregression():
    draws = signal.lfilter([1], [1, -0.6], np.random.default_rng(0).standard_normal((4, 50_000, 2)), axis=1)
    draws[0, :, 1] += 1
    chains = gp.Chains(("mixed", "apart"), draws, np.zeros((4, 50_000), dtype=bool))
    assert chains.ess[0] == pytest.approx(200_000 * 0.4 / 1.6, rel=0.1)
    assert chains.rhat[0] < 1.005 < 1.05 < chains.rhat[1]
    assert "disagree about apart" in chains.complaints[0]


def test_chains_that_never_moved_have_not_converged():
    assert not gp.Chains(("stuck",), np.ones((2, 500, 1)), np.zeros((2, 500), dtype=bool)).converged


@pytest.mark.parametrize("steps", [None, 5])
def test_a_failed_factorisation_is_reported_as_a_divergence(steps):
    def walled(vector):
        if vector[0] > 1:
            raise np.linalg.LinAlgError
        return standard(vector)

    chains = gp.run_chains(walled, [0], chains=2, draws=100, warmup=50, steps=steps, acceptance=0.5)
    assert chains.draws.max() <= 1
    assert "diverged" in chains.complaints[-1]


def test_an_interruption_is_not_swallowed():
    calls = iter(range(50))

    def interrupted(vector):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return standard(vector)

    with pytest.raises(KeyboardInterrupt):
        gp.run_chains(interrupted, [0])


@pytest.mark.parametrize(
    ("density", "options", "message"),
    [
        (lambda v: (np.nan, v), {}, "at the start"),
        (lambda v: (0.0, 0 * v), {}, "flat directions"),
        (standard, {"low": 1, "high": 1}, "no room"),
        (standard, {"draws": 0}, "at least"),
    ],
)
def test_hopeless_requests_are_refused(density, options, message):
    with pytest.raises(InputError, match=message):
        gp.run_chains(density, [0], **options)
