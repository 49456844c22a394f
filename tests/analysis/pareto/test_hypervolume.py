import moocore
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emulate.analysis.pareto.hypervolume import HypervolumeImprovement, most_contributing, undominated_boxes


@given(st.integers(2, 4), st.integers(0, 12), st.integers(0, 1000))
def test_the_boxes_and_the_hypervolume_fill_the_cube(goals, count, seed):
    points = np.random.default_rng(seed).integers(0, 7, (count, goals)) / 5  # with ties, and some past the reference
    low, high = undominated_boxes(points, np.ones(goals))
    dominated = moocore.hypervolume(points, np.ones(goals)) if count else 0.0
    assert (high - np.maximum(low, 0)).prod(axis=1).sum() + dominated == pytest.approx(1)


@pytest.mark.parametrize("goals", [2, 3, 4])
def test_the_expected_improvement_against_monte_carlo_and_differences(goals):
    rng, signs, reference = np.random.default_rng(goals), np.array([1.0, -1, 1, -1])[:goals], np.ones(goals)
    front = rng.dirichlet(np.ones(goals), 6)
    mean, sd = signs * rng.uniform(0.2, 0.5, goals), rng.uniform(0.1, 0.3, goals)
    gain = HypervolumeImprovement([], signs, front, reference)
    cost, *slopes = gain.cost(mean[:, None], sd[:, None])
    draws = signs * rng.normal(mean, sd, (5000, goals))
    volumes = np.array([moocore.hypervolume(np.vstack([front, draw]), reference) for draw in draws])
    expected = volumes.mean() - moocore.hypervolume(front, reference)
    assert np.exp(-cost.item()) == pytest.approx(expected, abs=4 * volumes.std() / 5000**0.5)
    steps, still = 1e-6 * np.eye(goals), np.zeros((goals, goals))
    for slope, (by_mean, by_sd) in zip(slopes, [(steps, still), (still, steps)], strict=True):
        moved = gain.cost(mean[:, None] + by_mean, sd[:, None] + by_sd)[0]
        assert (moved - cost) / 1e-6 == pytest.approx(slope[:, 0], rel=1e-3)


def test_thinning_drops_near_twins_and_keeps_the_ends():
    front = np.array([[0, 1.0], [1e-9, 0.9], [0.4, 0.4], [0.401, 0.399], [1, 0]])
    kept = most_contributing(front, np.array([1.1, 1.1]), 3)
    assert kept[[0, 2]].tolist() == [0, 4] and kept[1] in (2, 3)
