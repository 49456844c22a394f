import itertools
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist

import designs
from designs import InputError, Space

LATIN = [designs.latin_hypercube, designs.maximin, designs.maxpro]
SIZED = [*LATIN, designs.sobol, designs.halton, designs.close_pairs]
MIXED = Space(
    {
        "radius": (0.05, 0.15),
        "rate": designs.LogRange(1e-6, 1e-3),
        "load": stats.norm(10, 2),
        "blades": designs.Integer(2, 5),
        "casing": ["steel", "pvc", "iron"],
        "gravity": 9.81,
    }
)
TRIANGLE = Space({"a": (0, 1), "b": (0, 1)}, lambda x: x["a"] + x["b"] < 1)


def slices(unit):
    return np.sort(np.floor(unit * len(unit)), axis=0).T.tolist()


@pytest.mark.parametrize("design", LATIN)
@given(d=st.integers(1, 5), n=st.integers(1, 70), seed=st.integers(0, 2**32))
def test_each_slice_of_each_input_has_one_run(design, d, n, seed):
    options = {} if design is designs.latin_hypercube else {"effort": 0.02}
    assert slices(design(d, n, seed, **options)) == [list(range(n))] * d


@pytest.mark.parametrize("design", LATIN)
def test_a_mixed_space_is_latin_in_probability_and_balanced(design):
    x = design(MIXED, 24)
    probabilities = np.column_stack([(x.radius - 0.05) * 10, np.log10(x.rate) / 3 + 2, stats.norm(10, 2).cdf(x.load)])
    assert slices(probabilities) == [list(range(24))] * 3
    assert x.blades.value_counts().to_dict() == {2: 6, 3: 6, 4: 6, 5: 6}
    assert x.casing.value_counts().tolist() == [8, 8, 8]
    assert set(x.gravity) == {9.81}


@pytest.mark.parametrize("design", [designs.sobol, designs.halton])
def test_sequences_are_even_and_balanced(design):
    assert stats.qmc.discrepancy(design(4, 128)) < stats.qmc.discrepancy(np.random.default_rng(0).random((128, 4))) / 5
    for seed in range(5):
        assert design(MIXED, 21, seed).casing.value_counts().tolist() == [7, 7, 7]


def test_small_designs_are_the_best_of_all_latin_hypercubes():
    n = 7
    every = [(np.column_stack([range(n), order]) + 0.5) / n for order in itertools.permutations(range(n))]
    assert pdist(designs.maximin(2, n)).min() == pytest.approx(max(pdist(x).min() for x in every))

    def projection_sum(x):
        return np.sum((pdist(x[:, :1]) * pdist(x[:, 1:])) ** -2)

    assert projection_sum(designs.maxpro(2, n)) == pytest.approx(min(map(projection_sum, every)))


@pytest.mark.parametrize(("d", "n"), [(2, 140), (3, 210), (4, 35), (7, 70)])
def test_separation_is_near_the_best_known(shared_data, d, n):
    best = json.loads((shared_data / "maximin" / "best_known_l2.json").read_text())[str(d)][str(n)]
    assert pdist(designs.maximin(d, n)).min() * n > 0.95 * np.sqrt(best)


def test_maxpro_is_better_separated_than_maximin_in_pairs_of_inputs():
    def typical_projection(x):
        return np.mean([pdist(x[:, pair]).min() for pair in itertools.combinations(range(6), 2)])

    assert typical_projection(designs.maxpro(6, 60)) > 1.4 * typical_projection(designs.maximin(6, 60))


def test_fixed_inputs_cost_no_separation():
    space = Space({"g": 9.81, "a": (0, 1), "solver": "fast", "b": (0, 1)})
    assert pdist(designs.maximin(space, 60)[["a", "b"]]).min() == pytest.approx(pdist(designs.maximin(2, 60)).min())


def test_each_category_is_spread_by_itself_and_among_the_others():
    x = designs.maximin(Space({"a": (0, 1), "b": (0, 1), "kind": list("pqr")}), 45)
    assert pdist(x[["a", "b"]]).min() > 0.5 / np.sqrt(45)
    assert min(pdist(part[["a", "b"]]).min() for _, part in x.groupby("kind")) > 0.7 / np.sqrt(15)


def test_a_discrete_space_repeats_runs_only_when_it_must():
    space = Space({"a": list("xyz"), "b": designs.Integer(1, 4), "c": [False, True]})
    assert not designs.maximin(space, 24).duplicated().any()
    with pytest.warns(UserWarning, match="6 of the 30 runs repeat"):
        designs.maximin(space, 30)


@pytest.mark.parametrize("design", SIZED)
def test_constraints_are_met(design):
    space = Space(
        {"a": (0, 1), "b": (0, 1), "kind": ["p", "q"]}, lambda x: (x.a + x.b < 1) & ((x.kind == "p") | (x.a > 0.2))
    )
    x = design(space, 30)
    assert len(x) == 30 and space.constraint(x).all() and not x.duplicated().any()


def test_a_constrained_design_follows_the_region_and_is_separated():
    x = designs.maximin(TRIANGLE, 40)
    assert stats.kstest(x["a"], stats.beta(1, 2).cdf).statistic < 1.5 / 40
    assert pdist(x).min() > 0.8 * np.sqrt(0.5 / 40)


@pytest.mark.parametrize("design", SIZED)
def test_edge_cases_answer(design):
    assert design(MIXED, 1).shape == design(MIXED, 1).dropna().shape == (1, 6)
    assert len(np.unique(design(1, 9))) == 9
    assert TRIANGLE.feasible(design(TRIANGLE, 1)).all()
    with pytest.raises(InputError, match="meet the constraint"):
        design(Space({"a": (0, 1)}, lambda x: x.a > 2), 5)
    for space, n in [(2, 0), (2, 2.5), (0, 5), ("cube", 5), (2, 10**9)]:
        with pytest.raises(InputError):
            design(space, n)
    with pytest.raises(InputError, match="seed"):
        design(2, 5, seed=-1)


@pytest.mark.parametrize("effort", [0, -1, "huge", np.nan, np.inf, None])
def test_a_bad_effort_is_refused(effort):
    with pytest.raises(InputError, match="effort"):
        designs.maximin(2, 5, effort=effort)


@pytest.mark.parametrize("design", SIZED)
def test_the_seed_decides_the_design(design):
    assert design(MIXED, 8, seed=1).equals(design(MIXED, 8, seed=1))
    assert not design(MIXED, 8, seed=1).equals(design(MIXED, 8, seed=2))


def test_the_number_of_threads_does_not():
    expected = designs.maximin(5, 40, effort="low").tolist()
    code = "import designs; print(designs.maximin(5, 40, effort='low').tolist())"
    for threads in ("1", "4"):
        environment = os.environ | {f"{name}_NUM_THREADS": threads for name in ("NUMBA", "OMP", "OPENBLAS")}
        assert json.loads(subprocess.check_output([sys.executable, "-c", code], env=environment)) == expected
