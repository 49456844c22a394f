from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import designs
from designs import InputError

MESH = designs.Fidelities(["coarse", "fine"], [1, 20])


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.lists(st.integers(2, 12), min_size=2, max_size=3), st.integers(0, 9))
def test_every_dear_run_is_also_made_at_the_cheaper_levels(counts, seed):
    counts = sorted(counts, reverse=True)
    design = designs.nested(2, counts, seed, effort="low")
    sites = [set(map(tuple, design[design[:, 2] == level, :2])) for level in range(len(counts))]
    assert list(map(len, sites)) == counts
    assert all(dear <= cheap for cheap, dear in pairwise(sites))


def test_other_designs_hold_the_fidelity_at_the_dearest_level():
    space = designs.Space({"mesh": MESH, "load": (1, 5)}, constraint=lambda x: x["load"] < 4)
    assert set(designs.sobol(space, 8)["mesh"]) == {"fine"}
    design = designs.nested(space, [9, 3])
    assert list(design) == ["mesh", "load"] and space.feasible(design).all()
    assert np.unique(design["mesh"], return_counts=True)[1].tolist() == [9, 3]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: designs.nested(2, [4, 10]), "cheapest first"),
        (lambda: designs.nested({"a": (0, 1), "mesh": MESH}, [9, 5, 3]), "each of the 2 fidelities"),
        (lambda: designs.Fidelities(["fine", "coarse"], [20, 1]), "from the cheapest to the dearest"),
        (lambda: designs.Fidelities([1, 2], [1]), "a positive cost for each"),
        (lambda: designs.Space({"mesh": MESH, "step": MESH}), "only one input"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(InputError, match=message):
        make()
