import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist

import designs
from designs import InputError, Space


@pytest.mark.parametrize("d", [1, 2, 8])
def test_close_runs_have_distinct_partners_at_a_range_of_distances(d):
    x = designs.close_pairs(d, 40)
    distances = cdist(x[36:], x[:36]) / pdist(x[:36]).min()
    assert x.shape == (40, d) and x.min() >= 0 and x.max() <= 1
    assert len(set(distances.argmin(axis=1))) == 4
    assert 0.05 < distances.min() < 0.2 and 0.3 < distances.min(axis=1).max() < 0.6


def test_a_pair_shares_its_discrete_values():
    space = Space({"a": (0, 1), "b": (0, 1), "kind": list("pqr"), "count": designs.Integer(1, 3)})
    x = designs.close_pairs(space, 20, pairs=10)
    assert sorted(x.iloc[:10, 2:].to_numpy().tolist()) == sorted(x.iloc[10:, 2:].to_numpy().tolist())


@pytest.mark.parametrize("d", [1, 3, 10])
def test_a_validation_design_is_partly_near_and_partly_far(d):
    x = designs.maximin(d, 40)
    typical = cdist(np.random.default_rng(0).random((2000, d)), x).min(axis=1)
    distances = cdist(designs.validation(d, x), x).min(axis=1)
    assert len(distances) == max(20, 3 * d)
    assert 0 < distances.min() < 0.5 * pdist(x).min() and distances.max() > np.quantile(typical, 0.9)


def test_a_validation_design_is_a_fair_sample():
    x, points = designs.maximin(3, 30), np.random.default_rng(0).random((50_000, 3))
    designed = np.vstack([designs.validation(3, x, 9, seed) for seed in range(150)])
    for function in (lambda at: cdist(at, x).min(axis=1) ** 4, lambda at: np.abs(at - 0.5).max(axis=1) > 0.45):
        assert function(designed).mean() == pytest.approx(function(points).mean(), rel=0.08)


def test_validation_runs_of_a_discrete_space_are_new():
    space = Space({"a": designs.Integer(1, 6), "kind": list("pqrs")})
    x = designs.maximin(space, 12)
    assert not pd.concat([x, designs.validation(space, x, 10)]).duplicated().any()


def test_validation_runs_are_feasible_beside_odd_training_runs():
    space = Space({"a": (0, 1), "b": (0, 1)}, lambda x: x.a + x.b <= 1)
    new = designs.validation(space, [[0, 0], [0, 0], [1, 0], [0.9, 0.9], [2, -3]], 9, near=6)
    assert space.feasible(new).all() and new.stack().between(0, 1).all() and not new.duplicated().any()


def test_impossible_requests_are_explained():
    with pytest.raises(InputError, match="at most 5 pairs"):
        designs.close_pairs(2, 10, pairs=6)
    with pytest.raises(InputError, match="continuous"):
        designs.close_pairs(Space({"a": designs.Integer(1, 99)}), 10)
    with pytest.raises(InputError, match="inside the space"):
        designs.validation(2, np.full((3, 2), 5.0), 6)
