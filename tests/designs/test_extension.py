import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

import designs
from designs import InputError, Space


def is_latin(unit):
    return all(sorted(column) == list(range(len(unit))) for column in np.floor(unit * len(unit)).T)


def largest_gap(unit):
    return cdist(np.random.default_rng(0).random((4000, unit.shape[1])), unit).min(axis=1).max()


@pytest.mark.parametrize(("d", "m", "n"), [(1, 5, 5), (2, 20, 20), (2, 10, 40), (3, 30, 10), (6, 25, 37)])
def test_a_maximin_design_stays_latin_and_separated(d, m, n):
    old = designs.maximin(d, m)
    both = np.vstack([old, designs.extend(d, old, n)])
    assert len(both) == m + n and is_latin(both)
    assert pdist(both).min() > 0.49 * pdist(designs.maximin(d, m + n)).min()


@given(m=st.integers(2, 15), times=st.integers(1, 3), seed=st.integers(0, 2**32))
def test_a_random_latin_hypercube_stays_latin_when_multiplied(m, times, seed):
    old = designs.latin_hypercube(4, m, seed)
    assert is_latin(np.vstack([old, designs.extend(4, old, m * times, seed, effort=0.05)]))


def test_new_runs_beat_chance_at_filling_gaps_among_random_ones():
    rng = np.random.default_rng(0)
    old = rng.random((30, 3))
    by_chance = min(largest_gap(np.vstack([old, rng.random((20, 3))])) for _ in range(30))
    assert largest_gap(np.vstack([old, designs.extend(3, old, 20)])) < by_chance


def test_widened_ranges_are_filled_although_a_latin_hypercube_would_leave_corners_empty():
    new = designs.extend(2, designs.maximin(2, 20) / 2, 21)
    quadrants = np.bincount((new > 0.5) @ [1, 2], minlength=4)
    assert quadrants[1:].min() >= 5


def test_categories_are_balanced_over_old_and_new():
    space = Space({"a": (0, 1), "b": (0, 1), "kind": list("pqr")})
    old = space.sample(12, seed=1).assign(kind=list("ppppppppqqqr"), flow=0.0)
    assert pd.concat([old, designs.extend(space, old, 18)]).kind.value_counts().tolist() == [10, 10, 10]


def test_a_discrete_space_is_completed_without_repeats():
    space = Space({"a": list("xyz"), "b": designs.Integer(1, 4)})
    old = designs.maximin(space, 7)
    assert not pd.concat([old, designs.extend(space, old, 5)]).duplicated().any()


def test_old_runs_may_be_repeated_infeasible_outside_or_absent():
    space = Space({"a": (0, 1), "b": (0, 1)}, lambda x: x.a + x.b < 1)
    old = pd.DataFrame({"b": [0.1, 0.1, 0.9, -3.0], "a": [0.2, 0.2, 0.9, 7.0]})
    for runs in (old, old[:0]):
        new = designs.extend(space, runs, 10)
        assert space.feasible(new).all() and pdist(new).min() > 0.15


def test_a_missing_column_is_named():
    with pytest.raises(InputError, match="'b'"):
        designs.extend(Space({"a": (0, 1), "b": (0, 1)}), pd.DataFrame({"a": [0.5]}), 3)
