import numpy as np
import pytest
from scipy import stats

import designs
from emulate.analysis.smc.particles import Particles


def population(inputs, score, size=2000, constraint=None):
    space, rng = designs.Space({f"x{i}": (0, 1) for i in range(inputs)}, constraint), np.random.default_rng(0)
    return Particles(space, score, space.sample(size, rng).to_numpy(), rng)


def test_narrowing_measures_a_tiny_ball_and_fills_it_evenly():
    radius = 0.05
    particles = population(5, lambda unit: np.linalg.norm(unit - 0.4, axis=1))
    assert particles.narrow(radius, 2000)
    assert particles.share == pytest.approx(8 * np.pi**2 / 15 * radius**5, rel=0.35)
    assert stats.kstest((particles.scores / radius) ** 5, "uniform").statistic < 0.05


def test_narrowing_gives_up_when_the_score_never_gets_that_low():
    particles = population(3, lambda unit: 2 + np.linalg.norm(unit - 0.4, axis=1), 500)
    assert not particles.narrow(1.0, 500)
    assert particles.share == 0
    assert particles.scores.min() < 2.05


def test_tempering_weighs_two_distant_modes():
    def score(unit):
        near, far = (stats.norm.logpdf(unit, centre, 0.01).sum(axis=1) for centre in (0.2, 0.8))
        return -np.logaddexp(np.log(0.25) + near, np.log(0.75) + far)

    particles = population(3, score)
    particles.temper(2000)
    upper = particles.unit[particles.unit[:, 0] > 0.5]
    assert len(upper) / 2000 == pytest.approx(0.75, abs=0.05)
    assert upper.std(axis=0) == pytest.approx(0.01, rel=0.1)


def test_a_fitted_proposal_finds_and_weighs_a_mode_that_only_other_populations_know():
    modes = [(0.2, 0.002, 0.15), (0.7, 0.03, 0.85)]

    def score(unit):
        return -np.logaddexp(*(np.log(share) + stats.norm.logpdf(unit, at, sd).sum(axis=1) for at, sd, share in modes))

    rng = np.random.default_rng(1)
    minor, major = (rng.normal(at, sd, (2000, 6)) for at, sd, _ in modes)
    particles = Particles(designs.Space({f"x{i}": (0, 1) for i in range(6)}), score, major, rng)
    particles.fit_proposal(np.vstack([minor, major[:500] + 0.02]))  # wrong in its weights, and off centre
    for _ in range(12):
        particles.move(np.negative)
    is_minor = particles.unit[:, 0] < 0.4
    assert is_minor.mean() == pytest.approx(0.15, abs=0.025)
    assert particles.unit[is_minor].std() == pytest.approx(0.002, rel=0.05)
    assert particles.unit[~is_minor].std() == pytest.approx(0.03, rel=0.03)
    assert particles.unit[~is_minor].mean() == pytest.approx(0.7, abs=0.001)


def test_moves_keep_the_prior_under_a_constraint_in_many_dimensions():
    particles = population(12, lambda unit: np.zeros(len(unit)), 250, lambda x: x["x0"] < x["x1"])
    draws = []
    for _ in range(12):
        particles.move(np.negative)
        draws.append(particles.unit)
    draws = np.vstack(draws)
    assert draws[:, :2].mean(axis=0) == pytest.approx([1 / 3, 2 / 3], abs=0.02)
    assert draws[:, 2:].std() == pytest.approx(12**-0.5, rel=0.015)
